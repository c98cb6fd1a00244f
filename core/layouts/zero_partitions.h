#pragma once

#include "core/model/spread_source.h"
#include "core/model/value.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace ckptview {

/// DeepSpeed ZeRO's flat vectors of float32 weights and of moments, and where each parameter lies in them.
///
///   stages 1, 2   vector:  a a a a a b b b c _      each rank has an equal stretch of the whole
///                          rank 0    | rank 1
///   stage 3       rank 0:  a a a b b c              each rank has an equal stretch of each parameter
///                 rank 1:  a a _ b _ _
class ZeroPartitions {
public:
    struct Parameter {
        std::string name;
        Shape shape;
        SpreadVector::Cut cut;
    };
    /// A param group, or in stage 3 a part of one.
    struct Vector {
        std::vector<Parameter> parameters;
        /// Of each rank's piece, with its padding.
        std::uint64_t elements = 0;
        std::shared_ptr<SpreadVector> weights;
        std::vector<std::pair<std::string, std::shared_ptr<SpreadVector>>> moments;
    };

    /// From a model file's `param_shapes` and one rank's `optimizer_state_dict`. Throws FormatError where the
    /// two do not fit the scheme above.
    ZeroPartitions(Value shapes, Value saved);

    /// By rising rank. Returns what shows the rank to be of another save, and then takes nothing of it.
    std::string addRank(std::uint64_t rank, Value saved);

    std::uint64_t ranks() const { return m_ranks; }
    bool isStage3() const { return m_isStage3; }
    const std::vector<Vector>& vectors() const { return m_vectors; }

    /// The state dict of the optimizer that DeepSpeed wraps, and its state for each vector.
    static Value innerOptimizerOf(Value saved);
    static std::vector<Value> statesOf(Value saved, std::size_t vectors);

private:
    void placeParameters(Vector& vector, Value shapes, Value gaps) const;

    std::uint64_t m_ranks;
    bool m_isStage3;
    std::optional<double> m_step;
    std::vector<Vector> m_vectors;
};

} // namespace ckptview
