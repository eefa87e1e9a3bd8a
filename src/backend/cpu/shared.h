// The kernels that every instruction set shares: a list from each file, ended by a zeroed entry.
#ifndef FRL_BACKEND_CPU_SHARED_H
#define FRL_BACKEND_CPU_SHARED_H

#include "backend/cpu/work.h"

extern const frl_kernel frl_arrange_kernels[], frl_step_kernels[];

#endif
