#pragma once

#include <cstdint>
#include <string_view>

namespace ckptview {

/// Whose names and habits a format's contents follow, unless its metadata says otherwise.
enum class Framework : std::uint8_t { Any, PyTorch, MindSpore, Onnx, Gguf, NumPy, Keras, TensorFlow, Jax };

/// The call that loads such a file in Python.
enum class PythonLoader : std::uint8_t {
    None,
    TorchLoad,
    TorchJit,
    TorchExport,
    TorchDistributed,
    Safetensors,
    MindSpore,
    Onnx,
    NumPyArchive,
    NumPyArray,
    Keras,
    H5py,
    TensorFlow,
    Flax,
    Orbax,
    Joblib,
};

/// What the rest of the program may ask of a format. core/formats/format_table.cpp has the rows.
struct Format {
    /// As in the JSON output: "pytorch".
    std::string_view name;
    /// For people: "PyTorch zip".
    std::string_view title;
    /// Separated by spaces, without the first dot.
    std::string_view extensions;
    Framework framework = Framework::Any;
    PythonLoader loader = PythonLoader::None;
    /// Its tensors stand in the order of the model's layers.
    bool keepsOrder = true;
    /// It has a block of metadata that a user or a library fills.
    bool hasMetadata = false;
    /// A tensor is a view of a storage, which is saved whole however little of it is used.
    bool hasStorages = false;
    /// Its reader joins the shares of all ranks.
    bool joinsRanks = false;
    bool hasGraph = false;
};

} // namespace ckptview
