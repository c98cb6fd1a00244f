#include "core/onnx/tensor_encoder.h"

#include "core/io/checked.h"
#include "core/io/text.h"
#include "core/model/small_float.h"
#include "core/onnx/graph_values.h"

#include <fmt/format.h>

namespace ckptview::onnx {
namespace {

/// Shape inference reads small tensors, and cannot reach external ones.
constexpr std::uint64_t kSmallestExternalBytes = 1024;
/// Runtimes map external tensors that start on a page.
constexpr std::uint64_t kExternalAlignment = 4096;

std::vector<Value> inlineValues(Value described, std::uint64_t expected)
{
    const auto given = described["values"];
    if (!isGiven(given)) {
        throw FormatError(R"(it has neither "values" nor "from")");
    }
    auto items = given.is(Kind::List) ? given.list() : std::vector{given};
    if (items.size() != expected) {
        throw FormatError(fmt::format("it has {}, but its shape needs a flat list of {}",
            counted(items.size(), "value"), withCommas(expected)));
    }
    return items;
}

} // namespace

Draft TensorEncoder::encode(Value described)
{
    const auto& name = textIn(described["name"], "\"name\"");
    Draft message;
    const auto describe = [&](const Shape& shape, std::uint32_t code) {
        for (const auto size : shape) {
            message.addInt(tensor::Dims, static_cast<std::int64_t>(size));
        }
        message.addInt(tensor::DataType, code).addText(tensor::Name, name);
        m_highestCode = std::max(m_highestCode, code);
    };

    if (isGiven(described["from"])) {
        auto payload = borrowed(described);
        const auto code = codeOfName(nameOf(payload.dtype));
        if (!code) {
            throw FormatError(fmt::format(
                R"(ONNX has no {}; give it a "dtype" to be cast to)", payload.source.dtypeName()));
        }
        describe(payload.source.shape, *code);
        place(std::move(payload), message);
        return message;
    }

    const auto code = dtypeCodeIn(described["dtype"], "\"dtype\"");
    const auto dtype = dtypeOfCode(code);
    const auto shape = described["shape"].asShape("\"shape\"");
    const auto items = inlineValues(described, elementCount(shape) * (isComplex(dtype) ? 2 : 1));
    describe(shape, code);
    if (code == kStringType) {
        for (const auto item : items) {
            message.addBytes(tensor::Strings, bytesIn(item, "a value"));
        }
    } else {
        place({name, stridedArray(dtype, shape, {memorySource(rawDataIn(items, dtype))}), dtype}, message);
    }
    return message;
}

Payload TensorEncoder::borrowed(Value described) const
{
    if (isGiven(described["values"])) {
        throw FormatError(R"(it has both "values" and "from")");
    }
    const auto& from = nameIn(described["from"], "\"from\"");
    const auto& source = m_findWeight(from);
    if (const auto* absence = source.absence()) {
        throw FormatError(fmt::format("the values of \"{}\" cannot be read: {}", from, absence->reason));
    }
    if (isGiven(described["shape"]) && described["shape"].asShape("\"shape\"") != source.shape) {
        throw FormatError(fmt::format(
            "its shape is {}, but \"{}\" has {}", described["shape"].label(), from, shapeText(source.shape)));
    }
    auto dtype = source.dtype;
    if (isGiven(described["dtype"])) {
        dtype = dtypeOfCode(dtypeCodeIn(described["dtype"], "\"dtype\""));
    }
    if (dtype != source.dtype && (isInteger(source.dtype) || isComplex(source.dtype) || !canRoundTo(dtype))) {
        throw FormatError(fmt::format("its dtype is {}, but \"{}\" is {}, and only floating types are cast",
            described["dtype"].text(), from, source.dtypeName()));
    }
    return {from, source, dtype};
}

void TensorEncoder::place(Payload payload, Draft& message)
{
    const auto sizeBytes = payload.sizeBytes();
    if (m_dataFileName.empty() || sizeBytes < kSmallestExternalBytes) {
        message.addGap(tensor::Raw, sizeBytes, m_payloads.size());
    } else {
        const auto offset = ceilDivide(m_externalBytes, kExternalAlignment) * kExternalAlignment;
        payload.externalOffset = offset;
        m_externalBytes = checkedSum(offset, sizeBytes);
        for (const auto& [key, text] : {std::pair{"location", m_dataFileName},
                 {"offset", std::to_string(offset)}, {"length", std::to_string(sizeBytes)}}) {
            message.addMessage(tensor::External, Draft().addText(1, key).addText(2, text));
        }
        message.addInt(tensor::Location, 1);
    }
    m_payloads.push_back(std::move(payload));
}

std::int64_t TensorEncoder::irVersion() const
{
    // The first dtype code that each IR version added.
    for (const auto& [code, version] :
        {std::pair{27U, 14}, {25U, 13}, {24U, 12}, {23U, 11}, {21U, 10}, {17U, 9}, {16U, 4}}) {
        if (m_highestCode >= code) {
            return version;
        }
    }
    return 1;
}

} // namespace ckptview::onnx
