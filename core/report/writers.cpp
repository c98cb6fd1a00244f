#include "core/report/writers.h"

#include "core/formats/json.h"
#include "core/io/cancel.h"
#include "core/io/checked.h"
#include "core/io/file_system.h"
#include "core/io/output_file.h"
#include "core/io/text.h"
#include "core/model/small_float.h"
#include "core/numerics/pool.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

namespace ckptview {
namespace {

void flushIfLarge(std::string& out, const Sink& sink)
{
    if (out.size() < (64 << 10)) {
        return;
    }
    throwIfCancelled();
    sink(out);
    out.clear();
}

/// Terminal columns: East Asian scripts take two.
std::size_t displayWidth(std::string_view text)
{
    std::size_t width = 0;
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        width += (byte & 0xc0) == 0x80 ? 0 : (byte >= 0xe3 && byte <= 0xed) || byte >= 0xf0 ? 2 : 1;
    }
    return width;
}

/// The cells of some rows as a terminal shows them, one after another.
struct TextBlock {
    struct Cell {
        std::uint16_t sizeBytes = 0;
        std::uint16_t width = 0;
    };
    std::string text;
    std::vector<Cell> cells;

    void add(std::string_view cell)
    {
        constexpr std::size_t kLongestCellBytes = 1000;
        std::string mended;
        // With no early exit, the compiler tests many bytes at once.
        unsigned char isOdd = 0;
        for (const char c : cell) {
            isOdd |= static_cast<unsigned char>(c - ' ') > '~' - ' ' ? 1 : 0;
        }
        if (cell.size() > kLongestCellBytes || isOdd != 0) {
            cell = mended =
                printable(cell.substr(0, kLongestCellBytes)) + (cell.size() > kLongestCellBytes ? "…" : "");
        }
        text += cell;
        cells.push_back({static_cast<std::uint16_t>(cell.size()),
            static_cast<std::uint16_t>(mended.empty() ? cell.size() : displayWidth(cell))});
    }

    /// Leaves out the columns whose width is 0.
    std::string lines(const std::vector<const Column*>& columns, const std::vector<std::size_t>& widths) const
    {
        std::string out;
        out.reserve(2 * text.size());
        std::string_view rest = text;
        for (auto cell = cells.begin(); cell != cells.end();) {
            for (std::size_t i = 0; i < columns.size(); rest.remove_prefix(cell++->sizeBytes), ++i) {
                if (widths[i] > 0) {
                    const auto padding = widths[i] - std::min<std::size_t>(widths[i], cell->width);
                    const auto start = out.size() + 2 + (columns[i]->unit == Unit::Text ? 0 : padding);
                    out.append(2 + padding + cell->sizeBytes, ' ');
                    rest.copy(out.data() + start, cell->sizeBytes);
                }
            }
            out.erase(out.find_last_not_of(' ') + 1);
            out += '\n';
        }
        return out;
    }
};

} // namespace

void appendCsvCell(std::string& line, const Datum& value)
{
    if (value.isBlank()) {
        return;
    }
    if (const auto* real = value.get<Real>()) {
        line += shortestDigits(real->value);
    } else if (value.get<std::string>() == nullptr && value.get<Datum::List>() == nullptr
        && value.get<Datum::Map>() == nullptr) {
        line += toJson(value);
    } else {
        const auto text = value.get<std::string>() != nullptr ? validUtf8(value.text()) : toJson(value);
        // Spreadsheets in much of Europe split at semicolons, so those are quoted too.
        const bool isQuoted = text.find_first_of(",;\"\r\n\t") != std::string::npos;
        line += isQuoted ? "\"" : "";
        line += text.find_first_of("=+-@\t\r") == 0 ? "'" : "";
        for (const char c : text) {
            line.append(c == '"' ? 2 : 1, c);
        }
        line += isQuoted ? "\"" : "";
    }
}

void writeCsv(const Table& table, const Sink& sink)
{
    std::string out;
    for (std::size_t line = 0; line <= table.rows; ++line) {
        for (bool isFirst = true; const auto& column : table.columns) {
            if (column.key.empty()) {
                continue;
            }
            out += std::exchange(isFirst, false) ? "" : ",";
            appendCsvCell(out, line == 0 ? Datum(column.key) : column.cell(line - 1));
        }
        out += "\r\n";
        flushIfLarge(out, sink);
    }
    sink(out);
}

void saveCsv(const std::string& path, const std::function<void(const Sink&)>& write)
{
    OutputFile file(path);
    file.append("\xef\xbb\xbf");
    write([&](std::string_view bytes) { file.append(bytes); });
    file.commit();
}

void saveCsv(const std::string& path, const Table& table)
{
    saveCsv(path, [&](const Sink& sink) { writeCsv(table, sink); });
}

void saveCsvFolder(const std::string& folder, const Report& report)
{
    makeFolders(folder);
    std::vector<Datum::List> facts{{"Of", report.title, ""}};
    for (const auto& fact : report.facts) {
        facts.push_back({fact.label, fact.value, fact.detail});
    }
    for (const auto& paragraph : report.paragraphs) {
        facts.push_back({"Note", paragraph, ""});
    }
    saveCsv(joinPath(folder, "summary.csv"),
        tableOf("summary", "", {{"item"}, {"value"}, {"detail"}}, std::move(facts)));
    for (const auto& table : report.tables) {
        saveCsv(joinPath(folder, table.name + ".csv"), table);
    }
    if (!report.curveCharts.empty()) {
        saveCsv(joinPath(folder, "metrics.csv"), tableOf(report.curveCharts, "metrics", "Metrics"));
    }
}

void writeJson(const Datum::Map& fields, const std::vector<Table>& tables, const Sink& sink)
{
    std::string out = "{\n  \"schema\": 1";
    for (const auto& table : tables) {
        out += fmt::format(",\n  {}: [", toJson(table.name));
        for (std::size_t row = 0; row < table.rows; ++row) {
            out += row == 0 ? "\n    " : ",\n    ";
            appendJson(out, rowAsMap(table, row));
            flushIfLarge(out, sink);
        }
        out += table.rows == 0 ? "]" : "\n  ]";
    }
    for (const auto& [key, value] : fields) {
        out += fmt::format(",\n  {}: ", toJson(key));
        appendJson(out, value, 3, 1);
    }
    sink(out + "\n}\n");
}

void writeText(const Table& table, const Sink& sink)
{
    // One long cell should not push the other columns off the screen for every row.
    constexpr std::size_t kWidestPadding = 80;
    constexpr std::size_t kBlockRows = 2048;
    // The widths must be known before the first line. Blocks past these are made a second time.
    constexpr std::size_t kKeptBlocks = 128;

    std::vector<const Column*> columns;
    TextBlock titles;
    for (const auto& column : table.columns) {
        if (column.shown == Shown::Everywhere) {
            columns.push_back(&column);
            titles.add(column.title);
        }
    }
    const auto blockAt = [&](std::size_t index) {
        TextBlock block;
        for (auto row = index * kBlockRows; row < std::min(table.rows, (index + 1) * kBlockRows); ++row) {
            for (const auto* column : columns) {
                block.add(column->badgedTextAt(row));
            }
        }
        return block;
    };

    std::vector<TextBlock> blocks(ceilDivide(table.rows, kBlockRows));
    std::vector<std::size_t> widths(columns.size());
    std::mutex mutex;
    forEach(blocks.size(), [&](std::size_t index) {
        auto block = blockAt(index);
        const std::scoped_lock lock(mutex);
        for (auto cell = block.cells.begin(); cell != block.cells.end();) {
            for (auto& width : widths) {
                width = std::max<std::size_t>(width, cell++->width);
            }
        }
        if (index < kKeptBlocks) {
            blocks[index] = std::move(block);
        }
    });
    for (std::size_t i = 0; i < widths.size(); ++i) {
        widths[i] = widths[i] == 0
            ? 0
            : std::min(std::max(widths[i], displayWidth(columns[i]->title)), kWidestPadding);
    }

    sink(titles.lines(columns, widths));
    for (std::size_t index = 0; index < blocks.size(); ++index) {
        throwIfCancelled();
        sink((index < kKeptBlocks ? std::move(blocks[index]) : blockAt(index)).lines(columns, widths));
    }
}

void writeText(const Report& report, const Sink& sink)
{
    sink(printable(report.title) + "\n");
    std::size_t width = 0;
    for (const auto& fact : report.facts) {
        width = std::max(width, fact.label.size());
    }
    for (const auto& [label, value, detail] : report.facts) {
        sink(fmt::format(
            "  {:{}}  {}\n", label, width, printable(detail.empty() ? value : value + "  (" + detail + ")")));
    }
    for (const auto& table : report.tables) {
        if (table.rows == 0 && table.emptyText.empty()) {
            continue;
        }
        sink("\n" + printable(table.title) + "\n");
        if (table.rows == 0) {
            sink("  " + printable(table.emptyText) + "\n");
        } else {
            writeText(table, sink);
        }
    }
    sink(report.paragraphs.empty() ? "" : "\n");
    for (const auto& paragraph : report.paragraphs) {
        sink(printable(paragraph) + "\n");
    }
}

} // namespace ckptview
