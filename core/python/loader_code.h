#pragma once

#include "core/analysis/survey.h"

#include <array>

namespace ckptview {

enum class LoaderTarget : std::uint8_t { PyTorch, TensorFlow, OnnxRuntime, MindSpore, Caffe2, Jax, NumPy };

inline constexpr std::array<LoaderTarget, 7> kLoaderTargets{LoaderTarget::PyTorch, LoaderTarget::TensorFlow,
    LoaderTarget::OnnxRuntime, LoaderTarget::MindSpore, LoaderTarget::Caffe2, LoaderTarget::Jax,
    LoaderTarget::NumPy};

/// For a menu: "ONNX Runtime".
std::string_view titleOf(LoaderTarget target);
/// For the command line: "onnxruntime".
std::string nameOf(LoaderTarget target);

/// The targets worth offering for this file, its own framework first. Reads nothing.
std::vector<LoaderTarget> loaderTargetsFor(const Survey& survey);

/// Short Python that loads this very file in that framework; any target is allowed. It reads the
/// headers of the checkpoint's files again, and throws Error if it cannot.
std::string loadingCode(const Survey& survey, LoaderTarget target);

} // namespace ckptview
