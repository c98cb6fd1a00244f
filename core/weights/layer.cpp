#include "core/weights/layer.h"

#include "core/io/cancel.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

namespace ckptview {

namespace {

Value quantizationSettingsIn(Value config)
{
    for (const auto holder : {config, config["text_config"]}) {
        // MLX writes both, and only its own is sure to have each layer's settings.
        for (const auto settings : {holder["quantization"]["bits"] ? holder["quantization"] : Value(),
                 holder["quantization_config"], holder["compression_config"]}) {
            if (settings.is(Kind::Dict) && settings.size() > 0) {
                return settings;
            }
        }
    }
    return {};
}

} // namespace

StoredTensors::StoredTensors(CheckpointPtr stored)
    : checkpoint(std::move(stored))
    , isTaken(checkpoint->tensors.size())
    , hasSettings(std::ranges::any_of(checkpoint->parts, [&](const Part& part) {
        return part.role == PartRole::Config
            && (part.key == "quantize_config"
                || (lastPart(part.key, '/') == "config"
                    && quantizationSettingsIn(checkpoint->values[part.root])));
    }))
{
}

TensorId StoredTensors::find(std::string_view path)
{
    if (m_ids.empty()) {
        m_ids.reserve(checkpoint->tensors.size());
        for (TensorId id{}; id < checkpoint->tensorCount(); ++id) {
            m_ids.emplace(checkpoint->tensors[id].path, id);
        }
    }
    const auto found = m_ids.find(path);
    return found == m_ids.end() ? kNoTensor : found->second;
}

TensorId StoredTensors::findVariable(std::string_view name)
{
    if (m_variables.empty()) {
        for (TensorId id{}; id < checkpoint->tensorCount(); ++id) {
            const auto& variable = checkpoint->array(id).variable;
            m_variables.emplace(variable ? std::string_view(variable->name) : "", id);
        }
    }
    auto [each, end] = m_variables.equal_range(name);
    while (each != end && isTaken[each->second]) {
        each = m_variables.erase(each);
    }
    return each == end ? kNoTensor : each->second;
}

Value StoredTensors::settingsFor(const Tensor& tensor)
{
    if (!hasSettings) {
        return {};
    }
    const auto top = tensor.parentPath().substr(0, tensor.parentPath().find('/'));
    const auto [known, isNew] = m_settings.try_emplace(top);
    if (!isNew) {
        return known->second;
    }
    // An optimizer's state may be quantized in a way of its own, which no config describes.
    const auto part = std::ranges::find(checkpoint->parts, top, &Part::key);
    if (top.empty() || part == checkpoint->parts.end() || part->role == PartRole::Weights) {
        const auto own = checkpoint->config(childPath(top, "config"));
        const auto settings = quantizationSettingsIn(own ? own : checkpoint->config());
        known->second = settings ? settings : checkpoint->config("quantize_config");
    }
    return known->second;
}

const std::map<std::string, StoredTensors::Subclass, std::less<>>& StoredTensors::subclasses()
{
    if (m_subclasses) {
        return *m_subclasses;
    }
    auto& found = m_subclasses.emplace();
    if (std::ranges::none_of(
            checkpoint->imports, [](const Import& each) { return each.module.starts_with("torchao."); })) {
        return found;
    }
    // Only along the tensors' own paths, whose number and length are bounded already.
    std::unordered_set<std::string_view> branches;
    for (const auto& tensor : checkpoint->tensors) {
        for (auto path = tensor.parentPath(); !path.empty() && branches.insert(path).second;) {
            path = beforeLast(path, '/');
        }
    }
    for (std::vector<std::pair<std::string, Value>> pending{{"", checkpoint->root()}}; !pending.empty();) {
        throwIfCancelled();
        const auto [parent, value] = std::move(pending.back());
        pending.pop_back();
        for (const auto& [key, member] : value.members()) {
            auto path = childPath(parent, validUtf8(key));
            if (branches.erase(path) == 0) {
                continue;
            }
            if (const auto& type = member.className();
                type.starts_with("torchao.") && type.ends_with("Tensor")) {
                found[path] = {member, static_cast<std::uint32_t>(parent.empty() ? 0 : parent.size() + 1)};
            } else {
                pending.emplace_back(std::move(path), member);
            }
        }
    }
    return found;
}

const std::string* StoredTensors::metadata(std::string_view key)
{
    if (m_metadata.empty()) {
        for (const auto& [name, value] : checkpoint->metadata) {
            m_metadata.emplace(name, value.get<std::string>());
        }
    }
    const auto found = m_metadata.find(key);
    return found == m_metadata.end() ? nullptr : found->second;
}

Layer::Layer(StoredTensors& all, TensorId id)
    : stored(all)
    , tensor(all.checkpoint->tensors[id])
    , name(lastPart(tensor.key(), '.'))
    , settings(all.settingsFor(tensor))
    , keyStart(tensor.keyStart)
{
    stem = tensor.path.substr(0, tensor.path.size() - name.size());
    path = stem + "weight";
}

const Array* Layer::peek(std::string_view part) const
{
    const auto id = stored.find(stem + std::string(part));
    return id == kNoTensor || stored.isTaken[id] ? nullptr : &stored.checkpoint->array(id);
}

void Layer::take(std::initializer_list<std::string_view> names)
{
    for (const auto part : names) {
        if (peek(part) != nullptr) {
            parts.push_back(stored.find(stem + std::string(part)));
        }
    }
}

ArrayPtr Layer::optional(std::string_view part) const
{
    const auto* array = peek(part);
    if (array == nullptr) {
        return nullptr;
    }
    if (!array->shapeKnown || array->elements == 0 || elementBytes(array->dtype) == 0 || array->quantization
        || !isSplittable(*array)) {
        refuse(part, "a dense tensor with values");
    }
    return {stored.checkpoint, array};
}

ArrayPtr Layer::required(std::string_view part) const
{
    auto array = optional(part);
    if (!array) {
        throw FormatError(ErrorKind::Missing, fmt::format("its tensor {} is missing", part));
    }
    return array;
}

ArrayPtr Layer::required(std::string_view part, std::size_t rank) const
{
    auto array = required(part);
    if (array->shape.size() != rank) {
        refuse(part, fmt::format("{} {}", rank, rank == 1 ? "axis" : "axes"));
    }
    return array;
}

void Layer::refuse(std::string_view part, std::string_view expected) const
{
    const auto& array = *peek(part);
    throw FormatError(fmt::format(
        "its tensor {} is {} {}, expected {}", part, array.dtypeName(), shapeText(array.shape), expected));
}

std::uint64_t rowsOf(const Shape& shape)
{
    return shape.size() < 2 ? 1 : elementCount({shape.begin(), shape.end() - 1});
}

std::uint64_t stackedIn(const Shape& shape)
{
    return shape.size() < 3 ? 1 : elementCount({shape.begin(), shape.end() - 2});
}

} // namespace ckptview
