#pragma once

#include "core/conventions/terms.h"

#include <string_view>
#include <vector>

namespace ckptview {

struct TermList {
    Term term;
    /// Separated by spaces.
    std::string_view names;
};

/// What one framework calls things. terms.cpp joins them.
struct Conventions {
    std::vector<TermList> terms;
    std::vector<OptimizerSignature> optimizers;
};

Conventions commonConventions();
Conventions pyTorchConventions();
Conventions huggingFaceConventions();
Conventions lightningConventions();
Conventions timmConventions();
Conventions openMmLabConventions();
Conventions deepSpeedConventions();
Conventions mindSporeConventions();
Conventions paddleConventions();
Conventions quantizerConventions();
Conventions kerasConventions();
Conventions tensorFlowConventions();
Conventions jaxConventions();
Conventions scikitLearnConventions();
Conventions pythonConventions();

} // namespace ckptview
