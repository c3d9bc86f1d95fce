/* Resizing images. Tables say where each row and each column of the output comes from. */

#include "common.h"

#define blended_U blended_i32
#define share_T share_i8

struct resizing {
    int32_t in_height, height, width, channels;
    int32_t whole_share; /* that two neighbours have together */
};

/* `copy_pixel` may be NULL. */
INLINED void resize_nearest_T(const struct resizing *size, int32_t turn, struct rows image, const int32_t *rows,
                              const int32_t *columns, loop copy_pixel, value_T *out)
{
    const value_T *row = row_of_T(image, turn / size->height * size->in_height + rows[turn % size->height]);
    for (int32_t x = 0; x < size->width; x++, out += size->channels) {
        if (copy_pixel) {
            copy_pixel(out, row + columns[x] * size->channels, NULL, NULL);
        } else {
            memcpy(out, row + columns[x] * size->channels, (size_t)size->channels * sizeof *out);
        }
    }
}

/* The weight of the second of two neighbours. Integers have 10 bits after the point. */
typedef int32_t share_i8;

typedef int32_t share_i16;

typedef float share_f32;

/* The shares of four neighbours, from the top left to the bottom right, and the step from left to right. */
struct blend_T {
    share_T shares[4];
    int32_t next;
};

/* Halves go away from zero. */
static inline int32_t blended_i32(const int32_t *shares, int32_t a, int32_t b, int32_t c, int32_t d)
{
    const int32_t sum = a * shares[0] + b * shares[1] + c * shares[2] + d * shares[3];
    return (sum + (sum >> 31) + (1 << 19)) >> 20;
}

static inline int32_t blended_i64(const int32_t *shares, int64_t a, int64_t b, int64_t c, int64_t d)
{
    const int64_t sum = a * shares[0] + b * shares[1] + c * shares[2] + d * shares[3];
    return (int32_t)((sum + (sum >> 63) + (1 << 19)) >> 20);
}

static inline float blended_f32(const float *shares, float a, float b, float c, float d)
{
    return a * shares[0] + c * shares[2] + b * shares[1] + d * shares[3];
}

/* The tables name the first of two neighbours. The second is the next one, unless its share is 0.
 * `blend_pixel` may be NULL. */
INLINED void resize_bilinear_T_U(const struct resizing *size, int32_t turn, struct rows image, const int32_t *rows,
                                 const int32_t *columns, const share_T *row_shares, const share_T *column_shares,
                                 loop blend_pixel, value_T *out)
{
    const int32_t y = turn % size->height, top = turn / size->height * size->in_height + rows[y];
    const value_T *upper = row_of_T(image, top), *lower = row_of_T(image, top + (row_shares[y] != 0));
    const share_T whole = (share_T)size->whole_share, down = row_shares[y], up = whole - down;
    for (int32_t x = 0; x < size->width; x++, out += size->channels) {
        const share_T right = column_shares[x], left = whole - right;
        const int32_t next = right != 0 ? size->channels : 0;
        const struct blend_T blend = {{up * left, up * right, down * left, down * right}, next};
        const value_T *a = upper + columns[x] * size->channels, *b = a + next;
        const value_T *c = lower + columns[x] * size->channels, *d = c + next;
        if (blend_pixel) {
            blend_pixel(out, a, c, &blend);
            continue;
        }
        for (int32_t k = 0; k < size->channels; k++) {
            out[k] = (value_T)blended_U(blend.shares, a[k], b[k], c[k], d[k]);
        }
    }
}
