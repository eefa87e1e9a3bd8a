// The 16-bit types, over every value and every boundary between two.
#include "support/support.h"

#include "tensor/half.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

typedef struct {
    const char *name;
    ferrule_dtype dtype;
    int fraction_bits, bias, infinity;
} format;

static const format formats[] = {{"float16", FERRULE_FLOAT16, 10, 15, 0x7C00},
                                 {"bfloat16", FERRULE_BFLOAT16, 7, 127, 0x7F80}};

// IEEE 754's formula. For infinity it gives the power of two that would have come next.
static double defined_value(const format *row, int bits) {
    int exponent = bits >> row->fraction_bits, one = 1 << row->fraction_bits;
    return ldexp(bits % one + (exponent ? one : 0),
                 (exponent ? exponent : 1) - row->bias - row->fraction_bits);
}

static void expect_narrows(const format *row, double value, int bits) {
    EXPECT(frl_half_narrow(row->dtype, value) == bits &&
               frl_half_narrow(row->dtype, -value) == (bits | 0x8000),
           "%a gave %04x, not %04x", value, frl_half_narrow(row->dtype, value), bits);
}

static void check_widening(const format *row) {
    for (int bits = 0; bits < 0x10000; bits++) {
        int magnitude = bits & 0x7FFF;
        float value = frl_half_widen(row->dtype, (uint16_t)bits);
        if (magnitude > row->infinity) {
            assert_true(isnan(value));
            assert_true((frl_half_narrow(row->dtype, value) & 0x7FFF) > row->infinity);
            continue;
        }
        double wanted = magnitude == row->infinity ? INFINITY : defined_value(row, magnitude);
        EXPECT(fabsf(value) == wanted && !signbit(value) == (bits < 0x8000), "%04x gave %a", bits,
               (double)value);
        expect_narrows(row, wanted, magnitude);
    }
}

// A double just off a tie would land on it as a float.
static void check_rounding(const format *row) {
    for (int bits = 0; bits < row->infinity; bits++) {
        double tie = (defined_value(row, bits) + defined_value(row, bits + 1)) / 2;
        expect_narrows(row, nextafter(tie, 0), bits);
        expect_narrows(row, tie, bits + bits % 2);
        expect_narrows(row, nextafter(tie, INFINITY), bits + 1);
    }
    expect_narrows(row, DBL_MAX, row->infinity);
    expect_narrows(row, DBL_MIN, 0);
    expect_narrows(row, DBL_TRUE_MIN, 0);
}

static void conversions_are_exact_or_nearest(void **state) {
    static const int modes[] = {FE_TOWARDZERO, FE_TONEAREST};
    for (size_t i = 0; i < COUNT(modes); i++) {
        assert_int_equal(fesetround(modes[i]), 0);
        check_widening(*state);
        check_rounding(*state);
    }
}

int main(void) {
    return run_rows(conversions_are_exact_or_nearest, formats, COUNT(formats), sizeof *formats);
}
