/* What the kernels share that work element by element. */

#ifndef MEMPLAN_ELEMENTS_H
#define MEMPLAN_ELEMENTS_H

#include "fixed_point.h"

#define row_of_u8 row_of_T

static inline const void *any_row(struct rows tensor, int32_t row)
{
    return row_of_u8(tensor, row);
}

struct elements {
    int32_t count; /* in a row */
};

/* How a wide result becomes a stored one. */
struct narrowing {
    struct factor factor;
    int32_t zero_point, lowest, highest;
};

INLINED int32_t narrowed(int32_t value, const struct narrowing *to)
{
    return clamp(wrapping_add(scaled_by(value, to->factor), to->zero_point), to->lowest, to->highest);
}

INLINED int32_t within_16_bits(int32_t value)
{
    return clamp(value, INT16_MIN, INT16_MAX);
}

/* Of a value above 0. */
static inline int32_t leading_zeros(uint32_t value)
{
#if defined(__GNUC__) && __SIZEOF_INT__ == 4
    return __builtin_clz(value);
#else
    int32_t count = 0;
    for (; value < 0x80000000u; value <<= 1) {
        count++;
    }
    return count;
#endif
}

/* Of a value of at least 0. */
static inline int32_t saturating_shift_left(int32_t value, int32_t bits)
{
    return value > (INT32_MAX >> bits) ? INT32_MAX : wrapping_shift_left(value, bits);
}

/* 1 / x for x from 1 to 2, both with 31 bits after the point: three steps of Newton's method, from the best line. */
static inline int32_t reciprocal_of(uint32_t x)
{
    const int32_t half = (int32_t)(x >> 1), one = 1 << 29;
    int32_t twice = 1515870810 + high_product(half, -1010580540); /* 48/17 - 32/17 half, with 29 bits after the point */
    UNROLLED for (int32_t step = 0; step < 3; step++) {
        twice += 4 * high_product(twice, one - high_product(half, twice));
    }
    return saturating_shift_left(twice, 1);
}

/* A function of an int16, between 513 points that lie 128 apart. */
static inline int32_t between_points(const int16_t *points, int32_t x)
{
    const int16_t *below = points + ((x + 32768) >> 7);
    return (int16_t)(below[0] + (((int16_t)(below[1] - below[0]) * (x & 127) + 64) >> 7));
}

/* Takes an int16 to the unit of the two functions below, which is 1 / 12288. */
struct sigmoid_unit {
    int32_t multiplier, shift;
};

static inline int32_t in_sigmoid_units(int32_t value, struct sigmoid_unit unit)
{
    return (value * unit.multiplier + (int32_t)(((uint32_t)1 << unit.shift) >> 1)) >> unit.shift;
}

/* `sigmoid` holds 65536 / (1 + exp(-k / 24)). The result has 15 bits after the point. */
static inline int32_t fixed_logistic(const uint16_t *sigmoid, int32_t x)
{
    const int32_t size = x < 0 ? -x : x, k = size >> 9;
    const int32_t fine = k < 255 ? sigmoid[k] * 512 + (sigmoid[k + 1] - sigmoid[k]) * (size & 511) : 32767 * 1024;
    const int32_t upper = (fine + 512) >> 10;
    return x < 0 ? 32768 - upper : upper;
}

/* tanh(x) is 2 logistic(2 x) - 1. */
static inline int32_t fixed_tanh(const uint16_t *sigmoid, int32_t x)
{
    const int32_t size = x < 0 ? -x : x, k = size >> 8;
    const int32_t fine = k < 255 ? sigmoid[k] * 256 + (sigmoid[k + 1] - sigmoid[k]) * (size & 255) : 65535 * 256;
    const int32_t upper = ((fine + 128) >> 8) - 32768;
    return x < 0 ? -upper : upper;
}

static inline float float_logistic(float x)
{
    return x < -9.0f ? expf(x) : 1.0f / (1.0f + expf(-x));
}

static inline float sum_of_products(const float *a, const float *b, int32_t count)
{
    float sum = 0.0f;
    UNROLLED for (int32_t k = 0; k < count; k++) {
        sum += a[k] * b[k];
    }
    return sum;
}

#endif
