#include "core/conventions/frameworks.h"

namespace ckptview {

Conventions scikitLearnConventions()
{
    return {{
        {Term::FittingRecord,
            "cv_results_ cv_values_ scores_ grid_scores_ pvalues_ coefs_paths_ coef_path_ mse_path_ "
            "oob_decision_function_ oob_prediction_ oob_scores_ oob_improvement_ param_grid "
            "param_distributions"},
        {Term::HoldsGaps, "categories_ statistics_ _fit_X"},
        {Term::EstimatorBuffer, "classes_ class_weight_"},
    }};
}

} // namespace ckptview
