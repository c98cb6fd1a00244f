#pragma once

#include "core/analysis/survey.h"
#include "core/numerics/scan.h"

namespace ckptview {

enum class Severity : std::uint8_t { Error, Warning, Note };

enum class FindingCode : std::uint8_t {
    Truncated,
    Unreadable,
    Incomplete,
    EmptyWeights,
    ChecksumMismatch,
    NonFinite,
    NegativeVariance,
    LossScaleCollapsed,
    StaleFiles,
    UnreadBytes,
    PartlyChecked,
    ConfigMismatch,
    MissingTensor,
    RunsCode,
    CustomClass,
    NeverStepped,
    SkippedSteps,
    AllZero,
    OverflowsFloat16,
    NonFiniteOther,
    DeadUnits,
    UnusedStorage,
    NotRead,
    NotChecked,
};

struct FindingKind {
    std::string_view code;
    Severity severity;
    /// What it usually means.
    std::string_view meaning;
    /// Follows a count, where many fold into one line.
    std::string_view many;
};

const FindingKind& kindOf(FindingCode code);
std::string_view nameOf(Severity severity);

struct Finding {
    FindingCode code = FindingCode::Unreadable;
    /// What was seen, as a sentence.
    std::string seen;
    std::optional<std::string> path;
    TensorId tensor = kNoTensor;
    /// Where the kind's usual meaning does not suit the file; the same for all its findings of that kind.
    std::string_view ownMeaning;

    Severity severity() const { return kindOf(code).severity; }
    std::string_view meaning() const { return ownMeaning.empty() ? kindOf(code).meaning : ownMeaning; }
    std::string message() const { return seen + " " + std::string(meaning()); }
};

/// A finding whose sentence has a tensor for its subject.
Finding findingAbout(const Survey& survey, FindingCode code, TensorId id, const std::string& predicate);

/// The scan that all findings need.
Scan::Options checkingOptions(const Survey& survey);

/// Most severe first. Without `scan`, or with one that is under way, only what is known so far.
std::vector<Finding> findingsOf(const Survey& survey, const ScanResults* scan);

/// How many of a tensor's values count towards `non_finite`.
std::uint64_t nonFiniteFaults(const TensorFacts& facts, const Statistics& statistics);

/// What has been checked so far and what has not, in a sentence or two.
std::string coverageOf(const Survey& survey, const ScanResults* scan);

} // namespace ckptview
