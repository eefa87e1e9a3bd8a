// Running a plan on its context's device.
#ifndef FRL_PLAN_DISPATCH_H
#define FRL_PLAN_DISPATCH_H

#include "plan/plan.h"

// As frl_plan_run. Unless `fault` is NULL, it stops at the first node to give NaN or infinity, and
// sets that.
ferrule_status frl_dispatch(const frl_node **fault, frl_plan *plan, int64_t first, int64_t end);

#endif
