#include "core/conventions/words.h"
#include "core/io/text.h"
#include "core/layouts/folder_layout.h"
#include "core/layouts/part_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

namespace ckptview {
namespace {

/// "model" for "model_qint8_avx512.onnx": without the endings that optimizers and quantizers add.
std::string plainOnnxStemOf(std::string_view name)
{
    auto stem = beforeLast(name, '.');
    for (auto at = stem.find_last_of("_-."); at != std::string_view::npos; at = stem.find_last_of("_-.")) {
        if (!isOneOf(withoutNumbers(lowered(stem.substr(at + 1))),
                {"quantized", "quant", "dynamic", "static", "qdq", "optimized", "opt", "simplified", "sim",
                    "o#", "fp#", "bf#", "int#", "uint#", "qint#", "quint#", "q#", "q#f#", "bnb#", "avx#",
                    "vnni", "arm#"})) {
            break;
        }
        stem = stem.substr(0, at);
    }
    return std::string(stem);
}

} // namespace

/// One model in several precisions, as on the hub. The plainest is read.
std::optional<FolderLayout> onnxVariantsLayout(const Listing& folder)
{
    std::vector<std::string> files;
    for (const auto& entry : folder.entries()) {
        if (!looksLikeCheckpoint(folder, entry)) {
            continue;
        }
        files.push_back(entry.name);
        if (!entry.name.ends_with(".onnx") || plainOnnxStemOf(entry.name) != plainOnnxStemOf(files.front())) {
            return std::nullopt;
        }
    }
    if (files.size() < 2) {
        return std::nullopt;
    }
    std::ranges::stable_sort(files, {}, [](const std::string& name) {
        return std::tuple(
            name != plainOnnxStemOf(name) + ".onnx", !contains(name, "fp32"), !contains(name, "fp16"));
    });
    FolderLayout layout{"onnx", {{files.front(), PartRole::Weights, "model"}}};
    const std::vector others(files.begin() + 1, files.end());
    for (const auto& other : others) {
        layout.ignore(other, fmt::format("A variant of {}; open it by itself.", files.front()));
    }
    layout.omissions.push_back({Omission::Type::UnreadFile,
        fmt::format(
            "This is {}. The model's other variants were not read: {}.", files.front(), listed(others))});
    addSideFiles(layout, folder, "");
    return layout;
}

} // namespace ckptview
