#include "core/analysis/findings.h"

#include "core/analysis/estimators.h"
#include "core/analysis/optimizers.h"
#include "core/analysis/structure_findings.h"
#include "core/analysis/trees.h"
#include "core/conventions/words.h"
#include "core/io/text.h"
#include "core/model/small_float.h"

#include <fmt/format.h>

#include <unordered_set>

namespace ckptview {
namespace {

// In the order of FindingCode.
constexpr auto kFindingKinds = std::to_array<FindingKind>({
    {"truncated", Severity::Error,
        "The save or the download was probably interrupted; the whole tensors can still be read and "
        "converted.",
        "tensors are lost to the truncation"},
    {"unreadable", Severity::Error, "A part of the checkpoint is missing or damaged.",
        "parts cannot be read"},
    {"incomplete", Severity::Error, "The save or the copy stopped early, so it cannot be loaded as it is.",
        "parts are missing"},
    {"empty_weights", Severity::Error,
        "The weights were not saved; a model must first be built, and under ZeRO-3 or FSDP gathered.",
        "weights are empty"},
    {"checksum_mismatch", Severity::Error, "The bytes changed after saving; copy or download the file again.",
        "checksums are wrong"},
    {"non_finite", Severity::Error,
        "Training usually diverged at or before this checkpoint; resume from an earlier one.",
        "tensors hold NaN or infinity"},
    {"negative_variance", Severity::Error, "A variance cannot be negative: its square root will be NaN.",
        "variances are negative"},
    {"loss_scale_collapsed", Severity::Warning,
        "The scaler kept halving it, so the gradients were overflowing or NaN on step after step.",
        "loss scales collapsed"},
    {"stale_files", Severity::Warning,
        "If the other is the newer one, the library loads old weights; remove the one that you do not want.",
        "sets of weights are passed over"},
    {"unread_bytes", Severity::Warning, "Nothing is known of what they hold.",
        "files have bytes that were not read"},
    {"partly_checked", Severity::Warning, "A fault in the rest would not show here.",
        "parts were not checked"},
    {"config_mismatch", Severity::Warning,
        "The config is probably another model's; loading would fail, or leave layers random.",
        "weights contradict the config"},
    {"missing_tensor", Severity::Warning,
        "The library would start it from random values, with only a warning.",
        "tensors are absent from a block"},
    {"runs_code", Severity::Warning, "Nothing was run here; load it in Python only if you trust its source.",
        "calls would run code in Python"},
    {"custom_class", Severity::Note,
        "Loading needs that code to be importable; in PyTorch, weights_only=True will refuse it.",
        "classes or functions would be imported by Python"},
    {"never_stepped", Severity::Note, "It is frozen, or it never got a gradient.",
        "parameters have no optimizer state"},
    {"skipped_steps", Severity::Note,
        "The scaler skips a step when gradients overflow, and a few early skips are normal; gradient "
        "accumulation or a second optimizer also explains a gap.",
        "optimizers lag the trainer"},
    {"all_zero", Severity::Note,
        "Some layers start so (LoRA's B, zero convolutions); otherwise it was never trained or loaded.",
        "weight matrices are all zero"},
    {"overflows_float16", Severity::Note,
        "A cast to float16 would make those values infinite; bfloat16 has the range.",
        "parameters have values beyond float16"},
    {"non_finite_other", Severity::Note,
        "It is neither a weight nor optimizer state, so this may be intended.",
        "other tensors hold NaN or infinity"},
    {"dead_units", Severity::Note,
        "Their second moment is zero or vanishes, so they get no gradient; a few are usual behind a ReLU.",
        "weight matrices have dead units"},
    {"unused_storage", Severity::Note,
        "A view is saved with all of its storage; clone the tensors before saving to make the file smaller.",
        "files are mostly unused storage"},
    {"not_read", Severity::Note, "The findings say nothing of that.", "things were not read"},
    {"not_checked", Severity::Note, "Nothing is known of its values.",
        "tensors have values that were not checked"},
});

constexpr std::string_view kWhyProbably = "the optimizer saved no names, so this goes by the usual order";

/// The files of the folder that no reader opened.
std::string unreadFilesText(const Checkpoint& checkpoint)
{
    std::vector<std::string> names;
    for (const auto& part : checkpoint.parts) {
        if (!part.file && (!part.isMember || part.role == PartRole::Ignored || part.role == PartRole::Log)) {
            names.push_back(part.name);
        }
    }
    return names.empty() ? "" : fmt::format(" Not read: {}.", listed(names));
}

/// Whatever its name, a matrix without a bias at the start of a model is one.
bool isEmbedding(const Survey& survey, const Slot& slot)
{
    constexpr std::uint32_t kLeadingTensors = 3;
    const auto& names = survey.model().names;
    return namesAnEmbedding(slot.name)
        || (survey.facts[slot.parameter].modelIndex < kLeadingTensors
            && survey.checkpoint->array(slot.parameter).shape.size() == 2
            && std::ranges::find(names, std::string(beforeLast(slot.name, '.')) + ".bias") == names.end());
}

bool isVariance(const Survey& survey, TensorId id)
{
    const auto* name = survey.nameOf(id);
    const auto last =
        lastPart(name != nullptr ? *name : lastPart(plainPathOf(*survey.checkpoint, id), '/'), '.');
    return isRunningVariance(last)
        || (survey.facts[id].part == Role::Buffer && isTree(*survey.checkpoint)
            && isOneOf(last, {"var", "variance"}));
}

/// Attention's is [heads, width], and Haiku's may have leading axes of one.
bool isTreeBias(const Survey& survey, TensorId id)
{
    return isTree(*survey.checkpoint)
        && isOneOf(lastPart(*survey.nameOf(id), '.'), {"bias", "b", "beta", "offset"});
}

class FindingList {
public:
    explicit FindingList(const Survey& survey)
        : m_survey(survey)
        , m_checkpoint(*survey.checkpoint)
        , m_findings(structureFindings(survey))
    {
    }

    std::vector<Finding> take()
    {
        std::ranges::stable_sort(m_findings, {}, &Finding::code);
        return std::move(m_findings);
    }

    void addScaler()
    {
        const auto& training = m_survey.training;
        if (!training.scaler) {
            return;
        }
        if (!(training.scaler->scale >= 1)) {
            m_findings.push_back({FindingCode::LossScaleCollapsed,
                fmt::format("The loss scale has fallen to {}.", training.scaler->scaleText()),
                training.scaler->path});
        }
        for (const auto& optimizer : training.optimizers) {
            const auto trainerSteps = training.step.value.number();
            if (const auto steps = trainerSteps ? m_survey.stepOf(optimizer) : std::nullopt;
                steps && trainerSteps && *steps < *trainerSteps) {
                m_findings.push_back({FindingCode::SkippedSteps,
                    fmt::format("The optimizer took {} of the trainer's {} steps.", *steps, *trainerSteps),
                    optimizer.path});
            }
        }
    }

    void addUnstepped()
    {
        std::unordered_set<TensorId> stepped;
        std::unordered_set<TensorId> idle;
        // State that the damage took cannot be told from state that was never there.
        bool knowsAllStepped = std::ranges::all_of(
            m_checkpoint.damage, [](const Damage& each) { return each.type == Damage::Type::Checksum; });
        bool anyStepped = false;
        bool restsOnOrder = false;
        for (const auto& optimizer : m_survey.training.optimizers) {
            std::vector<const Slot*> slots;
            for (const auto& group : optimizer.groups) {
                for (const auto& slot : group.slots) {
                    slots.push_back(&slot);
                }
            }
            // An optimizer that keeps no state for each parameter says nothing of who was stepped.
            if (optimizer.kind == "LBFGS" || std::ranges::none_of(slots, &Slot::hasState)) {
                knowsAllStepped = false;
                continue;
            }
            anyStepped = true;
            for (const auto* slot : slots) {
                restsOnOrder = restsOnOrder || slot->basis == NameBasis::Order;
                if (slot->parameter != kNoTensor) {
                    (slot->hasState ? stepped : idle).insert(slot->parameter);
                } else if (slot->hasState) {
                    knowsAllStepped = false;
                } else {
                    m_findings.push_back({FindingCode::NeverStepped,
                        fmt::format("Parameter {} has no optimizer state, though others have.",
                            slot->name.empty() || slot->basis == NameBasis::Order ? slot->id.text()
                                                                                  : slot->name),
                        optimizer.path});
                }
            }
        }
        for (const auto id : m_survey.model().tensors) {
            const bool isTrainable =
                m_survey.facts[id].role == Role::Parameter && !m_survey.facts[id].isRepeat;
            if (anyStepped && isTrainable && !stepped.contains(id)
                && (knowsAllStepped || idle.contains(id))) {
                add(FindingCode::NeverStepped, id,
                    restsOnOrder ? fmt::format("probably has no optimizer state, though others have ({})",
                                       kWhyProbably)
                                 : "has no optimizer state, though others have");
            }
        }
    }

    void addValues(TensorId id, const Statistics& statistics)
    {
        const auto& facts = m_survey.facts[id];
        const auto& array = m_checkpoint.array(id);
        const auto key = m_checkpoint.tensors[id].key();
        if (facts.isDisguised) {
            return;
        }
        const bool isSuspect = nonFiniteFaults(facts, statistics) > 0;
        if (isSuspect || (facts.part == Role::Other && statistics.nan + statistics.inf > 0)) {
            const bool isFault = isSuspect && !marksGapsWithNan(m_checkpoint.tensors[id].path);
            std::vector<std::string> counts;
            if (statistics.nan > 0) {
                counts.push_back(withCommas(statistics.nan) + " NaN");
            }
            if (statistics.inf > 0) {
                counts.push_back(withCommas(statistics.inf) + " infinite");
            }
            add(isFault ? FindingCode::NonFinite : FindingCode::NonFiniteOther, id,
                fmt::format("holds {} of {}{}", joined(counts, " and "), counted(array.elements, "value"),
                    array.encoding && array.encoding->isQuantized ? ", as decoded from its codes and scales"
                                                                  : ""));
            if (isFault && !estimatorClassOf(m_checkpoint).empty()) {
                m_findings.back().ownMeaning =
                    "The estimator's results will not be finite either; look at its data and fit it again.";
            }
        }
        if (statistics.finite == 0) {
            return;
        }
        const auto digits = [&](double value) { return shortestDigits(value, valueTypeOf(array)); };
        if (statistics.min < 0 && isFloat(array.dtype)
            && (facts.role != Role::Optimizer ? isVariance(m_survey, id)
                    : facts.slot != nullptr   ? facts.holdsSquares
                                              : isSecondMoment(key))) {
            add(FindingCode::NegativeVariance, id, "goes down to " + digits(statistics.min));
        }
        if (facts.role != Role::Parameter || facts.isRepeat || facts.partOf != nullptr
            || isInteger(array.dtype)) {
            return;
        }
        if (statistics.zeros == array.elements
            && std::ranges::count_if(array.shape, [](auto size) { return size > 1; }) >= 1
            && array.shape.size() >= 2 && !isTreeBias(m_survey, id)) {
            add(FindingCode::AllZero, id, "is all zeros");
        }
        if (const double extreme = statistics.max > -statistics.min ? statistics.max : statistics.min;
            std::abs(extreme) > 65504) {
            add(FindingCode::OverflowsFloat16, id,
                fmt::format("reaches {}, beyond float16's 65,504", digits(extreme)));
        }
    }

    void addScan(const ScanResults& scan)
    {
        for (TensorId id{}; id < m_checkpoint.tensorCount(); ++id) {
            if (const auto& statistics = scan.statistics[id]) {
                addValues(id, *statistics);
            }
        }
        for (const auto& [id, rows] : scan.faintRows) {
            const auto& slot = *m_survey.facts[id].slot;
            const bool isDoubtful = slot.basis == NameBasis::Order;
            add(FindingCode::DeadUnits, slot.parameter,
                fmt::format("{}has {} of {} that {} dead{}", isDoubtful ? "probably " : "", rows,
                    counted(m_checkpoint.array(id).shape.front(), "row"), rows == 1 ? "is" : "are",
                    isDoubtful ? fmt::format(" ({})", kWhyProbably) : ""));
        }
        for (const auto& [id, note] : scan.notes) {
            if (m_checkpoint.array(id).absence() == nullptr) {
                add(FindingCode::Unreadable, id, "cannot be read: " + note);
            }
        }
        if (scan.wrongChecksums.empty()) {
            return;
        }

        std::unordered_multimap<const ByteSource*, TensorId> tensorsIn;
        for (auto position = m_checkpoint.tensors.size(); position-- > 0;) {
            const auto id = tensorIdAt(position);
            forEachSource(
                m_checkpoint.array(id), [&](const ByteSource* source) { tensorsIn.emplace(source, id); });
        }
        for (const auto index : scan.wrongChecksums) {
            const auto& checksum = m_checkpoint.checksums[index];
            const auto [first, end] = tensorsIn.equal_range(checksum.bytes.get());
            if (checksum.entry.empty() && m_checkpoint.tensors.size() != 1) {
                m_findings.push_back({FindingCode::ChecksumMismatch,
                    "The file's checksum is wrong; it covers all tensors together, so it cannot tell which "
                    "is hit."});
            } else if (first == end) {
                m_findings.push_back({FindingCode::ChecksumMismatch,
                    fmt::format("The checksum of {} is wrong.",
                        checksum.entry.empty()
                            ? "the file"
                            : (checksum.kind == CrcKind::Crc32 ? "the zip entry " : "") + checksum.entry)});
            } else {
                for (auto each = first; each != end; ++each) {
                    add(FindingCode::ChecksumMismatch, each->second, "does not match its checksum");
                }
            }
        }
    }

private:
    void add(FindingCode code, TensorId id, const std::string& predicate)
    {
        m_findings.push_back(findingAbout(m_survey, code, id, predicate));
    }

    const Survey& m_survey;
    const Checkpoint& m_checkpoint;
    std::vector<Finding> m_findings;
};

} // namespace

const FindingKind& kindOf(FindingCode code)
{
    return kFindingKinds.at(static_cast<std::size_t>(code));
}

std::string_view nameOf(Severity severity)
{
    return severity == Severity::Error ? "error" : severity == Severity::Warning ? "warning" : "note";
}

std::uint64_t nonFiniteFaults(const TensorFacts& facts, const Statistics& statistics)
{
    // Masks and observers hold infinities on purpose.
    return facts.part == Role::Other || facts.isDisguised ? 0
        : facts.part == Role::Buffer                      ? statistics.nan
                                                          : statistics.nan + statistics.inf;
}

Finding findingAbout(const Survey& survey, FindingCode code, TensorId id, const std::string& predicate)
{
    const auto& tensor = survey.checkpoint->tensors[id];
    const auto* name = survey.nameOf(id);
    const auto* slot = survey.facts[id].slot;
    auto subject = name != nullptr ? *name : tensor.path;
    std::string doubt;
    if (name == nullptr && slot != nullptr && slot->basis == NameBasis::Order) {
        doubt = fmt::format(" It probably belongs to {}: {}.", slot->name, kWhyProbably);
    } else if (name == nullptr && slot != nullptr && !slot->name.empty()
        && !contains(survey.facts[id].stateKey, ".")) {
        subject = fmt::format("{} of {}", survey.facts[id].stateKey, slot->name);
    }
    return {code, fmt::format("{} {}.{}", subject.empty() ? "The tensor" : subject, predicate, doubt),
        tensor.path, id};
}

Scan::Options checkingOptions(const Survey& survey)
{
    Scan::Options options{.verifyChecksums = true};
    const auto& checkpoint = *survey.checkpoint;
    // A kernel's units are its columns, which the scan does not watch.
    for (TensorId id{}; id < checkpoint.tensorCount() && !isTree(checkpoint); ++id) {
        const auto* slot = survey.facts[id].slot;
        const auto& array = checkpoint.array(id);
        if (slot == nullptr || slot->parameter == kNoTensor || array.shape.size() < 2 || array.elements == 0
            || !isFloat(array.dtype)) {
            continue;
        }
        // An embedding's row gets no gradient until its token occurs. One moment a slot is enough.
        const auto moment = std::ranges::find_if(
            slot->stateTensors, [&](TensorId each) { return survey.facts[each].holdsSquares; });
        if (moment != slot->stateTensors.end() && *moment == id
            && array.shape == checkpoint.array(slot->parameter).shape && !isEmbedding(survey, *slot)) {
            options.watchedRows.insert(id);
        }
    }
    return options;
}

std::vector<Finding> findingsOf(const Survey& survey, const ScanResults* scan)
{
    FindingList list(survey);

    list.addScaler();
    list.addUnstepped();
    if (scan != nullptr) {
        list.addScan(*scan);
    }
    return list.take();
}

std::string coverageOf(const Survey& survey, const ScanResults* scan)
{
    const auto& checkpoint = *survey.checkpoint;
    const std::string structure =
        checkpoint.imports.empty() ? "the structure" : "the structure, the pickle's imports";
    const auto total = checkpoint.tensors.size();
    if (scan == nullptr || (scan->tensorsDone == 0 && !scan->isComplete)) {
        return fmt::format("Checked so far: {}. The values are not checked yet.", structure);
    }
    const auto read = scan->tensorsDone - scan->notes.size();
    if (!scan->isComplete) {
        return fmt::format("Checked so far: {} and the values of {} of {}. The rest is not checked yet.",
            structure, withCommas(read), counted(total, "tensor"));
    }
    return fmt::format("Checked: {} and every value of {}{}. {}{}", structure,
        read == total ? "" : withCommas(read) + " of ", counted(total, "tensor"),
        checkpoint.checksums.empty() ? "The file has no checksums."
                                     : counted(checkpoint.checksums.size(), "checksum") + " compared.",
        unreadFilesText(checkpoint));
}

} // namespace ckptview
