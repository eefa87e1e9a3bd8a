// What a trainer can tell of its run.
#include "base/suggest.h"
#include "base/system.h"
#include "model/profile.h"
#include "train/optimizer.h"
#include "train/trainer.h"

#include <math.h>
#include <string.h>

static double unless_zero(int64_t count) {
    return count ? (double)count : NAN;
}

static double planned_steps(const ferrule_trainer *trainer) {
    if (!trainer->has_data) return NAN;
    return (double)(trainer->pretraining_epochs + trainer->settings.epochs) *
           (double)frl_steps_per_epoch(trainer);
}

// That of the model's own options, whatever layers may have.
static double learning_rate(const ferrule_trainer *trainer) {
    frl_tensor_rule rule = trainer->settings.rule;
    if (isnan(rule.schedule.floor)) rule.schedule.floor = trainer->settings.final_fraction;
    bool can_follow = trainer->has_data || !frl_schedule_spans_run(&rule.schedule);
    return trainer->now.epochs + trainer->watch.steps > 0 && can_follow
               ? frl_learning_rate(&rule, &trainer->now)
               : NAN;
}

static double memory_bytes(const ferrule_trainer *trainer) {
    const frl_program *program = &trainer->program;
    const ferrule_model *model = trainer->model;
    int64_t elements =
        model->training.slots.elements + (program->options.gathers ? program->buffer_elements : 0);
    return (double)(frl_model_weight_bytes(model) + elements * frl_model_element_bytes(model) +
                    program->network.plan.arena_bytes + program->updating.plan.arena_bytes +
                    program->constraining.plan.arena_bytes +
                    trainer->validator.network.plan.arena_bytes);
}

double ferrule_trainer_figure(const ferrule_trainer *trainer, const char *name) {
    if (!trainer || !name) return NAN;
    if (strcmp(name, "learning_rate") == 0) return learning_rate(trainer);
    const frl_progress *progress = &trainer->progress;
    const frl_watch *watch = &trainer->watch;
    const frl_group *group = trainer->team.group;
    double seconds = watch->steps ? watch->seconds : NAN, step = (double)frl_steps_done(trainer);
    const struct {
        const char *name;
        double value;
    } figures[] = {
        {"examples", (double)progress->examples},
        {"held_back", (double)trainer->held_back.count},
        {"position", (double)progress->position},
        {"batch", (double)trainer->batch},
        {"slice", (double)frl_examples_per_pass(trainer)},
        {"memory_limit", (double)trainer->run.memory_limit},
        {"epoch", (double)progress->epoch},
        {"epochs", trainer->has_data
                       ? (double)(trainer->pretraining_epochs + trainer->settings.epochs)
                       : NAN},
        {"pretraining_epochs", (double)trainer->pretraining_epochs},
        {"step", step},
        {"steps", planned_steps(trainer)},
        {"batch_loss", trainer->batch_loss},
        {"loss", progress->loss},
        {"validation_loss", progress->validation_loss},
        {"best_epoch", unless_zero(progress->best.epoch)},
        {"evaluations", (double)watch->evaluations},
        {"converged", (double)progress->converged},
        {"rejected", (double)watch->rejected},
        {"saved", trainer->is_saved},
        {"examples_seen", (double)watch->examples},
        {"seconds", watch->seconds},
        {"loading_seconds", watch->loading_seconds},
        {"examples_per_second", (double)watch->examples / seconds},
        {"steps_per_second", (double)watch->steps / seconds},
        {"seconds_left", (planned_steps(trainer) - step) * seconds / (double)watch->steps},
        {"memory_bytes", memory_bytes(trainer)},
        {"rank", group ? group->rank : 0},
        {"ranks", (double)frl_group_size(group)},
        {"exchanged_bytes", group ? (double)group->sent_bytes : 0},
        {"exchanges", group ? (double)group->exchanges : 0},
        {"exchange_seconds", group ? group->seconds : 0},
    };
    for (size_t i = 0; i < FRL_COUNT(figures); i++)
        if (strcmp(figures[i].name, name) == 0) return figures[i].value;
    return NAN;
}

static ferrule_status report_run(ferrule_report **out, const ferrule_trainer *trainer) {
    const ferrule_model *model = trainer->model;
    const frl_program *program = &trainer->program;
    json_t *tensors = json_array(), *layers = json_array();
    for (int64_t i = 0; program->model && i < model->parameters.count; i++) {
        const frl_parameter *item = &model->parameters.items[i];
        frl_json_append(&tensors,
                        json_pack("{ss ss so sb sb}", "name", item->name, "layer",
                                  model->description.entries[item->layer].name, "shape",
                                  frl_shape_to_json(&item->shape), "is_statistic", !item->trainable,
                                  "learns", frl_program_trains(program, i)));
    }
    for (int64_t i = 0; program->model && i < model->description.count; i++) {
        ferrule_shape shape =
            frl_shape_of(&program->network.graph, program->network.results[i].value);
        shape = frl_shape_example(&shape);
        frl_json_append(&layers, json_pack("{ss so sb}", "name", model->description.entries[i].name,
                                           "shape", frl_shape_to_json(&shape), "is_frozen",
                                           program->recipe.conducts[i].is_frozen));
    }
    return frl_report_new(
        out, model->context,
        json_pack("{ss ss sI si sI so so so}", "version", ferrule_version(), "isa",
                  program->model ? program->network.plan.preferred->isa : "", "threads",
                  (json_int_t)frl_context_or_default(model->context)->threads, "processors",
                  frl_usable_processors(), "parameters",
                  (json_int_t)model->parameters.trainable_elements, "description",
                  frl_description_to_json(&model->description), "layers", layers, "tensors",
                  tensors));
}

static ferrule_status report_statistics(ferrule_report **out, const ferrule_trainer *trainer) {
    if (!trainer->watch.statistics.is_whole || !trainer->program.model)
        return frl_fail(FERRULE_E_USAGE,
                        "there are no statistics; ask at the event FERRULE_STATISTICS_READY");
    json_t *object =
        frl_statistics_to_json(&trainer->watch.statistics, &trainer->program, &trainer->now);
    static const char *const shared[] = {
        "epoch",       "seconds", "examples_seen", "examples_per_second", "steps_per_second",
        "memory_bytes"};
    for (size_t i = 0; i < FRL_COUNT(shared); i++)
        frl_json_set(&object, shared[i],
                     frl_json_number(ferrule_trainer_figure(trainer, shared[i])));
    return frl_report_new(out, trainer->model->context, object);
}

static ferrule_status report_validation(ferrule_report **out, const ferrule_trainer *trainer) {
    if (trainer->watch.has_validated) return frl_evaluator_report(out, &trainer->validator);
    return frl_fail(FERRULE_E_USAGE,
                    "there has been no validation; ask at the event FERRULE_VALIDATED");
}

static ferrule_status report_scores(ferrule_report **out, const ferrule_trainer *trainer) {
    json_t *steps = json_array(), *losses = json_array();
    for (int64_t i = 0; i < trainer->watch.score_count; i += 2) {
        frl_json_append(&steps, json_integer((json_int_t)trainer->watch.scores[i]));
        frl_json_append(&losses, frl_json_number(trainer->watch.scores[i + 1]));
    }
    return frl_report_new(out, trainer->model->context,
                          json_pack("{so so}", "steps", steps, "losses", losses));
}

typedef struct {
    double forward, backward, update;
} layer_times;

enum { PLANS = 3 };

// A product that is fused with its update counts as backward.
static layer_times times_of(const frl_plan *const plans[PLANS], int32_t layer) {
    layer_times times = {0};
    for (size_t which = 0; which < PLANS; which++) {
        for (int64_t i = 0; i < plans[which]->step_count; i++) {
            const frl_step *step = &plans[which]->steps[i];
            bool updates =
                which || (step->node->op->mutates && step->node->op != &frl_op_product_update);
            if (step->node->layer != layer) continue;
            *(updates                         ? &times.update
              : i < plans[which]->commit_step ? &times.forward
                                              : &times.backward) += step->totals.seconds;
        }
    }
    return times;
}

static ferrule_status report_profile(ferrule_report **out, const ferrule_trainer *trainer) {
    const frl_description *description = &trainer->model->description;
    if (!trainer->run.profile)
        return frl_fail(FERRULE_E_USAGE, "nothing was timed; give the trainer profile=true");
    const frl_program *program = &trainer->program;
    const frl_plan *plans[PLANS] = {&program->network.plan, &program->updating.plan,
                                    &program->constraining.plan};
    json_t *layers = json_array();
    double others = trainer->watch.seconds - trainer->watch.loading_seconds;
    for (int32_t i = 0; i < description->count; i++) {
        const frl_entry *entry = &description->entries[i];
        if (!entry->type) continue;
        layer_times times = times_of(plans, i);
        others -= times.forward + times.backward + times.update;
        frl_json_append(&layers, json_pack("{ss ss sf sf sf}", "name", entry->name, "type",
                                           frl_entry_type_name(entry), "forward", times.forward,
                                           "backward", times.backward, "update", times.update));
    }
    return frl_profile_report(
        out,
        json_pack("{sI sf sf sf so}", "steps", (json_int_t)trainer->watch.steps, "seconds",
                  trainer->watch.seconds, "loading", trainer->watch.loading_seconds, "other",
                  fmax(others, 0), "layers", layers),
        description, plans, PLANS);
}

ferrule_status ferrule_trainer_report(ferrule_report **out, const ferrule_trainer *trainer,
                                      const char *name) {
    static const struct {
        const char *name;
        ferrule_status (*make)(ferrule_report **out, const ferrule_trainer *trainer);
    } reports[] = {{"run", report_run},
                   {"statistics", report_statistics},
                   {"validation", report_validation},
                   {"scores", report_scores},
                   {"profile", report_profile}};
    if (out) *out = NULL;
    if (!out || !trainer || !name) return frl_fail_null();
    frl_suggestion suggestion = {.given = name};
    for (size_t i = 0; i < FRL_COUNT(reports); i++) {
        if (strcmp(reports[i].name, name) == 0) return reports[i].make(out, trainer);
        frl_suggestion_offer(&suggestion, reports[i].name);
    }
    return frl_fail(FERRULE_E_USAGE, "a trainer has no report '%s'; %s", name,
                    frl_suggestion_hint(&suggestion));
}
