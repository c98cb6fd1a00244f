#include "core/python/loader_code.h"

#include "core/analysis/adapter_merge.h"
#include "core/analysis/trees.h"
#include "core/formats/compressed_file.h"
#include "core/formats/safetensors_reader.h"
#include "core/io/text.h"
#include "core/python/loader_parts.h"
#include "core/python/loader_pretrained.h"
#include "core/weights/decoded_view.h"

namespace ckptview::loader {
namespace {

bool hasDTypeOutside(const Survey& survey, std::initializer_list<std::string_view> floats)
{
    return std::ranges::any_of(survey.model().tensors, [&](TensorId id) {
        const auto dtype = survey.checkpoint->array(id).dtype;
        return isFloat(dtype) && !isOneOf(nameOf(dtype), floats);
    });
}

/// Leaves the model's tensors in `arrays`, by name.
void addNumPyArrays(PythonScript& script, const Survey& survey)
{
    script.require("import numpy as np");
    if (isPlainNpz(survey)) {
        script.line("arrays = dict(np.load({}))", pathLiteral(survey.checkpoint->files().front()->path()));
        return;
    }
    std::vector<std::string> options;
    if (hasDTypeOutside(survey, {"float16", "float32", "float64"})) {
        options = {"--dtype", "float32"};
    }
    addConversion(script, survey, "weights.npz", options, "arrays = dict(np.load(converted))");
}

void addKernelAdvice(PythonScript& script, const Survey& survey, std::string_view library)
{
    if (!isTree(*survey.checkpoint)) {
        script.line("# Layouts are as saved. From PyTorch's, {} wants a Dense kernel as weight.T,", library);
        script.line("# and a Conv2D kernel as weight.transpose(2, 3, 1, 0).");
    }
}

void writeForTensorFlow(PythonScript& script, const Survey& survey)
{
    script.require("import tensorflow as tf");
    addNumPyArrays(script, survey);
    script.paragraph();
    addKernelAdvice(script, survey, "Keras");
    script.line("variables = {{name: tf.Variable(array) for name, array in arrays.items()}}");
}

void writeForJax(PythonScript& script, const Survey& survey)
{
    script.require("import jax.numpy as jnp");
    addNumPyArrays(script, survey);
    script.paragraph();
    addKernelAdvice(script, survey, "Flax");
    script.line("params = {{name: jnp.asarray(array) for name, array in arrays.items()}}");
}

void writeForCaffe2(PythonScript& script, const Survey& survey)
{
    script.require("from caffe2.python import workspace");
    addNumPyArrays(script, survey);
    script.line("for name, array in arrays.items():");
    script.line("    workspace.FeedBlob(name, array)");
}

void writeForOnnxRuntime(PythonScript& script, const Survey& survey)
{
    script.require("import onnxruntime");
    script.require("import subprocess");
    script.line("# This file has weights but no ONNX graph. Describe the network in graph.json, with");
    script.line(R"(# {{"name": ..., "from": ...}} for each weight; ckptview's docs/onnx.md has the format.)");
    script.line("weights = {}", pathLiteral(survey.checkpoint->path));
    script.line(
        R"(subprocess.run(["ckptview-cli", "onnx-build", "graph.json", "model.onnx", "--weights", weights{}], check=True))",
        survey.options.model ? ", " + pythonStrings({"--model", *survey.options.model}) : "");
    script.line(
        R"(session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"]))");
}

void addMindSporeOptimizer(PythonScript& script, const Optimizer& optimizer)
{
    script.paragraph();
    script.line("# The file has the moments and the rate, but not settings such as weight decay: add yours.");
    if (isOneOf(optimizer.kind, {"Adam", "AdamWeightDecay", "Adagrad", "RMSProp", "SGD"})) {
        script.line("optimizer = ms.nn.{}(model.trainable_params())", optimizer.kind);
    } else {
        script.line("optimizer = build_optimizer(model.trainable_params())  # As in training.");
    }
    script.line("ms.load_param_into_net(optimizer, parameters)");
}

void writeForMindSpore(PythonScript& script, const Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    script.require("import mindspore as ms");
    if (isTree(checkpoint)) {
        script.line("# Names and layouts are as saved: rename them, and reorder the kernels' axes, to suit "
                    "the network.");
    }
    const bool isNative = checkpoint.format->loader == PythonLoader::MindSpore;
    // MindSpore goes by the extension.
    const bool isDirect = isNative && !needsDecoding(survey) && isLoadableAsItIs(checkpoint)
        && checkpoint.parts.front().key.empty() && checkpoint.files().front()->path().ends_with(".ckpt");
    if (isDirect) {
        script.line("parameters = ms.load_checkpoint({}{})", pathLiteral(checkpoint.files().front()->path()),
            checkpoint.checksums.empty() ? "" : ", crc_check=True");
    } else {
        std::vector<std::string> options;
        if (!isNative) {
            script.line(R"(# For MindTorch, which keeps PyTorch's names, leave out "--names", "mindspore".)");
            options = {"--names", "mindspore"};
        }
        if (hasDTypeOutside(survey, {"bfloat16", "float16", "float32", "float64"})) {
            options.insert(options.end(), {"--dtype", "float32"});
        }
        addConversion(script, survey, "weights.ckpt", options, "parameters = ms.load_checkpoint(converted)");
    }
    script.paragraph();
    script.line("model = build_model()  # Your network, as it was when the file was saved.");
    script.line("missing, unused = ms.load_param_into_net(model, parameters)");
    script.line("assert not missing, missing");
    if (isDirect && !survey.training.optimizers.empty()) {
        addMindSporeOptimizer(script, survey.training.optimizers.front());
    }
}

} // namespace

std::string pathLiteral(const std::string& path)
{
    return pythonString(absolutePath(path));
}

bool isLoadableAsItIs(const Checkpoint& checkpoint)
{
    return !checkpoint.files().empty() && checkpoint.damage.empty()
        && std::ranges::none_of(
            checkpoint.tensors, [](const Tensor& each) { return each.array->isDamaged(); })
        && (isSafetensors(*checkpoint.files().front()) || !isCompressed(*checkpoint.files().front()));
}

bool isPlainNpz(const Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    return checkpoint.format->loader == PythonLoader::NumPyArchive && isLoadableAsItIs(checkpoint)
        && !needsDecoding(survey) && checkpoint.imports.empty() && survey.model().prefix.empty()
        && survey.model().tensors.size() == checkpoint.root().size()
        && std::ranges::all_of(checkpoint.tensors, [](const Tensor& each) {
               return each.array->strided() != nullptr && !each.array->strided()->bigEndian;
           });
}

void addConversion(PythonScript& script, const Survey& survey, std::string_view fileName,
    std::vector<std::string> options, std::string_view statement)
{
    const auto& checkpoint = *survey.checkpoint;
    if (survey.options.model) {
        options.insert(options.end(), {"--model", *survey.options.model});
    }
    if (const auto adapter = mergedAdapterOf(checkpoint)) {
        options.insert(options.end(), {"--adapter", absolutePath(adapter->path)});
    } else if (needsDecoding(survey)) {
        options.emplace_back("--decoded");
    }
    if (!checkpoint.damage.empty() || std::ranges::any_of(survey.model().tensors, [&](TensorId id) {
            return checkpoint.array(id).absence() != nullptr;
        })) {
        script.line("# Some of this file cannot be read, and is left out; `ckptview-cli check` says what.");
        options.emplace_back("--skip-damaged");
    }
    script.require("import subprocess");
    script.require("import tempfile");
    script.line("source = {}", pathLiteral(storedView(survey.checkpoint)->path));
    script.line(R"(with tempfile.TemporaryDirectory(dir=".") as folder:)");
    script.line(R"(    converted = folder + "/{}")", fileName);
    script.line(R"(    subprocess.run(["ckptview-cli", "convert", source, converted{}{}], check=True))",
        options.empty() ? "" : ", ", pythonStrings(options));
    script.line("    {}", statement);
}

} // namespace ckptview::loader

namespace ckptview {

std::string_view titleOf(LoaderTarget target)
{
    constexpr auto kTitles = std::to_array<std::string_view>(
        {"PyTorch", "TensorFlow", "ONNX Runtime", "MindSpore", "Caffe2", "JAX", "NumPy"});
    return kTitles[static_cast<std::size_t>(target)];
}

std::string nameOf(LoaderTarget target)
{
    auto name = lowered(titleOf(target));
    std::erase(name, ' ');
    return name;
}

std::vector<LoaderTarget> loaderTargetsFor(const Survey& survey)
{
    using enum LoaderTarget;
    const auto& format = survey.checkpoint->format;
    if (format->loader == PythonLoader::Onnx) {
        return {OnnxRuntime, PyTorch, TensorFlow, MindSpore, Caffe2};
    }
    if (format->loader == PythonLoader::MindSpore) {
        return {MindSpore, PyTorch, TensorFlow};
    }
    if (const auto own = loader::ownTargetOf(*format)) {
        return *own == NumPy ? std::vector{NumPy, PyTorch, TensorFlow, Jax}
                             : std::vector{*own, PyTorch, *own == Jax ? TensorFlow : Jax, NumPy};
    }
    return survey.hasModel() ? std::vector{PyTorch, MindSpore, TensorFlow} : std::vector{PyTorch};
}

std::string loadingCode(const Survey& survey, LoaderTarget target)
{
    // Only a model in training is rebuilt with its quantized layers as they are stored.
    auto options = survey.options;
    options.view =
        survey.training.optimizers.empty() || mergedAdapterOf(*survey.decoded) ? View::Decoded : View::Stored;
    const auto other = survey.hasTwoViews() && options.view != survey.options.view
        ? surveyOf(survey.decoded, options)
        : nullptr;
    const auto& viewed = other ? *other : survey;
    const auto& checkpoint = *viewed.checkpoint;
    PythonScript script;
    if (target == LoaderTarget::Caffe2) {
        script.line("# Untested with current PyTorch, which Caffe2 has left: 1.10.2 is the last to ship it.");
    }
    if (checkpoint.format->loader == PythonLoader::Onnx && loader::isLoadableAsItIs(checkpoint)
        && target != LoaderTarget::Jax && target != LoaderTarget::NumPy) {
        loader::writeForOnnxModel(script, checkpoint, target);
        return script.text();
    }
    if (target == loader::ownTargetOf(*checkpoint.format) && loader::writeForOwnLibrary(script, viewed)) {
        return script.text();
    }
    switch (target) {
    case LoaderTarget::Jax: loader::writeForJax(script, viewed); break;
    case LoaderTarget::NumPy: loader::addNumPyArrays(script, viewed); break;
    case LoaderTarget::PyTorch: loader::writeForPyTorch(script, viewed); break;
    case LoaderTarget::TensorFlow: loader::writeForTensorFlow(script, viewed); break;
    case LoaderTarget::OnnxRuntime: loader::writeForOnnxRuntime(script, viewed); break;
    case LoaderTarget::MindSpore: loader::writeForMindSpore(script, viewed); break;
    case LoaderTarget::Caffe2: loader::writeForCaffe2(script, viewed); break;
    }
    return script.text();
}

} // namespace ckptview
