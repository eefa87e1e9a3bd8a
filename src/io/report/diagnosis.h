// What seems to be going wrong in a run, in plain words.
#ifndef FRL_IO_REPORT_DIAGNOSIS_H
#define FRL_IO_REPORT_DIAGNOSIS_H

#include "base/names.h"
#include "io/report/history.h"

typedef enum {
    FRL_DIVERGED,
    FRL_EXPLODING,
    FRL_VANISHING,
    FRL_DEAD_UNITS,
    FRL_LARGE_UPDATES,
    FRL_OVERFITTING,
    FRL_AILMENTS
} frl_ailment;

typedef struct {
    frl_names rectifiers, matrices; // Layers that end in a ReLU, and tensors of two axes or more.
    double batch, steps_per_epoch, best_epoch;
    double calmest; // The least that the largest gradient has been.
    int64_t readings;
    int64_t streaks[FRL_AILMENTS];              // The latest readings that showed each.
    char texts[FRL_AILMENTS][FRL_MESSAGE_SIZE]; // Empty for those that the run is free of.
} frl_diagnosis;

void frl_diagnosis_init(frl_diagnosis *diagnosis, const ferrule_context *context);
void frl_diagnosis_free(frl_diagnosis *diagnosis);

// Takes any record, once `history` has.
ferrule_status frl_diagnosis_read(frl_diagnosis *diagnosis, const json_t *record,
                                  const frl_history *history);

// Whether a tensor is a weight matrix or a kernel, rather than a bias or a gain.
bool frl_diagnosis_is_matrix(const frl_diagnosis *diagnosis, const char *tensor);

// A `title` and a `text` for each ailment.
json_t *frl_diagnosis_to_json(const frl_diagnosis *diagnosis);

// Takes back what that gave, until new readings say otherwise.
void frl_diagnosis_restore(frl_diagnosis *diagnosis, const json_t *warnings);

#endif
