/* Pools. */

#include "folds.h"
#include "windows.h"

#define average_of_U average_of_i32

struct pooling_T {
    struct window down, across;
    int32_t channels;
    struct fold_T fold;
    value_T lowest, highest;
};

/* Halves go away from zero. */
static inline int32_t average_of_i32(int32_t total, int32_t count)
{
    return wrapping_add(total, ((total >> 31) | 1) * (count / 2)) / count;
}

static inline float average_of_f32(float total, int32_t count)
{
    return total / (float)count;
}

/* Of a window with `count` values. */
INLINED value_T pooled_T_U(const struct pooling_T *pool, folded_U total, int32_t count)
{
    const folded_U level = pool->fold.operation == FOLD_GREATEST ? total : average_of_U(total, count);
    return (value_T)limited_U(level, pool->lowest, pool->highest);
}

/* `gathered` keeps the totals from turn to turn, and is NULL if one turn makes a row. */
INLINED void pool_T_U(const struct pooling_T *pool, int32_t turn, struct rows image, folded_U *gathered, value_T *out)
{
    const int32_t is_gathering = pool->fold.turns > 1, part = is_gathering ? turn % pool->fold.turns : 0;
    const int is_last = part + 1 == pool->fold.turns;
    const int32_t operation = pool->fold.operation, channels = pool->channels;
    const struct taps down = taps_of_row(&pool->down, turn / pool->fold.turns);
    const int32_t top = down.position + (is_gathering ? part - down.tap : 0);
    const int32_t full_height = is_gathering ? 1 : pool->down.taps;
    const int32_t height = is_gathering ? part >= down.tap && part < down.tap + down.count : down.count;
    const int has_all_rows = height == full_height && full_height <= FOLD_ROWS;
    const value_T *rows[FOLD_ROWS];
    for (int32_t y = 0; y < lesser(full_height, FOLD_ROWS); y++) {
        rows[y] = row_of_T(image, has_all_rows ? top + y : 0);
    }
    for (int32_t column = 0; column < pool->across.made; column++, out += channels) {
        const struct taps across = taps_at(&pool->across, column);
        const int32_t left = across.position * channels;
        folded_U *totals = is_gathering ? gathered + column * channels : NULL;
        if (has_all_rows && across.count == pool->across.taps && (!is_gathering || (part > 0 && !is_last))) {
            for (int32_t c = 0; c < channels; c++) { /* in the usual case all lengths are constants */
                folded_U total = is_gathering ? totals[c] : pool->fold.start;
                UNROLLED for (int32_t y = 0; y < full_height; y++) {
                    total = fold_T_U(operation, total, rows[y] + left + c, pool->across.taps, channels);
                }
                if (is_gathering) {
                    totals[c] = total;
                } else {
                    out[c] = pooled_T_U(pool, total, full_height * pool->across.taps);
                }
            }
            continue;
        }
        for (int32_t c = 0; c < channels; c++) {
            folded_U total = part > 0 ? totals[c] : pool->fold.start;
            for (int32_t y = 0; y < height; y++) {
                const value_T *pixel = (has_all_rows ? rows[y] : row_of_T(image, top + y)) + left + c;
                for (int32_t x = 0; x < across.count; x++) {
                    total = with_value_U(operation, total, pixel[x * channels]);
                }
            }
            if (is_last) {
                out[c] = pooled_T_U(pool, total, down.count * across.count);
            } else {
                totals[c] = total;
            }
        }
    }
}

/* The rows of a pool's window, or of a reduction, for routines that each go across all of them. */
struct folded_rows {
    struct window down;
    int32_t turns;  /* as in a `struct fold` */
    int32_t height; /* that the routines are made for */
    int32_t repeats_rows; /* they serve for lower windows too, since a greatest value can be taken in twice */
};

/* `finish` makes a row from a list of rows. Where totals are gathered, it makes it from them instead, after `begin` has
 * taken in the first row and `take` each further one. */
INLINED void fold_by_routines_T(const struct folded_rows *fold, int32_t turn, struct rows image, int32_t *gathered,
                                loop begin, loop take, loop finish, value_T *out)
{
    const struct taps down = taps_of_row(&fold->down, turn / fold->turns);
    const value_T *rows[FOLD_ROWS];
    if (down.count != fold->height && !fold->repeats_rows) {
        return;
    }
    if (fold->turns == 1) {
        for (int32_t y = 0; y < fold->height; y++) {
            rows[y] = row_of_T(image, down.position + lesser(y, down.count - 1));
        }
        finish(out, rows, NULL, NULL);
        return;
    }
    const int32_t y = turn % fold->turns - down.tap;
    if (y >= 0 && y < down.count) {
        rows[0] = row_of_T(image, down.position + y);
        (y == 0 ? begin : take)(gathered, rows, gathered, NULL);
    }
    if ((turn + 1) % fold->turns == 0) {
        finish(out, NULL, gathered, NULL);
    }
}

struct roots {
    int32_t count;
    float lowest, highest;
};

/* Turns a row of mean squares into that of an L2 pool. */
INLINED void take_roots_f32(const struct roots *roots, int32_t turn, float *out)
{
    (void)turn;
    for (int32_t at = 0; at < roots->count; at++) {
        out[at] = clamp_float(sqrtf(out[at]), roots->lowest, roots->highest);
    }
}
