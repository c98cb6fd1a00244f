#pragma once

#include "core/analysis/compare/diff.h"
#include "core/analysis/compare/gguf_source.h"

#include <array>
#include <string>
#include <vector>

namespace ckptview {

/// Whether a tensor is named as only Keras, TensorFlow and JAX do.
bool isSpeltAsInTree(const std::string& name);
/// One spelling for a tensor's name in PyTorch, Keras, TensorFlow and JAX: PyTorch's.
std::string portableName(const std::string& name);
/// Without the "layers" that Keras and Flax put before the number of a layer in a sequence.
std::string withoutLayerLists(const std::string& name);

/// Leaves out what only one of the frameworks has, and gives two Keras files of one structure the same names.
void evenOutFrameworks(
    const Survey& a, const Survey& b, std::array<ComparedModel, 2>& models, std::vector<std::string>& notes);

/// Where a pair is a kernel and PyTorch's weight, gives the weight a view in the kernel's layout.
void alignKernels(DiffPlan& plan);

/// Says of each such pair what came of it, and finds the unpaired kernels that equal an unpaired weight.
void hintAtKernels(const DiffPlan& plan, std::vector<PairResult>& rows);

} // namespace ckptview
