// Normalisation of each channel. What depends on the channel alone is worked out once, in scratch.
#include "backend/cpu/kernels/columns.h"
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/tail.h"
#include "backend/cpu/mask.h"

enum { X, MEAN, VARIANCE, MOMENTS_MASK = 1, GRADIENT_MASK = 7 };

static frl_row_mask mask_in(const frl_call *call, int operand) {
    return frl_row_mask_of(call, operand, frl_tensor_rows(call->inputs[X]));
}

static int64_t channel_bytes(const frl_call *call) {
    return frl_round_up(frl_tensor_channels(call->inputs[X]) * (int64_t)sizeof(float),
                        FRL_ALIGNMENT);
}

static float *per_channel(const frl_call *call, int index) {
    return (float *)((char *)call->scratch + index * channel_bytes(call));
}

static int64_t factors_bytes(const frl_call *call) {
    return 3 * channel_bytes(call);
}

static int64_t sums_bytes(const frl_call *call) {
    return channel_bytes(call) + frl_column_sums_bytes(frl_tensor_rows(call->inputs[X]),
                                                       frl_tensor_channels(call->inputs[X]));
}

static void sum_channels(const frl_call *call, frl_block_function *sum_block) {
    frl_column_sums sums = {call,
                            frl_tensor_rows(call->inputs[X]),
                            frl_tensor_channels(call->inputs[X]),
                            sum_block,
                            {frl_output(call, 0), frl_output(call, 1)}};
    frl_sum_columns(&sums, per_channel(call, 1));
}

static vector inverse_deviation(const frl_call *call, int64_t channel, int64_t count) {
    const frl_normalize_attributes *normalize = call->attributes;
    vector variance = vector_load(frl_input(call, VARIANCE) + channel, count);
    return 1 / vector_square_root(variance + (float)normalize->epsilon);
}

static void moments_block(vector sums[2], const frl_column_sums *job, int64_t first, int64_t end,
                          int64_t column) {
    const int64_t count = job->columns - column;
    const float *x = frl_input(job->call, X) + column;
    const vector guess = vector_load((const float *)job->call->scratch + column, count);
    const frl_row_mask mask = frl_row_mask_of(job->call, MOMENTS_MASK, job->rows);
    vector sum = {0}, squares = {0};
    for (int64_t row = first; row < end; row++) {
        if (!frl_row_is_real(mask, row)) continue;
        vector distance = vector_load(x + row * job->columns, count) - guess;
        sum += distance;
        squares += distance * distance;
    }
    sums[0] = sum;
    sums[1] = squares;
}

// The mean of some rows spread over x. Each is the first real one of its part.
static void guess_mean(float *guess, const frl_call *call) {
    enum { PARTS = 31 }; // Odd, so that they start at different places in an image.
    const int64_t rows = frl_tensor_rows(call->inputs[X]),
                  channels = frl_tensor_channels(call->inputs[X]);
    const frl_row_mask mask = mask_in(call, MOMENTS_MASK);
    int64_t samples[PARTS], count = 0;
    for (int64_t part = 0; part < PARTS; part++) {
        int64_t row = frl_part_start(rows, PARTS, part),
                end = frl_part_start(rows, PARTS, part + 1);
        while (row < end && !frl_row_is_real(mask, row)) row++;
        if (row < end) samples[count++] = row;
    }
    for (int64_t i = 0; i < channels; i += LANES) {
        vector sum = {0};
        for (int64_t sample = 0; sample < count; sample++)
            sum += vector_load(frl_input(call, X) + samples[sample] * channels + i, channels - i);
        vector_store(guess + i, sum / (float)frl_max(count, 1), channels - i);
    }
}

// One pass, about a guess at the mean: squares about zero would lose a variance that is small
// beside the mean.
static void moments(const frl_call *call) {
    const int64_t channels = frl_tensor_channels(call->inputs[X]);
    const float rows = (float)frl_max(
        frl_real_rows(mask_in(call, MOMENTS_MASK), frl_tensor_rows(call->inputs[X])), 1);
    float *guess = per_channel(call, 0), *mean = frl_output(call, 0);
    float *variance = frl_output(call, 1);
    guess_mean(guess, call);
    sum_channels(call, moments_block);
    for (int64_t i = 0; i < channels; i += LANES) {
        vector error = vector_load(mean + i, channels - i) / rows;
        vector squares = vector_load(variance + i, channels - i) / rows;
        vector_store(mean + i, vector_load(guess + i, channels - i) + error, channels - i);
        vector_store(variance + i, vector_at_least(squares - error * error, vector_all(0)),
                     channels - i);
    }
}

// Down a few rows at a time, with what depends on the channel held in registers.
static void normalize_range(const frl_call *call, int64_t first, int64_t end) {
    const int64_t channels = frl_tensor_channels(call->inputs[X]);
    const int64_t block = (channels > 64 ? 4 : 16) * channels;
    const float *x = frl_input(call, X);
    const frl_tail whole = frl_tail_of(call);
    float *y = frl_output(call, 0);
    for (int64_t start = first * channels; start < end * channels; start += block) {
        const int64_t stop = frl_min(start + block, end * channels);
        for (int64_t i = 0, count = channels; count > 0; i += LANES, count -= LANES) {
            const vector mean = vector_load(frl_input(call, MEAN) + i, count);
            const vector scale = vector_load(per_channel(call, 0) + i, count);
            const vector beta = vector_load(frl_input(call, 4) + i, count);
            const frl_tail_lanes tail = frl_tail_at(&whole, i, count);
            for (int64_t at = start + i; at < stop; at += channels) {
                vector result = vector_multiply_add(vector_load(x + at, count) - mean, scale, beta);
                vector_store(y + at, frl_tail_apply(&tail, result, at, count), count);
            }
        }
    }
}

static void normalize(const frl_call *call) {
    const int64_t channels = frl_tensor_channels(call->inputs[X]);
    for (int64_t i = 0; i < channels; i += LANES)
        vector_store(per_channel(call, 0) + i,
                     vector_load(frl_input(call, 3) + i, channels - i) *
                         inverse_deviation(call, i, channels - i),
                     channels - i);
    frl_for_ranges(call, frl_tensor_rows(call->inputs[X]), channels, normalize_range);
}

static void gradient_block(vector sums[2], const frl_column_sums *job, int64_t first, int64_t end,
                           int64_t column) {
    const int64_t count = job->columns - column;
    const float *x = frl_input(job->call, X) + column, *dy = frl_input(job->call, 3) + column;
    const vector mean = vector_load(frl_input(job->call, MEAN) + column, count);
    vector products = {0}, sum = {0};
    for (int64_t row = first; row < end; row++) {
        vector gradient = vector_load(dy + row * job->columns, count);
        products += gradient * (vector_load(x + row * job->columns, count) - mean);
        sum += gradient;
    }
    sums[0] = products;
    sums[1] = sum;
}

static void normalize_sums(const frl_call *call) {
    sum_channels(call, gradient_block);
    float *dgamma = frl_output(call, 0);
    for (int64_t i = 0, channels = frl_tensor_channels(call->inputs[X]); i < channels; i += LANES)
        vector_store(dgamma + i,
                     vector_load(dgamma + i, channels - i) *
                         inverse_deviation(call, i, channels - i),
                     channels - i);
}

// dx = scale * (dy - shift - slope * (x - mean))
enum { SCALE, SHIFT, SLOPE };

static void gradient_range(const frl_call *call, int64_t first, int64_t end) {
    const int64_t channels = frl_tensor_channels(call->inputs[X]);
    const float *x = frl_input(call, X), *mean = frl_input(call, MEAN), *dy = frl_input(call, 3);
    const float *scale = per_channel(call, SCALE), *shift = per_channel(call, SHIFT);
    const float *slope = per_channel(call, SLOPE);
    const bool through_moments = call->inputs[5] != NULL;
    const frl_row_mask mask = mask_in(call, GRADIENT_MASK);
    float *dx = frl_output(call, 0);
    for (int64_t index = first, row = first * channels; index < end; index++, row += channels) {
        if (!frl_row_is_real(mask, index)) {
            memset(dx + row, 0, (size_t)channels * sizeof *dx);
            continue;
        }
        for (int64_t i = 0; i < channels; i += LANES) {
            int64_t count = channels - i;
            vector gradient = vector_load(dy + row + i, count);
            if (through_moments) {
                vector distance = vector_load(x + row + i, count) - vector_load(mean + i, count);
                gradient -= vector_multiply_add(distance, vector_load(slope + i, count),
                                                vector_load(shift + i, count));
            }
            vector_store(dx + row + i, vector_load(scale + i, count) * gradient, count);
        }
    }
}

static void normalize_gradient(const frl_call *call) {
    const int64_t rows = frl_tensor_rows(call->inputs[X]),
                  channels = frl_tensor_channels(call->inputs[X]);
    const float *gamma = frl_input(call, 4), *dgamma = frl_input(call, 5);
    const float *dbeta = frl_input(call, 6);
    const float counted = (float)frl_max(frl_real_rows(mask_in(call, GRADIENT_MASK), rows), 1);
    for (int64_t i = 0; i < channels; i += LANES) {
        int64_t count = channels - i;
        vector inverse = inverse_deviation(call, i, count);
        vector_store(per_channel(call, SCALE) + i, vector_load(gamma + i, count) * inverse, count);
        if (!dgamma) continue;
        vector_store(per_channel(call, SHIFT) + i, vector_load(dbeta + i, count) / counted, count);
        vector_store(per_channel(call, SLOPE) + i,
                     vector_load(dgamma + i, count) * inverse / counted, count);
    }
    frl_for_ranges(call, rows, channels, gradient_range);
}

const frl_kernel FRL_KERNELS(normalize)[] = {
    {&frl_op_moments, moments, sums_bytes},
    {&frl_op_normalize, normalize, channel_bytes},
    {&frl_op_normalize_sums, normalize_sums, sums_bytes},
    {&frl_op_normalize_gradient, normalize_gradient, factors_bytes},
    {0}};
