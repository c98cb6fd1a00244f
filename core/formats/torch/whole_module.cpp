#include "core/formats/torch/whole_module.h"

#include "core/io/byte_cursor.h"
#include "core/io/text.h"

#include <unordered_set>

namespace ckptview {

namespace {

template <class Number>
ValueId addScalarTensor(Values& values, DType dtype, Number number)
{
    std::string bytes;
    appendLittleEndian(bytes, number);
    auto array = stridedArray(dtype, {}, {memorySource(std::move(bytes))});
    array.declared = Declared::Buffer;
    return values.addTensor(std::move(array));
}

/// Quantized layers keep these as plain numbers, and make tensors of them for their state dict.
void addScaleAndZero(Value scale, Value zero, Values& values, ModuleEntries& module)
{
    const auto factor = scale.number();
    if (const auto offset = zero.integer(); factor && offset) {
        module.entries.emplace_back(
            "scale", addScalarTensor(values, DType::Float32, static_cast<float>(*factor)));
        module.entries.emplace_back("zero_point", addScalarTensor(values, DType::Int64, *offset));
    }
}

/// The packed weights in an attribute of a quantized layer, as its state dict has them.
Value packedWeightsIn(const Member& attribute)
{
    // A script object's state is (content, class).
    const auto content = attribute.value.part(State).at(0);
    return attribute.key == "_packed_params" ? content
        : attribute.key == "_packed_weight"  ? content.at(1).at(0)
        : attribute.key == "param"           ? attribute.value
                                             : Value();
}

} // namespace

bool isQuantizedModule(Value module)
{
    return module.className().starts_with("torch.") && contains(module.className(), ".quantized.");
}

bool isPickledModule(Value value)
{
    const auto state = value.part(State);
    return !value.part(StandsFor)
        && ((state["_parameters"].is(Kind::Dict) && state["_modules"].is(Kind::Dict))
            || (isQuantizedModule(value) && state.is(Kind::Tuple)));
}

ModuleEntries entriesOfModule(Value module, Values& values)
{
    ModuleEntries result;
    const auto state = module.part(State);
    if (!state.is(Kind::Dict)) {
        // A quantized convolution's ten settings come first.
        if (isQuantizedModule(module) && state.at(10).array() != nullptr) {
            result.entries = {{"weight", state.at(10).id()}, {"bias", state.at(11).id()}};
            addScaleAndZero(state.at(12), state.at(13), values, result);
        } else {
            result.entries = {{"state", state.id()}};
        }
        return result;
    }

    std::unordered_set<std::string> transient;
    for (const auto name : state["_non_persistent_buffers_set"].list()) {
        transient.insert(name.label());
    }
    for (const auto declared : {Declared::Parameter, Declared::Buffer}) {
        for (auto& member : state[declared == Declared::Parameter ? "_parameters" : "_buffers"].members()) {
            if (declared == Declared::Buffer && transient.contains(member.key)) {
                result.others.push_back(std::move(member));
                continue;
            }
            if (member.value.array() != nullptr) {
                values.array(member.value.id()).declared = declared;
            }
            result.entries.emplace_back(std::move(member.key), member.value.id());
        }
    }
    const bool isQuantized = isQuantizedModule(module);
    if (isQuantized) {
        addScaleAndZero(state["scale"], state["zero_point"], values, result);
    }
    for (auto& attribute : state.members()) {
        if (const auto packed = isQuantized ? packedWeightsIn(attribute) : Value()) {
            result.entries.emplace_back(std::move(attribute.key), packed.id());
        } else if (!isOneOf(attribute.key, {"_parameters", "_buffers", "_modules"})) {
            result.others.push_back(std::move(attribute));
        }
    }
    return result;
}

} // namespace ckptview
