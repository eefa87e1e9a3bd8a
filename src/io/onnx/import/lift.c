// Turns a constant into a statement, once data meets it.
#include "io/onnx/import/tensor.h"

#include "base/number.h"

// A longer constant is a tensor of the model, rather than text in a program.
enum { MOST_LISTED = 16 };

static onnx_statement *stored(const onnx_tensor *x, onnx_statement_kind kind) {
    onnx_statement *made = frl_onnx_statement(x->reader, "", NULL, 0, &x->shape, "");
    made->kind = kind;
    frl_onnx_bind(made, NULL, x);
    return made;
}

static onnx_statement *listed(const onnx_tensor *x) {
    onnx_reader *reader = x->reader;
    const double *values = frl_onnx_values(x);
    const char *text = "";
    for (int64_t i = 0; i < frl_onnx_count(x); i++)
        text = frl_onnx_print(&reader->pool, "%s%s%s", text, i ? ", " : "",
                              frl_real_text(values[i]).chars);
    onnx_statement *list =
        frl_onnx_statement(reader, "constant", NULL, 0, &ONNX_SHAPE((double)frl_onnx_count(x)),
                           frl_onnx_print(&reader->pool, "values=[%s]", text));
    return frl_onnx_regroup(list, &x->shape);
}

static onnx_statement *finite_constant(const onnx_tensor *x) {
    double number = 0;
    if (frl_onnx_is_number(&number, x)) return frl_onnx_number_statement(x->reader, number);
    return frl_onnx_count(x) <= MOST_LISTED ? listed(x) : stored(x, ONNX_STATISTIC);
}

// A model holds only finite numbers, so the others are made by dividing by zero.
static onnx_statement *any_constant(const onnx_tensor *x) {
    const double *values = frl_onnx_values(x);
    int64_t count = frl_onnx_count(x);
    if (frl_find_non_finite(FERRULE_FLOAT64, values, count) < 0) return finite_constant(x);
    double *above = NULL, *below = NULL;
    const onnx_tensor *dividend = frl_onnx_constant(&above, x->reader, x->type, &x->shape);
    const onnx_tensor *divisor = frl_onnx_constant(&below, x->reader, x->type, &x->shape);
    for (int64_t i = 0; i < count; i++) {
        above[i] = isnan(values[i]) ? 0 : isinf(values[i]) ? copysign(1, values[i]) : values[i];
        below[i] = isfinite(values[i]) ? 1 : 0;
    }
    onnx_statement *parts[] = {finite_constant(dividend), finite_constant(divisor)};
    return frl_onnx_broadcast_op("divide", parts, 2);
}

static onnx_statement *sizes(const onnx_tensor *x) {
    const double *values = frl_onnx_values(x);
    int64_t count = frl_onnx_count(x);
    if (count > FRL_MOST_CONCATENATED) frl_onnx_lack(x->reader, "so many sizes that vary");
    onnx_statement *parts[FRL_MOST_CONCATENATED] = {0};
    for (int i = 0; i < count; i++)
        parts[i] = frl_onnx_regroup(frl_onnx_size_statement(x->reader, values[i]), &ONNX_SHAPE(1));
    return frl_onnx_regroup(
        frl_onnx_statement(x->reader, "concat", parts, (int)count, &ONNX_SHAPE((double)count), ""),
        &x->shape);
}

// Whether one position along the axis can stand for all.
static bool repeats(const onnx_tensor *x, int axis, const onnx_frame *frame) {
    bool may_look = x->training != ONNX_LEARNS || (frame && axis == frame->batch_axis);
    return x->shape.sizes[axis] == 1 || x->data.strides[axis] == 0 ||
           (may_look && frl_onnx_is_level(x, axis));
}

// What is left of x without the axes that repeat. `places` receives where each axis went.
static const onnx_tensor *compact(int *places, const onnx_tensor *x, const onnx_frame *frame) {
    onnx_tensor *y = frl_onnx_derive(x, NULL);
    y->shape.rank = 0;
    for (int axis = 0; axis < x->shape.rank; axis++) places[axis] = ONNX_BROADCAST;
    for (int i = 0, listed_count = frame ? frame->count : 0; i < listed_count + x->shape.rank;
         i++) {
        int axis = i < listed_count ? frame->order[i] : i - listed_count;
        if (axis < 0 || places[axis] != ONNX_BROADCAST || repeats(x, axis, frame)) continue;
        int place = places[axis] = y->shape.rank++;
        y->shape.sizes[place] = x->shape.sizes[axis];
        y->data.strides[place] = x->data.strides[axis];
    }
    if (y->shape.rank == 0) y->shape = ONNX_SHAPE(1);
    y->data.shape = frl_onnx_plain_shape(x->reader, &y->shape);
    return y;
}

const onnx_tensor *frl_onnx_lift(const onnx_tensor *x, const onnx_frame *frame) {
    if (x->source) return x;
    if (frl_onnx_count(x) == 0) frl_onnx_lack(x->reader, "an empty tensor");
    bool is_tied = x->shared && x->training == ONNX_LEARNS;
    if (is_tied && *x->shared) return *x->shared;
    int places[FERRULE_MAX_RANK];
    const onnx_tensor *kept = compact(places, x, is_tied ? NULL : frame);
    onnx_tensor y = {x->reader, x->type, x->shape, .origin = "",
                     .source = !frl_onnx_is_settled(kept)   ? sizes(kept)
                               : x->training == ONNX_LEARNS ? stored(kept, ONNX_WEIGHT)
                                                            : any_constant(kept)};
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (x->shape.sizes[axis] != 1)
            y.factors[y.factor_count++] = (onnx_factor){x->shape.sizes[axis], axis, places[axis]};
    const onnx_tensor *lifted = frl_onnx_clone(&y);
    if (is_tied) *x->shared = lifted;
    return lifted;
}

const onnx_tensor *frl_onnx_tie(const onnx_tensor *x) {
    return x->shared && x->training == ONNX_LEARNS ? frl_onnx_lift(x, NULL) : x;
}
