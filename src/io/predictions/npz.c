// Predictions as an .npz file: an array for each output, of the model's element type.
#include "io/predictions/batches.h"

#include "base/number.h"
#include "io/archive.h"
#include "io/array/layout.h"

static void append_output(frl_text *file, const frl_batches *batches, int64_t output) {
    const frl_tensor *values = frl_batches_output(batches, output);
    if (batches->first == 0) {
        ferrule_shape shape = values->shape;
        shape.sizes[0] = batches->feed.count;
        frl_npy_write_header(file, values->dtype, &shape);
    }
    for (int64_t i = 0, count = frl_tensor_count(values); i < count; i++) {
        union {
            float single;
            double wide;
        } element;
        frl_element_set(values->dtype, &element, 0, frl_batches_value(batches, output, i));
        frl_text_append_bytes(file, &element, frl_dtype_size(values->dtype));
    }
}

static ferrule_status pack(frl_output *file, const frl_text *arrays, const frl_batches *batches) {
    frl_archive archive;
    ferrule_status status = frl_archive_create(&archive);
    for (int64_t i = 0; i < batches->output_count && !status; i++) {
        char name[FRL_NAME_SIZE + sizeof ".npy"];
        frl_format(name, sizeof name, "%s.npy",
                   batches->output_count == 1 ? "y" : batches->outputs[i].name);
        status = frl_archive_add(&archive, name, &arrays[i]);
    }
    if (!status) status = frl_archive_write(file, &archive);
    frl_archive_close(&archive);
    return status;
}

ferrule_status frl_write_npz(frl_output *file, frl_batches *batches) {
    const ferrule_context *context = batches->model->context;
    frl_text *arrays = frl_allocate(context, batches->output_count, sizeof *arrays);
    if (!arrays) return FERRULE_E_MEMORY;
    for (int64_t i = 0; i < batches->output_count; i++) arrays[i].context = context;
    ferrule_status status = frl_batches_next(batches);
    while (!status && batches->count) {
        for (int64_t i = 0; i < batches->output_count && !status; i++) {
            append_output(&arrays[i], batches, i);
            status = arrays[i].status;
        }
        if (!status) status = frl_batches_next(batches);
    }
    if (!status) status = pack(file, arrays, batches);
    for (int64_t i = 0; i < batches->output_count; i++) frl_text_free(&arrays[i]);
    frl_release(context, arrays);
    return status;
}
