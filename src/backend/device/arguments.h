// The bodies that a device can launch, and what each takes. They are written in src/cuda/bodies/.
//
// Every struct starts with its addresses on the device, of which any that an op lacks is NULL. Then
// comes `count`, the number of items. One thread works on each item, or one team of threads.
#ifndef FRL_BACKEND_DEVICE_ARGUMENTS_H
#define FRL_BACKEND_DEVICE_ARGUMENTS_H

#include "op/arrange.h"
#include "op/attention.h"
#include "op/lookup.h"
#include "op/mask.h"
#include "op/math.h"
#include "op/recurrent.h"

// Only the bodies, which are compiled once for each precision, can see through an address.
#ifdef FRL_BODY_REAL
typedef FRL_BODY_REAL frl_real;
#else
typedef void frl_real;
#endif

// y = f(a, b), element by element.
typedef struct {
    frl_real *y;
    const frl_real *a, *b;
    const double *table;
    int64_t count;
    int64_t span; // Elements to a flag of the mask b, or to a row of a.
    int function;
    double first, second;
    bool takes_integers, gives_integers; // a, or y, is int32.
} frl_map_arguments;

// Element i of y has a place along each of `sizes`, which the strides turn into those of a and b.
typedef struct {
    frl_real *y;
    const frl_real *a, *b;
    int64_t count;
    frl_binary_function function;
    int rank;
    int64_t sizes[FERRULE_MAX_RANK], a_strides[FERRULE_MAX_RANK], b_strides[FERRULE_MAX_RANK];
} frl_combine_arguments;

typedef struct {
    frl_real *y;
    const frl_real *x;
    const int64_t *clock;
    int64_t count, example_size;
    frl_dropout_attributes dropout;
    frl_random_attributes random;
} frl_draw_arguments;

typedef struct {
    const frl_real *mean, *variance, *gamma, *beta;
} frl_norm_operands;

// y = the tail of x, after the op `normalize` itself if there is an `own` mean.
typedef struct {
    frl_real *y;
    const frl_real *x, *bias, *residual, *gate;
    frl_norm_operands own, folded;
    int64_t count, channels;
    double own_epsilon, folded_epsilon;
    bool relu;
} frl_finish_arguments;

typedef struct {
    frl_real *dx;
    const frl_real *x, *dy, *dgamma, *dbeta, *mask;
    const frl_real *real_rows; // With a mask, one number.
    frl_norm_operands norm;
    int64_t count, channels, mask_span;
    double epsilon;
} frl_normalize_arguments;

// Along each axis, y is x moved on by `before`, and zero beyond x's `limits`.
typedef struct {
    frl_real *y;
    const frl_real *x;
    int64_t count;
    int rank;
    int64_t sizes[FERRULE_MAX_RANK], strides[FERRULE_MAX_RANK];
    int64_t before[FERRULE_MAX_RANK], limits[FERRULE_MAX_RANK];
} frl_rearrange_arguments;

// The body that has a `map` moves steps. The others stretch the middle axis, or join along it.
typedef struct {
    frl_real *y;
    const frl_real *x;
    const int32_t *map;
    int64_t count;
    int64_t middle, new_middle, inner; // Of the op's operand, and of its result.
    bool linear;
} frl_axis_arguments;

typedef struct {
    frl_real *new_mask;
    int32_t *map;
    const frl_real *mask;
    int64_t count, time, new_time;
    frl_steps_attributes steps;
} frl_step_map_arguments;

// What is added up of an element x. The last two are by the mean and variance of its channel.
typedef enum {
    FRL_TERM_ITSELF,
    FRL_TERM_FLAG,     // 1 unless it is 0.
    FRL_TERM_SQUARE,   // (x - mean)^2
    FRL_TERM_WEIGHTED, // dy standardized(x)
} frl_term;

// From [outer, members, inner] to [outer, slices, inner]: slice s has members s, s + slices, ...
typedef struct {
    frl_real *y;
    const frl_real *x, *dy, *mean, *variance;
    const frl_real *mask;    // Over the members, `mask_span` to a flag.
    const frl_real *divisor; // One number, of which 0 counts as 1.
    int64_t count, members, slices, inner, mask_span;
    frl_term term;
    bool is_maximum;
    double scale, epsilon;
} frl_reduce_arguments;

// Pooling, patches and plain convolution. A gradient's result is `y` too.
typedef struct {
    frl_real *y;
    const frl_real *x, *dy, *weights;
    int64_t count, channels, outputs, groups;
    frl_geometry geometry;
    frl_reduction reduction;
    bool counts_padding, follows_relu;
} frl_window_arguments;

// Each item is a row of `width`, and rows start `stride` apart.
typedef struct {
    frl_real *y;
    const frl_real *x, *dy, *targets;
    const int32_t *classes; // In place of the targets.
    int64_t count, width, stride;
    double epsilon;
} frl_row_arguments;

// Rows of scores, for each head, example and query, become weights. With `gradients`, which start
// as those of the weights, these become those of the scores.
typedef struct {
    frl_real *scores, *gradients;
    const int32_t *key_numbers, *query_numbers; // Among the real steps, or -1. NULL with no mask.
    const int64_t *clock;
    int64_t count, batch, queries, keys;
    double scale;
    frl_attention_attributes attention;
} frl_weigh_arguments;

typedef struct {
    frl_real *weights, *first, *second, *third;
    const frl_real *rates;
} frl_update_operands;

typedef struct {
    frl_update_operands state;
    const frl_real *gradient;
    int64_t count;
    frl_update_rule rule;
} frl_update_arguments;

typedef struct {
    frl_real *mean;
    const frl_real *value, *real_rows; // Without a mask there are `rows`.
    int64_t count, rows;
    frl_track_attributes track;
} frl_track_arguments;

// A key is an index's row and then its position, so that sorting brings each row's together.
typedef struct {
    frl_real *y;
    const frl_real *x, *mask;
    const int32_t *indices;
    int64_t *new_keys;
    const int64_t *keys;
    frl_update_operands state; // Without it, the sums go to y.
    int64_t count, index_count, rows, width, mask_span;
    int64_t run; // The keys are in order within runs of this length.
    frl_update_rule rule;
} frl_lookup_arguments;

// One step of every sequence, with an item for each unit of each.
typedef struct {
    const frl_real *bias, *extra, *mask, *keep;

    // The record of the pass, as [batch, time, ...]. `third` is an LSTM's old cell, a simple cell's
    // product, and a GRU's last block of that or else r h'.
    frl_real *sums, *old_hidden, *fed_back, *third;
    frl_real *sequence; // The output, or its gradient.

    // As [batch, ...]: the state, h', and the product. Going back, the first three are gradients.
    frl_real *hidden, *cell, *fed, *product;
    frl_real *normalized; // The product's. Going back it is [batch, time, units], as are:
    frl_real *dsums, *dproduct, *extra_terms;
    frl_real *taken; // [batch, units]: the real steps that the gradient has gone through.

    const frl_real *first_hidden, *first_cell; // What the state, or its gradient, starts as.
    int64_t count, units, width, time, step;
    frl_recurrent_attributes is;
} frl_cell_arguments;

// Each is ALONE or in a TEAM: (name, the middle of its arguments' name).
// clang-format off
#define FRL_BODIES(ALONE, TEAM) \
    ALONE(affine, map) ALONE(fill, map) ALONE(positions, map) ALONE(constant, map) \
    ALONE(unary, map) ALONE(activate, map) ALONE(activate_back, map) ALONE(select_real, map) \
    ALONE(differs, map) ALONE(indices, map) ALONE(field_rows, map) ALONE(number_steps, map) \
    ALONE(combine, combine) ALONE(dropout, draw) ALONE(draw, draw) \
    ALONE(finish, finish) ALONE(normalize_back, normalize) \
    ALONE(rearrange, rearrange) ALONE(join, axis) ALONE(upsample, axis) ALONE(upsample_back, axis) \
    ALONE(take_steps, axis) ALONE(put_steps, axis) ALONE(step_map, step_map) \
    ALONE(reduce, reduce) ALONE(spread, reduce) ALONE(maximum_back, reduce) \
    ALONE(pool, window) ALONE(pool_back, window) ALONE(patches, window) \
    ALONE(patches_back, window) ALONE(convolve, window) ALONE(convolve_back, window) \
    ALONE(convolve_weights, window) \
    TEAM(softmax, row) TEAM(softmax_back, row) TEAM(cross_entropy, row) \
    TEAM(cross_entropy_back, row) TEAM(standardize, row) TEAM(standardize_back, row) \
    TEAM(weigh, weigh) \
    ALONE(update, update) ALONE(track, track) \
    ALONE(gather, lookup) ALONE(make_keys, lookup) ALONE(merge_keys, lookup) \
    ALONE(sum_rows, lookup) \
    ALONE(cell_begin, cell) ALONE(cell_reset, cell) ALONE(cell_step, cell) \
    ALONE(cell_begin_back, cell) ALONE(cell_step_back, cell) ALONE(cell_reset_back, cell) \
    ALONE(cell_end_back, cell)
// clang-format on

#define FRL_NAME_BODY(name, kind) FRL_BODY_##name,
typedef enum { FRL_BODIES(FRL_NAME_BODY, FRL_NAME_BODY) FRL_BODY_COUNT } frl_body;

#define FRL_NAME_ARGUMENTS(name, kind) typedef frl_##kind##_arguments frl_arguments_of_##name;
FRL_BODIES(FRL_NAME_ARGUMENTS, FRL_NAME_ARGUMENTS)

#endif
