#include "core/logs/log.h"

#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/logs/file_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

namespace ckptview {
namespace {

constexpr std::uint64_t kFirstPieceBytes = 64 << 10;
constexpr std::uint64_t kPieceBytes = 1 << 20;
constexpr std::size_t kWitnessBytes = 256;

/// The curves of files with the same answer are continuations of each other.
std::pair<Continuation, std::string> familyOf(const std::string& source)
{
    const auto* kind = logKindOf(source);
    const auto continuation = kind == nullptr ? Continuation::None : kind->continuation;
    std::string_view place = source;
    if (continuation != Continuation::None) {
        place = beforeLast(place, '/');
    }
    if (continuation == Continuation::InSiblingFolders && lastPart(place, '/').starts_with("checkpoint")) {
        place = beforeLast(place, '/');
    }
    return {continuation, std::string(place)};
}

void continueCurve(Curve& curve, const Curve& later)
{
    if (!curve.epochs.empty() || !later.epochs.empty()) {
        curve.epochs.resize(curve.steps.size(), std::nan(""));
        curve.epochs.insert(curve.epochs.end(), later.epochs.begin(), later.epochs.end());
        curve.epochs.resize(curve.steps.size() + later.steps.size(), std::nan(""));
    }
    curve.steps.insert(curve.steps.end(), later.steps.begin(), later.steps.end());
    curve.values.insert(curve.values.end(), later.values.begin(), later.values.end());
    curve.source = later.source;
}

std::string_view sourceOf(const Log& log)
{
    if (!log.curves.empty()) {
        return log.curves.front().source;
    }
    return log.problems.empty() ? std::string_view() : log.problems.front().source;
}

} // namespace

std::string_view nameOf(StepAxis axis)
{
    return axis == StepAxis::Step ? "step" : axis == StepAxis::Epoch ? "epoch" : "row";
}

std::string LogProblem::message() const
{
    return line == 0 ? fmt::format("{}: {}", printable(source), cause)
                     : fmt::format("{}, line {}: {}", printable(source), line, cause);
}

LogReader::LogReader(std::string path)
    : m_path(std::move(path))
{
}

LogReader::LogReader(LogReader&&) noexcept = default;
LogReader& LogReader::operator=(LogReader&&) noexcept = default;
LogReader::~LogReader() = default;

bool LogReader::continues(const ByteSource& bytes) const
{
    return m_parser && bytes.size() >= m_offset && bytes.head(m_firstBytes.size()) == m_firstBytes
        && bytes.readString(m_offset - m_lastBytes.size(), m_lastBytes.size()) == m_lastBytes;
}

void LogReader::readOn(const ByteSource& bytes)
{
    const auto* kind = logKindOf(m_path);
    m_failure = kind == nullptr ? "no known kind of log has such a name" : "";
    if (kind == nullptr) {
        return;
    }
    try {
        if (!continues(bytes)) {
            m_parser = kind->makeParser(kind->expectation);
            m_offset = 0;
            m_firstBytes.clear();
            m_lastBytes.clear();
        }
        std::string piece;
        while (m_offset < bytes.size() && !m_parser->hasGivenUp()) {
            throwIfCancelled();
            piece.resize(std::min(bytes.size() - m_offset, m_offset == 0 ? kFirstPieceBytes : kPieceBytes));
            bytes.read(m_offset, std::as_writable_bytes(std::span(piece)));
            {
                const CancelScope uninterrupted({});
                m_parser->feed(piece);
            }
            m_offset += piece.size();
            m_firstBytes.append(piece, 0, kWitnessBytes - m_firstBytes.size());
            m_lastBytes.append(piece, piece.size() - std::min(piece.size(), kWitnessBytes));
            m_lastBytes.erase(0, m_lastBytes.size() - std::min(m_lastBytes.size(), kWitnessBytes));
        }
    } catch (const Error& error) {
        if (error.isOutage()) {
            throw;
        }
        m_failure = error.what();
    }
}

Log LogReader::log() const
{
    auto log = m_parser ? m_parser->log() : Log();
    if (!m_failure.empty()) {
        log.problems.push_back({LogProblem::Level::Fault, "", 0, m_failure});
    }
    for (auto& curve : log.curves) {
        curve.source = m_path;
    }
    for (auto& problem : log.problems) {
        problem.source = m_path;
    }
    return log;
}

Log readLog(std::string path, const ByteSource& bytes)
{
    LogReader reader(std::move(path));
    reader.readOn(bytes);
    return reader.log();
}

Log mergeLogs(std::vector<Log> logs)
{
    // An event file's name holds the time of its start, and a checkpoint's its step.
    std::ranges::stable_sort(logs, naturalLess, sourceOf);
    Log merged;
    std::map<std::tuple<std::pair<Continuation, std::string>, std::string, StepAxis>, std::size_t> places;
    for (auto& log : logs) {
        throwIfCancelled();
        const auto family = familyOf(std::string(sourceOf(log)));
        for (auto& curve : log.curves) {
            const auto [place, isNew] =
                places.try_emplace({family, curve.name, curve.axis}, merged.curves.size());
            if (isNew) {
                merged.curves.push_back(std::move(curve));
            } else {
                continueCurve(merged.curves[place->second], curve);
            }
        }
        merged.problems.insert(merged.problems.end(), log.problems.begin(), log.problems.end());
    }
    for (auto& curve : merged.curves) {
        throwIfCancelled();
        keepLatest(curve);
    }
    return merged;
}

} // namespace ckptview
