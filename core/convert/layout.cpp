#include "core/convert/layout.h"

namespace ckptview {

void Layout::addBytes(std::string_view bytes)
{
    if (places.empty() || places.back().offset + places.back().sizeBytes != sizeBytes) {
        places.push_back({sizeBytes, literals.size()});
    }
    places.back().sizeBytes += bytes.size();
    literals += bytes;
    sizeBytes += bytes.size();
}

void Layout::addValues(std::size_t tensor, DType dtype, std::uint64_t first, std::uint64_t count)
{
    ranges.push_back({sizeBytes, tensor, first, count});
    sizeBytes += count * elementBytes(dtype);
}

void appendLittleEndian(std::string& out, std::uint64_t number, std::size_t sizeBytes)
{
    for (std::size_t i = 0; i < sizeBytes; ++i, number >>= 8) {
        out += static_cast<char>(number & 0xff);
    }
}

} // namespace ckptview
