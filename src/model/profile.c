#include "model/profile.h"

#include "backend/cpu/cpu.h"
#include "plan/cost.h"

#include <math.h>

// Bandwidth depends on which cache the data fits, so it is measured at sizes that double.
enum { SIZES = 13, SMALLEST_BYTES = 16 * 1024 };

typedef struct {
    const ferrule_context *context;
    const frl_backend *backend;
    ferrule_status status;
    double operations, bytes[SIZES]; // In a second; 0 until measured.
} machine;

// In the next size down, so that an op which only just overflows a cache is not flattered.
static double bandwidth(machine *here, double size_bytes) {
    int size = (int)fmin(fmax(log2(size_bytes / SMALLEST_BYTES), 0), SIZES - 1);
    if (here->bytes[size] > 0 || here->status) return here->bytes[size];
    int threads = (int)here->context->threads;
    int64_t bytes = frl_max((int64_t)SMALLEST_BYTES << size, (int64_t)threads * 4096);
    void *zeros = frl_allocate(here->context, bytes, 1);
    if (!zeros) {
        here->status = FERRULE_E_MEMORY;
        return 0;
    }
    frl_pool *pool = frl_pool_acquire(here->context->pool);
    frl_peak peak = here->backend->measure_peak(pool, threads, zeros, bytes);
    frl_pool_release(pool);
    frl_release(here->context, zeros);
    here->operations = fmax(here->operations, peak.operations);
    return here->bytes[size] = peak.bytes;
}

static json_t *step_to_json(machine *here, const frl_step *step,
                            const frl_description *description) {
    const frl_step_totals *totals = &step->totals;
    char name[FRL_NAME_SIZE];
    frl_step_name(name, step);
    int32_t layer = step->node->layer;
    bool is_wide = description->options.dtype == FERRULE_FLOAT64;
    double moving = totals->bytes / bandwidth(here, totals->bytes / (double)totals->runs);
    double computing = totals->operations * (is_wide ? 2 : 1) / here->operations;
    bool has_peak = !step->backend->is_on_device; // Only the CPU's is measured.
    return json_pack(
        "{ss ss sI sf sf sf ss so}", "layer", layer < 0 ? "" : description->entries[layer].name,
        "op", name, "runs", (json_int_t)totals->runs, "seconds", totals->seconds, "operations",
        totals->operations, "bytes", totals->bytes, "limit",
        !has_peak            ? ""
        : computing > moving ? "arithmetic"
                             : "bandwidth",
        "share_of_peak",
        has_peak ? frl_json_number(fmax(computing, moving) / totals->seconds) : json_null());
}

ferrule_status frl_profile_report(ferrule_report **out, json_t *object,
                                  const frl_description *description, const frl_plan *const *plans,
                                  int count) {
    machine here = {frl_context_or_default(description->context)};
    here.status = frl_cpu_backend(&here.backend, here.context->isa);
    json_t *ops = json_array();
    for (int pass = 0; pass < 2; pass++) // The first finds the peak that the second goes by.
        for (const frl_plan *const *plan = plans; plan < plans + count; plan++)
            for (int64_t i = 0; i < (*plan)->step_count; i++) {
                const frl_step *step = &(*plan)->steps[i];
                if (step->totals.runs && pass == 0)
                    bandwidth(&here, step->totals.bytes / (double)step->totals.runs);
                if (step->totals.runs && pass == 1)
                    frl_json_append(&ops, step_to_json(&here, step, description));
            }
    frl_json_set(&object, "ops", ops);
    if (!here.context->device)
        frl_json_set(&object, "peak_operations_per_second", json_real(here.operations));
    if (!here.status) return frl_report_new(out, description->context, object);
    json_decref(object);
    return here.status;
}
