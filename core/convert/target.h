#pragma once

#include "core/model/dtype.h"

#include <string>
#include <vector>

namespace ckptview {

enum class Target : std::uint8_t { Safetensors, PyTorch, MindSpore, Npz, Npy };

struct TargetInfo {
    Target target;
    /// What --to takes, and what our readers call the format.
    std::string_view name;
    /// The usual one first.
    std::vector<std::string_view> extensions;
};

/// The formats that hold a whole model, which .npy does not.
std::span<const TargetInfo> modelTargets();
const TargetInfo& infoOf(Target target);
std::optional<Target> targetNamed(std::string_view name);
std::optional<Target> targetOfExtension(std::string_view path);

/// For a dtype of whole bytes.
bool canHold(Target target, DType dtype);
/// MindSpore's name for a dtype, such as "BFloat16"; "" if its files have none.
std::string_view mindSporeName(DType dtype);

/// What floating tensors can be cast to.
std::span<const DType> castTypes();

/// "500MB", "2 GiB" or a plain count. Throws Error for anything else.
std::uint64_t parseByteSize(std::string_view text);

} // namespace ckptview
