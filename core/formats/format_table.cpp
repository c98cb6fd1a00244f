#include "core/formats/format_table.h"

#include "core/formats/archive_reader.h"
#include "core/formats/compressed_file.h"
#include "core/formats/gguf_reader.h"
#include "core/formats/hdf5/hdf5_reader.h"
#include "core/formats/jax/flax_reader.h"
#include "core/formats/jax/orbax_reader.h"
#include "core/formats/mindspore_reader.h"
#include "core/formats/npy_reader.h"
#include "core/formats/onnx/onnx_reader.h"
#include "core/formats/safetensors_reader.h"
#include "core/formats/shard_index.h"
#include "core/formats/tensorflow/bundle_reader.h"
#include "core/formats/torch/distributed_reader.h"
#include "core/formats/torch/export_reader.h"
#include "core/formats/torch/legacy_reader.h"
#include "core/formats/torch/script_reader.h"
#include "core/formats/zip_formats.h"
#include "core/io/tar_index.h"
#include "core/io/text.h"

#include <array>
#include <stdexcept>

namespace ckptview {
namespace {

// A safetensors file's length can look like any of the short magics after it.
constexpr auto kFormatRows = std::to_array<FormatRow>({
    {.format = {"torchscript", "TorchScript", "pt", Framework::PyTorch, PythonLoader::TorchJit},
        .recognizesZip = isTorchScript,
        .readZip = readTorchScript},
    {.format = {.name = "pytorch",
         .title = "PyTorch zip",
         .extensions = "pt pth pth.tar ckpt bin",
         .framework = Framework::PyTorch,
         .loader = PythonLoader::TorchLoad,
         .hasStorages = true},
        .recognizesZip = isTorchZip,
        .readZip = readTorchZip},
    {.format = {"pytorch-export", "torch.export archive", "pt2", Framework::PyTorch,
         PythonLoader::TorchExport},
        .recognizesZip = isTorchExport,
        .readZip = readTorchExport},
    {.format = {"npz", "NumPy .npz", "npz", Framework::NumPy, PythonLoader::NumPyArchive},
        .recognizesZip = isNpz,
        .readZip = readNpz},
    {{"tar", "Tar of checkpoints", "tar nemo tgz"}, isTar, readTar},
    {{"zip", "Zip of checkpoints", "zip"}, isZip, readZip},
    {{.name = "gguf",
         .title = "GGUF",
         .extensions = "gguf",
         .framework = Framework::Gguf,
         .hasMetadata = true},
        isGguf, readGguf},
    {{"npy", "NumPy .npy", "npy", Framework::NumPy, PythonLoader::NumPyArray}, isNpy, readNpy},
    {{.name = "safetensors",
         .title = "safetensors",
         .extensions = "safetensors",
         .loader = PythonLoader::Safetensors,
         .keepsOrder = false,
         .hasMetadata = true},
        isSafetensors, readSafetensors},
    {{.name = "pytorch-legacy",
         .title = "PyTorch legacy",
         .extensions = "pt pth",
         .framework = Framework::PyTorch,
         .loader = PythonLoader::TorchLoad,
         .hasStorages = true},
        isTorchLegacy, readTorchLegacy},
    // These two hand on the format of what they hold.
    {{"compressed", "compressed file", "gz zst xz bz2 lz4"}, isCompressed, readCompressed},
    {{.name = "keras",
         .title = "Keras",
         .extensions = "keras h5 hdf5 weights.json",
         .framework = Framework::Keras,
         .loader = PythonLoader::Keras,
         .hasMetadata = true},
        isKerasShardIndex, readKerasShardIndex, isKerasArchive, readKerasArchive},
    {{"index", "shard index", "index.json"}, isShardIndex, readShardIndex},
    // Ranks add their items to the index in turn, whatever the order of the layers.
    {{.name = "pytorch-distributed",
         .title = "PyTorch distributed",
         .extensions = "distcp",
         .framework = Framework::PyTorch,
         .loader = PythonLoader::TorchDistributed,
         .keepsOrder = false,
         .joinsRanks = true},
        isTorchDistributed, readTorchDistributed},
    {{"pickle", "Python pickle", "pkl"}, isPlainPickle, readPlainPickle},
    {{"mindspore", "MindSpore", "ckpt", Framework::MindSpore, PythonLoader::MindSpore}, isMindSpore,
        readMindSpore},
    {{.name = "onnx",
         .title = "ONNX",
         .extensions = "onnx",
         .framework = Framework::Onnx,
         .loader = PythonLoader::Onnx,
         .hasMetadata = true,
         .hasGraph = true},
        isOnnx, readOnnx},
    {{.name = "tensorflow",
         .title = "TensorFlow checkpoint",
         .extensions = "index",
         .framework = Framework::TensorFlow,
         .loader = PythonLoader::TensorFlow,
         .keepsOrder = false},
        isTensorFlow, readTensorFlow},
    {{.name = "flax",
         .title = "Flax msgpack",
         .extensions = "msgpack",
         .framework = Framework::Jax,
         .loader = PythonLoader::Flax,
         .keepsOrder = false},
        isFlax, readFlax},
    {{.name = "orbax",
         .title = "Orbax",
         .framework = Framework::Jax,
         .loader = PythonLoader::Orbax,
         .keepsOrder = false},
        isOrbax, readOrbax},
    {{"joblib", "joblib", "joblib", Framework::NumPy, PythonLoader::Joblib}},
    // Last, since its signature may follow a user block, as it does in a tar that begins with such a file.
    {{.name = "hdf5",
         .title = "HDF5",
         .extensions = "h5 hdf5",
         .loader = PythonLoader::H5py,
         .keepsOrder = false,
         .hasMetadata = true},
        isHdf5, readHdf5},
});

} // namespace

std::span<const FormatRow> formatTable()
{
    return kFormatRows;
}

const Format& formatNamed(std::string_view name)
{
    for (const auto& row : kFormatRows) {
        if (row.format.name == name) {
            return row.format;
        }
    }
    throw std::logic_error("no format is called " + std::string(name));
}

std::vector<std::string> formatExtensions()
{
    std::vector<std::string> extensions;
    for (const auto& row : kFormatRows) {
        for (const auto extension : split(row.format.extensions, ' ')) {
            if (std::ranges::find(extensions, extension) == extensions.end()) {
                extensions.emplace_back(extension);
            }
        }
    }
    return extensions;
}

} // namespace ckptview
