#include "core/layouts/tensorflow.h"

#include "core/formats/format_table.h"
#include "core/formats/tensorflow/bundle_reader.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/folder_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

namespace ckptview {

namespace {

Parsed readSavedModel(const Input& input, Checkpoint& checkpoint)
{
    const auto folder = beforeLast(beforeLast(input.part->name, '/'), '/');
    auto& graph = checkpoint.addPart({.name = childPath(folder, "saved_model.pb"),
        .role = PartRole::Config,
        .location = input.location.parent().parent().child("saved_model.pb"),
        .isInTree = false});
    return {
        readSavedVariables(input, *openOwnPart(graph).bytes, checkpoint).root, &formatNamed("tensorflow")};
}

/// The string that `text` starts with, after its opening quote, as protobuf escapes it.
std::string unescapedProtoText(std::string_view text)
{
    std::string result;
    const auto isOctal = [](char c) { return c >= '0' && c <= '7'; };
    for (std::size_t at = 0; at < text.size() && text[at] != '"'; ++at) {
        if (text[at] != '\\' || at + 1 == text.size()) {
            result += text[at];
        } else if (const auto digits = text.substr(at + 1, 3);
            digits.size() == 3 && std::ranges::all_of(digits, isOctal)) {
            result += static_cast<char>((digits[0] - '0') * 64 + (digits[1] - '0') * 8 + (digits[2] - '0'));
            at += 3;
        } else {
            result += text[++at];
        }
    }
    return result;
}

} // namespace

/// A SavedModel. A checkpoint by itself is a file to the other layouts: its index.
std::optional<FolderLayout> savedModelLayout(const Listing& folder)
{
    const bool isBinary = folder.hasFile("saved_model.pb");
    if ((!isBinary && !folder.hasFile("saved_model.pbtxt")) || folder.holdsNamedWeights()) {
        return std::nullopt;
    }
    FolderLayout layout{"saved_model"};
    const auto* variables = folder.folder("variables");
    if (folder.hasFile("variables/variables.index")) {
        layout.parts.push_back({.file = "variables/variables.index",
            .key = "model",
            .read = isBinary ? readSavedModel : nullptr});
    } else if (variables != nullptr && !variables->entries().empty()) {
        layout.missing.emplace_back("it is a TensorFlow SavedModel without variables/variables.index");
    } else if (loneFileLayout(folder)) {
        return std::nullopt;
    } else {
        layout.missing.emplace_back("it is a TensorFlow SavedModel without variables; if it was frozen, its "
                                    "weights are constants of the graph, which ckptview does not read");
    }
    return layout;
}

std::string latestIndexIn(const Listing& folder)
{
    constexpr std::string_view kField = "model_checkpoint_path: \"";
    const auto text = folder.hasFile("checkpoint") ? folder.headOf("checkpoint", 8192) : "";
    if (!text.starts_with(kField)) {
        return {};
    }
    const auto path = unescapedProtoText(std::string_view(text).substr(kField.size()));
    const auto name = std::string(lastPart(lastPart(path, '/'), '\\')) + ".index";
    return folder.hasFile(name) ? name : "";
}

std::vector<Entry> dataFilesOf(const Location& index)
{
    if (!index.path.ends_with(".index")) {
        return {};
    }
    const std::string prefix(beforeLast(index.name(), '.'));
    if (auto only = index.parent().child(prefix + ".data-00000-of-00001").stat()) {
        return {std::move(*only)};
    }
    auto entries = Listing(index.parent()).entries();
    std::erase_if(entries, [&](const Entry& entry) { return prefixOfDataFile(entry.name) != prefix; });
    return entries;
}

std::optional<Location> indexMeantBy(const Location& location, bool exists)
{
    const auto name = location.name();
    if (const auto latest = exists && name == "checkpoint" ? latestIndexIn(Listing(location.parent())) : "";
        !latest.empty()) {
        return location.parent().child(latest);
    }
    const auto prefix = prefixOfDataFile(name);
    if (exists != prefix.has_value()) {
        return std::nullopt;
    }
    auto index = location.parent().child(std::string(prefix.value_or(name)) + ".index");
    if (index.stat()) {
        return index;
    }
    if (prefix) {
        throw FormatError(fmt::format(
            "this is a data file of a TensorFlow checkpoint, whose index {} is missing", index.name()));
    }
    return std::nullopt;
}

} // namespace ckptview
