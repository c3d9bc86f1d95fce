/* Resizing images. Tables say where each row and each column of the output comes from. */

#include "common.h"

#define blended_U blended_i32
#define share_U share_i32

struct resizing {
    int32_t in_height, height, width, channels;
};

static void resize_nearest_T(const struct resizing *size, int32_t turn, struct rows image, const int32_t *rows,
                             const int32_t *columns, value_T *out)
{
    const value_T *row = row_of_T(image, turn / size->height * size->in_height + rows[turn % size->height]);
    for (int32_t x = 0; x < size->width; x++, out += size->channels) {
        memcpy(out, row + columns[x] * size->channels, (size_t)size->channels * sizeof *out);
    }
}

/* The weight of the second of two neighbours. Integers have 10 bits after the point. */
typedef int32_t share_i32;

typedef int32_t share_i64;

typedef float share_f32;

/* Of four neighbours, from the top left to the bottom right. Halves go away from zero. */
static inline int32_t blended_i32(int32_t a, int32_t b, int32_t c, int32_t d, int32_t down, int32_t across)
{
    const int32_t top = a * 1024 + (b - a) * across, bottom = c * 1024 + (d - c) * across;
    const int32_t sum = top * 1024 + (bottom - top) * down;
    return (sum + (sum > 0 ? 1 << 19 : -(1 << 19))) / (1 << 20);
}

static inline int32_t blended_i64(int32_t a, int32_t b, int32_t c, int32_t d, int32_t down, int32_t across)
{
    const int64_t top = a * 1024 + (b - a) * across, bottom = c * 1024 + (d - c) * across;
    const int64_t sum = top * 1024 + (bottom - top) * down;
    return (int32_t)((sum + (sum > 0 ? 1 << 19 : -(1 << 19))) / (1 << 20));
}

static inline float blended_f32(float a, float b, float c, float d, float down, float across)
{
    return a * (1 - down) * (1 - across) + c * down * (1 - across) + b * (1 - down) * across + d * down * across;
}

/* The tables name the first of two neighbours. The second is the next one, unless its share is 0. */
static void resize_bilinear_T_U(const struct resizing *size, int32_t turn, struct rows image, const int32_t *rows,
                                const int32_t *columns, const share_U *row_shares, const share_U *column_shares,
                                value_T *out)
{
    const int32_t y = turn % size->height, top = turn / size->height * size->in_height + rows[y];
    const value_T *upper = row_of_T(image, top), *lower = row_of_T(image, top + (row_shares[y] != 0));
    for (int32_t x = 0; x < size->width; x++) {
        const share_U down = row_shares[y], across = column_shares[x];
        const int32_t left = columns[x] * size->channels, next = across != 0 ? size->channels : 0;
        for (int32_t at = left; at < left + size->channels; at++) {
            *out++ = (value_T)blended_U(upper[at], upper[at + next], lower[at], lower[at + next], down, across);
        }
    }
}
