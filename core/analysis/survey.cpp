#include "core/analysis/survey.h"

#include "core/analysis/archive_steps.h"
#include "core/analysis/chosen_network.h"
#include "core/analysis/decoded_facts.h"
#include "core/analysis/estimators.h"
#include "core/analysis/optimizers.h"
#include "core/analysis/slot_names.h"
#include "core/analysis/tree_optimizers.h"
#include "core/analysis/trees.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/weights/decoded_view.h"

#include <fmt/format.h>

#include <unordered_map>
#include <unordered_set>

namespace ckptview {
namespace {

std::string quotedPath(const std::string& path)
{
    return path.empty() ? "\"\" (the root)" : path;
}

void chooseModel(Survey& survey, const std::vector<bool>& isTaken)
{
    const auto& checkpoint = *survey.checkpoint;
    auto& networks = survey.networks = isTree(checkpoint) ? treeNetworks(checkpoint, isTaken)
        : estimatorClassOf(checkpoint).empty()            ? findNetworks(checkpoint, isTaken)
                                                          : estimatorNetworks(checkpoint, isTaken);
    std::vector<std::string> paths;
    for (const auto& network : networks) {
        if (!network.isEma || !network.trainedPath.empty()) {
            paths.push_back(quotedPath(network.path));
        }
    }
    if (const auto& wanted = survey.options.model) {
        survey.chosenNetwork =
            static_cast<std::size_t>(std::ranges::find(networks, *wanted, &Network::path) - networks.begin());
        if (survey.chosenNetwork == networks.size()) {
            auto network = networkAt(checkpoint, isTaken, *wanted);
            networks.push_back(
                isTree(checkpoint) ? asPartOfTrees(std::move(network), survey) : std::move(network));
        }
        if (!survey.hasModel()) {
            throw Error(fmt::format("{}: there is no network at \"{}\"; {}", checkpoint.path, *wanted,
                paths.empty() ? "the file holds none" : "the file has " + listed(paths, 8)));
        }
        networks[survey.chosenNetwork].reason = "You chose it.";
    } else if (networks.empty()) {
        networks.emplace_back();
    } else if (!survey.model().trainedPath.empty()) {
        survey.warnings.push_back(fmt::format(
            "The trainer swapped its copies on saving: {} holds the average, and {} the trained weights.",
            survey.model().path, survey.model().trainedPath));
    } else if (paths.size() > 1 && !survey.model().isUnion) {
        survey.warnings.push_back(fmt::format("The file holds {} networks ({}); the figures are those of {}.",
            paths.size(), listed(paths, 6), paths.front()));
    }
}

/// Puts a trace's tensors in order of execution, whatever order the file has.
void orderTrace(Survey& survey)
{
    std::vector<TraceRecord> records;
    try {
        records = traceRecordsOf(*survey.checkpoint);
    } catch (const FormatError& error) {
        survey.warnings.push_back(fmt::format("This trace is shown as plain tensors: {}.", error.what()));
    }
    if (records.empty()) {
        return;
    }
    std::unordered_map<std::string_view, TensorId> idOf;
    for (TensorId id{}; id < survey.checkpoint->tensorCount(); ++id) {
        idOf[survey.checkpoint->tensors[id].path] = id;
    }
    Network network{.reason = "The file is a trace of one forward pass."};
    for (auto& record : records) {
        const auto found = idOf.extract(record.name);
        if (!found) {
            continue;
        }
        network.tensors.push_back(found.mapped());
        network.names.push_back(record.name);
        network.elements += survey.checkpoint->array(found.mapped()).elements;
        survey.trace.push_back(std::move(record));
    }
    survey.networks = {std::move(network)};
    survey.chosenNetwork = 0;
}

void assignRoles(Survey& survey, const RuleSet* rules)
{
    const auto& checkpoint = *survey.checkpoint;
    const auto assign = [&](const Network& network, bool isModel) {
        const auto verdicts = rolesIn(checkpoint, network, rules);
        for (std::uint32_t i = 0; i < verdicts.size(); ++i) {
            const auto [part, reason] = verdicts[i];
            auto& facts = survey.facts[network.tensors[i]];
            if (isModel) {
                facts = {.role = part, .part = part, .modelIndex = i, .reason = reason};
            } else if (network.isEma) {
                facts = {.role = Role::Ema,
                    .part = part,
                    .reason = "Inferred from its path: an average of the weights."};
            } else {
                facts = {.part = part, .reason = "It belongs to another network than the chosen one."};
            }
        }
    };
    for (const auto& network : survey.networks) {
        if (&network != &survey.model()) {
            assign(network, false);
        }
    }
    assign(survey.model(), true);
    for (std::uint32_t i = 0; i < survey.trace.size(); ++i) {
        const auto role = survey.trace[i].isActivation() ? Role::Other
            : survey.trace[i].kind == "buffer"           ? Role::Buffer
                                                         : Role::Parameter;
        survey.facts[survey.model().tensors[i]] = {
            .role = role, .part = role, .modelIndex = i, .reason = "The trace says what it is."};
    }

    // The model comes first, so that a tensor that it shares with an EMA copy counts as the model's.
    std::vector<bool> isCounted(checkpoint.tensors.size());
    const auto count = [&](TensorId id) {
        const auto first = checkpoint.tensors[id].tiedTo == kNoTensor ? id : checkpoint.tensors[id].tiedTo;
        survey.facts[id].isRepeat = isCounted[first];
        isCounted[first] = true;
    };
    std::ranges::for_each(survey.model().tensors, count);
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        if (survey.facts[id].modelIndex == kNoTensor) {
            count(id);
        }
    }
}

void nameAllSlots(Survey& survey)
{
    if (survey.training.optimizers.empty()) {
        return;
    }
    const auto& checkpoint = *survey.checkpoint;
    constexpr std::size_t kMostNetworksTried = 32;
    std::vector<std::vector<SlotCandidate>> networks;
    for (const auto& network : survey.networks) {
        const bool isModel = &network == &survey.model();
        const bool isInsideModel =
            !network.tensors.empty() && survey.facts[network.tensors.front()].modelIndex != kNoTensor;
        if (!isModel
            && (network.isEma || network.isUnion
                || (!network.path.empty() && network.path == survey.model().trainedPath) || isInsideModel
                || networks.size() >= kMostNetworksTried)) {
            continue;
        }
        std::vector<SlotCandidate> candidates;
        std::unordered_set<TensorId> seen;
        for (std::size_t i = 0; i < network.tensors.size(); ++i) {
            const auto id = network.tensors[i];
            if (survey.facts[id].part == Role::Parameter
                && seen.insert(std::min(id, checkpoint.tensors[id].tiedTo)).second) {
                candidates.push_back({id, network.names[i], network.prefix + network.names[i]});
            }
        }
        networks.insert(isModel ? networks.begin() : networks.end(), std::move(candidates));
    }
    nameSlots(checkpoint, networks, survey.training.optimizers);
}

void linkStateTensors(Survey& survey)
{
    for (const auto& optimizer : survey.training.optimizers) {
        for (const auto& group : optimizer.groups) {
            for (const auto& slot : group.slots) {
                for (std::size_t i = 0; i < slot.stateTensors.size(); ++i) {
                    auto& facts = survey.facts[slot.stateTensors[i]];
                    facts.slot = &slot;
                    facts.stateKey = slot.stateKeys.empty()
                        ? survey.checkpoint->tensors[slot.stateTensors[i]].key()
                        : slot.stateKeys[i];
                    // To an optimizer that we do not know, a "velocity" may be a momentum.
                    facts.holdsSquares = slot.stateKeys.empty()
                        ? isSecondMoment(facts.stateKey)
                        : isTerm(Term::TreeSecondMoment, facts.stateKey)
                            && !isOneOf(optimizer.kind, {"", "SGD", "Momentum"});
                }
            }
        }
    }
}

void addUp(Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    for (const auto role : {Role::Parameter, Role::Buffer, Role::Optimizer, Role::Ema, Role::Other}) {
        survey.roles.push_back({std::string(nameOf(role))});
    }
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        if (!survey.facts[id].isRepeat) {
            survey.roles[static_cast<std::size_t>(survey.facts[id].role)].add(checkpoint.array(id));
        }
    }
    std::unordered_map<std::string_view, std::size_t> indexOf;
    for (const auto id : survey.model().tensors) {
        // A quantized weight's bytes are not those of the float32 that it is read as.
        const auto scheme = quantizationOf(checkpoint.array(id));
        const auto [found, isNew] =
            indexOf.emplace(scheme.empty() ? checkpoint.array(id).dtypeName() : scheme, survey.dtypes.size());
        if (isNew) {
            survey.dtypes.push_back({std::string(found->first)});
        }
        survey.dtypes[found->second].add(checkpoint.array(id));
    }
    std::ranges::stable_sort(survey.dtypes, std::greater(), &Tally::sizeBytes);
    const auto& parameters = survey.roles[static_cast<std::size_t>(Role::Parameter)];
    const auto& buffers = survey.roles[static_cast<std::size_t>(Role::Buffer)];
    survey.totals = {parameters.elements, buffers.elements, parameters.sizeBytes,
        parameters.sizeBytes + buffers.sizeBytes};
}

bool isFlatShard(std::string_view name)
{
    return isTerm(Term::FlatShard, parseUnsigned(lastPart(name, '_')) ? beforeLast(name, '_') : name);
}

std::string_view reasonCountsMislead(const Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    const auto anyName = [&](auto holds) { return std::ranges::any_of(survey.model().names, holds); };
    if (survey.checkpoint != survey.decoded
        && (!survey.quantization.empty() || survey.decoded->decoding.isPartial)) {
        return "The weights are packed or scaled, and are shown as stored";
    }
    if (checkpoint.layout == "ranks") {
        return "Each network is one rank's share of a parallel job";
    }
    if (joinsRanks(checkpoint)) {
        return {};
    }
    if (isDeepSpeedRank(checkpoint)) {
        return "This is one rank's file of a DeepSpeed job";
    }
    const auto name = checkpoint.parts.empty() ? "" : checkpoint.parts.front().name;
    if (hasWord(name, {"mp"}) && numberAfterWord(name, "mp_rank")) {
        return "This is one rank's file of a parallel job";
    }
    const bool hasShards = std::ranges::any_of(checkpoint.imports,
        [](const Import& each) { return each.name == "DTensor" || each.name == "ShardedTensor"; });
    if (hasShards || anyName([](std::string_view each) { return isFlatShard(lastPart(each, '.')); })) {
        return "This is one rank's file of an FSDP job";
    }
    return {};
}

void estimateMemory(Survey& survey)
{
    const auto& totals = survey.totals;
    survey.memory = {totals.sizeBytes};
    if (const auto why = survey.whyCountsMislead = reasonCountsMislead(survey); !why.empty()) {
        survey.warnings.push_back(fmt::format("{}, so the counts are of stored elements, not of the model's "
                                              "parameters, and training memory is not estimated.",
            why));
        return;
    }
    // Such weights are not trained as they are stored.
    if (!survey.quantization.empty() || survey.decoded->decoding.isPartial
        || !estimatorClassOf(*survey.checkpoint).empty() || survey.checkpoint->decoding.adapter) {
        return;
    }
    survey.memory.trainingBytes = totals.sizeBytes + 3 * totals.parameterBytes;
    survey.memory.mixedPrecisionBytes = totals.sizeBytes - totals.parameterBytes + 18 * totals.parameters;

    // Of a GAN's two optimizers, only the one that trains this network counts.
    std::optional<std::uint64_t> stateBytes;
    for (const auto& optimizer : survey.training.optimizers) {
        bool trainsModel = survey.training.optimizers.size() == 1
            && std::ranges::count(survey.networks, false, &Network::isEma) <= 1;
        bool isPlaced = trainsModel || optimizer.tensors.empty();
        for (const auto& group : optimizer.groups) {
            for (const auto& slot : group.slots) {
                isPlaced = isPlaced || slot.parameter != kNoTensor;
                trainsModel = trainsModel
                    || (slot.parameter != kNoTensor && survey.facts[slot.parameter].modelIndex != kNoTensor);
            }
        }
        // It may train a part of this network too, and the sum would then be short.
        if (!isPlaced && std::ranges::count(survey.networks, false, &Network::isEma) <= 1) {
            return;
        }
        // Before its first step, only plain SGD's empty state is all that it will need.
        const bool isStateless = optimizer.kind == "SGD" && !optimizer.groups.empty()
            && optimizer.groups.front().setting("momentum").number() == 0;
        if (!trainsModel || !survey.hasModel() || (optimizer.tensors.empty() && !isStateless)) {
            continue;
        }
        stateBytes = stateBytes.value_or(0);
        for (const auto id : optimizer.tensors) {
            *stateBytes += survey.facts[id].isRepeat ? 0 : survey.checkpoint->array(id).sizeBytes;
        }
        *stateBytes -= std::min(*stateBytes, optimizer.copyBytes);
    }
    if (stateBytes) {
        survey.memory.ownOptimizerBytes = totals.sizeBytes + totals.parameterBytes + *stateBytes;
    }
}

void addFileWarnings(Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    for (const auto& damage : checkpoint.damage) {
        survey.warnings.push_back(damage.message);
    }
    for (const auto& omission : checkpoint.omissions) {
        survey.warnings.push_back(omission.message);
    }
    std::vector<std::string> lost;
    bool anyShapeless = false;
    for (const auto& tensor : checkpoint.tensors) {
        if (!tensor.array->isDamaged()) {
            continue;
        }
        lost.push_back(
            lost.empty() ? fmt::format("{} ({})", tensor.path, tensor.array->absence()->reason) : "");
        anyShapeless = anyShapeless || !tensor.array->shapeKnown;
    }
    if (!lost.empty()) {
        survey.warnings.push_back(fmt::format("{} cannot be read: {}.{}", counted(lost.size(), "tensor"),
            listed(lost, 1), anyShapeless ? " Those of unknown shape are missing from every count." : ""));
    }
    survey.warnings.insert(survey.warnings.end(), checkpoint.warnings.begin(), checkpoint.warnings.end());
}

} // namespace

SurveyPtr surveyOf(const CheckpointPtr& checkpoint, SurveyOptions options)
{
    const auto survey = std::make_shared<Survey>();
    survey->decoded = decodedView(checkpoint);
    survey->checkpoint = options.view == View::Decoded ? survey->decoded : storedView(checkpoint);
    survey->options = std::move(options);
    const auto& file = *survey->checkpoint;
    addFileWarnings(*survey);

    survey->training = findTrainingState(file);
    survey->facts.resize(file.tensors.size(), {.reason = RoleVerdict().reason});
    std::vector<bool> isTaken(file.tensors.size());
    for (const auto id : survey->training.otherTensors) {
        isTaken[id] = true;
    }
    for (const auto id : file.decoding.aside) {
        isTaken[id] = true;
        survey->facts[id] = {.part = Role::Buffer,
            .reason = "It serves the quantization, and the plain model does not have it."};
    }
    for (const auto& optimizer : survey->training.optimizers) {
        for (const auto id : optimizer.tensors) {
            isTaken[id] = true;
            survey->facts[id] = {.role = Role::Optimizer,
                .part = Role::Optimizer,
                .reason = "It is part of an optimizer's state."};
        }
    }
    chooseModel(*survey, isTaken);
    orderTrace(*survey);

    const auto& model = survey->model();
    const auto& chosen = survey->options;
    // ONNX exporters rename half of the weights, which the built-in rules would then misfile.
    const auto builtIn = survey->trace.empty() && !file.format->hasGraph
        ? builtInRulesFor({model.names.begin(), model.names.end()})
        : nullptr;
    const auto rules = chosen.rules ? chosen.rules : builtIn;
    // Choosing another grouping must not change what counts as a parameter.
    assignRoles(*survey, (chosen.rules && !chosen.rules->buffers.empty() ? chosen.rules : builtIn).get());
    survey->grouping = rules && !chosen.depth
        ? groupByRules(file, model, *rules)
        : groupByDepth(file, model, chosen.depth ? *chosen.depth : naturalDepth(model.names));
    tieByConfig(*survey);
    addDecoding(*survey);
    if (isTree(file)) {
        describeTreeOptimizers(*survey);
    } else {
        nameAllSlots(*survey);
    }
    preferModelsOwnState(*survey);
    dropCountersOfOtherMembers(*survey);
    linkStateTensors(*survey);
    addUp(*survey);
    estimateMemory(*survey);
    file.verifyUnchanged();
    return survey;
}

SurveyPtr inView(const SurveyPtr& survey, View view)
{
    if (survey->options.view == view || !survey->hasTwoViews()) {
        return survey;
    }
    auto options = survey->options;
    options.view = view;
    return surveyOf(survey->decoded, std::move(options));
}

const std::vector<Datum>& Survey::stepsOf(const Optimizer& optimizer) const
{
    const std::scoped_lock lock(m_stepsMutex);
    if (const auto known = m_steps.find(&optimizer); known != m_steps.end()) {
        return known->second;
    }
    std::vector<Value> saved;
    for (const auto& group : optimizer.groups) {
        for (const auto& slot : group.slots) {
            saved.push_back(slot.step);
            if (const auto* array = slot.step.array(); array != nullptr && array->strided() != nullptr) {
                array->strided()->source->prefetch(std::array{
                    ByteRange{array->strided()->offsetBytes, std::min<std::uint64_t>(array->sizeBytes, 8)}});
            }
        }
    }
    std::vector<Datum> steps;
    steps.reserve(saved.size());
    for (const auto step : saved) {
        steps.push_back(step               ? settingOf(step)
                : optimizer.step.isBlank() ? Datum(Blank::NotApplicable)
                                           : optimizer.step);
    }
    checkpoint->verifyUnchanged();
    return m_steps[&optimizer] = std::move(steps);
}

std::optional<double> Survey::stepOf(const Optimizer& optimizer) const
{
    auto highest = optimizer.step.number();
    for (const auto& step : stepsOf(optimizer)) {
        highest = std::max(highest, step.number());
    }
    return highest;
}

bool isDeepSpeedRank(const Checkpoint& checkpoint)
{
    return std::ranges::any_of(checkpoint.parts, [&](const Part& part) {
        const auto content = checkpoint.values[part.root];
        return part.role == PartRole::Weights && part.format != nullptr && part.format->hasStorages
            && (part.name.ends_with("_optim_states.pt")
                || std::ranges::any_of(entriesOf(Term::RankKey),
                    [&](const TermEntry& key) { return static_cast<bool>(content[key.name]); }));
    });
}

TensorId findTensor(const Survey& survey, const std::string& pathOrName)
{
    if (const auto id = survey.checkpoint->find(pathOrName)) {
        return *id;
    }
    const auto& model = survey.model();
    if (const auto found = std::ranges::find(model.names, pathOrName); found != model.names.end()) {
        return model.tensors[static_cast<std::size_t>(found - model.names.begin())];
    }
    const auto& other = survey.checkpoint == survey.decoded ? storedView(survey.decoded) : survey.decoded;
    throw Error(fmt::format("there is no tensor \"{}\"{}", pathOrName,
                    !other->find(pathOrName)      ? ""
                        : other == survey.decoded ? " as stored, but there is in the decoded view"
                                                  : " as decoded, but there is in the stored view"),
        Remedy::ListTensors)
        .at(survey.checkpoint->path);
}

} // namespace ckptview
