// The CPU back end: kernels for float32, and for products in float64, compiled once for each
// instruction set and chosen at run time.
#ifndef FRL_BACKEND_CPU_CPU_H
#define FRL_BACKEND_CPU_CPU_H

#include "backend/backend.h"

// `isa` names an instruction set, or is "auto" for that which the environment variable FERRULE_ISA
// names, or else the best that this processor has.
ferrule_status frl_cpu_backend(const frl_backend **out, const char *isa);

#endif
