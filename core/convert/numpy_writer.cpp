#include "core/convert/zip_layout.h"
#include "core/formats/pickle/numpy_dtype.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace ckptview {
namespace {

// npy:    magic | version | header length | a Python dict, padded to a multiple of 64 | values
// bytes:    6        2            2
std::string npyLeadOf(const OutputTensor& tensor)
{
    auto dict = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
        numpyDescriptor(tensor.dtype), fmt::join(tensor.shape, ", "), tensor.shape.size() == 1 ? "," : "");
    dict.append(63 - (10 + dict.size()) % 64, ' ');
    dict += '\n';
    std::string lead = "\x93NUMPY";
    appendLittleEndian(lead, 1, 2);
    appendLittleEndian(lead, dict.size(), 2);
    return lead + dict;
}

} // namespace

Layout layOutNpy(const OutputTensor& tensor)
{
    Layout layout;
    layout.addBytes(npyLeadOf(tensor));
    layout.addValues(0, tensor.dtype, 0, tensor.elements);
    return layout;
}

Layout layOutNpz(std::span<const OutputTensor> tensors)
{
    ZipLayout zip;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        zip.addEntry(tensors[i].name + ".npy", npyLeadOf(tensors[i]), i, tensors[i]);
    }
    return std::move(zip).finish();
}

} // namespace ckptview
