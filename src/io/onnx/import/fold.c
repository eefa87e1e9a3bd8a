// Works out ops on constants, whose integers may be formulas of sizes.
#include "io/onnx/import/tensor.h"

#include <float.h>

// A larger result is left to the network, which broadcasts rather than stores. Arithmetic on a
// weight is too, so that the weight is what learns.
enum { MOST_FOLDED = 1 << 20, MOST_LEARNING = 8 };

// clang-format off
typedef enum {
    ADD, SUBTRACT, MULTIPLY, DIVIDE, QUOTIENT, MAXIMUM, MINIMUM, GREATER, LESS, EQUAL, NOT_EQUAL,
    SELECT, NEGATE, ABS, SIGN, FLOOR, SQRT, EXP, LOG
} function;

static const frl_choice functions[] = {
    {"add", ADD}, {"subtract", SUBTRACT}, {"multiply", MULTIPLY}, {"divide", DIVIDE},
    {"quotient", QUOTIENT}, {"maximum", MAXIMUM}, {"minimum", MINIMUM}, {"greater", GREATER},
    {"less", LESS}, {"equal", EQUAL}, {"not_equal", NOT_EQUAL}, {"select", SELECT},
    {"negate", NEGATE}, {"abs", ABS}, {"sign", SIGN}, {"floor", FLOOR}, {"sqrt", SQRT},
    {"exp", EXP}, {"log", LOG}, {0}};
// clang-format on

// As the public ops, for which NaN counts as equal.
static double of_numbers(function which, double a, double b, double c) {
    switch (which) {
    case ADD: return a + b;
    case SUBTRACT: return a - b;
    case MULTIPLY: return a * b;
    case DIVIDE: return a / b;
    case QUOTIENT: return trunc(a / b);
    case MAXIMUM: return a > b || isnan(a) ? a : b;
    case MINIMUM: return a < b || isnan(a) ? a : b;
    case GREATER: return a > b;
    case LESS: return a < b;
    case EQUAL: return !(a < b || a > b);
    case NOT_EQUAL: return a < b || a > b;
    case SELECT: return a != 0 ? b : c;
    case NEGATE: return -a;
    case ABS: return fabs(a);
    case SIGN: return a > 0 ? 1 : a < 0 ? -1 : a;
    case FLOOR: return floor(a);
    case SQRT: return sqrt(a);
    case EXP: return exp(a);
    case LOG: return log(a);
    }
    return NAN;
}

static double is_greater(onnx_reader *reader, onnx_size a, onnx_size b) {
    if (frl_onnx_at_least(reader, b, a)) return 0;
    return frl_onnx_at_least(reader, a, b) &&
                   frl_onnx_at_least(reader, a, frl_onnx_plus(reader, b, 1))
               ? 1
               : NAN;
}

static double differs(onnx_reader *reader, onnx_size a, onnx_size b) {
    if (a == b) return 0;
    return is_greater(reader, a, b) == 1 || is_greater(reader, b, a) == 1 ? 1 : NAN;
}

static onnx_size quotient(onnx_reader *reader, onnx_size a, onnx_size b) {
    bool rounds_down = frl_onnx_is_known(b) && b > 0 && frl_onnx_at_least(reader, a, 0);
    return rounds_down ? frl_onnx_quotient(reader, a, b) : frl_onnx_exact_quotient(reader, a, b);
}

// NaN if the data decides.
static onnx_size of_sizes(onnx_reader *reader, function which, onnx_size a, onnx_size b,
                          onnx_size c) {
    switch (which) {
    case ADD: return frl_onnx_plus(reader, a, b);
    case SUBTRACT: return frl_onnx_minus(reader, a, b);
    case MULTIPLY: return frl_onnx_times(reader, a, b);
    case QUOTIENT: return quotient(reader, a, b);
    case MAXIMUM:
        return frl_onnx_at_least(reader, a, b) ? a : frl_onnx_at_least(reader, b, a) ? b : NAN;
    case MINIMUM:
        return frl_onnx_at_least(reader, a, b) ? b : frl_onnx_at_least(reader, b, a) ? a : NAN;
    case GREATER: return is_greater(reader, a, b);
    case LESS: return is_greater(reader, b, a);
    case EQUAL: return 1 - differs(reader, a, b);
    case NOT_EQUAL: return differs(reader, a, b);
    case SELECT: return !frl_onnx_is_known(a) ? NAN : a != 0 ? b : c;
    case NEGATE: return frl_onnx_times(reader, -1, a);
    case ABS: return frl_onnx_at_least(reader, a, 0) ? a : NAN;
    case FLOOR: return a;
    default: return NAN;
    }
}

// False unless they are all constants, of a size worth folding.
static bool find_shape(onnx_shape *shape, const onnx_tensor *const *operands, int count) {
    const onnx_tensor *widest = frl_onnx_scalar(operands[0]->reader, ONNX_BOOL, 0);
    for (int i = 0; i < count; i++) {
        const onnx_tensor *x = operands[i];
        if (x->source ||
            (x->training == ONNX_LEARNS && (x->shared || frl_onnx_count(x) > MOST_LEARNING)))
            return false;
        widest = frl_onnx_expand(widest, x->shape);
    }
    *shape = widest->shape;
    return frl_onnx_count(widest) <= MOST_FOLDED;
}

const onnx_tensor *frl_onnx_fold(const char *op, int type, const onnx_tensor *const *operands,
                                 int count) {
    onnx_reader *reader = operands[0]->reader;
    const frl_choice *found = functions;
    while (found->name && strcmp(found->name, op) != 0) found++;
    onnx_shape shape;
    if (!found->name || !find_shape(&shape, operands, count)) return NULL;
    double *values = NULL;
    const onnx_tensor *result = frl_onnx_constant(&values, reader, type, &shape);
    const double *in[3] = {0};
    bool is_settled = true;
    for (int i = 0; i < 3; i++) {
        in[i] = i == 0 || i < count
                    ? frl_onnx_values(frl_onnx_expand(frl_onnx_derive(operands[i], NULL), shape))
                    : in[0];
        is_settled &= i >= count || frl_onnx_is_settled(operands[i]);
        if (i < count && frl_onnx_is_real(type)) result = frl_onnx_derive(result, operands[i]);
    }
    for (int i = 0; i < count && !is_settled; i++)
        if (frl_onnx_is_real(operands[i]->type)) return NULL;
    function which = (function)found->value;
    for (int64_t i = 0, end = frl_onnx_count(result); i < end; i++) {
        double a = in[0][i], b = in[1][i], c = in[2][i];
        bool are_numbers =
            is_settled || (frl_onnx_is_known(a) && frl_onnx_is_known(b) && frl_onnx_is_known(c));
        double value = are_numbers ? of_numbers(which, a, b, c) : of_sizes(reader, which, a, b, c);
        if (!frl_onnx_is_real(type) &&
            !(isfinite(value) && (!are_numbers || frl_onnx_is_known(value))))
            return NULL;
        values[i] = type == ONNX_FLOAT && fabs(value) <= FLT_MAX ? (float)value : value;
    }
    return result;
}
