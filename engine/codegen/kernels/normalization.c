/* Scaling vectors to the length 1. */

#include "fixed_point.h"

#define unit_vector_T unit_vector_i8

struct normalization {
    int32_t vectors, depth; /* in a row, and the length of each */
    int32_t zero;
};

static inline void unit_vector_f32(const struct normalization *shape, const float *values, float *out)
{
    float length = 0;
    for (int32_t at = 0; at < shape->depth; at++) {
        length += values[at] * values[at];
    }
    length = sqrtf(length);
    for (int32_t at = 0; at < shape->depth; at++) {
        out[at] = values[at] / (length < 1e-6f ? 1e-6f : length);
    }
}

/* 1 / sqrt(square), as five of Newton's steps from 1 give it with 28 bits after the point. */
static inline struct factor inverse_length(int32_t square)
{
    struct factor result = {INT32_MAX, 0};
    int32_t estimate = 1 << 28, shift = -11;
    if (square <= 1) {
        return result;
    }
    for (; square >= 1 << 29; square /= 4) shift--;
    for (; square < 1 << 27; square *= 4) shift++;
    for (int32_t step = 0, half = shift_rounding(square >> 1, 1); step < 5; step++) {
        const int32_t cube = high_product(high_product(estimate, estimate), estimate) * 64;
        estimate = (high_product(3 << 27, estimate) - high_product(half, cube)) * 8;
    }
    result.multiplier = wrapping_shift_left(high_product(estimate, 1518500250 /* sqrt(1/2) */), greater(shift, 0));
    result.shift = lesser(shift, 0);
    return result;
}

/* The output counts in steps of 1/128. */
static inline void unit_vector_i8(const struct normalization *shape, const int8_t *values, int8_t *out)
{
    int32_t square = 0;
    for (int32_t at = 0; at < shape->depth; at++) {
        square = wrapping_add(square, (values[at] - shape->zero) * (values[at] - shape->zero));
    }
    const struct factor inverse = inverse_length(square);
    for (int32_t at = 0; at < shape->depth; at++) {
        const int32_t level = rescale_i32(values[at] - shape->zero, inverse.multiplier, inverse.shift + 7);
        out[at] = (int8_t)clamp(level, INT8_MIN, INT8_MAX);
    }
}

INLINED void normalize_T(const struct normalization *shape, int32_t turn, struct rows in, value_T *out)
{
    const value_T *values = row_of_T(in, turn);
    for (int32_t at = 0; at < shape->vectors * shape->depth; at += shape->depth) {
        unit_vector_T(shape, values + at, out + at);
    }
}
