#include "plan/plan.h"

#include "base/sanitizer.h"
#include "base/system.h"
#include "plan/cost.h"
#include "plan/dispatch.h"

// Opens a step's memory to AddressSanitizer before it runs, and afterwards shuts what has died.
static void guard_memory(const frl_plan *plan, int64_t step, bool opening) {
    const frl_node *node = plan->steps[step].node;
    const frl_call *call = &plan->steps[step].call;
    if (call->kernel->scratch_bytes)
        frl_allow_access(call->scratch, call->kernel->scratch_bytes(call), opening);
    for (int i = 0; i < FRL_MAX_INPUTS + node->op->outputs; i++) {
        if (i < FRL_MAX_INPUTS && !frl_node_reads(node, i)) continue;
        frl_value value = i < FRL_MAX_INPUTS ? node->inputs[i] : node->outputs[i - FRL_MAX_INPUTS];
        frl_value home = plan->homes[value];
        const frl_tensor *tensor = frl_plan_tensor(plan, value);
        if (plan->graph->values[home].region == FRL_ARENA &&
            (opening || plan->blocks[home].last == step))
            frl_allow_access(tensor->data, frl_tensor_bytes(tensor), opening);
    }
}

static bool gave_non_finite(const frl_call *call) {
    for (int i = 0; i < call->kernel->op->outputs - call->kernel->op->saves; i++) {
        const frl_tensor *output = call->outputs[i];
        if (frl_find_non_finite(output->dtype, output->data, frl_tensor_count(output)) >= 0)
            return true;
    }
    return false;
}

const frl_node *frl_plan_run_on_host(frl_plan *plan, int64_t first, int64_t end, bool inspects) {
    frl_pool *pool = frl_pool_acquire(frl_context_or_default(plan->graph->context)->pool);
    frl_float_mode mode = frl_float_mode_enter();
    const bool guards = FRL_ADDRESS_SANITIZER && !plan->placement;
    const frl_node *fault = NULL;
    for (int64_t step = first; step < end && !fault; step++) {
        frl_call *call = &plan->steps[step].call;
        call->pool = pool;
        if (guards) guard_memory(plan, step, true);
        double start = plan->is_timed ? frl_seconds() : 0;
        call->kernel->run(call);
        if (plan->is_timed) frl_step_tally(&plan->steps[step], frl_seconds() - start);
        if (inspects && gave_non_finite(call)) fault = plan->steps[step].node;
        if (guards) guard_memory(plan, step, false);
    }
    frl_float_mode_leave(mode);
    frl_pool_release(pool);
    return fault;
}

ferrule_status frl_plan_run(frl_plan *plan, int64_t first, int64_t end) {
    if (plan->placement) return frl_dispatch(NULL, plan, first, end);
    frl_plan_run_on_host(plan, first, end, false);
    return FERRULE_OK;
}

const frl_node *frl_plan_find_fault(frl_plan *plan) {
    if (!plan->placement) return frl_plan_run_on_host(plan, 0, plan->commit_step, true);
    const frl_node *fault = NULL;
    return frl_dispatch(&fault, plan, 0, plan->commit_step) ? NULL : fault;
}
