#include "core/io/text.h"
#include "core/python/loader_parts.h"

namespace ckptview::loader {
namespace {

std::string standInFor(Value input)
{
    const auto& dtype = input["dtype"].text();
    const auto known = dtypeNamed(dtype);
    const bool isInNumPy = known
        && (isOneOf(dtype, {"float16", "float32", "float64"}) || isComplex(*known)
            || (isInteger(*known) && elementBytes(*known) > 0));
    if (!isInNumPy && dtype != "string") {
        return "...";
    }
    std::vector<std::int64_t> sizes;
    for (const auto size : input["shape"].list()) {
        sizes.push_back(std::max<std::int64_t>(size.integer().value_or(1), 1));
    }
    return isInNumPy ? fmt::format("np.ones([{}], {})", fmt::join(sizes, ", "), pythonString(dtype))
                     : fmt::format("np.full([{}], \"\", object)", fmt::join(sizes, ", "));
}

void addStandInInputs(PythonScript& script, Value graph)
{
    std::set<std::string_view> initializers;
    for (const auto each : graph["initializers"].list()) {
        initializers.insert(each["name"].text());
    }
    script.require("import numpy as np");
    script.line("# Stand-ins for your data. Sizes that the model leaves open are 1.");
    script.line("inputs = {{");
    for (const auto input : graph["inputs"].list()) {
        if (!initializers.contains(input["name"].text())) {
            script.line("    {}: {},", pythonString(input["name"].text()), standInFor(input));
        }
    }
    script.line("}}");
}

} // namespace

void writeForOnnxModel(PythonScript& script, const Checkpoint& model, LoaderTarget target)
{
    script.line("path = {}", pathLiteral(model.files().front()->path()));
    addStandInInputs(script, model.values[model.graphId]);
    script.paragraph();
    switch (target) {
    case LoaderTarget::Jax:
    case LoaderTarget::NumPy: // These take only its weights, and never come here.
    case LoaderTarget::OnnxRuntime:
        script.require("import onnxruntime");
        script.line(R"(session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]))");
        script.line("outputs = session.run(None, inputs)");
        break;
    case LoaderTarget::PyTorch:
        script.require("import onnx");
        script.require("import onnx2torch");
        script.require("import torch");
        script.line("model = onnx2torch.convert(onnx.load(path)).eval()");
        script.line("outputs = model(*map(torch.from_numpy, inputs.values()))");
        break;
    case LoaderTarget::TensorFlow:
        script.require("import onnx");
        script.require("import onnx2tf");
        script.line("# onnx2tf needs known shapes. It gets no path, because it would rewrite that file.");
        script.line("proto = onnx.load(path)");
        script.line("for each in proto.graph.input:");
        script.line(
            "    for dim, size in zip(each.type.tensor_type.shape.dim, np.shape(inputs.get(each.name))):");
        script.line("        dim.dim_value = size");
        script.line("model = onnx2tf.convert(");
        script.line("    onnx_graph=onnx.shape_inference.infer_shapes(proto),");
        script.line("    keep_shape_absolutely_input_names=list(inputs),");
        script.line("    not_use_onnxsim=True,");
        script.line("    disable_model_save=True,");
        script.line("    verbosity=\"error\",");
        script.line(")");
        script.line(
            "outputs = model(list(inputs.values()))  # Outputs that are images come with channels last.");
        break;
    case LoaderTarget::MindSpore:
        script.require("import mindspore_lite as lite");
        script.line(
            "# Untested: MindSpore Lite, which has the converter, comes from mindspore.cn and not PyPI.");
        script.line("converter = lite.Converter()");
        script.line("converter.save_type = lite.ModelType.MINDIR");
        script.line(R"(converter.convert(lite.FmkType.ONNX, path, "converted"))");
        script.line("model = lite.Model()");
        script.line(R"(model.build_from_file("converted.mindir", lite.ModelType.MINDIR, lite.Context()))");
        script.line("model.resize(model.get_inputs(), [list(array.shape) for array in inputs.values()])");
        script.line("outputs = [each.get_data_to_numpy() for each in model.predict(list(inputs.values()))]");
        break;
    case LoaderTarget::Caffe2:
        script.require("import onnx");
        script.require("from caffe2.python.onnx import backend");
        script.line("# Caffe2 knows the operators of opset 9, and wants every weight listed as an input.");
        script.line("proto = onnx.load(path)");
        script.line("listed = {{each.name for each in proto.graph.input}}");
        script.line("for each in proto.graph.initializer:");
        script.line("    if each.name not in listed:");
        script.line(
            "        described = onnx.helper.make_tensor_value_info(each.name, each.data_type, each.dims)");
        script.line("        proto.graph.input.append(described)");
        script.line("model = backend.prepare(proto)");
        script.line("outputs = model.run(inputs)");
        break;
    }
}

} // namespace ckptview::loader
