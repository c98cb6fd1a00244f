#include "core/layouts/zero_partitions.h"

#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptview {

namespace {

Value flatWeightsOf(Value saved)
{
    return saved["fp32_flat_groups"] ? saved["fp32_flat_groups"] : saved["single_partition_of_fp32_groups"];
}

std::uint64_t partitionCountOf(Value saved)
{
    const auto count = saved["partition_count"];
    const auto ranks = (count.isSequence() ? count.at(0) : count).asCount("partition_count");
    if (ranks == 0 || ranks > UINT32_MAX || !std::ranges::all_of(count.list(), [&](Value each) {
            return each.asCount("partition_count") == ranks;
        })) {
        throw FormatError("its groups are not all cut into one number of pieces");
    }
    return ranks;
}

std::optional<double> stepOfRank(Value saved)
{
    const auto own = ZeroPartitions::statesOf(saved, 1).front()["step"];
    const auto step = own ? own : ZeroPartitions::innerOptimizerOf(saved)["param_groups"].at(0)["step"];
    return step.array() != nullptr ? readScalar(*step.array()).value_or(Datum()).number() : step.number();
}

} // namespace

ZeroPartitions::ZeroPartitions(Value shapes, Value saved)
    : m_ranks(partitionCountOf(saved))
    , m_isStage3(saved["fp32_flat_groups"])
    , m_step(stepOfRank(saved))
{
    const auto flat = flatWeightsOf(saved);
    if (!shapes.isSequence() || !flat.isSequence() || flat.size() != shapes.size()) {
        throw FormatError("param_shapes does not describe each of its flat vectors");
    }
    const auto states = statesOf(saved, flat.size());
    std::uint64_t parameters = 0;
    for (std::size_t index = 0; index < flat.size(); ++index) {
        const auto* piece = flat.at(index).array();
        if (piece == nullptr) {
            throw FormatError("one of its flat vectors is no tensor");
        }
        constexpr std::uint64_t kMostKindsOfState = 64;
        limits::require(states[index].members().size(), kMostKindsOfState, "the number of kinds of state");
        limits::require(
            parameters += shapes.at(index).meaning().size() + 1, limits::kTensors, "the number of tensors");
        // Stages 1 and 2 save the weights without their padding.
        const auto padding = saved["group_paddings"].at(index);
        auto& vector = m_vectors.emplace_back(
            Vector{.elements = checkedSum(
                       piece->elements, padding && !m_isStage3 ? padding.asCount("a group's padding") : 0),
                .weights = std::make_shared<SpreadVector>(piece->dtype)});
        placeParameters(vector, shapes.at(index), saved["param_alignment_paddings"].at(index));
        for (const auto& [key, state] : states[index].members()) {
            const auto* array = state.array();
            if (array != nullptr && key != "step" && array->shape.size() == 1
                && (array->elements == vector.elements || array->elements == piece->elements)) {
                vector.moments.emplace_back(key, std::make_shared<SpreadVector>(array->dtype));
            }
        }
    }
}

void ZeroPartitions::placeParameters(Vector& vector, Value shapes, Value gaps) const
{
    std::uint64_t used = 0;
    for (auto& [name, size] : shapes.members()) {
        auto shape = size.asShape("the shape of " + name);
        const auto taken = m_isStage3 ? ceilDivide(elementCount(shape), m_ranks) : elementCount(shape);
        const auto gap = gaps.at(vector.parameters.size());
        vector.parameters.push_back({std::move(name), std::move(shape),
            m_isStage3 ? SpreadVector::Cut{used, taken, 0} : SpreadVector::Cut{0, vector.elements, used}});
        used = checkedSum(used, checkedSum(taken, gap ? gap.asCount("a parameter's padding") : 0));
    }
    // The whole is padded to a multiple of twice the ranks. Anything more would shift every later value.
    const auto held = m_isStage3 ? vector.elements : checkedProduct(vector.elements, m_ranks);
    if (used > held || held - used >= (m_isStage3 ? 1 : 2 * m_ranks)) {
        throw FormatError(fmt::format(
            "a flat vector has {}, but its parameters take {}", counted(held, "element"), withCommas(used)));
    }
}

std::string ZeroPartitions::addRank(std::uint64_t rank, Value saved)
{
    const auto flat = flatWeightsOf(saved);
    try {
        if (const auto count = partitionCountOf(saved); count != m_ranks) {
            return fmt::format("it is one of {}, not of {}", counted(count, "rank"), m_ranks);
        }
    } catch (const FormatError& error) {
        return error.what();
    }
    if (const auto step = stepOfRank(saved); step && m_step && *step != *m_step) {
        return fmt::format("its optimizer is at step {}, and the first rank's at {}", *step, *m_step);
    }
    for (std::size_t index = 0; index < m_vectors.size(); ++index) {
        const auto* piece = flat.at(index).array();
        if (flat.size() != m_vectors.size() || piece == nullptr
            || piece->elements > m_vectors[index].elements) {
            return "its flat vectors are not of the first rank's sizes";
        }
    }
    const auto states = statesOf(saved, m_vectors.size());
    for (std::size_t index = 0; index < m_vectors.size(); ++index) {
        m_vectors[index].weights->add(rank, *flat.at(index).array());
        for (const auto& [key, moment] : m_vectors[index].moments) {
            if (const auto* piece = states[index][key].array()) {
                moment->add(rank, *piece);
            }
        }
    }
    return {};
}

Value ZeroPartitions::innerOptimizerOf(Value saved)
{
    return saved["base_optimizer_state"] ? saved["base_optimizer_state"] : saved["optimizer_state_dict"];
}

std::vector<Value> ZeroPartitions::statesOf(Value saved, std::size_t vectors)
{
    // An elastic checkpoint has a bare list of them.
    const auto inner = innerOptimizerOf(saved);
    std::vector<Value> states(vectors);
    for (const auto& [key, state] : (inner.isSequence() ? inner : inner["state"]).members()) {
        if (const auto index = parseUnsigned(key); index && *index < vectors) {
            states[*index] = state;
        }
    }
    return states;
}

} // namespace ckptview
