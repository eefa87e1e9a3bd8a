// The order of a plan's steps, and how long each value's memory is in use.
#ifndef FRL_PLAN_SCHEDULE_H
#define FRL_PLAN_SCHEDULE_H

#include "plan/plan.h"

// Fills in the steps' nodes, `commit_step`, `homes` and the blocks' lifetimes.
ferrule_status frl_schedule(frl_plan *plan, frl_value guard);

#endif
