// What a step asks of the machine, by its shapes alone.
#ifndef FRL_PLAN_COST_H
#define FRL_PLAN_COST_H

#include "plan/plan.h"

// Those of its products, done the plain way and with no step of a sequence masked.
double frl_step_multiplications(const frl_step *step);

// Adds one run to the step's totals, leaving out what its mask spared it.
void frl_step_tally(frl_step *step, double seconds);

// The op and its tail, such as "matmul+bias+relu".
void frl_step_name(char name[FRL_NAME_SIZE], const frl_step *step);

#endif
