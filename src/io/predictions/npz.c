// Predictions as an .npz file: an array for each output, of the model's element type.
#include "io/predictions/batches.h"

#include "base/number.h"
#include "io/archive.h"
#include "io/array/layout.h"

// The values of one output, and their starts if they are packed. Headers go before them at the end.
typedef struct {
    frl_text values, starts;
    ferrule_shape shape;
} member;

static bool has_packed_source(const frl_batches *batches) {
    const frl_source *source = batches->feed.data->source;
    for (int64_t i = 0; i < batches->model->ports.input_count; i++)
        if (source->stretches.count ||
            (!source->is_table && batches->feed.channels[i].array->starts))
            return true;
    return false;
}

// Only an array has padding to imitate.
static bool is_packed(const frl_batches *batches, int64_t output) {
    if (!has_packed_source(batches)) return false;
    return frl_batches_has_steps(batches, output) ||
           (!batches->feed.data->source->stretches.count &&
            frl_port_varies(&batches->outputs[output]));
}

// A packed input's own steps, gaps and all, where the output has those; or else up to the last real
// one.
static int64_t packed_steps(const frl_batches *batches, int64_t output, int64_t row) {
    const frl_tensor *values = frl_batches_output(batches, output);
    const frl_array *input = batches->feed.channels[0].array;
    int64_t steps = values->shape.sizes[1];
    int64_t size = frl_shape_product(&values->shape, 2, values->shape.rank);
    if (input && input->starts && batches->model->ports.input_count == 1 &&
        input->tensor.shape.sizes[1] == steps)
        return frl_array_steps(input, batches->rows[row]);
    int64_t first = row * steps * size, end = first + steps * size;
    while (end > first && !frl_batches_is_real(batches, output, end - 1))
        end -= frl_tensor_channels(values);
    return frl_divide_up(end - first, size);
}

static void append_value(frl_text *out, const frl_batches *batches, int64_t output, int64_t index) {
    ferrule_dtype dtype = frl_model_dtype(batches->model);
    union {
        float single;
        double wide;
    } element;
    frl_element_set(dtype, &element, 0, frl_batches_value(batches, output, index));
    frl_text_append_bytes(out, &element, frl_dtype_size(dtype));
}

static void append_padded(member *out, const frl_batches *batches, int64_t output) {
    const frl_tensor *values = frl_batches_output(batches, output);
    const frl_port *port = &batches->outputs[output];
    ferrule_shape example = frl_shape_example(&values->shape);
    example = frl_port_outer_shape(port, &example);
    out->shape = frl_shape_batched(out->shape.sizes[0] + values->shape.sizes[0], &example);
    for (int64_t i = 0, count = frl_tensor_count(values); i < count; i++)
        append_value(&out->values, batches, output, frl_port_inner_index(port, values, i));
}

static void append_packed(member *out, const frl_batches *batches, int64_t output) {
    frl_tensor frames = *frl_batches_output(batches, output);
    frames.shape = frl_shape_example(&frames.shape);
    ferrule_shape frame = frl_shape_example(&frames.shape);
    const frl_port *port = &batches->outputs[output];
    int64_t size = frl_shape_count(&frame), total = out->shape.sizes[0];
    if (batches->first == 0) frl_text_append_bytes(&out->starts, &total, sizeof total);
    for (int64_t row = 0; row < batches->count; row++) {
        int64_t steps = packed_steps(batches, output, row), first = row * frl_tensor_count(&frames);
        for (int64_t i = first; i < first + steps * size; i++)
            append_value(&out->values, batches, output, frl_port_inner_index(port, &frames, i));
        total += steps;
        frl_text_append_bytes(&out->starts, &total, sizeof total);
    }
    if (port->channels_first) frame = frl_shape_channels_first(&frame);
    out->shape = frl_shape_batched(total, &frame);
}

static ferrule_status add_array(frl_archive *archive, frl_text *bytes, const char *stem,
                                const char *suffix, frl_tensor type) {
    frl_text file = {.context = bytes->context};
    frl_npy_write_header(&file, type.dtype, &type.shape);
    frl_text_append_bytes(&file, frl_text_string(bytes), (size_t)bytes->length);
    frl_text_free(bytes);
    *bytes = file;
    char name[2 * FRL_NAME_SIZE];
    frl_format(name, sizeof name, "%s%s.npy", stem, suffix);
    return file.status ? file.status : frl_archive_add(archive, name, bytes);
}

static ferrule_status pack(frl_output *file, member *members, const frl_batches *batches) {
    frl_archive archive;
    ferrule_status status = frl_archive_create(&archive);
    for (int64_t i = 0; i < batches->output_count && !status; i++) {
        const char *name = batches->output_count == 1 ? "y" : batches->outputs[i].name;
        status = add_array(&archive, &members[i].values, name, "",
                           (frl_tensor){frl_model_dtype(batches->model), members[i].shape});
        if (!status && members[i].starts.length)
            status =
                add_array(&archive, &members[i].starts, name, "_starts",
                          (frl_tensor){FERRULE_INT64, FERRULE_SHAPE(batches->feed.rows.count + 1)});
    }
    if (!status) status = frl_archive_write(file, &archive);
    frl_archive_close(&archive);
    return status;
}

ferrule_status frl_write_npz(frl_output *file, frl_batches *batches) {
    const ferrule_context *context = batches->model->context;
    member *members = frl_allocate(context, batches->output_count, sizeof *members);
    if (!members) return FERRULE_E_MEMORY;
    for (int64_t i = 0; i < batches->output_count; i++) {
        members[i].values.context = members[i].starts.context = context;
        if (frl_port_varies(&batches->outputs[i])) batches->feed.trims = false;
    }
    batches->takes_any_rows = !has_packed_source(batches);
    ferrule_status status = frl_batches_next(batches);
    while (!status && batches->count) {
        for (int64_t i = 0; i < batches->output_count && !status; i++) {
            (is_packed(batches, i) ? append_packed : append_padded)(&members[i], batches, i);
            status = members[i].values.status ? members[i].values.status : members[i].starts.status;
        }
        if (!status) status = frl_batches_next(batches);
    }
    if (!status) status = pack(file, members, batches);
    for (int64_t i = 0; i < batches->output_count; i++) {
        frl_text_free(&members[i].values);
        frl_text_free(&members[i].starts);
    }
    frl_release(context, members);
    return status;
}
