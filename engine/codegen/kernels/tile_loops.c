/* The loops of tiles.c that gather and multiply, in plain C. The last argument of each is a `struct tile`. */

#include "fixed_point.h"
#include "tiles.h"

/* Two pixels share a word of the patches, and their sums a `pair_sum`. Where the core multiplies into 64 bits quickly,
 * one multiplication serves both: the upper pixel lies 23 bits up, which leaves room for the lower one's sum. */
struct pair_sum {
#if UINTPTR_MAX > 0xFFFFFFFFu || defined(__thumb2__) || (defined(__arm__) && !defined(__thumb__))
#define MEMPLAN_WIDE_PRODUCTS
    int64_t both;
#else
    int32_t lower, upper;
#endif
};

INLINED struct pair_sum no_pair_sum(void)
{
    struct pair_sum sum;
    memset(&sum, 0, sizeof sum);
    return sum;
}

INLINED int32_t pair_of(int32_t lower, int32_t upper)
{
    return lower + upper * (1 << 23);
}

INLINED int32_t lower_of(uint32_t pair)
{
    return (int32_t)(pair << 9) >> 9;
}

INLINED void add_products(struct pair_sum *sum, int32_t pair, int32_t weight)
{
#ifdef MEMPLAN_WIDE_PRODUCTS
    sum->both += (int64_t)pair * weight;
#else
    sum->lower += lower_of((uint32_t)pair) * weight;
    sum->upper += (wrapping_add(pair, 1 << 22) >> 23) * weight;
#endif
}

/* The sums of the upper pixel lie `step` further, and it has none if that is 0. */
INLINED void store_pair(int32_t *to, int32_t step, struct pair_sum sum, int is_further)
{
#ifdef MEMPLAN_WIDE_PRODUCTS
    const int32_t lower = lower_of((uint32_t)sum.both), upper = (int32_t)((sum.both + (1 << 22)) >> 23);
#else
    const int32_t lower = sum.lower, upper = sum.upper;
#endif
    const int32_t before = is_further ? to[0] : 0;
    to[step] = wrapping_add(is_further ? to[step] : 0, upper);
    to[0] = wrapping_add(before, lower);
}

static void gather_pairs(void *patches, const void *image, const void *rows, const void *details)
{
    const struct tile *tile = (const struct tile *)details;
    const struct patches *shape = &tile->patches;
    const int32_t zero = shape->zero, apart = shape->stride * shape->in_channels;
    const int is_dense = shape->dilation == 1 && tile->depth == shape->in_channels;
    int32_t *to = (int32_t *)patches;
    for (int32_t pixel = 0; pixel < shape->count; pixel += 2, to += -shape->products & 3) {
        const int32_t first = shape->first_column + pixel * shape->stride;
        /* Taps whose values lie side by side, for both pixels. */
        const int is_inside = first >= 0 && first + shape->stride + shape->taps <= shape->columns;
        const int32_t joined = is_dense && is_inside ? shape->taps : 1, length = joined * tile->depth;
        for (int32_t y = 0; y < shape->rows; y++) {
            const int32_t row = ((const int32_t *)rows)[y];
            for (int32_t x = 0; x < shape->taps; x += joined) {
                const int32_t column = first + x * shape->dilation, at = row + column * shape->in_channels;
                const int has_lower = row >= 0 && (uint32_t)column < (uint32_t)shape->columns;
                const int has_upper = row >= 0 && (uint32_t)(column + shape->stride) < (uint32_t)shape->columns &&
                                      pixel + 1 < shape->count;
                const int32_t *end = to + length;
                if (has_lower && has_upper) {
                    const int8_t *lower = (const int8_t *)image + at, *upper = lower + apart;
                    do *to++ = pair_of(*lower++, *upper++); while (to != end);
                } else if (has_lower) {
                    const int8_t *lower = (const int8_t *)image + at;
                    do *to++ = pair_of(*lower++, zero); while (to != end);
                } else if (has_upper) {
                    const int8_t *upper = (const int8_t *)image + (at + apart);
                    do *to++ = pair_of(zero, *upper++); while (to != end);
                } else {
                    do *to++ = pair_of(zero, zero); while (to != end);
                }
            }
        }
    }
}

/* One product for each of four channels. */
INLINED void add_to_four(struct pair_sum *sums, int32_t pair, const int8_t *weights)
{
    add_products(&sums[0], pair, weights[0]);
    add_products(&sums[1], pair, weights[1]);
    add_products(&sums[2], pair, weights[2]);
    add_products(&sums[3], pair, weights[3]);
}

/* Four channels. The products come in fours too, filled up with weights of zero. */
INLINED void sum_pairs(int32_t *to, int32_t step, const int32_t *pairs, int32_t count, const int8_t *weights,
                       int is_further)
{
    struct pair_sum sums[4];
    const int32_t *end = pairs + count;
    sums[0] = sums[1] = sums[2] = sums[3] = no_pair_sum();
    do {
        add_to_four(sums, pairs[0], weights);
        add_to_four(sums, pairs[1], weights + 4);
        add_to_four(sums, pairs[2], weights + 8);
        add_to_four(sums, pairs[3], weights + 12);
        pairs += 4, weights += 16;
    } while (pairs != end);
    store_pair(to, step, sums[0], is_further);
    store_pair(to + 1, step, sums[1], is_further);
    store_pair(to + 2, step, sums[2], is_further);
    store_pair(to + 3, step, sums[3], is_further);
}

INLINED void multiply_all_pairs(void *sums, const void *patches, const void *weights, const void *details,
                                int is_further)
{
    const struct tile *tile = (const struct tile *)details;
    const int32_t words = (tile->patches.products + 3) & ~3, pitch = tile->sums.pixel_step;
    const int32_t *pairs = (const int32_t *)patches;
    for (int32_t left = tile->pixels; left > 0; left -= 2, pairs += words) {
        int32_t *own = (int32_t *)sums + (tile->pixels - left) * pitch;
        for (int32_t channel = 0; channel < pitch; channel += 4) {
            const int8_t *four = (const int8_t *)weights + channel * words;
            sum_pairs(own + channel, left > 1 ? pitch : 0, pairs, words, four, is_further);
        }
    }
}

static void multiply_pairs(void *sums, const void *patches, const void *weights, const void *details)
{
    multiply_all_pairs(sums, patches, weights, details, 0);
}

static void multiply_pairs_further(void *sums, const void *patches, const void *weights, const void *details)
{
    multiply_all_pairs(sums, patches, weights, details, 1);
}

/* By column, row and channel, so that the taps of a window follow one another even where windows overlap.
 * Only int8 has padding that is not 0. */
static void gather_columns_T(void *patches, const void *image, const void *rows, const void *details)
{
    const struct tile *tile = (const struct tile *)details;
    const struct patches *shape = &tile->patches;
    const int32_t element = (int32_t)sizeof(value_T), size = tile->depth * element, step = shape->tap_step * element;
    const int32_t *offsets = (const int32_t *)rows, *last = offsets + shape->rows;
    uint8_t *to = (uint8_t *)patches;
    for (int32_t patch = 0; patch < shape->count; patch++) {
        for (int32_t x = 0; x < shape->taps; x++) {
            const int32_t column = shape->first_column + patch * shape->stride + x * shape->dilation;
            const int is_inside = (uint32_t)column < (uint32_t)shape->columns;
            for (const int32_t *row = offsets; row != last; row++, to += step) {
                if (is_inside && *row >= 0) {
                    const uint8_t *from = (const uint8_t *)image + (*row + column * shape->in_channels * element);
                    int32_t at = 0;
                    for (; at + 8 <= size; at += 8) memcpy(to + at, from + at, 8);
                    for (; at < size; at++) to[at] = from[at];
                } else {
                    memset(to, shape->zero, (size_t)size);
                }
            }
        }
    }
}

/* Sums are unsigned, since those of the reference may wrap. */
INLINED void multiply_all_singles_T(void *all_sums, const void *patches, const void *all_weights, const void *details,
                                    int is_further)
{
    const struct tile *tile = (const struct tile *)details;
    const int32_t products = tile->patches.products;
    for (int32_t pixel = 0; pixel < tile->pixels; pixel++) {
        const value_T *patch = (const value_T *)patches + pixel * tile->patches.window_step, *end = patch + products;
        const int8_t *weights = (const int8_t *)all_weights;
        uint32_t *sums = (uint32_t *)all_sums + pixel * tile->sums.pixel_step;
        int32_t left = tile->channels;
        for (; left >= 4; left -= 4, sums += 4) {
            uint32_t a = 0, b = 0, c = 0, d = 0;
            if (is_further) a = sums[0], b = sums[1], c = sums[2], d = sums[3];
            UNROLLED
            for (const value_T *value = patch; value != end; value++, weights += 4) {
                a += (uint32_t)(*value * weights[0]), b += (uint32_t)(*value * weights[1]);
                c += (uint32_t)(*value * weights[2]), d += (uint32_t)(*value * weights[3]);
            }
            sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d;
        }
        for (; left > 0; left--, sums++) {
            uint32_t sum = is_further ? *sums : 0;
            UNROLLED
            for (const value_T *value = patch; value != end; value++) sum += (uint32_t)(*value * *weights++);
            *sums = sum;
        }
    }
}

static void multiply_singles_T(void *sums, const void *patches, const void *weights, const void *details)
{
    multiply_all_singles_T(sums, patches, weights, details, 0);
}

static void multiply_singles_further_T(void *sums, const void *patches, const void *weights, const void *details)
{
    multiply_all_singles_T(sums, patches, weights, details, 1);
}

/* Depthwise, eight channels at a time. */
static void multiply_columns_T(void *all_sums, const void *patches, const void *all_weights, const void *details)
{
    const struct tile *tile = (const struct tile *)details;
    const int32_t step = tile->patches.tap_step, products = tile->patches.products;
    int32_t *sums = (int32_t *)all_sums;
    for (int32_t pixel = 0; pixel < tile->pixels; pixel++) {
        const value_T *window = (const value_T *)patches + pixel * tile->patches.window_step;
        const int8_t *weights = (const int8_t *)all_weights;
        for (int32_t channel = 0; channel < step; channel += 8, sums += 8) {
            const value_T *values = window + channel;
            const int8_t *end = weights + 8 * products;
            int32_t a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0;
            for (;; values += step) {
                a += values[0] * weights[0], b += values[1] * weights[1], c += values[2] * weights[2];
                d += values[3] * weights[3], e += values[4] * weights[4], f += values[5] * weights[5];
                g += values[6] * weights[6], h += values[7] * weights[7];
                if ((weights += 8) == end) break;
            }
            sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d, sums[4] = e, sums[5] = f, sums[6] = g, sums[7] = h;
        }
    }
}
