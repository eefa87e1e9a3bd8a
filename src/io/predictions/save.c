// The public calls that write predictions.
#include "io/predictions/batches.h"

#include <ferrule/io.h>

#include <string.h>

ferrule_status ferrule_predictions_write(const ferrule_model *model, const ferrule_data *data,
                                         FILE *stream) {
    if (!model || !data || !stream) return frl_fail_null();
    frl_batches batches;
    ferrule_status status = frl_batches_init(&batches, model, data);
    if (!status) status = frl_write_csv(NULL, stream, &batches);
    frl_batches_free(&batches);
    return status;
}

static ferrule_status save(frl_batches *batches, const char *path) {
    frl_output file;
    ferrule_status status = frl_output_open(&file, path);
    if (status) return status;
    const char *dot = strrchr(path, '.');
    status = dot && frl_loosely_equal(dot, strlen(dot), ".npz", 4)
                 ? frl_write_npz(&file, batches)
                 : frl_write_csv(&file, NULL, batches);
    if (!status) return frl_output_commit(&file);
    frl_output_abandon(&file);
    return status;
}

ferrule_status ferrule_predictions_save(const ferrule_model *model, const ferrule_data *data,
                                        const char *path) {
    if (!model || !data || !path) return frl_fail_null();
    frl_batches batches;
    ferrule_status status = frl_batches_init(&batches, model, data);
    if (!status) status = save(&batches, path);
    frl_batches_free(&batches);
    return status;
}
