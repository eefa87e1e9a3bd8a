// The tensors that a file stores, in itself or in files beside it.
#include "io/onnx/import/tensor.h"

#include "base/descriptor.h"
#include "base/number.h"
#include "base/path.h"

#include <errno.h>
#include <libgen.h>

// Nothing is trained to be this large, but attention masks are.
#define LEAST_MASK 1e4

static const struct {
    int size_bytes;
    ferrule_dtype dtype; // Doubles, for those that we have no type for.
    bool is_signed;
} layouts[] = {
    [ONNX_FLOAT] = {4, FERRULE_FLOAT32},       [ONNX_UINT8] = {1, FERRULE_UINT8},
    [ONNX_INT8] = {1, FERRULE_FLOAT64, true},  [ONNX_UINT16] = {2, FERRULE_FLOAT64},
    [ONNX_INT16] = {2, FERRULE_FLOAT64, true}, [ONNX_INT32] = {4, FERRULE_INT32},
    [ONNX_INT64] = {8, FERRULE_INT64},         [ONNX_BOOL] = {1, FERRULE_UINT8},
    [ONNX_FLOAT16] = {2, FERRULE_FLOAT16},     [ONNX_DOUBLE] = {8, FERRULE_FLOAT64},
    [ONNX_UINT32] = {4, FERRULE_FLOAT64},      [ONNX_UINT64] = {8, FERRULE_FLOAT64},
    [ONNX_BFLOAT16] = {2, FERRULE_BFLOAT16},
};

static const char *property(proto_property *const *list, size_t count, const char *key) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(list[i]->key, key) == 0) return list[i]->value;
    return NULL;
}

// Empty if there is no such file. `follows` says whether the file's own link is followed.
static const char *real_folder(onnx_pool *pool, const char *path, bool follows) {
    char *resolved = frl_onnx_allocate(pool, 1, FRL_PATH_SIZE),
         *copy = frl_onnx_print(pool, "%s", path);
    if (!frl_path_resolve(resolved, follows ? copy : dirname(copy))) return "";
    return follows ? dirname(resolved) : resolved;
}

// A link may lead only to where the model lies, or to where the model's own link leads.
static const char *external_path(onnx_reader *reader, const proto_tensor *stored) {
    onnx_pool *pool = &reader->pool;
    const char *name = property(stored->external_data, stored->n_external_data, "location");
    const char *model = reader->import->input->path;
    if (!name)
        frl_onnx_invalid(reader, "the tensor '%.80s' does not say where its data is", stored->name);
    if (strncmp(name, "./", 2) == 0) name += 2;
    const char *path =
        frl_onnx_print(pool, "%s/%s", dirname(frl_onnx_print(pool, "%s", model)), name);
    bool is_beside = !strchr(name, '/');
    const char *folder = is_beside ? real_folder(pool, path, true) : "";
    if (*folder)
        is_beside = strcmp(folder, real_folder(pool, model, false)) == 0 ||
                    strcmp(folder, real_folder(pool, model, true)) == 0;
    if (!is_beside)
        frl_onnx_stop(pool, frl_fail(FERRULE_E_FORMAT,
                                     "the tensor '%.80s' is kept in '%.200s', which does not lie "
                                     "beside the model; save the model with its data in one folder",
                                     stored->name, name));
    return path;
}

static int64_t external_number(onnx_reader *reader, const proto_tensor *stored, const char *key,
                               int64_t fallback) {
    const char *text = property(stored->external_data, stored->n_external_data, key);
    if (text && (!frl_parse_integer(&fallback, text) || fallback < 0))
        frl_onnx_invalid(reader, "the %s of tensor '%.80s' is not a number of bytes", key,
                         stored->name);
    return fallback;
}

// Returns 0 or an error's number.
static int read_part(char *bytes, const char *path, int64_t offset, int64_t size_bytes) {
    int descriptor = frl_descriptor_open(path);
    if (descriptor < 0) return errno;
    int64_t count = frl_descriptor_read_at(bytes, descriptor, offset, size_bytes);
    int error = count < 0 ? errno : count < size_bytes ? EIO : 0;
    frl_descriptor_close(descriptor);
    return error;
}

static const void *read_external(onnx_reader *reader, const proto_tensor *stored,
                                 int64_t size_bytes) {
    onnx_pool *pool = &reader->pool;
    const char *path = external_path(reader, stored);
    int64_t offset = external_number(reader, stored, "offset", 0);
    if (external_number(reader, stored, "length", size_bytes) != size_bytes)
        frl_onnx_invalid(reader, "the length of tensor '%.80s' does not suit its shape",
                         stored->name);
    frl_file_facts file = frl_path_facts(path);
    if (file.kind == FRL_NO_FILE)
        frl_onnx_stop(
            pool, frl_fail(FERRULE_E_SYSTEM,
                           "cannot read its weights in '%s': %s; keep that file beside the model",
                           path, strerror(errno)));
    if (file.kind != FRL_REGULAR_FILE || offset > file.size_bytes - size_bytes)
        frl_onnx_stop(
            pool,
            frl_fail(FERRULE_E_FORMAT,
                     "'%s' is cut off before the end of tensor '%.80s'; fetch or export it again",
                     path, stored->name));
    reader->external_bytes += size_bytes;
    if (reader->external_bytes / 1000000 >= reader->import->options.inflated_megabytes)
        frl_onnx_stop(pool,
                      frl_fail(FERRULE_E_FORMAT,
                               "its weights take over %lld megabytes; raise 'inflated_megabytes'",
                               (long long)reader->import->options.inflated_megabytes));
    char *bytes = frl_onnx_allocate(pool, size_bytes, 1);
    int error = read_part(bytes, path, offset, size_bytes);
    if (error)
        frl_onnx_stop(pool,
                      frl_fail(FERRULE_E_SYSTEM, "cannot read '%s': %s", path, strerror(error)));
    return bytes;
}

// The elements as raw data has them, or NULL if there are not `count`. Those in lists may be wider.
static const void *find_bytes(onnx_reader *reader, const proto_tensor *stored, int64_t count) {
    int type = stored->data_type;
    size_t size = (size_t)layouts[type].size_bytes, wanted = (size_t)count;
    if (count == 0) return "";
    if (stored->data_location == 1) return read_external(reader, stored, count * (int64_t)size);
    if (stored->raw_data.len)
        return stored->raw_data.len == wanted * size ? stored->raw_data.data : NULL;
    if (type == ONNX_FLOAT) return stored->n_float_data == wanted ? stored->float_data : NULL;
    if (type == ONNX_DOUBLE) return stored->n_double_data == wanted ? stored->double_data : NULL;
    if (type == ONNX_INT64) return stored->n_int64_data == wanted ? stored->int64_data : NULL;
    bool is_wide = type == ONNX_UINT32 || type == ONNX_UINT64;
    if ((is_wide ? stored->n_uint64_data : stored->n_int32_data) != wanted) return NULL;
    char *bytes = frl_onnx_allocate(&reader->pool, count, size);
    for (size_t i = 0; i < wanted; i++)
        memcpy(bytes + i * size,
               is_wide ? (const void *)&stored->uint64_data[i]
                       : (const void *)&stored->int32_data[i],
               size);
    return bytes;
}

static const double *widen(onnx_reader *reader, int type, const char *bytes, int64_t count) {
    double *values = frl_onnx_allocate(&reader->pool, count, sizeof *values);
    int size = layouts[type].size_bytes;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, bytes + i * size, (size_t)size);
        bool is_negative = layouts[type].is_signed && bits >> (8 * size - 1);
        values[i] = (double)bits - (is_negative ? ldexp(1, 8 * size) : 0);
    }
    return values;
}

onnx_tensor *frl_onnx_stored(onnx_reader *reader, const proto_tensor *stored) {
    int type = stored->data_type;
    frl_onnx_check_type(reader, type);
    onnx_tensor made = {reader, type, .origin = stored->name};
    for (size_t axis = 0; axis < stored->n_dims; axis++)
        frl_onnx_shape_append(reader, &made.shape, (double)stored->dims[axis]);
    ferrule_shape shape = frl_onnx_plain_shape(reader, &made.shape);
    int64_t count = frl_shape_count(&shape);
    const void *bytes = find_bytes(reader, stored, count);
    if (!bytes)
        frl_onnx_invalid(reader, "the tensor '%.80s' does not hold the %lld values of its shape %s",
                         stored->name, (long long)count, frl_shape_text(&shape).chars);
    ferrule_dtype dtype = layouts[type].dtype;
    if (dtype == FERRULE_FLOAT64 && type != ONNX_DOUBLE) bytes = widen(reader, type, bytes, count);
    made.data = frl_strided_dense(dtype, shape, bytes);
    return frl_onnx_clone(&made);
}

// PyTorch's newer exporter lists its tensors, as in "p_fc_bias: PARAMETER target='fc.bias'".
static bool is_listed_as(onnx_reader *reader, const char *kind, const char *name) {
    const proto_graph *graph = reader->model->graph;
    const char *list = property(graph->metadata_props, graph->n_metadata_props,
                                "pkg.torch.export.ExportedProgram.graph_signature");
    return list && strstr(list, frl_onnx_print(&reader->pool, ": %s target='%s'", kind, name));
}

// Its optimizer says what it worked a constant out from, as in "['val_1', 'positions']".
static bool is_folded_from(onnx_reader *reader, const char *kind, const char *name) {
    const proto_graph *graph = reader->model->graph;
    const char *list = NULL;
    for (size_t i = 0; i < graph->n_value_info && !list; i++) {
        const proto_port *value = graph->value_info[i];
        if (value->n_metadata_props && strcmp(value->name, name) == 0)
            list = property(value->metadata_props, value->n_metadata_props,
                            "pkg.onnxscript.optimizer.folded_from");
    }
    for (const char *end; list && (list = strchr(list, '\'')) && (end = strchr(++list, '\''));
         list = end + 1)
        if (is_listed_as(reader, kind,
                         frl_onnx_print(&reader->pool, "%.*s", (int)(end - list), list)))
            return true;
    return false;
}

static bool comes_from(onnx_reader *reader, const char *kind, const char *name) {
    return is_listed_as(reader, kind, name) ||
           (is_folded_from(reader, kind, name) && !is_folded_from(reader, "PARAMETER", name));
}

// Few files say which of their constants were parameters.
static onnx_training guess_training(onnx_reader *reader, const onnx_tensor *x) {
    if (!frl_onnx_is_real(x->type) || comes_from(reader, "BUFFER", x->origin) ||
        comes_from(reader, "CONSTANT_TENSOR", x->origin))
        return ONNX_FIXED;
    double largest = 0;
    frl_strided_walk walk = frl_strided_begin(&x->data, false);
    for (double value = 0; frl_strided_next(&value, &walk);) {
        if (!isfinite(value)) return ONNX_FIXED;
        if (fabs(value) > largest) largest = fabs(value);
    }
    if (is_listed_as(reader, "PARAMETER", x->origin)) return ONNX_LEARNS;
    bool is_blank = largest == 0 && x->shape.rank > 1;
    return frl_onnx_count(x) > 1 && largest < LEAST_MASK && !is_blank ? ONNX_LEARNS
                                                                      : ONNX_MAY_LEARN;
}

const onnx_tensor *frl_onnx_initializer(onnx_reader *reader, const proto_tensor *stored) {
    onnx_tensor *x = frl_onnx_stored(reader, stored);
    x->training = guess_training(reader, x);
    return x;
}
