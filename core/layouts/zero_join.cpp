#include "core/conventions/words.h"
#include "core/io/checked.h"
#include "core/io/text.h"
#include "core/layouts/rank_set.h"
#include "core/layouts/zero_partitions.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

constexpr Format kDeepSpeedFormat{
    .name = "pytorch", .title = "DeepSpeed", .framework = Framework::PyTorch, .joinsRanks = true};

using PartsByRank = std::map<std::uint64_t, Part*>;

class ZeroStep {
public:
    ZeroStep(const RankSet& set, std::span<Part* const> parts, Checkpoint& checkpoint)
        : m_set(set)
        , m_parts(parts)
        , m_checkpoint(checkpoint)
        , m_values(checkpoint.values)
    {
        for (auto* part : parts) {
            auto& files = part->role == PartRole::Optimizer ? m_optimizerFiles : m_modelFiles;
            if (!files.emplace(numberAfterWord(lastPart(part->name, '/'), "pp_rank").value_or(0), part)
                    .second) {
                passOver(*part);
            }
        }
    }

    JoinedRanks join()
    {
        m_model = firstOf(m_modelFiles);
        if (!m_model) {
            refuseUnreadRanks(m_checkpoint, "file that names the parameters");
        }
        m_saved = firstOf(m_optimizerFiles)["optimizer_state_dict"];
        try {
            if (!m_model["module"]
                || m_model["ds_autoep_layers"].size() + m_model["autoep_layers"].size() > 0) {
                throw FormatError("it has no module, or its experts lie on ranks of their own");
            }
            if (m_saved) {
                m_partitions.emplace(m_model["param_shapes"], m_saved);
            }
        } catch (const FormatError& error) {
            addWarning(m_checkpoint, fmt::format("DeepSpeed's ranks are not joined: {}.", error.what()));
            std::vector<Part*> taken;
            std::ranges::copy_if(m_parts, std::back_inserter(taken),
                [](const Part* part) { return part->role != PartRole::Ignored; });
            return keepRanksApart(m_set, taken, m_checkpoint);
        }
        m_isStage3 = m_partitions ? m_partitions->isStage3()
                                  : contains(m_modelFiles.begin()->second->name, "zero_pp_rank_");
        if (m_partitions) {
            m_ranks = m_partitions->ranks();
        } else if (m_model["param_shapes"].isSequence()) {
            m_ranks = static_cast<std::uint64_t>(
                std::max<std::int64_t>(m_model["dp_world_size"].integer().value_or(1), 1));
        }
        readOptimizerFiles();
        readModelFiles();
        JoinedRanks joined{{{m_set.key, weights()}}, &kDeepSpeedFormat, noteModelRanks()};
        addTrainingState(joined);
        markJoined(m_parts, kDeepSpeedFormat);
        return joined;
    }

private:
    Value firstOf(const PartsByRank& files)
    {
        for (const auto& each : files) {
            if (const auto content = readRank(*each.second, m_checkpoint)) {
                return content;
            }
        }
        return {};
    }

    void passOver(Part& part)
    {
        part.role = PartRole::Ignored;
        part.note = "It is left from another save.";
        m_checkpoint.omissions.push_back({Omission::Type::StaleFiles,
            fmt::format(
                "{} is left from another save, and was not read; zero_to_fp32 refuses a folder that has it.",
                part.name)});
    }

    /// Hands `take` each of `count` ranks that can be read. It returns why the rank is of another save, if it
    /// is.
    void forEachRank(const PartsByRank& files, std::uint64_t count, std::string_view kind,
        const std::function<std::string(std::uint64_t, Value)>& take)
    {
        std::set<std::uint64_t> present;
        for (const auto& [rank, part] : files) {
            if (rank >= count) {
                passOver(*part);
                continue;
            }
            present.insert(rank);
            const auto aside =
                part->root == kNoValue && part->note.empty() ? readRankAside(*part, m_checkpoint) : nullptr;
            const auto content = aside ? aside->root() : m_values[part->root];
            if (const auto fault = content ? take(rank, content) : ""; !fault.empty()) {
                m_checkpoint.damage.push_back({Damage::Type::Incomplete,
                    fmt::format("Rank {} ({}) is of another save: {}.", rank, part->name, fault)});
            }
        }
        const auto& sibling = (files.empty() ? m_modelFiles : files).begin()->second->name;
        const auto name = lastPart(sibling, '/');
        noteMissingRanks(m_checkpoint, present, count, [&](auto rank) {
            return fmt::format("{}zero_pp_rank_{}_mp_rank_{:02}_{}_states.pt",
                name.starts_with("bf16_") ? "bf16_" : "", rank, numberAfterWord(name, "mp_rank").value_or(0),
                kind);
        });
    }

    void readOptimizerFiles()
    {
        forEachRank(m_optimizerFiles, m_ranks, "optim", [&](std::uint64_t rank, Value content) {
            return m_partitions ? m_partitions->addRank(rank, content["optimizer_state_dict"])
                                : "it holds no state of ZeRO's";
        });
    }

    /// In stage 3 each rank has a model file, with its piece of each frozen parameter.
    void readModelFiles()
    {
        forEachRank(m_modelFiles, m_isStage3 ? std::max<std::uint64_t>(m_ranks, 1) : 1, "model",
            [&](std::uint64_t rank, Value content) -> std::string {
                if (content["global_steps"].integer() != m_model["global_steps"].integer()) {
                    return fmt::format("it is at step {}, and the first rank at {}",
                        content["global_steps"].label(), m_model["global_steps"].label());
                }
                for (const auto& [name, fragment] : content["frozen_param_fragments"].members()) {
                    if (const auto* piece = fragment.array()) {
                        auto& vector = m_frozen[name];
                        vector = vector ? vector : std::make_shared<SpreadVector>(piece->dtype);
                        vector->add(rank, *piece);
                    }
                }
                return {};
            });
    }

    ValueId addParameter(Array array)
    {
        array.declared = Declared::Parameter;
        return m_values.addTensor(std::move(array));
    }

    /// The parameters that do not come from `module`, in the order in which zero_to_fp32 gives them.
    std::vector<std::pair<std::string, ValueId>> partitionedParameters()
    {
        std::vector<std::pair<std::string, ValueId>> parameters;
        for (const auto& [name, size] : m_model["frozen_param_shapes"].members()) {
            auto shape = size.asShape("the shape of " + name);
            const auto eachRank =
                ceilDivide(elementCount(shape), m_isStage3 ? std::max<std::uint64_t>(m_ranks, 1) : 1);
            const auto vector =
                m_frozen.contains(name) ? m_frozen[name] : std::make_shared<SpreadVector>(DType::Float32);
            parameters.emplace_back(
                name, addParameter(spreadArray(vector, std::move(shape), {0, eachRank, 0})));
        }
        for (const auto& vector :
            m_partitions ? m_partitions->vectors() : std::span<const ZeroPartitions::Vector>()) {
            for (const auto& [name, shape, cut] : vector.parameters) {
                parameters.emplace_back(name, addParameter(spreadArray(vector.weights, shape, cut)));
            }
        }
        for (const auto group :
            !m_partitions && m_isStage3 ? m_model["param_shapes"].list() : std::vector<Value>()) {
            for (const auto& [name, size] : group.members()) {
                parameters.emplace_back(name,
                    addParameter(absentArray(DType::Float32, size.asShape("the shape of " + name),
                        Absence::Unreadable, "its values are in the ranks' optimizer files")));
            }
        }
        return parameters;
    }

    /// In the order of `module`, which also has the buffers, and in stages 0 and 1 the frozen parameters.
    ValueId weights()
    {
        const auto partitioned = partitionedParameters();
        std::unordered_map<std::string, ValueId> valueOf(partitioned.begin(), partitioned.end());
        std::unordered_set<std::string> buffers;
        for (const auto name : m_model["buffer_names"].list()) {
            buffers.insert(name.text());
        }
        std::vector<std::string> names;
        for (const auto& [name, value] : m_model["module"].members()) {
            names.push_back(name);
            const auto* array = value.array();
            if (array != nullptr && buffers.contains(name)) {
                m_values.array(value.id()).declared = Declared::Buffer;
            }
            if (!m_isStage3 || array == nullptr || array->shape != Shape{0} || buffers.contains(name)) {
                valueOf.emplace(name, value.id());
            }
        }
        for (const auto& each : partitioned) {
            names.push_back(each.first);
        }
        for (const auto& [alias, owner] : m_model["shared_params"].members()) {
            if (const auto found = valueOf.find(owner.text()); found != valueOf.end()) {
                const auto shared = found->second;
                valueOf[alias] = shared;
                names.push_back(alias);
            }
        }
        const auto model = m_values.addDict();
        std::vector<std::string> empty;
        for (std::unordered_set<std::string> placed; const auto& name : names) {
            if (!placed.insert(name).second) {
                continue;
            }
            if (valueOf.contains(name)) {
                m_values.put(model, name, valueOf[name]);
            } else {
                empty.push_back(name);
            }
        }
        if (!empty.empty()) {
            m_checkpoint.omissions.push_back({Omission::Type::Unjoined,
                fmt::format(
                    "No rank has values for these parameters, which are left out: {}.", listed(empty))});
        }
        if (auto& note = m_modelFiles.begin()->second->note; m_partitions && !m_isStage3 && note.empty()) {
            note = "Its copy of the trained weights is passed over for the ranks' float32 ones.";
        }
        return model;
    }

    /// Gives each parameter of a vector its stretch of the moments, and the vector's single numbers.
    void addStates(
        const ZeroPartitions::Vector& vector, Value saved, ValueId states, std::set<std::string>& uncut)
    {
        const auto members = saved.members();
        for (const auto& [name, shape, cut] :
            members.empty() ? std::span<const ZeroPartitions::Parameter>() : vector.parameters) {
            const auto state = m_values.addDict();
            for (const auto& [key, value] : members) {
                const auto moment = std::ranges::find_if(
                    vector.moments, [&own = key](const auto& each) { return each.first == own; });
                if (moment != vector.moments.end()) {
                    m_values.put(state, key, m_values.addTensor(spreadArray(moment->second, shape, cut)));
                } else if (value.array() == nullptr ? value.items().empty() : value.array()->elements == 1) {
                    m_values.put(state, key, value.id());
                } else {
                    uncut.insert(key);
                }
            }
            m_values.put(states, name, state);
        }
    }

    /// As PyTorch's optimizers save themselves, with names in place of numbers.
    ValueId optimizer()
    {
        const auto& vectors = m_partitions->vectors();
        const auto saved = ZeroPartitions::statesOf(m_saved, vectors.size());
        const auto states = m_values.addDict();
        std::set<std::string> uncut;
        for (std::size_t index = 0; index < vectors.size(); ++index) {
            addStates(vectors[index], saved[index], states, uncut);
        }
        if (!uncut.empty()) {
            m_checkpoint.omissions.push_back({Omission::Type::Unjoined,
                fmt::format("This state of the optimizer is not cut as the weights are, and is left out: {}.",
                    listed({uncut.begin(), uncut.end()}))});
        }
        // An elastic checkpoint has none.
        const auto savedGroups = ZeroPartitions::innerOptimizerOf(m_saved)["param_groups"];
        std::vector<ValueId> groups;
        for (std::size_t index = 0, next = 0; index < (savedGroups ? savedGroups.size() : vectors.size());
            ++index) {
            const auto group = groups.emplace_back(m_values.addDict());
            for (const auto& [key, setting] : savedGroups.at(index).members()) {
                if (!isOneOf(key, {"params", "param_names"})) {
                    m_values.put(group, key, setting.id());
                }
            }
            // The optimizer numbers the flat vectors through all of its groups.
            std::vector<ValueId> names;
            const auto params = savedGroups.at(index)["params"];
            for (auto left = params ? params.size() : 1; left > 0 && next < vectors.size(); --left) {
                for (const auto& parameter : vectors[next++].parameters) {
                    names.push_back(m_values.addText(parameter.name));
                }
            }
            m_values.put(group, "params", m_values.addContainer(Kind::List, names));
        }
        const auto result = m_values.addDict();
        m_values.put(result, "state", states);
        m_values.put(result, "param_groups", m_values.addContainer(Kind::List, groups));
        return result;
    }

    /// DeepSpeed saves one in every precision; a fixed scale of 1 is none.
    void addScaler(Value scaler, JoinedRanks& joined) const
    {
        if (scaler["cur_scale"].number().value_or(1) != 1 || scaler["scale_window"].integer()) {
            joined.entries.emplace_back(childPath(m_set.prefix, "loss_scaler"), scaler.id());
        }
    }

    /// Without ZeRO, the optimizer is in the model file, with any loss scale around it.
    ValueId unwrapped(Value wrapper, JoinedRanks& joined)
    {
        if (!wrapper["optimizer_state_dict"]) {
            return wrapper.id();
        }
        const auto scaler = m_values.addDict();
        for (const auto& [key, value] : wrapper.members()) {
            if (key.starts_with("fp32_groups")) {
                joined.entries.emplace_back(childPath(m_set.prefix, "optimizer_" + key), value.id());
            } else if (key != "optimizer_state_dict") {
                m_values.put(scaler, key, value.id());
            }
        }
        addScaler(m_values[scaler], joined);
        return wrapper["optimizer_state_dict"].id();
    }

    void addTrainingState(JoinedRanks& joined)
    {
        const auto add = [&](const std::string& key, ValueId value) {
            if (!m_values[value].is(Kind::None)) {
                joined.entries.emplace_back(childPath(m_set.prefix, key), value);
            }
        };
        add("optimizer", m_partitions ? optimizer() : unwrapped(m_model["optimizer"], joined));
        addScaler(m_saved["loss_scaler"], joined);
        // Under a key of their own, these are settings and no measurements.
        const auto sizes = m_values.addDict();
        for (const auto& [key, value] : m_model.members()) {
            if (isOneOf(key,
                    {"dp_world_size", "mp_world_size", "checkpoint_parallel_dimensions",
                        "universal_checkpoint_info"})) {
                m_values.put(sizes, key, value.id());
            } else if (!isOneOf(key,
                           {"module", "optimizer", "param_shapes", "buffer_names", "shared_params",
                               "frozen_param_shapes", "frozen_param_fragments"})) {
                add(key, value.id());
            }
        }
        add("parallel_config", sizes);
    }

    /// Returns whether this is only a share of the model.
    bool noteModelRanks()
    {
        const auto stated = static_cast<std::uint64_t>(
            std::max<std::int64_t>(m_model["mp_world_size"].integer().value_or(1), 1));
        const auto count = m_set.modelRanks.empty() ? 0 : std::max(stated, *m_set.modelRanks.rbegin() + 1);
        if (count > 1) {
            noteMissingRanks(m_checkpoint, m_set.modelRanks, count,
                [](auto rank) { return fmt::format("mp_rank_{:02}_model_states.pt", rank); });
            m_checkpoint.omissions.push_back({Omission::Type::Unjoined,
                "The files do not say how the model-parallel ranks (mp_rank) join, so each is a network of "
                "its own."});
        }
        return count > 1;
    }

    const RankSet& m_set;
    std::span<Part* const> m_parts;
    Checkpoint& m_checkpoint;
    Values& m_values;
    PartsByRank m_modelFiles;
    PartsByRank m_optimizerFiles;
    /// The first model file, and the first rank's optimizer_state_dict.
    Value m_model;
    Value m_saved;
    /// Nothing without ZeRO, or without any of its files.
    std::optional<ZeroPartitions> m_partitions;
    std::uint64_t m_ranks = 0;
    bool m_isStage3 = false;
    std::unordered_map<std::string, std::shared_ptr<SpreadVector>> m_frozen;
};

} // namespace

JoinedRanks joinZero(const RankSet& set, std::span<Part* const> parts, Checkpoint& checkpoint)
{
    return ZeroStep(set, parts, checkpoint).join();
}

} // namespace ckptview
