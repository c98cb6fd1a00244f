#include "core/convert/layout.h"

#include <protozero/pbf_writer.hpp>

#include <algorithm>

namespace ckptview {
namespace {

/// Starts a field of bytes whose content is `head` and then `tailBytes` more, which come later.
std::string openedField(unsigned number, const std::string& head, std::uint64_t tailBytes)
{
    std::string bytes;
    protozero::add_varint_to_buffer(&bytes, number << 3 | 2);
    protozero::add_varint_to_buffer(&bytes, head.size() + tailBytes);
    return bytes + head;
}

} // namespace

// Checkpoint {1 repeated Value}    Value {1 tag, 2 Tensor}    Tensor {1 dims, 2 type, 3 content}
Layout layOutMindSpore(std::span<const OutputTensor> tensors)
{
    // As in MindSpore, a larger tensor goes on in further Values with the same tag and dims.
    constexpr std::uint64_t kSliceBytes = 512 << 20;
    Layout layout;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        const auto& tensor = tensors[i];
        std::string tag;
        protozero::pbf_writer(tag).add_string(1, tensor.name);
        std::string description;
        protozero::pbf_writer fields(description);
        for (const auto size : tensor.shape) {
            fields.add_uint64(1, size);
        }
        fields.add_string(2, std::string(mindSporeName(tensor.dtype)));

        const auto width = elementBytes(tensor.dtype);
        const auto step = kSliceBytes / width;
        for (std::uint64_t first = 0; first == 0 || first < tensor.elements; first += step) {
            const auto count = std::min(step, tensor.elements - first);
            const auto tail = count * width;
            const auto message = description + openedField(3, {}, tail);
            layout.addBytes(openedField(1, tag + openedField(2, message, tail), tail));
            layout.addValues(i, tensor.dtype, first, count);
        }
    }
    return layout;
}

} // namespace ckptview
