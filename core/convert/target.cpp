#include "core/convert/target.h"

#include "core/formats/pickle/numpy_dtype.h"
#include "core/formats/safetensors_reader.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <array>
#include <charconv>

namespace ckptview {
namespace {

const std::vector<TargetInfo>& allTargets()
{
    static const std::vector<TargetInfo> targets{
        {Target::Safetensors, "safetensors", {".safetensors"}},
        {Target::PyTorch, "pytorch", {".pth", ".pt", ".bin"}},
        {Target::MindSpore, "mindspore", {".ckpt"}},
        {Target::Npz, "npz", {".npz"}},
        {Target::Npy, "npy", {".npy"}},
    };
    return targets;
}

} // namespace

std::span<const TargetInfo> modelTargets()
{
    return std::span(allTargets()).first(static_cast<std::size_t>(Target::Npy));
}

const TargetInfo& infoOf(Target target)
{
    return allTargets()[static_cast<std::size_t>(target)];
}

std::optional<Target> targetNamed(std::string_view name)
{
    const auto targets = modelTargets();
    const auto found = std::ranges::find(targets, name, &TargetInfo::name);
    return found == targets.end() ? std::nullopt : std::optional(found->target);
}

std::optional<Target> targetOfExtension(std::string_view path)
{
    const auto lowerPath = lowered(path);
    for (const auto& info : modelTargets()) {
        if (std::ranges::any_of(info.extensions, [&](auto each) { return lowerPath.ends_with(each); })) {
            return info.target;
        }
    }
    return std::nullopt;
}

bool canHold(Target target, DType dtype)
{
    switch (target) {
    case Target::Safetensors: return !safetensorsName(dtype).empty();
    case Target::PyTorch: return true;
    case Target::MindSpore: return !mindSporeName(dtype).empty();
    default: return !numpyDescriptor(dtype).empty();
    }
}

std::string_view mindSporeName(DType dtype)
{
    for (const std::string_view name : {"Float64", "Float32", "Float16", "BFloat16", "Int64", "Int32",
             "Int16", "Int8", "UInt64", "UInt32", "UInt16", "UInt8", "Bool"}) {
        if (lowered(name) == nameOf(dtype)) {
            return name;
        }
    }
    return {};
}

std::span<const DType> castTypes()
{
    static constexpr std::array kTypes{DType::Float64, DType::Float32, DType::Float16, DType::BFloat16,
        DType::Float8E4M3, DType::Float8E5M2};
    return kTypes;
}

std::uint64_t parseByteSize(std::string_view text)
{
    constexpr auto kUnits =
        std::to_array<std::pair<std::string_view, double>>({{"", 1}, {"b", 1}, {"kb", 1e3}, {"mb", 1e6},
            {"gb", 1e9}, {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}});
    text = trimmed(text);
    double number = 0;
    const auto* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
    const auto unit = lowered(trimmed(text.substr(static_cast<std::size_t>(end - text.data()))));
    for (const auto& [name, factor] : kUnits) {
        if (name == unit && number * factor >= 1 && number * factor < 0x1p63) {
            return static_cast<std::uint64_t>(number * factor);
        }
    }
    throw Error(fmt::format("\"{}\" is not a size such as 500MB or 2GiB", text));
}

} // namespace ckptview
