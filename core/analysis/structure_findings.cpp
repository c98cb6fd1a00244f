#include "core/analysis/structure_findings.h"

#include "core/analysis/config_findings.h"
#include "core/analysis/imports.h"
#include "core/analysis/optimizers.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <unordered_map>

namespace ckptview {

namespace {

FindingCode codeOf(Damage::Type type)
{
    switch (type) {
    case Damage::Type::Truncated: return FindingCode::Truncated;
    case Damage::Type::Checksum: return FindingCode::ChecksumMismatch;
    case Damage::Type::Incomplete: return FindingCode::Incomplete;
    case Damage::Type::Unreadable: break;
    }
    return FindingCode::Unreadable;
}

FindingCode codeOf(Omission::Type type)
{
    switch (type) {
    case Omission::Type::StaleFiles: return FindingCode::StaleFiles;
    case Omission::Type::UnreadBytes: return FindingCode::UnreadBytes;
    case Omission::Type::Unjoined: return FindingCode::PartlyChecked;
    case Omission::Type::UnreadFile: break;
    }
    return FindingCode::NotRead;
}

void addImportFindings(const Checkpoint& checkpoint, std::vector<Finding>& findings)
{
    for (const auto& import : checkpoint.imports) {
        const auto name = import.spelling();
        if (const auto verdict = judgeImport(import); verdict == ImportVerdict::RunsCode) {
            findings.push_back({FindingCode::RunsCode,
                import.hidesPickle
                    ? fmt::format(
                          "On loading, Python would have {} unpickle bytes that cannot be read here.", name)
                    : fmt::format("On loading, Python would call {}{}.",
                          import.resultIsCalled ? "whatever comes of " : "", name)});
        } else if (verdict == ImportVerdict::Custom) {
            findings.push_back({FindingCode::CustomClass,
                fmt::format("Python would import {}, which we cannot vouch for.", name)});
        }
    }
}

/// A pickle of results has no tensors either, so only a file that is meant for weights counts.
bool isEmptyWeightsFile(const Checkpoint& checkpoint, const Part& part)
{
    if (part.role != PartRole::Weights || part.format == nullptr || shardNumber(part.name)) {
        return false;
    }
    const auto content = checkpoint.values[part.root].meaning();
    const auto isEmptyDict = [](Value value) {
        return value.meaning().is(Kind::Dict) && value.meaning().size() == 0;
    };
    return isEmptyDict(content)
        || (checkpoint.tensors.empty() && std::ranges::any_of(content.members(), [&](const Member& member) {
               return isTerm(Term::ModelKey, member.key) && member.key != "params"
                   && isEmptyDict(member.value);
           }));
}

void addEmptyWeights(const Survey& survey, std::vector<Finding>& findings)
{
    const auto& checkpoint = *survey.checkpoint;
    for (const auto& part : checkpoint.parts) {
        if (isEmptyWeightsFile(checkpoint, part)) {
            findings.push_back({FindingCode::EmptyWeights, fmt::format("{} holds no tensor.", part.name)});
        }
    }
    // ZeRO-3 keeps the values in its ranks' other files.
    if (isDeepSpeedRank(checkpoint)) {
        return;
    }
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        const auto& shape = checkpoint.array(id).shape;
        if (shape.size() == 1 && shape[0] == 0 && survey.facts[id].part == Role::Parameter
            && lastPart(checkpoint.tensors[id].key(), '.') == "weight") {
            findings.push_back(findingAbout(survey, FindingCode::EmptyWeights, id, "has the shape [0]"));
        }
    }
}

/// The bytes from a view's first element to the end of its last.
std::uint64_t spanOfView(const Array& array, const StridedData& view)
{
    std::uint64_t last = 0;
    for (std::size_t axis = 0; axis < view.strides.size(); ++axis) {
        last += (array.shape[axis] - 1) * view.strides[axis];
    }
    return view.strides.empty() ? array.sizeBytes : storedBytes(array.dtype, last + 1);
}

void addUnusedStorage(const Checkpoint& checkpoint, std::vector<Finding>& findings)
{
    struct Use {
        std::vector<ByteRange> spans;
        std::uint64_t shownBytes = 0;
    };
    std::unordered_map<const ByteSource*, Use> uses;
    for (const auto& tensor : checkpoint.tensors) {
        if (const auto* view = tensor.array->strided();
            view != nullptr && tensor.tiedTo == kNoTensor && tensor.array->elements > 0) {
            auto& use = uses[view->source.get()];
            use.spans.push_back({view->offsetBytes, spanOfView(*tensor.array, *view)});
            use.shownBytes += tensor.array->sizeBytes;
        }
    }
    std::uint64_t unusedBytes = 0;
    // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): it only adds up.
    for (auto& [storage, use] : uses) {
        std::ranges::sort(use.spans, {}, &ByteRange::offset);
        std::uint64_t coveredBytes = 0;
        for (std::uint64_t end = 0; const auto& span : use.spans) {
            coveredBytes += std::max(end, span.offset + span.sizeBytes) - std::max(end, span.offset);
            end = std::max(end, span.offset + span.sizeBytes);
        }
        unusedBytes += storage->size() - std::min({storage->size(), coveredBytes, use.shownBytes});
    }
    if (const auto total = checkpoint.sizeOnDiskBytes(); unusedBytes > total / 2 && unusedBytes <= total) {
        findings.push_back({FindingCode::UnusedStorage,
            fmt::format("{} of the {} on disk is storage that no tensor shows.", humanBytes(unusedBytes),
                humanBytes(total))});
    }
}

} // namespace

std::vector<Finding> structureFindings(const Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    std::vector<Finding> findings;
    for (const auto& [type, message] : checkpoint.damage) {
        findings.push_back({codeOf(type), message});
    }
    for (const auto& [type, message] : checkpoint.omissions) {
        findings.push_back({codeOf(type), message});
    }
    if (!survey.whyCountsMislead.empty()) {
        findings.push_back({FindingCode::PartlyChecked,
            fmt::format(
                "{}, so what was checked is the stored values, not the model's.", survey.whyCountsMislead)});
    }
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        const auto* absence = checkpoint.array(id).absence();
        if (absence == nullptr) {
            continue;
        }
        findings.push_back(absence->why == Absence::Truncated
                ? findingAbout(survey, FindingCode::Truncated, id, "is lost: " + absence->reason)
                : absence->why == Absence::Unreadable
                ? findingAbout(survey, FindingCode::Unreadable, id, "cannot be read: " + absence->reason)
                : findingAbout(survey, FindingCode::NotChecked, id, "was not read: " + absence->reason));
    }
    addImportFindings(checkpoint, findings);
    addEmptyWeights(survey, findings);
    if (!survey.decoded->decoding.isPartial) {
        std::ranges::move(configFindings(survey), std::back_inserter(findings));
    }
    if (checkpoint.format->hasStorages) {
        addUnusedStorage(checkpoint, findings);
    }
    return findings;
}

} // namespace ckptview
