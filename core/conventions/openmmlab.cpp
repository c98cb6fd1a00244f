#include "core/conventions/frameworks.h"

namespace ckptview {

/// mmengine and mmcv.
Conventions openMmLabConventions()
{
    return {{
        {Term::SwappedAverage, "ema_state_dict=message_hub"},
        {Term::LogKey, "message_hub"},
        {Term::SchedulerCounter, "last_step"},
    }};
}

} // namespace ckptview
