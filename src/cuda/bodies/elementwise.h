// Bodies whose item is one element of the result.
#ifndef FRL_CUDA_BODIES_ELEMENTWISE_H
#define FRL_CUDA_BODIES_ELEMENTWISE_H

#include "cuda/bodies/activations.h"

BODY double take(const frl_map_arguments *at, int64_t i) {
    return at->takes_integers ? (double)((const int32_t *)at->a)[i] : (double)at->a[i];
}

BODY void give(const frl_map_arguments *at, int64_t i, double value) {
    if (at->gives_integers) {
        ((int32_t *)at->y)[i] = (int32_t)value;
    } else {
        at->y[i] = (real)value;
    }
}

BODY void affine(const frl_map_arguments *at, int64_t i) {
    at->y[i] = (real)at->first * at->a[i] + (real)at->second;
}

BODY void fill(const frl_map_arguments *at, int64_t i) {
    give(at, i, at->first);
}

BODY void positions(const frl_map_arguments *at, int64_t i) {
    give(at, i, (double)i);
}

BODY void constant(const frl_map_arguments *at, int64_t i) {
    give(at, i, at->table[i]);
}

BODY real unary_of(const frl_map_arguments *at, real x) {
    switch ((frl_unary_function)at->function) {
    case FRL_EXP: return exp(x);
    case FRL_LOG: return log(x);
    case FRL_ABSOLUTE: return fabs(x);
    case FRL_SIGN: return x > 0 ? 1 : x < 0 ? -1 : x;
    case FRL_FLOOR: return floor(x);
    case FRL_SIN: return sin(x);
    case FRL_COS: return cos(x);
    case FRL_ATAN: return atan(x);
    case FRL_ERF: return erf(x);
    case FRL_POWER: return at->first == 2 ? x * x : pow(x, (real)at->first);
    case FRL_CLIP: break;
    }
    return clip(x, (real)at->first, (real)at->second);
}

BODY void unary(const frl_map_arguments *at, int64_t i) {
    at->y[i] = unary_of(at, at->a[i]);
}

BODY void activate(const frl_map_arguments *at, int64_t i) {
    at->y[i] = activation_of((frl_activation)at->function, at->a[i]);
}

BODY void activate_back(const frl_map_arguments *at, int64_t i) {
    at->y[i] = gradient_of((frl_activation)at->function, at->a[i], at->b[i]);
}

BODY void select_real(const frl_map_arguments *at, int64_t i) {
    at->y[i] = at->b[i / at->span] != 0 ? at->a[i] : (real)at->first;
}

BODY void differs(const frl_map_arguments *at, int64_t i) {
    double value = at->takes_integers ? at->first : (double)(real)at->first;
    bool found = false;
    for (int64_t j = 0; j < at->span && !found; j++) found = take(at, i * at->span + j) != value;
    at->y[i] = found;
}

BODY void indices(const frl_map_arguments *at, int64_t i) {
    double x = take(at, i);
    give(at, i, x >= 0 && x <= INT32_MAX && x == floor(x) ? x : -1);
}

// b has the indices, and `function` counts the table's sizes.
BODY void field_rows(const frl_map_arguments *at, int64_t i) {
    int64_t field = i % at->span;
    double index = ((const int32_t *)at->b)[i], start = 0;
    for (int64_t before = 0; before < field; before++) start += at->table[before % at->function];
    give(at, i, index >= 0 && index < at->table[field % at->function] ? start + index : -1);
}

// Each real step of the mask a gets its number among those, and each other step -1.
BODY void number_steps(const frl_map_arguments *at, int64_t i) {
    int32_t number = 0;
    for (int64_t j = i - i % at->span; j < i; j++) number += at->a[j] != 0;
    ((int32_t *)at->y)[i] = at->a[i] != 0 ? number : -1;
}

BODY real combination_of(frl_binary_function function, real a, real b) {
    switch (function) {
    case FRL_ADD: return a + b;
    case FRL_SUBTRACT: return a - b;
    case FRL_MULTIPLY: return a * b;
    case FRL_DIVIDE: return a / b;
    case FRL_LARGER: return larger(a, b);
    case FRL_SMALLER: return -larger(-a, -b);
    case FRL_GREATER: return a > b ? 1 : 0;
    case FRL_KEEP: return b != 0 ? a : 0;
    case FRL_RATIO: return b == 0 ? 0 : a / b;
    case FRL_SIGMOID_CROSS_ENTROPY: break;
    }
    return softplus(a) - a * b;
}

BODY void combine(const frl_combine_arguments *at, int64_t i) {
    int64_t a = 0, b = 0, rest = i;
    for (int axis = at->rank - 1; axis > 0; rest /= at->sizes[axis--]) {
        a += rest % at->sizes[axis] * at->a_strides[axis];
        b += rest % at->sizes[axis] * at->b_strides[axis];
    }
    at->y[i] = combination_of(at->function, at->a[a + rest * at->a_strides[0]],
                              at->b[b + rest * at->b_strides[0]]);
}

BODY void dropout(const frl_draw_arguments *at, int64_t i) {
    uint64_t key = dropout_key(&at->dropout, at->clock, i / at->example_size);
    at->y[i] = drop(&at->dropout, key, i % at->example_size, at->x[i]);
}

BODY void draw(const frl_draw_arguments *at, int64_t i) {
    const int64_t *clock = at->clock;
    int64_t first = clock && !at->random.is_of_weights ? clock[FRL_CLOCK_FIRST_EXAMPLE] : 0;
    uint64_t key = key_of(at->random.stream, clock ? clock[FRL_CLOCK_SEED] : 0,
                          clock ? clock[FRL_CLOCK_STEP] : 0, first + i / at->example_size);
    at->y[i] = (real)frl_distribution_draw(&at->random.distribution, key,
                                           (uint64_t)(i % at->example_size));
}

#endif
