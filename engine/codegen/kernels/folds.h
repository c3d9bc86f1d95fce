/* Folding many values into one total. _T is the type of the values, and _U that of the total. */

#ifndef MEMPLAN_FOLDS_H
#define MEMPLAN_FOLDS_H

#include "fixed_point.h"

#define folded_U folded_i32
#define fold_plus_U fold_plus_i32
#define fold_times_U fold_times_i32

#define FOLD_SUM 0

#define FOLD_GREATEST 1

#define FOLD_LEAST 2

#define FOLD_PRODUCT 3

#define FOLD_SQUARES 4

/* Totals that are kept at once, unless they are gathered over several turns. */
#define FOLD_BLOCK 16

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

/* Takes in `count` values that lie `step` apart. */
static inline folded_U fold_T_U(int32_t operation, folded_U total, const value_T *values, int32_t count, int32_t step)
{
    const int32_t stop = count * step;
    switch (operation) {
    case FOLD_SUM:
        for (int32_t at = 0; at < stop; at += step) total = fold_plus_U(total, values[at]);
        break;
    case FOLD_GREATEST:
        for (int32_t at = 0; at < stop; at += step) total = values[at] > total ? values[at] : total;
        break;
    case FOLD_LEAST:
        for (int32_t at = 0; at < stop; at += step) total = values[at] < total ? values[at] : total;
        break;
    case FOLD_PRODUCT:
        for (int32_t at = 0; at < stop; at += step) total = fold_times_U(total, values[at]);
        break;
    case FOLD_SQUARES:
        for (int32_t at = 0; at < stop; at += step) total = fold_plus_U(total, fold_times_U(values[at], values[at]));
        break;
    }
    return total;
}

#endif
