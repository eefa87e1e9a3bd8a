// One .npy, IDX or ND4J file. Its targets are in another file, or in one of its own columns.
#include "io/format.h"

#include "base/number.h"
#include "base/path.h"
#include "io/array/layout.h"

#include <string.h>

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
    return replace_in(name, "images", "labels") && frl_path_facts(out).kind != FRL_NO_FILE;
}

// As in a table, a column of zeros and ones holds classes, whatever type its neighbours forced on
// it.
static ferrule_status find_target_dtype(ferrule_dtype *out, const frl_array *matrix, int64_t column,
                                        void *staging) {
    *out = FERRULE_INT32;
    for (int64_t row = 0; row < matrix->tensor.shape.sizes[0]; row++) {
        const void *values = NULL;
        ferrule_status status = frl_array_example(&values, matrix, row, staging);
        double value = status ? 0 : frl_element_get(matrix->tensor.dtype, values, column);
        if (value != 0 && value != 1) *out = matrix->tensor.dtype;
        if (status || (value != 0 && value != 1)) return status;
    }
    return FERRULE_OK;
}

static ferrule_status split_rows(frl_store parts[2], ferrule_dtype target_dtype,
                                 const frl_array *matrix, int64_t column, void *staging) {
    const frl_tensor *all = &matrix->tensor;
    const size_t size = frl_dtype_size(all->dtype), before = (size_t)column * size;
    ferrule_status status = FERRULE_OK;
    for (int64_t row = 0; row < all->shape.sizes[0] && !status; row++) {
        const void *values = NULL;
        status = frl_array_example(&values, matrix, row, staging);
        if (status) break;
        int64_t target = 0;
        frl_convert(target_dtype, &target, all->dtype, (const char *)values + before, 1);
        frl_store_append(&parts[0], values, before);
        status = frl_store_append(&parts[0], (const char *)values + before + size,
                                  (size_t)(all->shape.sizes[1] - 1 - column) * size);
        if (!status) status = frl_store_append(&parts[1], &target, frl_dtype_size(target_dtype));
    }
    return status;
}

// Moves a column of `x` into `y`.
static ferrule_status take_column(frl_array *y, frl_array *x, const ferrule_context *context,
                                  const frl_open_options *options) {
    const char *target = options->table.target;
    int64_t width = x->tensor.shape.sizes[1], column = width;
    if (*target && !(frl_parse_integer(&column, target) && column >= 1 && column <= width))
        return frl_fail(FERRULE_E_DATA,
                        "target is '%s', but an array's columns have no names; give a number from "
                        "1 to %lld",
                        target, (long long)width);
    frl_store empty = frl_store_empty(context, frl_most_data_bytes(options)),
              parts[] = {empty, empty};
    void *staging = frl_array_staging(context, x);
    ferrule_status status =
        staging ? find_target_dtype(&y->tensor.dtype, x, column - 1, staging) : FERRULE_E_MEMORY;
    if (!status) status = split_rows(parts, y->tensor.dtype, x, column - 1, staging);
    frl_release(context, staging);
    frl_array_free(x, context);
    x->tensor.shape.sizes[1]--;
    y->tensor.shape = FERRULE_SHAPE(x->tensor.shape.sizes[0]);
    if (!status) status = frl_array_adopt(x, &parts[0]);
    if (!status) status = frl_array_adopt(y, &parts[1]);
    for (size_t i = 0; i < FRL_COUNT(parts); i++) frl_store_free(&parts[i]);
    return status;
}

static ferrule_status find_own_targets(frl_array *y, frl_array *x, const frl_input *input,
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
    return take_column(y, x, input->context, options);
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
    frl_array x = {"x"}, y = {"y"};
    ferrule_status status = frl_data_new(out, input->context, input->path, NULL, NULL);
    if (!status) status = frl_array_read(&x, input, frl_most_data_bytes(options));
    if (!status && *labels)
        status = frl_array_read_file(&y, input->context, labels, frl_most_data_bytes(options));
    if (!status && !*labels && (status = find_own_targets(&y, &x, input, options)))
        status = frl_fail_in_data(status, *out);
    if (status) frl_array_free(&x, input->context);
    if (!status) status = frl_data_add(*out, &x);
    if (!status && y.tensor.shape.rank) return frl_data_add(*out, &y);
    frl_array_free(&y, input->context);
    return status;
}

const frl_data_format frl_format_array = {
    .noun = "an array",
    .options = (const char *const[]){"labels", "target", NULL},
    .recognize = recognize,
    .read = read_single,
};
