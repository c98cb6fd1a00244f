#include "core/convert/layout.h"
#include "core/formats/json.h"
#include "core/formats/safetensors_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace ckptview {

// safetensors:  header length | JSON header, padded with spaces | values
// bytes:              8
Layout layOutSafetensors(std::span<const OutputTensor> tensors, const Datum::Map& metadata)
{
    // Gaps are not allowed, so only putting the widest types first keeps every tensor aligned.
    std::vector<std::size_t> order(tensors.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, std::greater(), [&](std::size_t i) { return elementBytes(tensors[i].dtype); });
    std::vector<std::uint64_t> begins(tensors.size());
    for (std::uint64_t next = 0; const auto i : order) {
        begins[i] = next;
        next += tensors[i].sizeBytes();
    }

    auto header = "{\"__metadata__\":" + toJson(metadata);
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        const auto& tensor = tensors[i];
        header += fmt::format(R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
            toJson(tensor.name), safetensorsName(tensor.dtype), fmt::join(tensor.shape, ","), begins[i],
            begins[i] + tensor.sizeBytes());
    }
    header += '}';
    header.append((8 - header.size() % 8) % 8, ' ');

    Layout layout;
    std::string length;
    appendLittleEndian(length, header.size(), 8);
    layout.addBytes(length);
    layout.addBytes(header);
    for (const auto i : order) {
        layout.addValues(i, tensors[i].dtype, 0, tensors[i].elements);
    }
    return layout;
}

} // namespace ckptview
