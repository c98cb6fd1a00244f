#include "core/conventions/frameworks.h"

namespace ckptview {

Conventions paddleConventions()
{
    return {{
        {Term::RunningStatistic, "_mean"},
        {Term::RunningVariance, "_variance"},
    }};
}

} // namespace ckptview
