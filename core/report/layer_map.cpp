#include "core/report/layer_map.h"

#include "core/analysis/blocks.h"
#include "core/conventions/terms.h"
#include "core/io/cancel.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <unordered_map>
#include <utility>

namespace ckptview {

namespace {

constexpr std::size_t kMostMapPanels = 8;
constexpr std::size_t kMostMapRows = 48;
constexpr std::size_t kMostMapColumns = 160;

/// Numbers texts in the order in which they first come.
class FirstSeen {
public:
    std::size_t placeOf(const std::string& text)
    {
        const auto [found, isNew] = m_places.try_emplace(text, texts.size());
        if (isNew) {
            texts.push_back(text);
        }
        return found->second;
    }

    std::vector<std::string> texts;

private:
    std::unordered_map<std::string, std::size_t> m_places;
};

struct PanelDraft {
    struct Entry {
        std::uint32_t item;
        std::size_t row;
        std::size_t column;
    };

    void add(std::uint32_t item, const std::string& row, const std::string& column)
    {
        entries.push_back({item, rows.placeOf(row), columns.placeOf(column)});
    }

    FirstSeen rows;
    FirstSeen columns;
    std::vector<Entry> entries;
};

void addPanel(LayerGrid& grid, std::string title, PanelDraft& draft)
{
    auto& panel =
        grid.panels.emplace_back(LayerGrid::Panel{std::move(title), {}, std::move(draft.rows.texts)});
    panel.rows.resize(std::min(panel.rows.size(), kMostMapRows));
    const auto& columns = draft.columns.texts;
    const auto shared = (columns.size() + kMostMapColumns - 1) / kMostMapColumns;
    for (std::size_t column = 0; column < columns.size(); column += shared) {
        panel.columns.push_back(columns[column]);
    }
    panel.cells.resize(panel.rows.size() * panel.columns.size());
    for (const auto& [item, row, column] : draft.entries) {
        if (row < panel.rows.size()) {
            panel.cells[row * panel.columns.size() + column / shared].push_back(item);
        } else {
            ++grid.leftOut;
        }
    }
}

/// Keras and Flax number the single layers of each kind, "Dense_3", and Keras's first has no number.
std::optional<BlockPlace> numberedLayerOf(std::string_view name)
{
    const auto module = beforeLast(name, '.');
    if (module.empty()
        || !isOneOf(lastPart(name, '.'), {"kernel", "depthwise_kernel", "scale", "gamma", "beta", "bias"})) {
        return std::nullopt;
    }
    const bool hasNumber = contains(module, "_") && parseUnsigned(lastPart(module, '_'));
    return BlockPlace{std::string(hasNumber ? beforeLast(module, '_') : module) + "_*",
        std::string(hasNumber ? lastPart(module, '_') : "0"), module, lastPart(name, '.')};
}

std::string_view wordsFor(LayerReading::State state)
{
    constexpr auto kWords = std::to_array<std::string_view>({"", "identical", "", "no figure",
        "on one side only, or reshaped", "not read yet", "NaN or infinity"});
    return kWords.at(static_cast<std::size_t>(state));
}

void widenRange(LayerMap::Range& range, double value)
{
    range = {std::min(range.low, value), std::max(range.high, value)};
}

LayerMap::Row readMapRow(LayerMap& map, std::span<const std::vector<std::uint32_t>> cells)
{
    LayerMap::Row row;
    std::vector<double> values;
    for (const auto& items : cells) {
        auto& cell = row.cells.emplace_back();
        for (const auto item : items) {
            if (const auto reading = map.read(map.grid->items[item].id);
                std::pair(reading.state, reading.value) > std::pair(cell.state, cell.value)) {
                cell = {reading, item};
            }
        }
        if (cell.state == LayerReading::State::Value) {
            values.push_back(cell.value);
            widenRange(row.range, cell.value);
            if (cell.value > 0) {
                widenRange(map.range, cell.value);
            }
        }
    }
    std::ranges::sort(values);
    row.median = values.empty() ? 0 : values[(values.size() - 1) / 2] / 2 + values[values.size() / 2] / 2;
    return row;
}

} // namespace

LayerGridPtr layerGridOf(std::vector<LayerGrid::Item> items)
{
    const auto grid = std::make_shared<LayerGrid>(LayerGrid{std::move(items)});
    FirstSeen stacks;
    std::vector<PanelDraft> drafts;
    const bool hasKernels =
        std::ranges::any_of(grid->items, [](const auto& item) { return item.name.ends_with(".kernel"); });
    const bool hasBlocks = hasKernels && std::ranges::any_of(grid->items, [](const auto& item) {
        return blockPlaceOf(item.name).has_value();
    });
    const auto placeOf = hasKernels && !hasBlocks ? numberedLayerOf : blockPlaceOf;
    // A few numbered layers are better seen in their order among the others.
    const std::size_t fewestColumns = hasKernels && !hasBlocks ? 4 : 2;
    for (std::uint32_t item = 0; item < grid->items.size(); ++item) {
        throwIfCancelled();
        if (const auto place = placeOf(grid->items[item].name)) {
            const auto stack = stacks.placeOf(place->stack);
            drafts.resize(stacks.texts.size());
            drafts[stack].add(item,
                withoutExpertNumber(place->kind.ends_with(".weight") || place->kind.ends_with(".kernel")
                        ? beforeLast(place->kind, '.')
                        : place->kind),
                place->number);
        }
    }
    std::vector<bool> isPlaced(grid->items.size());
    for (std::size_t stack = 0; stack < drafts.size() && grid->panels.size() < kMostMapPanels; ++stack) {
        if (drafts[stack].columns.texts.size() >= fewestColumns) {
            for (const auto& entry : drafts[stack].entries) {
                isPlaced[entry.item] = true;
            }
            addPanel(*grid, stacks.texts[stack], drafts[stack]);
        }
    }
    PanelDraft rest;
    for (std::uint32_t item = 0; item < grid->items.size(); ++item) {
        const auto& name = grid->items[item].name;
        auto last = lastPart(name, '.');
        if (const auto rank = hasKernels ? rankOf(Term::PortableName, last) : std::nullopt;
            rank && last != name) {
            last = entriesOf(Term::PortableName)[*rank].meaning;
        }
        if (!isPlaced[item]) {
            rest.add(item, last.starts_with("bias") || last.ends_with("bias") ? "bias" : "weight",
                isOneOf(last, {"weight", "bias"}) && last != name ? std::string(beforeLast(name, '.'))
                                                                  : name);
        }
    }
    if (!rest.entries.empty()) {
        addPanel(*grid, grid->panels.empty() ? "Module" : "Other modules", rest);
    }
    return grid;
}

LayerMapPtr layerMapOf(LayerGridPtr grid, std::string figure, LayerMap::Scaling scaling,
    std::function<LayerReading(std::uint32_t)> read, std::function<std::string(std::uint32_t)> describe)
{
    const auto map = std::make_shared<LayerMap>(
        LayerMap{std::move(grid), std::move(figure), scaling, {}, {}, std::move(read), std::move(describe)});
    for (const auto& panel : map->grid->panels) {
        auto& rows = map->rows.emplace_back();
        for (std::size_t row = 0; row < panel.rows.size(); ++row) {
            rows.push_back(readMapRow(
                *map, std::span(panel.cells).subspan(row * panel.columns.size(), panel.columns.size())));
        }
    }

    for (auto& rows : map->rows) {
        for (auto& row : rows) {
            for (auto& cell : row.cells) {
                cell.position = (scaling == LayerMap::Scaling::Shared ? map->range : row.range)
                                    .positionOf(cell.value, scaling);
            }
        }
    }
    return map;
}

double LayerMap::Range::positionOf(double value, Scaling kind) const
{
    constexpr double kLeastSpread = 0.1;
    const bool isLogarithmic = kind == Scaling::Shared;
    const auto place = [isLogarithmic](double each) { return isLogarithmic ? std::log(each) : each / 2; };
    if (value < low || (low == 0 && high == 0)) {
        return 0;
    }
    const double span =
        std::max(place(high) - place(low), kLeastSpread * (isLogarithmic ? 1 : std::abs(place(high))));
    return 0.5 + (place(value) - (place(low) + place(high)) / 2) / span;
}

std::string LayerMap::textOf(std::size_t panel, std::size_t row, std::size_t column) const
{
    const auto& line = rows[panel][row];
    const auto& cell = line.cells[column];
    if (cell.state == LayerReading::State::Empty) {
        return {};
    }
    const auto& item = grid->items[cell.item];
    auto text = printable(item.name);
    if (describe) {
        text += "\n" + describe(item.id);
    }
    text += fmt::format("\n{}: {}", figure,
        cell.state == LayerReading::State::Value ? shortNumber(cell.value, 3)
                                                 : std::string(wordsFor(cell.state)));
    if (cell.state == LayerReading::State::Value && line.median > 0 && line.cells.size() > 2) {
        text += fmt::format("\n{} times the row's median", shortNumber(cell.value / line.median, 2));
    }
    if (const auto count = grid->panels[panel].cells[row * line.cells.size() + column].size(); count > 1) {
        text += fmt::format("\nIt stands out most among the {} of this cell", counted(count, "tensor"));
    }
    return text;
}

std::string LayerMap::caption() const
{
    auto text = fmt::format("{}, {}", counted(grid->items.size() - grid->leftOut, "tensor"),
        scaling == Scaling::Shared ? "on one logarithmic scale" : "each row on its own scale");
    const auto isShared = [](const LayerGrid::Panel& panel) {
        return std::ranges::any_of(panel.cells, [](const auto& cell) { return cell.size() > 1; });
    };
    text += std::ranges::any_of(grid->panels, isShared) ? "; a cell of several shows the largest" : "";
    return grid->leftOut == 0 ? text
                              : fmt::format("{}; no room for {} more", text, withCommas(grid->leftOut));
}

Table layerMapTable(const LayerMapPtr& map)
{
    Table table{"layer_map", "Layer map", map->grid->items.size()};
    table.add("name", "Tensor", Unit::Text, [map](std::size_t row) { return map->grid->items[row].name; });
    table.add("value", map->figure, Unit::Number, [map](std::size_t row) {
        const auto [state, value] = map->read(map->grid->items[row].id);
        return state == LayerReading::State::Value || state == LayerReading::State::Same
            ? Datum(value)
            : Datum(Blank::NotApplicable);
    });
    table.add("note", "Note", Unit::Text,
        [map](std::size_t row) { return textOrBlank(wordsFor(map->read(map->grid->items[row].id).state)); });
    return table;
}

std::string shortNumber(double value, int digits)
{
    if (std::isnan(value)) {
        return "NaN";
    }
    if (const double size = std::abs(value); size >= std::pow(10, digits) - 0.5 && size < 1e5) {
        return fmt::format("{:.0f}", value);
    }
    auto text = fmt::format("{:.{}g}", value, digits);
    if (const auto at = text.find('e'); at != std::string::npos && text[at + 2] == '0') {
        text.erase(at + 2, 1);
    }
    std::erase(text, '+');
    return text;
}

std::string_view symbolOf(LayerReading::State state)
{
    constexpr auto kSymbols = std::to_array<std::string_view>({"", "=", "", "?", "≠", "", "!"});
    return kSymbols.at(static_cast<std::size_t>(state));
}

} // namespace ckptview
