/* Reductions over some axes. */

#include "folds.h"

#define reduced_U reduced_i32

/* A row of the output comes of `rows` rows of the input, each of shape [outer, far, middle, near, inner].
 * `far` and `near` are the axes that are reduced. */
struct reduced_axes {
    int32_t rows, outer, far, middle, near, inner;
};

/* How a total becomes an element of the output. */
struct total_scaling {
    int32_t divisor;      /* for floats */
    int32_t is_quantized; /* the rest is only for such */
    int32_t offset;
    struct factor factor;
    int32_t zero, lowest, highest;
};

struct reduction_T {
    struct reduced_axes axes;
    struct fold_T fold;
    struct total_scaling scaling;
};

/* Within a row, where the values for one position along `outer` and `middle` start, at one index along `far`. */
INLINED int32_t reduced_start(const struct reduced_axes *axes, int32_t kept, int32_t far)
{
    return ((kept / axes->middle * axes->far + far) * axes->middle + kept % axes->middle) * axes->near * axes->inner;
}

INLINED int32_t reduced_i32(const struct total_scaling *scaling, int32_t total)
{
    if (!scaling->is_quantized) {
        return total;
    }
    total = scaled_by(wrapping_add(total, scaling->offset), scaling->factor);
    return clamp(wrapping_add(total, scaling->zero), scaling->lowest, scaling->highest);
}

static inline float reduced_f32(const struct total_scaling *scaling, float total)
{
    return total / (float)scaling->divisor;
}

/* `gathered` keeps the totals from turn to turn, and is NULL if one turn makes a row. */
INLINED void reduce_T_U(const struct reduction_T *reduction, int32_t turn, struct rows in, folded_U *gathered,
                        value_T *out)
{
    const struct reduced_axes *axes = &reduction->axes;
    const int32_t part = turn % reduction->fold.turns, rows = axes->rows / reduction->fold.turns;
    const value_T *first_row = row_of_T(in, turn * rows);
    for (int32_t kept = 0; kept < axes->outer * axes->middle; kept++) {
        for (int32_t c = 0; c < axes->inner; c++) {
            const int32_t place = kept * axes->inner + c;
            folded_U total = part > 0 ? gathered[place] : reduction->fold.start;
            for (int32_t y = 0; y < rows; y++) {
                const value_T *row = y == 0 ? first_row : row_of_T(in, turn * rows + y);
                for (int32_t far = 0; far < axes->far; far++) {
                    const value_T *values = row + reduced_start(axes, kept, far) + c;
                    total = fold_T_U(reduction->fold.operation, total, values, axes->near, axes->inner);
                }
            }
            if (part + 1 < reduction->fold.turns) {
                gathered[place] = total;
            } else {
                out[place] = (value_T)reduced_U(&reduction->scaling, total);
            }
        }
    }
}

/* Only one axis is reduced, so `far` is 1, and so is one of `rows` and `near`. */
struct extreme_search {
    struct reduced_axes axes;
    int32_t seeks_greatest;
};

/* Gives the index of the greatest or the least value, and of equal ones the first. */
INLINED void find_extreme_T_U(const struct extreme_search *search, int32_t turn, struct rows in, value_U *out)
{
    const struct reduced_axes *axes = &search->axes;
    for (int32_t kept = 0; kept < axes->outer * axes->middle; kept++) {
        const int32_t start = reduced_start(axes, kept, 0);
        for (int32_t offset = start; offset < start + axes->inner; offset++, out++) {
            value_T best = row_of_T(in, turn * axes->rows)[offset];
            *out = 0;
            for (int32_t row = 0; row < axes->rows; row++) {
                const value_T *values = row_of_T(in, turn * axes->rows + row) + offset;
                for (int32_t near = 0; near < axes->near; near++) {
                    const value_T value = values[near * axes->inner];
                    if (search->seeks_greatest ? value > best : value < best) {
                        best = value;
                        *out = (value_U)(row + near);
                    }
                }
            }
        }
    }
}
