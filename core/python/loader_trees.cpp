#include "core/analysis/trees.h"
#include "core/io/compression.h"
#include "core/io/text.h"
#include "core/python/loader_parts.h"
#include "core/python/loader_torch_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

namespace ckptview::loader {
namespace {

/// Whether a library could open it by its path: it is a file of its own on this disk.
bool isPlainFile(const Part& part)
{
    return part.file && !part.isMember && !hasScheme(part.location.path) && !compressionOf(*part.file);
}

std::vector<const Part*> partsInFormat(const Checkpoint& checkpoint)
{
    std::vector<const Part*> parts;
    for (const auto& part : checkpoint.parts) {
        if (part.format != nullptr && part.format->loader == checkpoint.format->loader
            && part.role != PartRole::Ignored) {
            parts.push_back(&part);
        }
    }
    return parts;
}

bool addKeras(PythonScript& script, const Checkpoint& checkpoint, const Part& part)
{
    // Keras goes by the extension.
    const auto& name = part.location.path;
    const bool isArchive = part.file->head(2) == "PK";
    const bool isLegacy = !isArchive && !checkpoint.metadataValue("backend").isBlank();
    const bool isNamedAsWeights = name.ends_with(".weights.h5") || name.ends_with(".weights.json");
    if (isArchive      ? !name.ends_with(".keras")
            : isLegacy ? !name.ends_with(".h5") && !name.ends_with(".hdf5")
                       : !isNamedAsWeights) {
        return false;
    }
    const auto version = checkpoint.metadataValue("keras_version").text();
    const bool isKeras2 = version.starts_with("1.") || version.starts_with("2.");
    script.require(isKeras2 ? "import tf_keras as keras  # Keras 2, which wrote the file." : "import keras");
    const bool hasLambdas = !checkpoint.metadataValue("lambda_layers").isBlank();
    if (checkpoint.metadataValue("model_class").isBlank() || hasLambdas || (!isArchive && !isLegacy)) {
        if (hasLambdas) {
            script.line(
                "# load_model would run the bytecode of its Lambda layers, so only the weights are loaded.");
        }
        script.line("model = build_model()  # Your network, as it was when the file was saved.");
        if (!isLegacy) {
            script.line("# To resume, call model.compile(...) and "
                        "model.optimizer.build(model.trainable_variables) first.");
        }
        script.line("model.load_weights({})", pathLiteral(name));
        return true;
    }
    script.line("# Give classes of your own as custom_objects. Load only a model that you trust.");
    if (isLegacy && !isKeras2) {
        script.line("# Keras 3 cannot restore training from its legacy format, so compile the model again.");
    }
    script.line("model = keras.models.load_model({}{})", pathLiteral(name),
        isLegacy && !isKeras2 ? ", compile=False" : "");
    return true;
}

bool addTensorFlow(PythonScript& script, const Checkpoint& checkpoint, const Part& index)
{
    constexpr std::string_view kEnding = ".index";
    const auto& path = index.location.path;
    if (!path.ends_with(kEnding)) {
        return false;
    }
    script.require("import tensorflow as tf");
    if (checkpoint.layout == "saved_model") {
        script.line("# It holds a program beside its weights: load only one that you trust.");
        script.line("model = tf.saved_model.load({})", pathLiteral(folderOf(folderOf(absolutePath(path)))));
        return true;
    }
    script.line("prefix = {}", pathLiteral(path.substr(0, path.size() - kEnding.size())));
    script.line("reader = tf.train.load_checkpoint(prefix)");
    script.line("types = reader.get_variable_to_dtype_map()");
    script.line("arrays = {{key: reader.get_tensor(key) for key in types if types[key] != tf.variant}}");
    script.paragraph();
    if (checkpoint.root()["_CHECKPOINTABLE_OBJECT_GRAPH"]
        || std::ranges::any_of(
            checkpoint.tensors, [](const Tensor& each) { return each.array->variable != nullptr; })) {
        script.line(
            "# To resume, build the objects again, and give them the names that they were saved under:");
        script.line("# tf.train.Checkpoint(model=model, optimizer=optimizer).restore(prefix)");
    } else {
        script.line(
            "# To resume, build the graph again: tf.compat.v1.train.Saver().restore(session, prefix)");
    }
    return true;
}

bool addFlax(PythonScript& script, const Part& part)
{
    if (part.file->head(1) == "{") {
        return false;
    }
    script.require("from flax import serialization");
    script.require("from pathlib import Path");
    script.line(
        "tree = serialization.msgpack_restore(Path({}).read_bytes())", pathLiteral(part.location.path));
    script.line("# To resume: state = serialization.from_state_dict(state, tree), with a state built as in "
                "training.");
    return true;
}

bool addOrbax(PythonScript& script, const std::vector<const Part*>& parts)
{
    std::vector<const Part*> items;
    std::ranges::copy_if(parts, std::back_inserter(items), [](const Part* part) {
        return part->location.name() == "_METADATA" && part->role != PartRole::State;
    });
    if (items.empty()) {
        return false;
    }
    script.require("import jax");
    script.require("import numpy as np");
    script.require("import orbax.checkpoint as ocp");
    script.line("def restore(folder):");
    script.line("    # As NumPy arrays, which need none of the devices that saved them.");
    script.line("    checkpointer = ocp.PyTreeCheckpointer()");
    script.line("    saved = checkpointer.metadata(folder)");
    script.line(R"(    saved = getattr(saved, "item_metadata", saved))");
    script.line(R"(    how = lambda leaf: ocp.RestoreArgs(np.ndarray if hasattr(leaf, "shape") else None))");
    script.line(
        R"(    return checkpointer.restore(folder, restore_args=jax.tree.map(how, getattr(saved, "tree", saved))))");
    script.paragraph();
    const auto call = [](const Part* item) {
        return fmt::format("restore({})", pathLiteral(item->location.parent().path));
    };
    if (items.size() == 1 && items.front()->key.empty()) {
        script.line("tree = {}", call(items.front()));
    } else {
        script.line("tree = {{}}");
        for (const auto* item : items) {
            script.line("tree[{}] = {}", pythonString(item->key), call(item));
        }
    }
    script.line(
        "# To resume: ocp.StandardCheckpointer().restore(folder, state), with a state built as in training.");
    return true;
}

bool addH5py(PythonScript& script, const Checkpoint& checkpoint, const Part& part)
{
    // h5py would need a plug-in for such a dataset, or read whichever files it names.
    if (std::ranges::any_of(
            checkpoint.tensors, [](const Tensor& each) { return each.array->absence() != nullptr; })) {
        return false;
    }
    script.require("import h5py");
    script.line("file = h5py.File({})", pathLiteral(part.location.path));
    script.line("names = []");
    script.line("file.visit(names.append)");
    script.line(
        "arrays = {{name: file[name][()] for name in names if isinstance(file[name], h5py.Dataset)}}");
    return true;
}

bool addJoblib(PythonScript& script, const Checkpoint& checkpoint, const Part& part)
{
    if (!part.file || part.isMember || hasScheme(part.location.path) || !checkpoint.damage.empty()
        || compressionOf(*part.file) == Compression::Zstd) {
        return false;
    }
    if (runsCodeOnLoading(checkpoint)) {
        script.line("# joblib.load would run code from this file; `ckptview-cli check` says which.");
        return false;
    }
    script.require("import joblib");
    script.line("# A pickle can run code: load only a file that you trust.");
    script.line("saved = joblib.load({})", pathLiteral(part.location.path));
    return true;
}

} // namespace

std::optional<LoaderTarget> ownTargetOf(const Format& format)
{
    switch (format.loader) {
    case PythonLoader::Keras:
    case PythonLoader::TensorFlow: return LoaderTarget::TensorFlow;
    case PythonLoader::Flax:
    case PythonLoader::Orbax: return LoaderTarget::Jax;
    case PythonLoader::H5py:
    case PythonLoader::Joblib: return LoaderTarget::NumPy;
    default: return std::nullopt;
    }
}

bool writeForOwnLibrary(PythonScript& script, const Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    const auto parts = partsInFormat(checkpoint);
    if (parts.empty() || survey.options.model || checkpoint.decoding.adapter) {
        return false;
    }
    const auto& first = *parts.front();
    if (checkpoint.format->loader == PythonLoader::Joblib) {
        return addJoblib(script, checkpoint, first);
    }
    if (!isLoadableAsItIs(checkpoint) || !isPlainFile(first)) {
        return false;
    }
    switch (checkpoint.format->loader) {
    case PythonLoader::Keras: return addKeras(script, checkpoint, first);
    case PythonLoader::TensorFlow: return addTensorFlow(script, checkpoint, first);
    case PythonLoader::Flax: return parts.size() == 1 && addFlax(script, first);
    case PythonLoader::Orbax: return addOrbax(script, parts);
    case PythonLoader::H5py: return addH5py(script, checkpoint, first);
    default: return false;
    }
}

} // namespace ckptview::loader
