// One .npy, IDX or ND4J file. Its targets are in another file, or in one of its own columns.
#include "io/format.h"

#include "base/number.h"
#include "io/array/layout.h"

#include <string.h>
#include <unistd.h>

static bool recognize(const frl_input *input) {
    return frl_npy_recognize(&input->bytes) || frl_idx_recognize(&input->bytes) ||
           frl_nd4j_recognize(&input->bytes, 0);
}

static bool replace_in(char *text, const char *old, const char *replacement) {
    char *place = strstr(text, old);
    for (size_t i = 0; place && old[i]; i++) place[i] = replacement[i];
    return place;
}

// Finds train-labels-idx1-ubyte beside train-images-idx3-ubyte.
static bool find_idx_labels(char out[FRL_PATH_SIZE], const char *path) {
    frl_format(out, FRL_PATH_SIZE, "%s", path);
    char *slash = strrchr(out, '/'), *name = slash ? slash + 1 : out;
    replace_in(name, "idx3", "idx1");
    return replace_in(name, "images", "labels") && access(out, F_OK) == 0;
}

// As in a table, a column of zeros and ones holds classes, whatever type its neighbours forced on
// it.
static ferrule_dtype target_dtype(const frl_tensor *matrix, int64_t column) {
    for (int64_t i = column; i < frl_tensor_count(matrix); i += matrix->shape.sizes[1])
        if (frl_get(matrix, i) != 0 && frl_get(matrix, i) != 1) return matrix->dtype;
    return FERRULE_INT32;
}

// Moves a column of `x` into `y`.
static ferrule_status take_column(frl_tensor *y, frl_tensor *x, const ferrule_context *context,
                                  const char *target) {
    int64_t rows = x->shape.sizes[0], width = x->shape.sizes[1], column = width;
    if (*target && !(frl_parse_integer(&column, target) && column >= 1 && column <= width))
        return frl_fail(FERRULE_E_DATA,
                        "target is '%s', but an array's columns have no names; give a number from "
                        "1 to %lld",
                        target, (long long)width);
    column--;
    *y = (frl_tensor){target_dtype(x, column), FERRULE_SHAPE(rows)};
    y->data = frl_allocate_raw(context, rows, frl_dtype_size(y->dtype));
    if (!y->data) return FERRULE_E_MEMORY;
    size_t size = frl_dtype_size(x->dtype), before = (size_t)column * size;
    for (int64_t row = 0; row < rows; row++) {
        const char *from = frl_element(x->dtype, x->data, row * width);
        char *to = frl_element(x->dtype, x->data, row * (width - 1));
        frl_convert(y->dtype, frl_element(y->dtype, y->data, row), x->dtype, from + before, 1);
        memmove(to, from, before);
        memmove(to + before, from + before + size, (size_t)(width - 1 - column) * size);
    }
    x->shape.sizes[1]--;
    return FERRULE_OK;
}

static ferrule_status find_own_targets(frl_tensor *y, frl_array *x, const frl_input *input,
                                       const frl_open_options *options) {
    const ferrule_shape *shape = &x->tensor.shape;
    const char *target = options->table.target;
    bool has_columns = shape->rank == 2 && shape->sizes[1] > 1;
    if (options->purpose == FRL_FOR_PREDICTION && !*target) {
        x->may_end_in_target = has_columns;
        return FERRULE_OK;
    }
    if (!has_columns)
        return frl_fail(FERRULE_E_DATA,
                        "its shape %s has no column of targets; name a file that has them in the "
                        "option 'labels', or save x and y together with numpy.savez",
                        frl_shape_text(shape).chars);
    if (!*target)
        frl_log(input->context, FERRULE_LOG_NOTE, "%s: the last of its %lld columns is the target",
                input->path, (long long)shape->sizes[1]);
    return take_column(y, &x->tensor, input->context, target);
}

static ferrule_status read_single(ferrule_data **out, frl_input *input,
                                  const frl_open_options *options) {
    if (options->labels[0] && options->table.target[0])
        return frl_fail(FERRULE_E_OPTION, "give the option 'labels' or 'target', not both");
    char beside[FRL_PATH_SIZE];
    const char *labels = options->labels;
    if (!*labels && !options->table.target[0] && frl_idx_recognize(&input->bytes) &&
        find_idx_labels(beside, input->path))
        labels = beside;
    frl_array x = {"x", .owned = true}, y = {"y", .owned = true};
    ferrule_status status = frl_input_load(input);
    if (!status) status = frl_data_new(out, input->context, input->path, NULL, NULL);
    if (status) return status;
    status = frl_array_decode(&x.tensor, &input->bytes);
    if (!status && !*labels) status = find_own_targets(&y.tensor, &x, input, options);
    if (status) {
        frl_release(input->context, x.tensor.data);
        return frl_fail_in_data(status, *out);
    }
    status = frl_data_add(*out, &x);
    if (!status && *labels) status = frl_array_read_file(&y.tensor, input->context, labels);
    if (!status && y.tensor.data) return frl_data_add(*out, &y);
    frl_release(input->context, y.tensor.data);
    return status;
}

const frl_data_format frl_format_array = {
    .noun = "an array",
    .options = (const char *const[]){"labels", "target", NULL},
    .recognize = recognize,
    .read = read_single,
};
