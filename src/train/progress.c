#include "train/progress.h"

#include <math.h>
#include <string.h>

// clang-format off
#define COUNTER(member) {#member, offsetof(frl_progress, member), true}
#define MEASURE(member) {#member, offsetof(frl_progress, member), false}
#define MASKED(i) {"loss_sum_" #i, offsetof(frl_progress, loss_sum.sums[i]), false, true}, \
                  {"counted_" #i, offsetof(frl_progress, loss_sum.counts[i]), false, true}
static const struct {
    char name[FRL_STATE_NAME_SIZE];
    size_t offset;
    bool is_counter;
    bool is_optional; // Left out while it is zero.
} members[] = {
    COUNTER(steps), COUNTER(shuffles), COUNTER(updates),
    COUNTER(examples), COUNTER(data_hash), COUNTER(seed),
    COUNTER(epoch), COUNTER(position), COUNTER(best_epoch),
    {"loss_sum", offsetof(frl_progress, loss_sum.plain)},
    MEASURE(loss), MEASURE(validation_loss), MEASURE(best_loss),
    MASKED(0), MASKED(1), MASKED(2), MASKED(3), MASKED(4), MASKED(5), MASKED(6), MASKED(7),
};
// clang-format on

_Static_assert(FRL_COUNT(members) <= FRL_MOST_FIGURES, "a model has room for each figure");

void frl_progress_restart(frl_progress *progress) {
    *progress = (frl_progress){.steps = progress->steps,
                               .shuffles = progress->shuffles + (progress->position > 0),
                               .updates = progress->updates,
                               .loss = NAN,
                               .validation_loss = NAN,
                               .best_loss = NAN};
}

frl_progress frl_progress_load(const ferrule_model *model) {
    frl_progress progress = {0};
    frl_progress_restart(&progress);
    for (int i = 0; i < model->training.figure_count; i++) {
        const frl_figure *figure = &model->training.figures[i];
        for (size_t j = 0; j < FRL_COUNT(members); j++) {
            if (strcmp(figure->name, members[j].name) != 0) continue;
            void *member = (char *)&progress + members[j].offset;
            if (!members[j].is_counter) {
                *(double *)member = figure->value;
            } else if (figure->value >= 0 && figure->value <= 0x1p53) {
                *(int64_t *)member = (int64_t)figure->value;
            }
        }
    }
    return progress;
}

void frl_progress_store(ferrule_model *model, const frl_progress *progress) {
    model->training.figure_count = 0;
    for (size_t i = 0; i < FRL_COUNT(members); i++) {
        const void *member = (const char *)progress + members[i].offset;
        double value =
            members[i].is_counter ? (double)*(const int64_t *)member : *(const double *)member;
        if (members[i].is_optional && value == 0) continue;
        frl_figure *figure = &model->training.figures[model->training.figure_count++];
        memcpy(figure->name, members[i].name, sizeof figure->name);
        figure->value = value;
    }
}

static void *find_among(const frl_slot *slots, int count, const frl_slot *wanted) {
    for (int i = 0; i < count; i++)
        if (strcmp(slots[i].name, wanted->name) == 0 &&
            slots[i].has_statistics == wanted->has_statistics)
            return slots[i].values;
    return NULL;
}

void *frl_slot_find(const ferrule_model *model, const frl_slot *wanted) {
    return find_among(model->training.slots, model->training.slot_count, wanted);
}

// Frees each of `slots` that is not also among `others`.
static void release_unshared(const ferrule_context *context, const frl_slot *slots, int count,
                             const frl_slot *others, int other_count) {
    for (int i = 0; i < count; i++)
        if (find_among(others, other_count, &slots[i]) != slots[i].values)
            frl_release(context, slots[i].values);
}

ferrule_status frl_slots_arrange(ferrule_model *model, const frl_slot *wanted, int count) {
    frl_training_state *state = &model->training;
    frl_slot slots[FRL_MOST_SLOTS] = {0};
    for (int i = 0; i < count; i++) {
        slots[i] = wanted[i];
        slots[i].values = frl_slot_find(model, &wanted[i]);
        if (!slots[i].values)
            slots[i].values =
                frl_allocate(model->context, frl_slot_elements(model, slots[i].has_statistics),
                             frl_dtype_size(frl_model_dtype(model)));
        if (slots[i].values) continue;
        release_unshared(model->context, slots, i, state->slots, state->slot_count);
        return frl_fail_in(FERRULE_E_MEMORY, "the optimizer's state");
    }
    release_unshared(model->context, state->slots, state->slot_count, slots, count);
    memcpy(state->slots, slots, sizeof slots);
    state->slot_count = count;
    return FERRULE_OK;
}
