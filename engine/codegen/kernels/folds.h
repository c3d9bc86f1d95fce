/* Folding many values into one total. _T is the type of the values, and _U that of the total. */

#ifndef MEMPLAN_FOLDS_H
#define MEMPLAN_FOLDS_H

#include "fixed_point.h"

#define folded_U folded_i32
#define folded_T folded_i32
#define fold_plus_T fold_plus_i32
#define fold_times_T fold_times_i32
#define with_value_U with_value_T

#define FOLD_SUM 0

#define FOLD_GREATEST 1

#define FOLD_LEAST 2

#define FOLD_PRODUCT 3

#define FOLD_SQUARES 4

/* The most rows of a window that are looked up once for a whole row of the output. */
#define FOLD_ROWS 32

typedef int32_t folded_i32;

typedef float folded_f32;

struct fold_T {
    int32_t operation;
    value_T start;
    int32_t turns; /* for each row of the output; above 1, each takes in one row of the input */
};

static inline int32_t fold_plus_i32(int32_t a, int32_t b)
{
    return wrapping_add(a, b);
}

static inline float fold_plus_f32(float a, float b)
{
    return a + b;
}

static inline int32_t fold_times_i32(int32_t a, int32_t b)
{
    return (int32_t)((uint32_t)a * (uint32_t)b);
}

static inline float fold_times_f32(float a, float b)
{
    return a * b;
}

INLINED folded_T with_value_T(int32_t operation, folded_T total, folded_T value)
{
    switch (operation) {
    case FOLD_SUM: return fold_plus_T(total, value);
    case FOLD_GREATEST: return value > total ? value : total;
    case FOLD_LEAST: return value < total ? value : total;
    case FOLD_PRODUCT: return fold_times_T(total, value);
    default: return fold_plus_T(total, fold_times_T(value, value));
    }
}

/* Takes in `count` values that lie `step` apart. */
INLINED folded_U fold_T_U(int32_t operation, folded_U total, const value_T *values, int32_t count, int32_t step)
{
    for (int32_t at = 0; at + 8 <= count; at += 8) {
        UNROLLED for (int32_t k = 0; k < 8; k++) total = with_value_U(operation, total, values[(at + k) * step]);
    }
    UNROLLED for (int32_t k = count - count % 8; k < count; k++) {
        total = with_value_U(operation, total, values[k * step]);
    }
    return total;
}

#endif
