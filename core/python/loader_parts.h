#pragma once

#include "core/python/loader_code.h"
#include "core/python/python_script.h"

/// What the snippets for the several frameworks share.
namespace ckptview::loader {

/// The literal for a file's absolute path.
std::string pathLiteral(const std::string& path);

/// Whether a framework could read the checkpoint's own bytes: it is whole, and not inside gzip.
bool isLoadableAsItIs(const Checkpoint& checkpoint);
/// Whether it is an .npz of plain arrays, all of which are the model.
bool isPlainNpz(const Survey& survey);

/// Converts the model into a temporary `fileName`, then runs `statement`, in which `converted` is
/// that file's path. Without a name it is a model's folder.
void addConversion(PythonScript& script, const Survey& survey, std::string_view fileName,
    std::vector<std::string> options, std::string_view statement);

/// The target under which Keras, TensorFlow, Flax, Orbax, h5py or joblib loads its own file.
std::optional<LoaderTarget> ownTargetOf(const Format& format);
/// False if that library cannot load the checkpoint as it lies.
bool writeForOwnLibrary(PythonScript& script, const Survey& survey);
void writeForOnnxModel(PythonScript& script, const Checkpoint& model, LoaderTarget target);
void writeForPyTorch(PythonScript& script, const Survey& survey);

} // namespace ckptview::loader
