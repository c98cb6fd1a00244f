#include "core/model/checkpoint.h"

#include <algorithm>

namespace ckptview {

std::shared_ptr<Checkpoint> Checkpoint::viewOver(const CheckpointPtr& base)
{
    std::shared_ptr<Checkpoint> view(new Checkpoint(*base));
    if (!view->decoding.stored) {
        view->decoding.stored = base;
    }
    for (auto& part : view->parts) {
        view->partNamed[part.name] = &part;
    }
    return view;
}

Part& Checkpoint::addPart(Part part)
{
    auto& added = parts.emplace_back(std::move(part));
    partNamed[added.name] = &added;
    return added;
}

std::optional<TensorId> Checkpoint::find(std::string_view tensorPath) const
{
    const auto found =
        std::ranges::find_if(tensors, [&](const Tensor& each) { return each.path == tensorPath; });
    return found == tensors.end() ? std::nullopt
                                  : std::optional(static_cast<TensorId>(found - tensors.begin()));
}

const Datum& Checkpoint::metadataValue(std::string_view key) const
{
    return memberOf(metadata, key);
}

std::vector<FilePtr> Checkpoint::files() const
{
    std::vector<FilePtr> opened;
    for (const auto& part : parts) {
        if (part.file) {
            opened.push_back(part.file);
        }
    }
    return opened;
}

Value Checkpoint::config(std::string_view key) const
{
    const auto found = std::ranges::find_if(
        parts, [&](const Part& part) { return part.role == PartRole::Config && part.key == key; });
    return found == parts.end() ? Value() : values[found->root];
}

std::uint64_t Checkpoint::sizeOnDiskBytes() const
{
    std::uint64_t total = 0;
    for (const auto& part : parts) {
        total += part.role == PartRole::Ignored || part.isMember ? 0 : part.version.sizeBytes;
    }
    return total;
}

void Checkpoint::verifyUnchanged() const
{
    for (const auto& part : parts) {
        if (part.file) {
            part.file->verifyReads();
        }
    }
}

void Checkpoint::verifyAllUnchanged() const
{
    for (const auto& file : files()) {
        file->verifyUnchanged();
    }
}

std::string_view nameOf(PartRole role)
{
    switch (role) {
    case PartRole::Weights: return "weights";
    case PartRole::Optimizer: return "optimizer";
    case PartRole::State: return "state";
    case PartRole::Config: return "config";
    case PartRole::Log: return "log";
    case PartRole::Ignored: break;
    }
    return "ignored";
}

} // namespace ckptview
