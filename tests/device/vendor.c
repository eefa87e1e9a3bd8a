// Products and convolutions, written from the definitions in the manuals of BLAS and cuDNN.
#include "device/device.h"

#include <stdlib.h>

static double element(const frl_blas_product *product, const void *values, int64_t index) {
    return product->is_wide ? ((const double *)values)[index] : ((const float *)values)[index];
}

void test_multiply(const frl_blas_product *product) {
    const frl_blas_matrix *a = &product->a, *b = &product->b, *c = &product->c;
    int64_t a_row = a->transposed ? a->leading : 1, a_column = a->transposed ? 1 : a->leading;
    int64_t b_row = b->transposed ? b->leading : 1, b_column = b->transposed ? 1 : b->leading;
    for (int64_t at = 0; at < product->batch * product->n; at++) {
        int64_t matrix = at / product->n, column = at % product->n;
        for (int64_t row = 0; row < product->m; row++) {
            double sum = 0;
            for (int64_t k = 0; k < product->k; k++)
                sum +=
                    element(product, a->values, matrix * a->spacing + row * a_row + k * a_column) *
                    element(product, b->values,
                            matrix * b->spacing + k * b_row + column * b_column);
            int64_t index = matrix * c->spacing + column * c->leading + row;
            if (product->is_wide) {
                ((double *)c->values)[index] = sum;
            } else {
                ((float *)c->values)[index] = (float)sum;
            }
        }
    }
}

static int64_t volume(const int32_t sizes[3]) {
    return (int64_t)sizes[0] * sizes[1] * sizes[2];
}

// The row of x under a tap of a row of y, or -1 in the padding.
static int64_t source_of(const frl_convolution_form *form, int64_t row, int64_t tap) {
    int64_t source = 0, step = 1;
    for (int axis = 2; axis >= 0; axis--) {
        int64_t place = row % form->output[axis] * form->stride[axis] - form->padding[axis] +
                        tap % form->size[axis] * form->dilation[axis];
        if (place < 0 || place >= form->input[axis]) return -1;
        source += place * step;
        step *= form->input[axis];
        row /= form->output[axis];
        tap /= form->size[axis];
    }
    return row * step + source;
}

// One channel of y meets `count` channels of x, through as many weights.
static void meet(double *sums, const frl_convolution_work *work, int64_t x, int64_t filter,
                 int64_t y, int64_t count) {
    const float *xs = (float *)work->x + x, *weights = (float *)work->filters + filter;
    double sum = 0, dy = work->form.pass == FRL_FIND_Y ? 0 : ((float *)work->y)[y];
    if (work->form.pass == FRL_FIND_Y) {
        for (int64_t i = 0; i < count; i++) sum += (double)xs[i] * weights[i];
        sums[y] += sum;
    } else if (work->form.pass == FRL_FIND_X) {
        for (int64_t i = 0; i < count; i++) sums[x + i] += dy * weights[i];
    } else {
        for (int64_t i = 0; i < count; i++) sums[filter + i] += dy * xs[i];
    }
}

void test_convolve(const frl_convolution_work *work) {
    const frl_convolution_form *form = &work->form;
    int64_t rows = form->batch * volume(form->output), taps = volume(form->size);
    int64_t inputs = form->inputs / form->groups, outputs = form->outputs / form->groups;
    const int64_t counts[] = {[FRL_FIND_Y] = rows * form->outputs,
                              [FRL_FIND_X] = form->batch * volume(form->input) * form->inputs,
                              [FRL_FIND_FILTERS] = form->outputs * taps * inputs};
    float *results[] = {
        [FRL_FIND_Y] = work->y, [FRL_FIND_X] = work->x, [FRL_FIND_FILTERS] = work->filters};
    double *sums = calloc((size_t)counts[form->pass], sizeof *sums);
    if (!sums) abort();
    for (int64_t at = 0; at < rows * taps; at++) {
        int64_t row = at / taps, tap = at % taps, source = source_of(form, row, tap);
        for (int64_t group = 0; group < form->groups && source >= 0; group++)
            for (int64_t output = group * outputs; output < (group + 1) * outputs; output++)
                meet(sums, work, source * form->inputs + group * inputs,
                     (output * taps + tap) * inputs, row * form->outputs + output, inputs);
    }
    for (int64_t i = 0; i < counts[form->pass]; i++) results[form->pass][i] = (float)sums[i];
    free(sums);
}
