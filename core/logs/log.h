#pragma once

#include "core/io/byte_source.h"
#include "core/model/value.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// What a curve's steps count. Rows, from 1, stand in where a log has neither step nor epoch.
enum class StepAxis : std::uint8_t { Step, Epoch, Row };

/// "step", "epoch" or "row".
std::string_view nameOf(StepAxis axis);

/// One logged scalar. It has at least one point.
struct Curve {
    std::string name;
    /// The path of its log; of the latest, if several were merged.
    std::string source;
    StepAxis axis = StepAxis::Step;
    /// Finite and strictly rising. Where a step was logged twice, the later value stands.
    std::vector<double> steps;
    /// May be NaN or infinite.
    std::vector<double> values;
    /// The epoch of each point (NaN if unknown) where a table has it beside the step; else empty.
    std::vector<double> epochs;

    bool operator==(const Curve&) const = default;
};

/// What was skipped, assumed or wrong in a log or a settings file.
struct LogProblem {
    /// A note is no damage: a cut last record, a file that turned out to be no log.
    enum class Level : std::uint8_t { Note, Fault };

    Level level = Level::Fault;
    std::string source;
    /// From 1; 0 where the file has no lines, or the whole of it is meant.
    std::uint64_t line = 0;
    std::string cause;

    /// "metrics.csv, line 7: ..."
    std::string message() const;
};

struct Log {
    /// In the order in which they were first logged.
    std::vector<Curve> curves;
    std::vector<LogProblem> problems;
};

/// Whether a file of this name may be a log. One that is not, such as a CSV of predictions, costs
/// one read and gives a note.
bool isLogName(std::string_view path);

class LogParser;

/// Reads one log, and reads on when it has grown. For one thread at a time.
class LogReader {
public:
    /// The last part of `path` selects the format; the whole is the curves' source.
    explicit LogReader(std::string path);
    LogReader(LogReader&&) noexcept;
    LogReader& operator=(LogReader&&) noexcept;
    ~LogReader();

    /// `bytes` is the file as it is now. Reads what was appended, or everything if it was rewritten.
    /// Faults of the file become problems. After Cancelled or an outage, it can be called again.
    void readOn(const ByteSource& bytes);
    Log log() const;

private:
    bool continues(const ByteSource& bytes) const;

    std::string m_path;
    std::unique_ptr<LogParser> m_parser;
    /// The bytes given to the parser, with the first and last few, by which a rewrite is noticed.
    std::uint64_t m_offset = 0;
    std::string m_firstBytes;
    std::string m_lastBytes;
    std::string m_failure;
};

Log readLog(std::string path, const ByteSource& bytes);

/// From a Trainer's `log_history` that is parsed already: a list of dicts.
Log readLogHistory(const std::string& source, Value history);

/// The logs of one run, in any order. A name in the event files of one folder becomes one curve, as
/// does a name in several checkpoints' `trainer_state.json`; the later file's value stands. Other
/// curves stay apart. The result is in the natural order of the sources.
Log mergeLogs(std::vector<Log> logs);

} // namespace ckptview
