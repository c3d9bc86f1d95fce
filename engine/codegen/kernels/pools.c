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
    return wrapping_add(total, total > 0 ? count / 2 : -(count / 2)) / count;
}

static inline float average_of_f32(float total, int32_t count)
{
    return total / (float)count;
}

/* `gathered` keeps the totals from turn to turn, and is NULL if one turn makes a row. */
static void pool_T_U(const struct pooling_T *pool, int32_t turn, struct rows image, folded_U *gathered, value_T *out)
{
    const int32_t part = turn % pool->fold.turns;
    const struct taps down = taps_of_row(&pool->down, turn / pool->fold.turns);
    const int32_t y_start = gathered ? greater(part - down.tap, 0) : 0;
    const int32_t y_stop = gathered ? lesser(part - down.tap + 1, down.count) : down.count;
    for (int32_t column = 0; column < pool->across.made; column++) {
        const struct taps across = taps_at(&pool->across, column);
        for (int32_t first = 0; first < pool->channels; first += FOLD_BLOCK) {
            const int32_t count = lesser(FOLD_BLOCK, pool->channels - first), place = column * pool->channels + first;
            folded_U own[FOLD_BLOCK], *totals = gathered ? gathered + place : own;
            for (int32_t c = 0; c < count; c++) {
                totals[c] = part > 0 && gathered ? gathered[place + c] : pool->fold.start;
            }
            for (int32_t y = y_start; y < y_stop; y++) {
                const value_T *pixel = row_of_T(image, down.position + y) + across.position * pool->channels + first;
                for (int32_t c = 0; c < count; c++) {
                    totals[c] = fold_T_U(pool->fold.operation, totals[c], pixel + c, across.count, pool->channels);
                }
            }
            for (int32_t c = 0; c < count && part + 1 == pool->fold.turns; c++) {
                const int is_average = pool->fold.operation != FOLD_GREATEST;
                const folded_U level = is_average ? average_of_U(totals[c], down.count * across.count) : totals[c];
                const folded_U raised = level < pool->lowest ? pool->lowest : level;
                out[place + c] = (value_T)(raised > pool->highest ? pool->highest : raised);
            }
        }
    }
}

struct roots {
    int32_t count;
    float lowest, highest;
};

/* Turns a row of mean squares into that of an L2 pool. */
static void take_roots_f32(const struct roots *roots, int32_t turn, float *out)
{
    (void)turn;
    for (int32_t at = 0; at < roots->count; at++) {
        out[at] = clamp_float(sqrtf(out[at]), roots->lowest, roots->highest);
    }
}
