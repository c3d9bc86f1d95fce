/* Sums of values times weights. _T is the type of the values, and _U that of the sum and its bias. */

#ifndef MEMPLAN_WEIGHTED_H
#define MEMPLAN_WEIGHTED_H

#include "fixed_point.h"

#define weight_T weight_i8
#define row_of_U row_of_T
#define weighted_U weighted_i32
#define level_U level_i32
#define level_of_U level_of_i32

typedef int8_t weight_i8;

typedef int8_t weight_i16;

typedef float weight_f32;

/* Unsigned, since it may wrap. */
typedef uint32_t weighted_i32;

typedef int64_t weighted_i64;

typedef float weighted_f32;

/* A result before it is limited to the output's range. */
typedef int32_t level_i32;

typedef int32_t level_i64;

typedef float level_f32;

static inline const weight_T *weights_of_T(struct rows weights)
{
    return (const weight_T *)(const void *)weights.start;
}

/* How a sum becomes an element of the output. */
struct finishing_T {
    int32_t factor_step; /* from one channel's multiplier and shift to the next; 0 if all share them */
    value_T zero, lowest, highest;
};

INLINED level_i32 level_of_i32(weighted_i32 sum, int32_t bias, const int32_t *factors, int32_t at, int32_t zero)
{
    return wrapping_add(rescale_i32((int32_t)(sum + (uint32_t)bias), factors[at], factors[at + 1]), zero);
}

INLINED level_i64 level_of_i64(weighted_i64 sum, int64_t bias, const int32_t *factors, int32_t at, int32_t zero)
{
    return wrapping_add(rescale_i64((int64_t)((uint64_t)sum + (uint64_t)bias), factors[at], factors[at + 1]), zero);
}

static inline level_f32 level_of_f32(weighted_f32 sum, float bias, const int32_t *factors, int32_t at, float zero)
{
    (void)factors, (void)at, (void)zero;
    return sum + bias;
}

INLINED value_T finished_T_U(
    const struct finishing_T *finishing, weighted_U sum, value_U bias, const int32_t *factors, int32_t channel)
{
    const level_U level = level_of_U(sum, bias, factors, channel * finishing->factor_step, finishing->zero);
    return (value_T)limited_U(level, finishing->lowest, finishing->highest);
}

/* Where it could, the compiler of the model has moved `zero` into the bias. */
static inline int32_t centred_T(value_T value, value_T zero)
{
    return value - zero;
}

static inline float centred_f32(float value, float zero)
{
    (void)zero;
    return value;
}

/* Adds to `sum`. */
INLINED weighted_U dot_T_U(weighted_U sum, const value_T *values, value_T zero, const weight_T *weights, int32_t count)
{
    for (int32_t at = 0; at < count; at++) {
        sum += (weighted_U)centred_T(values[at], zero) * (weighted_U)weights[at];
    }
    return sum;
}

/* Adds one value, times four weights that lie `step` apart, to four sums. */
INLINED void add_to_four_T_U(weighted_U *sums, level_U value, const weight_T *weights, int32_t step)
{
    UNROLLED for (int32_t c = 0; c < 4; c++) sums[c] += (weighted_U)value * (weighted_U)weights[c * step];
}

/* As `dot`, to four sums whose weights lie `step` apart. Each value is then loaded only once. */
INLINED void four_dots_T_U(
    weighted_U *sums, const value_T *values, value_T zero, const weight_T *weights, int32_t step, int32_t count)
{
    weighted_U own[4] = {sums[0], sums[1], sums[2], sums[3]};
    for (const value_T *end = values + (count & ~3); values != end; values += 4, weights += 4) {
        UNROLLED for (int32_t at = 0; at < 4; at++) {
            add_to_four_T_U(own, centred_T(values[at], zero), weights + at, step);
        }
    }
    for (int32_t at = 0; at < (count & 3); at++) {
        add_to_four_T_U(own, centred_T(values[at], zero), weights + at, step);
    }
    UNROLLED for (int32_t c = 0; c < 4; c++) sums[c] = own[c];
}

#endif
