#include "core/weights/view_builder.h"

#include <algorithm>
#include <map>
#include <utility>

namespace ckptview {

namespace {

constexpr std::size_t kNotReplaced = SIZE_MAX;

} // namespace

ViewBuilder::ViewBuilder(CheckpointPtr base)
    : m_base(std::move(base))
    , m_view(Checkpoint::viewOver(m_base))
    , m_replacementOf(m_base->tensors.size(), kNotReplaced)
    , m_aside(m_base->decoding.aside)
{
}

void ViewBuilder::replace(
    const std::vector<TensorId>& parts, std::string path, std::uint32_t keyStart, Array array, bool keepsTies)
{
    const auto& kept = m_view->decoding.arrays.emplace_back(std::make_shared<const Array>(std::move(array)));
    const auto& keptPath =
        m_view->decoding.paths.emplace_back(std::make_shared<const std::string>(std::move(path)));
    Replacement replacement{{*keptPath, keyStart, kNoTensor, kept.get()}};
    for (const auto id : parts) {
        m_replacementOf[id] = m_replacements.size();
        if (keepsTies) {
            replacement.storages.push_back(std::min(id, m_base->tensors[id].tiedTo));
        }
    }
    m_replacements.push_back(std::move(replacement));
}

CheckpointPtr ViewBuilder::finish()
{
    auto& tensors = m_view->tensors;
    tensors.clear();
    std::vector<TensorId> placeOf(m_base->tensors.size(), kNoTensor);
    std::vector<TensorId> placeOfReplacement(m_replacements.size(), kNoTensor);
    std::vector<TensorId> firstOfStorage(placeOf.size(), kNoTensor);
    std::map<std::vector<TensorId>, TensorId> firstOfStorages;

    const auto append = [&](Tensor tensor, TensorId* first) {
        const auto id = m_view->tensorCount();
        tensor.tiedTo = first != nullptr ? std::exchange(*first, std::min(*first, id)) : kNoTensor;
        tensors.push_back(tensor);
        return id;
    };
    const auto place = [&](std::size_t at) {
        if (auto& [tensor, storages] = m_replacements[at]; placeOfReplacement[at] == kNoTensor) {
            placeOfReplacement[at] = append(tensor,
                storages.empty() ? nullptr : &firstOfStorages.try_emplace(storages, kNoTensor).first->second);
        }
        return placeOfReplacement[at];
    };
    for (TensorId id{}; id < m_base->tensorCount(); ++id) {
        const auto& tensor = m_base->tensors[id];
        placeOf[id] = m_replacementOf[id] == kNotReplaced
            ? append(tensor, &firstOfStorage[std::min(id, tensor.tiedTo)])
            : place(m_replacementOf[id]);
    }
    for (std::size_t at = 0; at < m_replacements.size(); ++at) {
        place(at);
    }

    auto& decoding = m_view->decoding;
    const auto move = [&](std::vector<TensorId> ids) {
        std::ranges::transform(ids, ids.begin(), [&](TensorId id) { return placeOf[id]; });
        return ids;
    };
    decoding.aside = move(m_aside);
    decoding.placeOf = m_base->decoding.stored ? move(decoding.placeOf) : placeOf;
    return std::move(m_view);
}

} // namespace ckptview
