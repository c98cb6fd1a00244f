#include "core/convert/value_stream.h"

#include "core/io/per_thread.h"
#include "core/numerics/buffer.h"
#include "core/numerics/decode.h"
#include "core/numerics/tensor_reader.h"

#include <algorithm>

namespace ckptview {

std::optional<Real> streamValues(
    const Array& array, DType dtype, std::uint64_t first, std::uint64_t count, const ChunkSink& sink)
{
    constexpr std::uint64_t kMostChunkElements = 2 << 20;
    thread_local auto& stored = madeForThread<Buffer>();
    thread_local auto& cast = madeForThread<Buffer>();
    const auto width = elementBytes(dtype);
    const TensorReader reader(array);
    const auto step = std::min(reader.chunkElements(), kMostChunkElements);
    for (const auto end = first + count; first < end; first += step) {
        const auto length = std::min(step, end - first);
        auto* bytes = stored.reserve(length * reader.valueBytes());
        reader.read(first, length, bytes);
        if (reader.valueType() != dtype) {
            auto* out = cast.reserve(length * width);
            if (const auto tooLarge = castFloats(componentOf(reader.valueType()), bytes,
                    length * (isComplex(dtype) ? 2 : 1), componentOf(dtype), out)) {
                return Real{*tooLarge, reader.valueType()};
            }
            bytes = out;
        }
        sink(first, {bytes, length * width});
    }
    return std::nullopt;
}

} // namespace ckptview
