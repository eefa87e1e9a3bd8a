#include "train/dials.h"

#include "train/optimizer.h"

static int64_t noise_dials(const frl_program *program, int64_t layer_rule) {
    return frl_rule_dials(program->recipe.rule_count) + layer_rule * FRL_NOISE_DIALS;
}

static int64_t share_dials(const frl_program *program) {
    return noise_dials(program, program->recipe.layer_rule_count);
}

void frl_dials_lay_out(frl_program *program) {
    const frl_recipe *recipe = &program->recipe;
    for (int64_t i = 0; i < program->model->description.count; i++) {
        int64_t number = recipe->layer_rule_numbers[i];
        const frl_timetable *schedule = &recipe->layer_rules[number].noise_schedule;
        if (schedule->kind != FRL_STEADY || schedule->warmup)
            recipe->conducts[i].noise_dials = noise_dials(program, number);
    }
    program->dial_count =
        share_dials(program) + (program->options.group ? program->model->ports.count : 0);
}

static void set(const frl_program *program, int64_t dial, double value) {
    frl_element_set(frl_model_dtype(program->model), program->dials, dial, value);
}

ferrule_status frl_dials_allocate(frl_program *program) {
    ferrule_dtype dtype = frl_model_dtype(program->model);
    program->dials =
        frl_allocate(program->model->context, program->dial_count + program->most_sparse_rows,
                     frl_dtype_size(dtype));
    if (!program->dials) return FERRULE_E_MEMORY;
    int32_t *numbers = frl_element(dtype, program->dials, program->dial_count);
    for (int32_t i = 0; i < program->most_sparse_rows; i++) numbers[i] = i;
    set(program, FRL_ASSIGNING_DIALS + FRL_RATE_SIZE, -1);
    set(program, FRL_ASSIGNING_DIALS + FRL_RATE_GAIN, 1);
    set(program, FRL_GATHERING_DIALS + FRL_RATE_SIZE, -1);
    return FERRULE_OK;
}

frl_value frl_dials(frl_graph *graph, const frl_program *program, int64_t first, int64_t count) {
    return frl_stored(graph, frl_model_dtype(program->model), FERRULE_SHAPE(count),
                      FRL_REGION_DIALS, first * frl_model_element_bytes(program->model));
}

frl_value frl_row_numbers(frl_graph *graph, const frl_program *program, int64_t rows) {
    return frl_stored(graph, FERRULE_INT32, FERRULE_SHAPE(rows), FRL_REGION_DIALS,
                      program->dial_count * frl_model_element_bytes(program->model));
}

frl_value frl_share_dial(frl_program *program, int64_t part, frl_value mean) {
    frl_graph *graph = &program->network.graph;
    return frl_stored(graph, frl_model_dtype(program->model), frl_shape_of(graph, mean),
                      FRL_REGION_DIALS,
                      (share_dials(program) + part) * frl_model_element_bytes(program->model));
}

void frl_dials_weigh(const frl_program *program, int64_t part, double share) {
    set(program, share_dials(program) + part, share);
}

bool frl_clips_penalty(const frl_program *program, const frl_tensor_rule *rule) {
    return rule->convention == FRL_AS_KERAS && (rule->l1 > 0 || rule->l2 > 0) &&
           (frl_rule_clips(rule) || program->settings->clip_global_norm > 0);
}

void frl_dials_turn(const frl_program *program, const frl_moment *now, int64_t updates) {
    const frl_recipe *recipe = &program->recipe;
    for (int64_t i = 0; i < recipe->rule_count; i++) {
        const frl_tensor_rule *rule = &recipe->rules[i];
        frl_penalty penalty = frl_penalty_of(rule, now);
        double dials[FRL_RULE_DIALS] = {[FRL_DIAL_L1] = penalty.l1,
                                        [FRL_DIAL_L2] = penalty.l2,
                                        [FRL_DIAL_SQUARES] =
                                            (penalty.l2 + penalty.shown_decay) / 2};
        frl_optimizer_rates(dials, rule, now, updates);
        if (!frl_clips_penalty(program, rule)) {
            dials[FRL_RATE_L1] += penalty.l1;
            dials[FRL_RATE_L2] += penalty.l2;
        }
        for (int dial = 0; dial < FRL_RULE_DIALS; dial++)
            set(program, frl_rule_dials(i) + dial, dials[dial]);
    }
    for (int64_t i = 0; i < recipe->layer_rule_count; i++) {
        const frl_timetable *schedule = &recipe->layer_rules[i].noise_schedule;
        set(program, noise_dials(program, i) + FRL_NOISE_FACTOR,
            frl_schedule_factor(schedule, now));
        set(program, noise_dials(program, i) + FRL_NOISE_SHIFT, frl_scheduled(schedule, now, 0));
    }
}

void frl_dials_gather(const frl_program *program, double keep, double gain) {
    set(program, FRL_GATHERING_DIALS + FRL_RATE_KEEP, keep);
    set(program, FRL_GATHERING_DIALS + FRL_RATE_GAIN, gain);
}
