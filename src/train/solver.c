#include "train/solver.h"

#include "base/number.h"
#include "train/line_search.h"
#include "train/optimizer.h"

#include <math.h>
#include <string.h>

enum { VECTORS = 5 }; // From `start` to `gradient`.

struct frl_solver {
    ferrule_trainer *trainer;
    int64_t size;
    double *start, *start_gradient, *direction; // Of the step in hand.
    double *point, *gradient;                   // Of the latest evaluation.
    double *shares;                             // One for each pair of L-BFGS.
    void *statistics;                           // As the step found them.

    const frl_feed *feed;
    const int64_t *rows;
    int64_t count;
    frl_loss_sum sum; // Of the latest evaluation.

    // Every step has the same loss to lower, so the last one's end can serve as the next one's
    // start.
    bool has_one_loss, has_point;
};

// L-BFGS keeps its latest steps, and the changes of the gradient over them, in a ring. Conjugate
// gradient keeps its last direction and gradient as the one pair.
static int64_t pairs_kept(const frl_train_settings *settings) {
    frl_optimizer_kind kind = settings->rule.optimizer;
    return kind == FRL_LBFGS ? settings->history : kind == FRL_CONJUGATE_GRADIENT;
}

ferrule_status frl_solver_want_slots(frl_slots *slots, const ferrule_model *model,
                                     const frl_train_settings *settings, int64_t tensor) {
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < 2 * pairs_kept(settings) && !status; i++) {
        char name[FRL_STATE_NAME_SIZE];
        frl_format(name, sizeof name, "%s_%lld", i % 2 ? "change" : "step", (long long)i / 2);
        if (settings->rule.optimizer != FRL_LBFGS)
            frl_format(name, sizeof name, "last_%s", i ? "gradient" : "direction");
        status = frl_slots_want(slots, model->context, &model->parameters, name, tensor);
    }
    return status;
}

// Those slots come first, and each holds just what learns.
static frl_tensor remembered(const frl_solver *solver, int64_t pair, int half) {
    const ferrule_model *model = solver->trainer->model;
    int64_t slot = 2 * (pair % frl_max(pairs_kept(&solver->trainer->settings), 1)) + half;
    return (frl_tensor){
        frl_model_dtype(model), FERRULE_SHAPE(solver->size),
        frl_element(frl_model_dtype(model), model->training.slots.values, slot * solver->size)};
}

static frl_tensor as_tensor(const frl_solver *solver, double *vector) {
    return (frl_tensor){FERRULE_FLOAT64, FERRULE_SHAPE(solver->size), vector};
}

static double dot(frl_tensor a, frl_tensor b) {
    double sum = 0;
    for (int64_t i = 0; i < a.shape.sizes[0]; i++) sum += frl_get(&a, i) * frl_get(&b, i);
    return sum;
}

static void add_scaled(double *to, double factor, frl_tensor from) {
    for (int64_t i = 0; i < from.shape.sizes[0]; i++) to[i] += factor * frl_get(&from, i);
}

static bool is_steady(const ferrule_trainer *trainer, const frl_feed *feed) {
    const frl_program *program = &trainer->program;
    const frl_graph *graph = &program->network.graph;
    bool steady = frl_steps_per_epoch(trainer) == 1 && !trainer->image_room;
    for (int64_t i = 0; i < graph->node_count; i++)
        for (int j = 0; j < FRL_MAX_INPUTS; j++)
            steady &= graph->nodes[i].inputs[j] != program->network.clock;
    for (int64_t i = 0; i < feed->channel_count; i++)
        steady &= !feed->channels[i].array || !feed->channels[i].array->read;
    for (int64_t i = 0; i < program->recipe.rule_count; i++) {
        const frl_timetable *schedule = &program->recipe.rules[i].regularizer_schedule;
        steady &= schedule->kind == FRL_STEADY && !schedule->warmup;
    }
    return steady;
}

static int64_t count_learning(const frl_program *program) {
    const frl_parameters *table = &program->model->parameters;
    int64_t count = 0;
    for (int64_t i = 0; i < table->count; i++)
        if (frl_program_trains(program, i)) count += frl_shape_count(&table->items[i].shape);
    return count;
}

int64_t frl_solver_bytes(const frl_program *program) {
    const ferrule_model *model = program->model;
    if (!frl_is_solver(program->settings->rule.optimizer)) return 0;
    return VECTORS * count_learning(program) * (int64_t)sizeof(double) +
           model->parameters.statistic_elements * frl_model_element_bytes(model);
}

ferrule_status frl_solver_new(frl_solver **out, const ferrule_trainer *trainer,
                              const frl_feed *feed) {
    const ferrule_model *model = trainer->model;
    frl_solver *solver = *out = frl_allocate(model->context, 1, sizeof *solver);
    if (!solver) return FERRULE_E_MEMORY;
    solver->size = count_learning(&trainer->program);
    solver->has_one_loss = is_steady(trainer, feed);
    solver->statistics = frl_allocate(model->context, model->parameters.statistic_elements,
                                      (size_t)frl_model_element_bytes(model));
    solver->start = frl_allocate(model->context, VECTORS * solver->size + trainer->settings.history,
                                 sizeof(double));
    if (!solver->start || !solver->statistics) return FERRULE_E_MEMORY;
    solver->start_gradient = solver->start + solver->size;
    solver->direction = solver->start_gradient + solver->size;
    solver->point = solver->direction + solver->size;
    solver->gradient = solver->point + solver->size;
    solver->shares = solver->gradient + solver->size;
    return FERRULE_OK;
}

void frl_solver_free(frl_solver *solver, const ferrule_context *context) {
    if (!solver) return;
    frl_release(context, solver->start);
    frl_release(context, solver->statistics);
    frl_release(context, solver);
}

// Reads the weights, and unless `gradient` is NULL, that of the loss with its regularisers.
static void read_point(const frl_solver *solver, double *point, double *gradient) {
    const ferrule_trainer *trainer = solver->trainer;
    const frl_program *program = &trainer->program;
    for (int64_t i = 0; i < trainer->model->parameters.count; i++) {
        if (!frl_program_trains(program, i)) continue;
        frl_tensor weights = frl_model_tensor_in(trainer->model, frl_trained_weights(trainer), i);
        frl_penalty penalty = frl_penalty_of(frl_recipe_rule(&program->recipe, i), &trainer->now);
        for (int64_t j = 0, count = frl_tensor_count(&weights); j < count; j++) {
            double weight = *point++ = frl_get(&weights, j);
            if (gradient)
                *gradient++ = frl_element_get(weights.dtype, trainer->gradients,
                                              program->gradient_starts[i] + j) +
                              penalty.l2 * weight + penalty.l1 * ((weight > 0) - (weight < 0));
        }
    }
}

static size_t statistic_bytes(const ferrule_model *model) {
    return (size_t)(model->parameters.statistic_elements * frl_model_element_bytes(model));
}

// The running statistics go back too, so that a step moves them once, at the point that it takes.
static void move_to(const frl_solver *solver, double step) {
    const ferrule_trainer *trainer = solver->trainer;
    for (int64_t i = 0, at = 0; i < trainer->model->parameters.count; i++) {
        if (!frl_program_trains(&trainer->program, i)) continue;
        frl_tensor weights = frl_model_tensor_in(trainer->model, frl_trained_weights(trainer), i);
        for (int64_t j = 0, count = frl_tensor_count(&weights); j < count; j++, at++)
            frl_set(&weights, j,
                    solver->start[at] + (step == 0 ? 0 : step * solver->direction[at]));
    }
    memcpy(trainer->regions[FRL_REGION_STATISTICS], solver->statistics,
           statistic_bytes(trainer->model));
}

static ferrule_status evaluate_here(bool *counted, frl_solver *solver) {
    solver->sum = (frl_loss_sum){0};
    ferrule_status status = frl_pass_rows(counted, &solver->sum, solver->trainer, solver->feed,
                                          solver->rows, solver->count);
    solver->has_point = !status && *counted;
    if (solver->has_point) read_point(solver, solver->point, solver->gradient);
    return status;
}

static frl_line_point latest_on_line(const frl_solver *solver, double step) {
    return (frl_line_point){
        step, frl_loss_sum_mean(&solver->sum, &solver->trainer->program.network, solver->count),
        dot(as_tensor(solver, solver->gradient), as_tensor(solver, solver->direction))};
}

static ferrule_status evaluate(void *user, frl_line_point *point) {
    frl_solver *solver = user;
    bool counted = false;
    move_to(solver, point->step);
    ferrule_status status = evaluate_here(&counted, solver);
    *point =
        status ? (frl_line_point){point->step, INFINITY, NAN} : latest_on_line(solver, point->step);
    if (!isfinite(point->slope)) frl_gradients_clear(solver->trainer);
    return status == FERRULE_E_NUMERIC ? FERRULE_OK : status;
}

ferrule_status frl_solver_begin(bool *counted, frl_loss_sum *sum, frl_solver *solver,
                                ferrule_trainer *trainer, const frl_feed *feed, const int64_t *rows,
                                int64_t count) {
    size_t size_bytes = (size_t)solver->size * sizeof(double);
    solver->trainer = trainer;
    solver->feed = feed;
    solver->rows = rows;
    solver->count = count;
    memcpy(solver->statistics, trainer->regions[FRL_REGION_STATISTICS],
           statistic_bytes(trainer->model));
    read_point(solver, solver->start, NULL);
    bool is_stale = !solver->has_one_loss || !solver->has_point || trainer->watch.is_measuring ||
                    memcmp(solver->start, solver->point, size_bytes) != 0;
    ferrule_status status = frl_group_any(trainer->team.group, FERRULE_OK, "solving", &is_stale);
    *counted = !status;
    if (!status && is_stale) status = evaluate_here(counted, solver);
    *sum = solver->sum;
    return status;
}

// The two-loop recursion, which multiplies by an estimate of the inverse Hessian.
static void follow_history(const frl_solver *solver, int64_t pairs) {
    int64_t oldest = frl_max(pairs - solver->trainer->settings.history, 0);
    frl_tensor direction = as_tensor(solver, solver->direction);
    for (int64_t pair = pairs - 1; pair >= oldest; pair--) {
        frl_tensor step = remembered(solver, pair, 0), change = remembered(solver, pair, 1);
        solver->shares[pair - oldest] = dot(step, direction) / dot(step, change);
        add_scaled(solver->direction, -solver->shares[pair - oldest], change);
    }
    frl_tensor latest = remembered(solver, pairs - 1, 1);
    double scale = dot(remembered(solver, pairs - 1, 0), latest) / dot(latest, latest);
    for (int64_t i = 0; i < solver->size; i++) solver->direction[i] *= scale;
    for (int64_t pair = oldest; pair < pairs; pair++) {
        frl_tensor step = remembered(solver, pair, 0), change = remembered(solver, pair, 1);
        add_scaled(solver->direction,
                   solver->shares[pair - oldest] - dot(change, direction) / dot(step, change),
                   step);
    }
}

// Returns the slope along it.
static double choose_direction(const frl_solver *solver, int64_t pairs) {
    frl_tensor gradient = as_tensor(solver, solver->gradient);
    for (int64_t i = 0; i < solver->size; i++) solver->direction[i] = -solver->gradient[i];
    if (pairs && solver->trainer->settings.rule.optimizer == FRL_LBFGS) {
        follow_history(solver, pairs);
    } else if (pairs) { // Polak and Ribiere's share of the last direction, if that is positive.
        frl_tensor last = remembered(solver, 0, 1);
        double share = (dot(gradient, gradient) - dot(last, gradient)) / dot(last, last);
        if (share > 0) add_scaled(solver->direction, share, remembered(solver, 0, 0));
    }
    return dot(gradient, as_tensor(solver, solver->direction));
}

static void remember(const frl_solver *solver, frl_progress *progress) {
    const frl_train_settings *settings = &solver->trainer->settings;
    if (!pairs_kept(settings)) return;
    bool is_lbfgs = settings->rule.optimizer == FRL_LBFGS;
    double curvature = 0;
    for (int64_t i = 0; i < solver->size; i++)
        curvature += (solver->point[i] - solver->start[i]) *
                     (solver->gradient[i] - solver->start_gradient[i]);
    if (is_lbfgs && !(curvature > 0)) return; // Such a pair would point later steps uphill.
    frl_tensor first = remembered(solver, progress->pairs, 0);
    frl_tensor second = remembered(solver, progress->pairs++, 1);
    for (int64_t i = 0; i < solver->size; i++) {
        frl_set(&first, i, is_lbfgs ? solver->point[i] - solver->start[i] : solver->direction[i]);
        frl_set(&second, i,
                is_lbfgs ? solver->gradient[i] - solver->start_gradient[i]
                         : solver->start_gradient[i]);
    }
}

static bool is_flat(const frl_solver *solver) {
    for (int64_t i = 0; i < solver->size; i++)
        if (fabs(solver->gradient[i]) > solver->trainer->settings.tolerance) return false;
    return true;
}

// Only L-BFGS has a scale of its own. The others expect to gain as much as they last did.
static double first_step(const frl_solver *solver, double slope) {
    const frl_progress *progress = &solver->trainer->progress;
    if (solver->trainer->settings.rule.optimizer == FRL_LBFGS && progress->pairs) return 1;
    return progress->last_decrease > 0 ? progress->last_decrease / -slope : 1 / sqrt(-slope);
}

ferrule_status frl_solver_search(frl_solver *solver, ferrule_trainer *trainer) {
    frl_progress *progress = &trainer->progress;
    read_point(solver, solver->point, solver->gradient); // A listener may have changed it.
    memcpy(solver->start_gradient, solver->gradient, (size_t)solver->size * sizeof(double));
    if (!(choose_direction(solver, progress->pairs) < 0))
        choose_direction(solver, progress->pairs = 0);
    frl_line line = {evaluate, solver, latest_on_line(solver, 0),
                     .trials = trainer->settings.trials};
    if (!isfinite(line.start.slope))
        return frl_fail(FERRULE_E_NUMERIC, "the gradient is NaN or infinite");
    line.flatness = trainer->settings.rule.optimizer == FRL_LBFGS ? 0.9 : 0.1;
    line.first_step = first_step(solver, line.start.slope);
    frl_line_point found = line.start;
    bool was_measuring = trainer->watch.is_measuring;
    trainer->watch.is_measuring = false;
    ferrule_status status =
        line.start.slope < 0 ? frl_line_search(&found, &line) : evaluate(solver, &found);
    trainer->watch.is_measuring = was_measuring;
    if (status) {
        move_to(solver, 0);
        return status;
    }
    bool was_fresh = !progress->pairs && progress->last_decrease == 0;
    progress->last_decrease = fabs(found.step * line.start.slope);
    if (found.step > 0) {
        remember(solver, progress);
    } else {
        progress->pairs = 0;
    }
    progress->converged = solver->has_one_loss &&
                          trainer->program.options.occasion.pretrained < 0 &&
                          (is_flat(solver) || (found.step == 0 && was_fresh));
    return FERRULE_OK;
}
