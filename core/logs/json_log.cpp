#include "core/formats/json.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"
#include "core/logs/lines.h"
#include "core/logs/row_collector.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace ckptview {

namespace {

Log logOfRecords(Value records)
{
    RowCollector rows;
    for (const auto record : records.list()) {
        rows.setAll(record);
        rows.endRow();
    }
    Log log;
    rows.appendTo(log);
    return log;
}

/// A list of records, a Trainer's state, or a dict of a list for each metric.
Log logOfDocument(const std::string& text)
{
    try {
        const JsonDocument document(text);
        const auto root = document.root();
        if (root.isSequence() || root["log_history"]) {
            return logOfRecords(root.isSequence() ? root : root["log_history"]);
        }
        RowCollector rows;
        auto columns = root.members();
        for (std::size_t row = 0; !columns.empty(); ++row) {
            std::erase_if(columns, [&](const Member& column) {
                return !column.value.isSequence() || row >= column.value.size();
            });
            for (const auto& [name, list] : columns) {
                if (const auto number = list.at(row).number()) {
                    rows.set(rows.columnNamed(name), *number);
                }
            }
            rows.endRow();
        }
        Log log;
        rows.appendTo(log);
        return log;
    } catch (const FormatError& error) {
        return {{}, {{LogProblem::Level::Fault, "", 0, error.what()}}};
    }
}

class DocumentParser final : public LogParser {
public:
    void feed(std::string_view bytes) override { m_text += bytes; }
    bool hasGivenUp() const override { return m_text.size() > limits::kHeaderBytes; }
    Log log() const override
    {
        return hasGivenUp()
            ? Log{{},
                  {{LogProblem::Level::Fault, "", 0,
                      "it is larger than the limit on JSON, " + humanBytes(limits::kHeaderBytes)}}}
            : logOfDocument(m_text);
    }

private:
    std::string m_text;
};

class JsonRecords {
public:
    explicit JsonRecords(Expectation expectation)
        : m_isLog(expectation == Expectation::Log)
        , m_mayHoldProse(!m_isLog)
    {
    }

    bool hasGivenUp() const
    {
        return (!m_isLog && m_skipped > kMostLinesBeforeRecord) || m_document.size() > limits::kHeaderBytes;
    }

    void take(std::string_view line, std::uint64_t number, bool mayBeCut = false)
    {
        line = withoutFiller(line);
        const bool opensList = line == "[" || line.starts_with("[{");
        if (!m_document.empty()
            || (number == 1
                && (line == "{" || opensList
                    || (line.starts_with('{') && contains(line, ": [") && mayBeCut)))) {
            m_document.append(line).append(1, '\n');
            return;
        }
        if (line.empty() || hasGivenUp()) {
            return;
        }
        ++m_skipped;
        if (m_mayHoldProse && !line.starts_with('{')) {
            return;
        }
        try {
            takeRecord(JsonDocument(std::string(line)).root(), number);
        } catch (const FormatError&) {
            if (mayBeCut) {
                m_problems.note(number, "the last line is cut short, and was skipped");
            } else if (m_isLog) {
                m_problems.fault(number, fmt::format("{} is not JSON, and was skipped", quotedCell(line)));
            }
        }
    }

    void takeLast(std::string_view line, std::uint64_t number) { take(line, number, true); }

    Log log() const
    {
        if (!m_document.empty()) {
            return logOfDocument(m_document);
        }
        if (!m_isLog) {
            return {{},
                {{LogProblem::Level::Note, "", 0,
                    "it has no JSON records with a step or an epoch, so it is not taken for a log"}}};
        }
        Log result;
        m_rows.appendTo(result);
        m_problems.appendTo(result);
        return result;
    }

private:
    static constexpr std::uint64_t kMostLinesBeforeRecord = 200;

    void takeRecord(Value record, std::uint64_t number)
    {
        m_isLog = m_isLog || std::ranges::any_of(record.members(), [](const Member& each) {
            return each.value.number() && RowCollector::isPosition(each.key);
        });
        if (!m_isLog) {
            return;
        }
        m_rows.setAll(record);
        if (!record.is(Kind::Dict) || !m_rows.endRow()) {
            m_problems.fault(number, "it is no record with a finite step, and was skipped");
        }
    }

    bool m_isLog;
    /// A script's own log mixes records with sentences.
    bool m_mayHoldProse;
    std::uint64_t m_skipped = 0;
    /// The whole text, where it turns out to be one document.
    std::string m_document;
    RowCollector m_rows;
    ProblemList m_problems;
};

} // namespace

std::unique_ptr<LogParser> jsonLinesParser(Expectation expectation)
{
    return std::make_unique<LineParser<JsonRecords>>(expectation);
}

std::unique_ptr<LogParser> trainerStateParser(Expectation /*expectation*/)
{
    return std::make_unique<DocumentParser>();
}

Log readLogHistory(const std::string& source, Value history)
{
    auto log = logOfRecords(history);
    for (auto& curve : log.curves) {
        curve.source = source;
    }
    for (auto& problem : log.problems) {
        problem.source = source;
    }
    return log;
}

} // namespace ckptview
