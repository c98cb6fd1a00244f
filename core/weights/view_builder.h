#pragma once

#include "core/model/checkpoint.h"

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace ckptview {

/// A tensor's array, which keeps its checkpoint alive.
inline ArrayPtr arrayIn(const CheckpointPtr& checkpoint, TensorId id)
{
    return {checkpoint, &checkpoint->array(id)};
}

/// Makes a view in which decoded weights stand for some of a checkpoint's tensors. `base` may be a view
/// itself.
class ViewBuilder {
public:
    explicit ViewBuilder(CheckpointPtr base);

    /// `array` takes the place of the first of `parts`, ids in the base, and the others go. Without
    /// parts it comes last. With `keepsTies`, weights whose parts are all tied are tied too.
    void replace(const std::vector<TensorId>& parts, std::string path, std::uint32_t keyStart, Array array,
        bool keepsTies = false);
    /// Keeps a tensor in the view, but out of the model.
    void setAside(TensorId id) { m_aside.push_back(id); }

    /// The view so far, for its warnings and for further files and their checksums.
    Checkpoint& view() { return *m_view; }
    /// Call it once.
    CheckpointPtr finish();

private:
    struct Replacement {
        Tensor tensor;
        /// What its parts are tied to; empty if it keeps no ties.
        std::vector<TensorId> storages;
    };

    CheckpointPtr m_base;
    std::shared_ptr<Checkpoint> m_view;
    std::vector<Replacement> m_replacements;
    /// By tensor of the base, a position in `m_replacements`.
    std::vector<std::size_t> m_replacementOf;
    std::vector<TensorId> m_aside;
};

} // namespace ckptview
