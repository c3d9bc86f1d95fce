/* Scaling by a real number in integers, with the roundings of TensorFlow Lite's reference kernels. */

#ifndef MEMPLAN_FIXED_POINT_H
#define MEMPLAN_FIXED_POINT_H

#include "common.h"

#define limited_U limited_i32

/* Stands for multiplier * 2^(shift - 31). */
struct factor {
    int32_t multiplier, shift;
};

static inline int32_t wrapping_add(int32_t a, int32_t b)
{
    return (int32_t)((uint32_t)a + (uint32_t)b);
}

static inline int32_t wrapping_shift_left(int32_t value, int32_t bits)
{
    return (int32_t)((uint32_t)value << bits);
}

/* Of two fractions with 31 bits after the point, of which at most one is INT32_MIN. Halves go up. */
static inline int32_t high_product(int32_t a, int32_t b)
{
    return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
}

/* Divides by 2^bits, for 0 to 31 bits. Halves go away from zero. */
static inline int32_t shift_rounding(int32_t value, int32_t bits)
{
    const uint32_t mask = ((uint32_t)1 << bits) - 1;
    return (value >> bits) + (((uint32_t)value & mask) > (mask >> 1) + (value < 0));
}

/* The reference rounds twice: `high_product`, and then `shift_rounding`. One sum can hold both of their halves. */
INLINED int32_t rescale_i32(int32_t value, int32_t multiplier, int32_t shift)
{
    if (shift >= 0) {
        return high_product(wrapping_shift_left(value, shift), multiplier);
    }
    const int32_t bits = -shift - 1; /* beyond the upper word, and at most 31 */
    const uint32_t half = ((uint32_t)1 << bits) + (uint32_t)(value >> 31);
    return (int32_t)(((int64_t)value * multiplier + (int64_t)((uint64_t)half << 31 | 1 << 30)) >> 32) >> bits;
}

/* A wide sum leaves room for only 16 bits of the multiplier. It rounds once, and halves go up. */
INLINED int32_t rescale_i64(int64_t value, int32_t multiplier, int32_t shift)
{
    const int32_t narrow = multiplier < 0x7FFF0000 ? (multiplier + 0x8000) >> 16 : 0x7FFF;
    const uint64_t product = (uint64_t)value * (uint64_t)narrow + ((uint64_t)1 << (14 - shift));
    return (int32_t)((int64_t)product >> (15 - shift));
}

INLINED int32_t scaled_by(int32_t value, struct factor by)
{
    return rescale_i32(value, by.multiplier, by.shift);
}

INLINED int32_t clamp(int32_t value, int32_t lowest, int32_t highest)
{
#if defined(__ARM_FEATURE_SAT) && defined(__GNUC__) && __GNUC__ >= 10 /* which misses this instruction in loops */
    if (__builtin_constant_p(lowest ^ highest) && lowest == ~highest) {
        if (highest == INT8_MAX) return __builtin_arm_ssat(value, 8);
        if (highest == INT16_MAX) return __builtin_arm_ssat(value, 16);
    }
#endif
    return lesser(greater(value, lowest), highest);
}

/* NaN stays NaN. */
static inline float clamp_float(float value, float lowest, float highest)
{
    return value < lowest ? lowest : value > highest ? highest : value;
}

/* By the type of a sum. */
#define limited_i32 clamp

#define limited_i64 clamp

#define limited_f32 clamp_float

#endif
