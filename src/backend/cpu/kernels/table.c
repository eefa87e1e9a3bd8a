#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/shared.h"

#define LIST(file) FRL_KERNELS(file),

#ifdef FRL_FLOAT64

const frl_kernel *const FRL_PER_ISA(lists)[] = {FRL_REAL_KERNEL_FILES(LIST) NULL};

#else

#define TEXT(name) QUOTE(name)
#define QUOTE(name) #name
#define FLOAT64_LISTS FRL_JOIN(FRL_FLOAT64_ISA, lists)

extern const frl_kernel *const FLOAT64_LISTS[];
static const frl_kernel *const lists[] = {FRL_KERNEL_FILES(LIST) frl_arrange_kernels,
                                          frl_step_kernels, NULL};

static const frl_kernel *find(const frl_op *op, const frl_call *call) {
    bool gives_reals = op->outputs && call->outputs[0]->dtype != FERRULE_INT32;
    ferrule_dtype dtype = (gives_reals ? call->outputs[0] : call->inputs[0])->dtype;
    if (dtype != FERRULE_FLOAT32 && dtype != FERRULE_FLOAT64) return NULL;
    for (const frl_kernel *const *list = dtype == FERRULE_FLOAT32 ? lists : FLOAT64_LISTS; *list;
         list++)
        for (const frl_kernel *kernel = *list; kernel->op; kernel++)
            if (kernel->op == op) return kernel;
    return NULL;
}

const frl_backend FRL_PER_ISA(backend) = {"cpu", TEXT(FRL_ISA), find, FRL_PER_ISA(measure_peak)};

#endif
