#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/mask.h"

#define LIST(file) FRL_KERNELS(file),
#define TEXT(name) QUOTE(name)
#define QUOTE(name) #name

static const frl_kernel *const lists[] = {FRL_KERNEL_FILES(LIST) frl_step_kernels};

static const frl_kernel *find(const frl_op *op, const frl_call *call) {
    const frl_tensor *result = op->outputs ? call->outputs[0] : call->inputs[0];
    if (result->dtype != FERRULE_FLOAT32) return NULL;
    for (size_t i = 0; i < FRL_COUNT(lists); i++)
        for (const frl_kernel *kernel = lists[i]; kernel->op; kernel++)
            if (kernel->op == op) return kernel;
    return NULL;
}

const frl_backend FRL_PER_ISA(backend) = {"cpu", TEXT(FRL_ISA), find};
