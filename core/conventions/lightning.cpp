#include "core/conventions/frameworks.h"

namespace ckptview {

Conventions lightningConventions()
{
    return {{
        {Term::SwappedAverage, "current_model_state=averaging_state"},
        {Term::LogKey, "loops"},
        {Term::NotASetting,
            "best_model_score best_model_path best_k_models kth_best_model_path kth_value current_score "
            "last_model_path"},
    }};
}

} // namespace ckptview
