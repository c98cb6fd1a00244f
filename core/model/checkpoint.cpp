#include "core/model/checkpoint.h"

#include <algorithm>
#include <map>

namespace ckptview {

std::optional<TensorId> Checkpoint::find(std::string_view tensorPath) const
{
    const auto found = std::ranges::find(tensors, tensorPath, &Tensor::path);
    return found == tensors.end() ? std::nullopt
                                  : std::optional(static_cast<TensorId>(found - tensors.begin()));
}

const Datum& Checkpoint::metadataValue(std::string_view key) const
{
    return memberOf(metadata, key);
}

std::uint64_t Checkpoint::sizeOnDiskBytes() const
{
    std::uint64_t total = 0;
    for (const auto& file : files) {
        total += file->size();
    }
    return total;
}

void Checkpoint::verifyUnchanged() const
{
    for (const auto& file : files) {
        file->verifyUnchanged();
    }
}

std::string_view formatTitle(std::string_view format)
{
    static const std::map<std::string_view, std::string_view> titles{
        {"pytorch", "PyTorch zip"},
        {"pytorch-legacy", "PyTorch legacy"},
        {"torchscript", "TorchScript"},
        {"pytorch-export", "torch.export archive"},
        {"pytorch-distributed", "PyTorch distributed"},
        {"mindspore", "MindSpore"},
        {"onnx", "ONNX"},
        {"gguf", "GGUF"},
        {"npz", "NumPy .npz"},
        {"npy", "NumPy .npy"},
        {"pickle", "Python pickle"},
        {"zip", "Zip of checkpoints"},
    };
    const auto found = titles.find(format);
    return found == titles.end() ? format : found->second;
}

} // namespace ckptview
