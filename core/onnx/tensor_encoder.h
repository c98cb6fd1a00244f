#pragma once

#include "core/model/value.h"
#include "core/onnx/proto_draft.h"

#include <functional>

namespace ckptview::onnx {

/// The tensor that a "from" names; throws FormatError if there is none.
using WeightFinder = std::function<const Array&(const std::string& name)>;

/// Values that the model needs, as raw bytes of `dtype`.
struct Payload {
    std::string name;
    Array source;
    DType dtype = DType::Unknown;
    /// Its place in the file of external data; otherwise it fills a gap of the model.
    std::optional<std::uint64_t> externalOffset;

    std::uint64_t sizeBytes() const { return storedBytes(dtype, source.elements); }
};

/// Turns a graph file's tensors into TensorProtos, and collects their values as payloads.
class TensorEncoder {
public:
    /// With a `dataFileName`, all but small tensors go to that file.
    TensorEncoder(WeightFinder findWeight, std::string dataFileName)
        : m_findWeight(std::move(findWeight))
        , m_dataFileName(std::move(dataFileName))
    {
    }

    /// Throws FormatError.
    Draft encode(Value described);

    const std::vector<Payload>& payloads() const { return m_payloads; }
    std::uint64_t externalBytes() const { return m_externalBytes; }
    /// The first that has every dtype encoded so far.
    std::int64_t irVersion() const;

private:
    Payload borrowed(Value described) const;
    void place(Payload payload, Draft& message);

    WeightFinder m_findWeight;
    std::string m_dataFileName;
    std::vector<Payload> m_payloads;
    std::uint64_t m_externalBytes = 0;
    std::uint32_t m_highestCode = 0;
};

} // namespace ckptview::onnx
