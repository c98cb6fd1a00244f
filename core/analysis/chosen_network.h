#pragma once

#include "core/analysis/survey.h"

namespace ckptview {

/// Takes the tensors below a path that is none of a tree's networks. Gives them their framework's names, and
/// adds the weights that belong there although their keys lie elsewhere. Warns where it cannot tell those.
Network asPartOfTrees(Network byKey, Survey& survey);

/// Where each network has counters and an optimizer of its own, puts the model's first.
void preferModelsOwnState(Survey& survey);

} // namespace ckptview
