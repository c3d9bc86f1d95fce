/* Pools. */

#include "common.h"

/* How a window slides along one axis. */
struct window {
    int32_t length; /* of the input */
    int32_t made;   /* of the output */
    int32_t taps, stride, dilation, before, after;
};

struct pool {
    struct window down, across;
    int32_t channels;
};

static void max_pool_T(const struct pool *pool, int32_t turn, struct rows image, value_T *out)
{
    const int32_t first_row = turn / pool->down.made * pool->down.length;
    const int32_t top = turn % pool->down.made * pool->down.stride - pool->down.before;
    const int32_t y_start = greater(top, 0), y_stop = lesser(top + pool->down.taps, pool->down.length);
    for (int32_t column = 0; column < pool->across.made; column++, out += pool->channels) {
        const int32_t left = column * pool->across.stride - pool->across.before;
        const int32_t x_start = greater(left, 0), x_stop = lesser(left + pool->across.taps, pool->across.length);
        for (int32_t y = y_start; y < y_stop; y++) {
            for (int32_t x = x_start; x < x_stop; x++) {
                const value_T *pixel = row_of_T(image, first_row + y) + x * pool->channels;
                for (int32_t c = 0; c < pool->channels; c++) {
                    out[c] = (y == y_start && x == x_start) || pixel[c] > out[c] ? pixel[c] : out[c];
                }
            }
        }
    }
}
