// Constants: their elements, and what training does with them.
#include "io/onnx/import/tensor.h"

// More than this is never worked out from a few bytes of a file.
enum { MOST_ELEMENTS = 1 << 27 };

bool frl_onnx_is_real(int type) {
    return type == ONNX_FLOAT || type == ONNX_DOUBLE || type == ONNX_FLOAT16 ||
           type == ONNX_BFLOAT16;
}

void frl_onnx_check_type(onnx_reader *reader, int type) {
    if (type == ONNX_STRING) frl_onnx_lack(reader, "strings");
    if (type != ONNX_BFLOAT16 && (type < ONNX_FLOAT || type > ONNX_UINT64))
        frl_onnx_lack(reader, "elements of type number %d", type);
}

onnx_tensor *frl_onnx_clone(const onnx_tensor *x) {
    return frl_onnx_copy(&x->reader->pool, x, sizeof *x);
}

const onnx_tensor *frl_onnx_retype(const onnx_tensor *x, int type) {
    if (x->type == type) return x;
    onnx_tensor *y = frl_onnx_clone(x->source || frl_onnx_is_settled(x) ? frl_onnx_tie(x)
                                                                        : frl_onnx_lift(x, NULL));
    y->type = type;
    return y;
}

onnx_tensor *frl_onnx_constant(double **values, onnx_reader *reader, int type,
                               const onnx_shape *shape) {
    ferrule_shape plain = frl_onnx_plain_shape(reader, shape);
    if (frl_shape_count(&plain) > MOST_ELEMENTS)
        frl_onnx_lack(reader, "a constant of over %d elements", MOST_ELEMENTS);
    *values = frl_onnx_allocate(&reader->pool, frl_shape_count(&plain), sizeof **values);
    onnx_tensor made = {reader, type, *shape, .origin = "",
                        .data = frl_strided_dense(FERRULE_FLOAT64, plain, *values)};
    return frl_onnx_clone(&made);
}

const onnx_tensor *frl_onnx_scalar(onnx_reader *reader, int type, double value) {
    double *values = NULL;
    const onnx_tensor *made = frl_onnx_constant(&values, reader, type, &(onnx_shape){0});
    *values = value;
    return made;
}

int64_t frl_onnx_count(const onnx_tensor *x) {
    return frl_shape_count(&x->data.shape);
}

const double *frl_onnx_values(const onnx_tensor *x) {
    double *values = NULL;
    frl_onnx_constant(&values, x->reader, x->type, &x->shape);
    frl_strided_copy(FERRULE_FLOAT64, values, &x->data);
    return values;
}

// Only what has been worked out can hold a formula, and that is kept in doubles.
bool frl_onnx_is_settled(const onnx_tensor *x) {
    if (x->source) return false;
    if (frl_onnx_is_real(x->type) || x->data.dtype != FERRULE_FLOAT64) return true;
    frl_strided_walk walk = frl_strided_begin(&x->data, true);
    for (double value = 0; frl_strided_next(&value, &walk);)
        if (!frl_onnx_is_known(value)) return false;
    return true;
}

bool frl_onnx_is_number(double *value, const onnx_tensor *x) {
    if (x->source || frl_onnx_count(x) != 1 || x->training == ONNX_LEARNS) return false;
    frl_strided_copy(FERRULE_FLOAT64, value, &x->data);
    return frl_onnx_is_real(x->type) || frl_onnx_is_known(*value);
}

bool frl_onnx_is_level(const onnx_tensor *x, int axis) {
    if (x->data.strides[axis] == 0 || x->data.shape.sizes[axis] < 2) return true;
    frl_strided before = x->data, after = x->data;
    before.shape.sizes[axis] = --after.shape.sizes[axis];
    after.data = frl_element(after.dtype, after.data, after.strides[axis]);
    frl_strided_walk first = frl_strided_begin(&before, true),
                     second = frl_strided_begin(&after, true);
    for (double a = 0, b = 0; frl_strided_next(&a, &first) && frl_strided_next(&b, &second);)
        if (a != b) return false;
    return true;
}

bool frl_onnx_is_uniform(const onnx_tensor *x) {
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (!frl_onnx_is_level(x, axis)) return false;
    return true;
}

onnx_tensor *frl_onnx_derive(const onnx_tensor *x, const onnx_tensor *other) {
    onnx_tensor *y = frl_onnx_clone(x);
    y->shared = NULL;
    if (other && other->training > y->training) {
        y->training = other->training;
        y->origin = other->origin;
    }
    return y;
}

static const onnx_tensor *retrain(const onnx_tensor *x, onnx_training from, onnx_training to) {
    if (x->source || x->training != from) return x;
    onnx_tensor *y = frl_onnx_clone(x);
    y->training = to;
    if (to == ONNX_FIXED) y->shared = NULL;
    return y;
}

const onnx_tensor *frl_onnx_as_weight(const onnx_tensor *x) {
    return retrain(x, ONNX_MAY_LEARN, ONNX_LEARNS);
}

const onnx_tensor *frl_onnx_as_fixed(const onnx_tensor *x) {
    return retrain(x, ONNX_LEARNS, ONNX_FIXED);
}

bool frl_onnx_is_own_weight(const onnx_tensor *x) {
    return !x->source && x->training != ONNX_FIXED && !x->shared && frl_onnx_count(x) > 0;
}

void frl_onnx_bind(onnx_statement *layer, const char *role, const onnx_tensor *x) {
    if (!frl_onnx_is_settled(x)) frl_onnx_lack(x->reader, "weights that are not constant");
    if (frl_onnx_count(x) == 0) frl_onnx_lack(x->reader, "an empty tensor");
    frl_onnx_add_binding(layer, (onnx_binding){role, x->data, x->origin});
}
