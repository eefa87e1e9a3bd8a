#include "train/progress.h"

#include <math.h>
#include <string.h>

// clang-format off
#define COUNTER(member) {#member, offsetof(frl_progress, member), true}
#define MEASURE(member) {#member, offsetof(frl_progress, member), false}
#define OPTIONAL(name, member, is_counter) {name, offsetof(frl_progress, member), is_counter, true}
#define TALLY(member) OPTIONAL(#member, member, true)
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
    COUNTER(epoch), COUNTER(position), {"best_epoch", offsetof(frl_progress, best.epoch), true},
    {"loss_sum", offsetof(frl_progress, loss_sum.plain)},
    MEASURE(loss), MEASURE(validation_loss), {"best_loss", offsetof(frl_progress, best.score)},
    MASKED(0), MASKED(1), MASKED(2), MASKED(3), MASKED(4), MASKED(5), MASKED(6), MASKED(7),
    TALLY(streamed), TALLY(scaled), TALLY(scaled_from_stream),
    OPTIONAL("record_epoch", record.epoch, true), OPTIONAL("record", record.score, false),
    OPTIONAL("plateau_epoch", plateau.epoch, true), OPTIONAL("plateau", plateau.score, false),
    TALLY(plateau_waits), TALLY(plateau_rests), TALLY(reductions),
    TALLY(pairs), OPTIONAL("last_decrease", last_decrease, false), TALLY(converged),
};
// clang-format on

_Static_assert(FRL_COUNT(members) <= FRL_MOST_FIGURES, "a model has room for each figure");

void frl_progress_restart(frl_progress *progress) {
    *progress = (frl_progress){.steps = progress->steps,
                               .shuffles = progress->shuffles + (progress->position > 0),
                               .updates = progress->updates,
                               .scaled = progress->scaled,
                               .scaled_from_stream = progress->scaled_from_stream,
                               .loss = NAN,
                               .validation_loss = NAN,
                               .best.score = NAN};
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
