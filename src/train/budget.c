#include "train/budget.h"

#include "base/size.h"
#include "model/state.h"
#include "train/footprint.h"
#include "train/slicing.h"
#include "train/solver.h"

// Under a limit that is too low, validation is held to this share of what the weights leave.
enum { VALIDATION_PARTS = 4 };

typedef struct {
    const frl_demand *demand;
    frl_program *program;
    frl_budget *budget;
    int64_t other_bytes; // All but the network's plan and the validator.
} search;

static ferrule_status measure(frl_network *network, const frl_feed *feed, frl_sample sample) {
    frl_plan_reset(&network->plan);
    if (!feed) return frl_network_sample(network, &sample);
    frl_network_resize(network, feed, sample.batch);
    for (int64_t i = 0; i < network->terminal_count && sample.piece; i++) {
        if (!network->terminals[i].is_sequence || !frl_network_fed(network, i)) continue;
        ferrule_shape shape = frl_shape_of(&network->graph, frl_network_fed(network, i));
        shape.sizes[1] = frl_min(shape.sizes[1], sample.piece);
        frl_network_set_shape(network, i, shape);
    }
    frl_network_resize_states(network, sample.batch);
    return frl_network_measure(network);
}

static ferrule_status measure_validator(const search *at, int64_t batch) {
    const frl_demand *demand = at->demand;
    if (!demand->validator) return FERRULE_OK;
    ferrule_status status =
        measure(demand->validator, demand->validation_feed, (frl_sample){batch, demand->length});
    at->budget->validation_batch = batch;
    at->budget->validation_bytes = frl_plan_bytes(&demand->validator->plan);
    return status;
}

// With `truncate`, a second network holds the whole batch that the pieces are cut from.
static int64_t uncut_bytes(const frl_demand *demand, const frl_network *network) {
    const frl_feed *feed = demand->options.feed;
    int64_t bytes = 0;
    for (int64_t i = 0; i < network->terminal_count; i++) {
        const frl_value fed[] = {frl_network_fed(network, i), frl_network_fed_mask(network, i)};
        for (size_t j = 0; j < FRL_COUNT(fed) && fed[j]; j++) {
            frl_tensor whole = *frl_plan_tensor(&network->plan, fed[j]);
            if (network->terminals[i].is_sequence && whole.shape.rank > 1)
                whole.shape.sizes[1] = feed ? feed->channels[i].shape.sizes[0] : demand->length;
            bytes += frl_tensor_bytes(&whole);
        }
    }
    return bytes + (frl_plan_bytes(&network->plan) - network->plan.needed_bytes) / 2;
}

static ferrule_status measure_program(search *at, int64_t slice) {
    const frl_demand *demand = at->demand;
    const ferrule_model *model = demand->model;
    frl_program *program = at->program;
    frl_budget *budget = at->budget;
    ferrule_status status =
        measure(&program->network, demand->options.feed,
                (frl_sample){slice, demand->length, .piece = demand->settings->truncate});
    if (!status) status = frl_plan_measure(&program->updating.plan);
    if (!status) status = frl_plan_measure(&program->constraining.plan);
    if (status) return status;
    int64_t element_bytes = frl_model_element_bytes(model), weights = frl_model_weight_bytes(model);
    budget->slice = slice;
    budget->recomputation = (frl_recomputation){frl_plan_bytes(&program->network.plan)};
    budget->first_repeated = (frl_value)program->network.graph.value_count;
    budget->state_bytes = program->slots.elements * element_bytes + frl_solver_bytes(program) +
                          (program->options.gathers ? program->buffer_elements * element_bytes : 0);
    at->other_bytes = weights + budget->state_bytes + frl_bookkeeping_bytes(program) +
                      frl_plan_bytes(&program->updating.plan) +
                      frl_plan_bytes(&program->constraining.plan);
    if (demand->settings->truncate) at->other_bytes += uncut_bytes(demand, &program->network);
    if (demand->options.gathers) at->other_bytes += weights; // Statistics copy them.
    if (!demand->options.occasion.has_epochs)                // So that a step can be undone.
        at->other_bytes += weights + program->slots.elements * element_bytes;
    return FERRULE_OK;
}

static bool fits(const search *at) {
    frl_budget *budget = at->budget;
    budget->total_bytes = at->other_bytes + budget->validation_bytes + budget->recomputation.bytes;
    return !at->demand->limit_bytes || budget->total_bytes <= at->demand->limit_bytes;
}

// Halves the validator's batch, unless that could change its figures.
static ferrule_status shrink_validator(const search *at, int64_t most_bytes) {
    const frl_demand *demand = at->demand;
    if (!demand->validator || frl_find_mixing_layer(demand->validator)) return FERRULE_OK;
    ferrule_status status = measure_validator(at, demand->validation_batch);
    while (!status && at->budget->validation_batch > 1 && at->budget->validation_bytes > most_bytes)
        status = measure_validator(at, at->budget->validation_batch / 2);
    return status;
}

// Validation gives way by its share at first, and wholly if recomputing is still not enough.
static ferrule_status recompute(const search *at, const frl_graph *unsized) {
    frl_budget *budget = at->budget;
    int64_t room = at->demand->limit_bytes - at->other_bytes;
    ferrule_status status = shrink_validator(at, room / VALIDATION_PARTS);
    for (int turn = 0; turn < 2 && !status; turn++) {
        status = frl_recompute(&budget->recomputation, &at->program->network.plan, unsized,
                               at->program->forward_end, room - budget->validation_bytes);
        if (status || fits(at)) break;
        status = shrink_validator(at, room - budget->recomputation.bytes);
        if (!fits(at)) break;
    }
    return status;
}

static ferrule_status try_slice(search *at, int64_t slice) {
    ferrule_status status = measure_program(at, slice);
    return status ? status
                  : shrink_validator(
                        at, frl_min((at->demand->limit_bytes - at->other_bytes) / VALIDATION_PARTS,
                                    at->budget->recomputation.bytes));
}

// The fewest slices that fit, all of a size. Only those of one example are also recomputed.
static ferrule_status slice(search *at, const frl_graph *unsized) {
    int64_t batch = at->demand->batch, fewest = 2, enough = batch;
    ferrule_status status = try_slice(at, 1);
    if (status || !fits(at)) return status ? status : recompute(at, unsized);
    while (fewest < enough && !status) {
        int64_t middle = (fewest + enough) / 2;
        status = try_slice(at, frl_divide_up(batch, middle));
        *(fits(at) ? &enough : &fewest) = fits(at) ? middle : middle + 1;
    }
    return status ? status : try_slice(at, frl_divide_up(batch, enough));
}

static ferrule_status attempt(search *at, bool slices) {
    const frl_demand *demand = at->demand;
    frl_program_options options = demand->options;
    frl_graph unsized = {0};
    options.gathers |= slices;
    ferrule_status status =
        frl_program_build(at->program, demand->model, demand->settings, &options);
    if (!status && demand->limit_bytes)
        status = frl_graph_copy(&unsized, &at->program->network.graph);
    if (!status) status = measure_program(at, demand->batch);
    if (!status) status = measure_validator(at, demand->validation_batch);
    if (!status && !fits(at)) status = slices ? slice(at, &unsized) : recompute(at, &unsized);
    frl_graph_free(&unsized);
    return status;
}

static ferrule_status refuse(const frl_demand *demand, int64_t least_bytes, const char *obstacle) {
    bool is_watched = demand->options.keeps_activations && demand->options.occasion.has_epochs;
    return frl_fail(FERRULE_E_MEMORY,
                    "training needs at least %s, but 'memory_limit' is %s%s%s; raise the limit, %s",
                    frl_size_text(least_bytes).chars, frl_size_text(demand->limit_bytes).chars,
                    obstacle ? ", and a batch cannot be split, since " : "",
                    obstacle ? obstacle : "",
                    is_watched ? "or do without the statistics or listeners that keep activations"
                    : obstacle ? "or lower the batch"
                               : "or use a smaller model");
}

ferrule_status frl_budget_make(frl_budget *out, frl_program *program, const frl_demand *demand) {
    frl_budget budget = *out = (frl_budget){0};
    search at = {demand, program, &budget};
    ferrule_status status = attempt(&at, false);
    if (status) return status;
    bool is_over = !fits(&at);
    int64_t least_bytes = budget.total_bytes;
    const char *obstacle = is_over && demand->batch > 1 ? frl_slicing_obstacle(program) : NULL;
    if (is_over && demand->batch > 1 && !obstacle) {
        frl_program_free(program);
        status = attempt(&at, true);
        if (status) return status;
        is_over = !fits(&at);
    }
    *out = budget;
    if (!is_over) return FERRULE_OK;
    out->total_bytes = frl_min(least_bytes, budget.total_bytes);
    return refuse(demand, out->total_bytes, obstacle);
}

void frl_budget_log(const frl_budget *budget, const frl_demand *demand) {
    const ferrule_context *context = demand->model->context;
    frl_number_text limit = frl_size_text(demand->limit_bytes);
    if (budget->slice < demand->batch)
        frl_log(context, FERRULE_LOG_NOTE,
                "to fit in %s, each batch of %lld is split into slices of %lld, which changes only "
                "rounding",
                limit.chars, (long long)demand->batch, (long long)budget->slice);
    if (budget->recomputation.repeats)
        frl_log(context, FERRULE_LOG_NOTE,
                "to fit in %s, activations are recomputed, at about %.0f%% of a forward pass's "
                "work, which changes no result",
                limit.chars, 100 * budget->recomputation.passes + 0.5);
    if (budget->validation_batch < demand->validation_batch)
        frl_log(context, FERRULE_LOG_NOTE, "to fit in %s, validation takes batches of %lld",
                limit.chars, (long long)budget->validation_batch);
}
