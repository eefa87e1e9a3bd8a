// Predicts a data set a batch at a time, for the writers of each format.
#ifndef FRL_IO_PREDICTIONS_BATCHES_H
#define FRL_IO_PREDICTIONS_BATCHES_H

#include "base/file.h"
#include "model/predictor.h"

#include <stdio.h>

typedef struct {
    const ferrule_model *model;
    const frl_port *outputs;
    int64_t output_count;
    frl_feed feed;
    ferrule_predictor *predictor;
    int64_t size;         // Of a full batch.
    int64_t first, count; // The examples of the batch in hand.
    const int64_t *rows;  // Those, in the source.
    bool has_header;      // It has been written, for an earlier piece of the data.
    bool takes_any_rows;  // An output may have more or fewer than there are examples.
} frl_batches;

// Checks the data against the model. Free the batches even if this fails.
ferrule_status frl_batches_init(frl_batches *batches, const ferrule_model *model,
                                const ferrule_data *data);
void frl_batches_free(frl_batches *batches);

// Predicts the next batch, whose `count` is 0 after the last. Refuses NaN and infinity.
ferrule_status frl_batches_next(frl_batches *batches);

const frl_tensor *frl_batches_output(const frl_batches *batches, int64_t output);

// Whether an output is a sequence of vectors, rather than a grid that happens to have two axes.
bool frl_batches_has_steps(const frl_batches *batches, int64_t output);

// Whether element `index` of an output of the batch is no padding.
bool frl_batches_is_real(const frl_batches *batches, int64_t output, int64_t index);

// That element: a probability, or a value in the data's units, or 0 for padding.
double frl_batches_value(const frl_batches *batches, int64_t output, int64_t index);

// Write every batch. CSV goes to `stream` or, if that is NULL, to `file`.
ferrule_status frl_write_csv(frl_output *file, FILE *stream, frl_batches *batches);
ferrule_status frl_write_npz(frl_output *file, frl_batches *batches);

#endif
