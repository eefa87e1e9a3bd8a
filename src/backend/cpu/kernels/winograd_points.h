// Winograd's convolution takes a tile of 6 x 6 input cells to 36 "points", where the whole window
// is one multiplication, and from there to 4 x 4 outputs of a 3 x 3 window, or 2 x 2 of a 5 x 5.
//
// Along each axis, rows of numbers are read as polynomials, and the points are their values at 0,
// +a, -a, +b, -b and infinity. With a the root of 1/2 and b that of 2 the rounding errors are
// several times smaller than with the usual 1 and 2.
#ifndef FRL_BACKEND_CPU_KERNELS_WINOGRAD_POINTS_H
#define FRL_BACKEND_CPU_KERNELS_WINOGRAD_POINTS_H

#include "backend/cpu/kernels/vector.h"

enum { SIDE = 6, POINTS = SIDE * SIDE };

#define POINT_A ((float)M_SQRT1_2)
#define POINT_B ((float)M_SQRT2)

FRL_INLINE vector plus_times(vector sum, float factor, vector x) {
    return vector_multiply_add(vector_all(factor), x, sum);
}

// Six input cells, each point taking the polynomial that is zero at the other five.
FRL_INLINE void cells_to_points(vector p[SIDE], const vector x[SIDE]) {
    vector even_a = plus_times(x[4], -2, x[2]), odd_a = plus_times(x[3], -2, x[1]);
    vector even_b = plus_times(x[4], -0.5F, x[2]), odd_b = plus_times(x[3], -0.5F, x[1]);
    p[0] = plus_times(x[0] + x[4], -2.5F, x[2]);
    p[1] = plus_times(even_a, POINT_A, odd_a);
    p[2] = plus_times(even_a, -POINT_A, odd_a);
    p[3] = plus_times(even_b, POINT_B, odd_b);
    p[4] = plus_times(even_b, -POINT_B, odd_b);
    p[5] = plus_times(x[1] + x[5], -2.5F, x[3]);
}

// The values of the polynomial with `count` coefficients, from 2 to 5.
FRL_INLINE void evaluate(vector p[SIDE], const vector *x, int count) {
    vector a[2] = {x[0], x[1]}, b[2] = {x[0], x[1]}; // Its even and its odd part.
#pragma GCC unroll 3
    for (int i = 2; i < count; i++) {
        a[i % 2] = plus_times(a[i % 2], i < 4 ? 0.5F : 0.25F, x[i]);
        b[i % 2] = plus_times(b[i % 2], i < 4 ? 2 : 4, x[i]);
    }
    p[0] = x[0];
    p[1] = plus_times(a[0], POINT_A, a[1]);
    p[2] = plus_times(a[0], -POINT_A, a[1]);
    p[3] = plus_times(b[0], POINT_B, b[1]);
    p[4] = plus_times(b[0], -POINT_B, b[1]);
    p[5] = x[count - 1];
}

// The transpose of that.
FRL_INLINE void collect(vector *x, const vector p[SIDE], int count) {
    const vector a[2] = {p[1] + p[2], p[1] - p[2]}, b[2] = {p[3] + p[4], p[3] - p[4]};
    static const float powers_of_a[] = {1, POINT_A, 0.5F, POINT_A / 2, 0.25F};
    static const float powers_of_b[] = {1, POINT_B, 2, POINT_B * 2, 4};
    x[0] = p[0] + a[0] + b[0];
#pragma GCC unroll 4
    for (int i = 1; i < count; i++) {
        vector sum =
            i == count - 1 ? plus_times(p[5], powers_of_a[i], a[i % 2]) : powers_of_a[i] * a[i % 2];
        x[i] = plus_times(sum, powers_of_b[i], b[i % 2]);
    }
}

// What interpolation divides a point by. The weights bear it, since they are the fewest.
FRL_INLINE float point_scale(int row, int column) {
    static const float scales[SIDE] = {1, -1 / 1.5F, -1 / 1.5F, 1 / 6.F, 1 / 6.F, 1};
    return scales[row] * scales[column];
}

// The two above over a square of `count` x `count`, and points that lie `stride` apart.
FRL_INLINE void evaluate_square(float *to, int64_t stride, vector x[SIDE][SIDE], int count,
                                bool are_weights) {
    vector half[SIDE][SIDE], line[SIDE];
#pragma GCC unroll 5
    for (int row = 0; row < count; row++) evaluate(half[row], x[row], count);
#pragma GCC unroll 6
    for (int column = 0; column < SIDE; column++) {
        vector p[SIDE];
#pragma GCC unroll 5
        for (int row = 0; row < count; row++) line[row] = half[row][column];
        evaluate(p, line, count);
#pragma GCC unroll 6
        for (int row = 0; row < SIDE; row++, to += stride)
            vector_store(to, are_weights ? point_scale(row, column) * p[row] : p[row], LANES);
    }
}

FRL_INLINE void collect_square(vector x[SIDE][SIDE], const float *from, int64_t stride, int count,
                               bool are_weights) {
    vector half[SIDE][SIDE], line[SIDE];
#pragma GCC unroll 6
    for (int column = 0; column < SIDE; column++) {
        vector p[SIDE];
#pragma GCC unroll 6
        for (int row = 0; row < SIDE; row++, from += stride) {
            p[row] = vector_load(from, LANES);
            if (are_weights) p[row] *= point_scale(row, column);
        }
        collect(line, p, count);
#pragma GCC unroll 5
        for (int row = 0; row < count; row++) half[row][column] = line[row];
    }
#pragma GCC unroll 5
    for (int row = 0; row < count; row++) collect(x[row], half[row], count);
}

#endif
