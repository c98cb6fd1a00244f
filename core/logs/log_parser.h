#pragma once

#include "core/logs/log.h"

namespace ckptview {

/// The problems of one file. A file that is wrong throughout gives a few of them, and a count.
class ProblemList {
public:
    void note(std::uint64_t line, std::string cause);
    void fault(std::uint64_t line, std::string cause);
    void appendTo(Log& log) const;

private:
    std::vector<LogProblem> m_problems;
    std::uint64_t m_faults = 0;
};

/// One format of log. It is given the file piece by piece, cut anywhere.
class LogParser {
public:
    LogParser() = default;
    LogParser(const LogParser&) = delete;
    LogParser& operator=(const LogParser&) = delete;
    virtual ~LogParser() = default;

    /// Takes the next bytes. It is never interrupted, so that a cancelled read can go on.
    virtual void feed(std::string_view bytes) = 0;
    /// Whether further bytes would change nothing, the file being no log.
    virtual bool hasGivenUp() const { return false; }
    /// The log if the file ends here. The caller fills in the sources.
    virtual Log log() const = 0;
};

/// Whether a file's name says that it is a log, or only that it could be one.
enum class Expectation : std::uint8_t { Log, Unknown };

std::unique_ptr<LogParser> eventFileParser(Expectation expectation);
std::unique_ptr<LogParser> csvParser(Expectation expectation);
std::unique_ptr<LogParser> jsonLinesParser(Expectation expectation);
std::unique_ptr<LogParser> trainerStateParser(Expectation expectation);

/// Sorts a curve's points by step, and keeps the last of those that share one. Returns how many
/// of the others had a different value.
std::uint64_t keepLatest(Curve& curve);

/// Bounds what a name costs in a message.
std::string quotedCell(std::string_view text);

constexpr std::size_t kMostCurves = 100'000;

} // namespace ckptview
