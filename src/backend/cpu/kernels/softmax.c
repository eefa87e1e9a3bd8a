// Ranges are over rows.
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/rows.h"

static void softmax_range(const frl_call *call, int64_t first, int64_t end) {
    const int64_t classes = frl_tensor_channels(call->inputs[0]);
    for (int64_t row = first; row < end; row++) {
        float *y = frl_output(call, 0) + row * classes;
        frl_normalizer total = frl_row_exponentials(y, frl_input(call, 0) + row * classes, classes);
        frl_row_scale(y, 1 / total.sum, classes);
    }
}

static void softmax_gradient_range(const frl_call *call, int64_t first, int64_t end) {
    const int64_t classes = frl_tensor_channels(call->inputs[0]);
    for (int64_t at = first * classes; at < end * classes; at += classes)
        frl_row_softmax_back(frl_output(call, 0) + at, frl_input(call, 0) + at,
                             frl_input(call, 1) + at, classes);
}

// A row's target: a distribution, or else one class. `mass` is 0 for a row that costs nothing.
typedef struct {
    const float *distribution;
    int64_t class;
    float mass;
} target;

static target target_of(const frl_call *call, int64_t row, int64_t classes) {
    if (call->inputs[1]->dtype == FERRULE_INT32) {
        int64_t class = ((const int32_t *)call->inputs[1]->data)[row];
        return (target){NULL, class, class >= 0 && class < classes ? 1 : 0};
    }
    const float *distribution = frl_input(call, 1) + row * classes;
    return (target){distribution, 0, frl_row_sum(distribution, classes)};
}

static float row_loss(const float *x, target wanted, int64_t classes) {
    if (!wanted.distribution && wanted.mass == 0) return 0;
    frl_normalizer total = frl_row_exponentials(NULL, x, classes);
    float log_sum = logf(total.sum);
    if (!wanted.distribution) return total.largest - x[wanted.class] + log_sum;
    vector loss = {0};
    for (int64_t i = 0; i < classes; i += LANES) {
        vector weight = vector_load(wanted.distribution + i, classes - i);
        vector surprise = total.largest - vector_load(x + i, classes - i) + log_sum;
        loss += vector_keep(weight != 0, weight * surprise);
    }
    return vector_sum(loss);
}

static void cross_entropy_range(const frl_call *call, int64_t first, int64_t end) {
    const int64_t classes = frl_tensor_channels(call->inputs[0]);
    for (int64_t row = first; row < end; row++)
        frl_output(call, 0)[row] =
            row_loss(frl_input(call, 0) + row * classes, target_of(call, row, classes), classes);
}

static void cross_entropy_gradient_range(const frl_call *call, int64_t first, int64_t end) {
    const int64_t classes = frl_tensor_channels(call->inputs[0]);
    for (int64_t row = first; row < end; row++) {
        float *dx = frl_output(call, 0) + row * classes, dloss = frl_input(call, 2)[row];
        target wanted = target_of(call, row, classes);
        if (wanted.mass == 0) {
            memset(dx, 0, (size_t)classes * sizeof *dx);
            continue;
        }
        frl_normalizer total =
            frl_row_exponentials(dx, frl_input(call, 0) + row * classes, classes);
        for (int64_t i = 0; i < classes; i += LANES) {
            vector_mask is_class = vector_lane_numbers() == (int32_t)(wanted.class - i);
            vector weight = wanted.distribution ? vector_load(wanted.distribution + i, classes - i)
                                                : vector_keep(is_class, vector_all(1));
            vector share = wanted.mass / total.sum * vector_load(dx + i, classes - i);
            vector_store(dx + i, dloss * (share - weight), classes - i);
        }
    }
}

static void for_rows(const frl_call *call, frl_range_function *run) {
    enum { ROW_OVERHEAD = 64 };
    frl_for_ranges(call, frl_tensor_rows(call->inputs[0]),
                   4 * frl_tensor_channels(call->inputs[0]) + ROW_OVERHEAD, run);
}

static void softmax(const frl_call *call) {
    for_rows(call, softmax_range);
}

static void softmax_gradient(const frl_call *call) {
    for_rows(call, softmax_gradient_range);
}

static void cross_entropy(const frl_call *call) {
    for_rows(call, cross_entropy_range);
}

static void cross_entropy_gradient(const frl_call *call) {
    for_rows(call, cross_entropy_gradient_range);
}

const frl_kernel FRL_KERNELS(softmax)[] = {{&frl_op_softmax, softmax},
                                           {&frl_op_softmax_gradient, softmax_gradient},
                                           {&frl_op_cross_entropy, cross_entropy},
                                           {&frl_op_cross_entropy_gradient, cross_entropy_gradient},
                                           {0}};
