#include "core/analysis/reading_order.h"

#include "core/analysis/module_order.h"
#include "core/analysis/trees.h"
#include "core/io/text.h"

#include <algorithm>
#include <numeric>

namespace ckptview {

std::vector<TensorId> readingOrder(const Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    const auto& model = survey.model();
    std::vector<TensorId> order;
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        order.push_back(id);
    }
    if (!survey.trace.empty()
        || (checkpoint.keepsOrder && !isTree(checkpoint) && !std::ranges::is_sorted(model.names))) {
        return order;
    }
    const auto byPath = [&](TensorId a, TensorId b) {
        return naturalLess(checkpoint.tensors[a].path, checkpoint.tensors[b].path);
    };
    auto arranged = model.tensors;
    if (const auto orders = transformersOrders(checkpoint, {model.names.begin(), model.names.end()});
        !orders.empty() && orders.front().size() == arranged.size()) {
        std::ranges::transform(
            orders.front(), arranged.begin(), [&](std::size_t index) { return model.tensors[index]; });
    } else if (!isTree(checkpoint)) {
        std::ranges::stable_sort(arranged, byPath);
    }
    if (!checkpoint.keepsOrder && arranged.size() < order.size()) {
        std::ranges::stable_sort(order, byPath);
    }
    auto next = arranged.begin();
    for (auto& id : order) {
        id = survey.nameOf(id) != nullptr ? *next++ : id;
    }
    return order;
}

} // namespace ckptview
