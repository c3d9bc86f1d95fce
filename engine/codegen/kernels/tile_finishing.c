/* The finishing loops of tiles.c in plain C, for any layout of the sums. _T is the output's type, and _U that of the
 * reference's sums. The compiler of the model has proved which way a layer may take. */

#include "tiles.h"
#include "weighted.h"

/* What the four words of each channel hold. */
#define WAY_STRAIGHT 0 /* a slope, a shift, and 64 bits that are added to the product */

#define WAY_BENT 1 /* a slope, a shift, the bias, and the upper word of the half; negative halves round down */

#define WAY_GENERAL 2 /* a multiplier, a shift, and 64 bits of bias */

INLINED int64_t joined_words(uint32_t lower, int32_t upper)
{
    return (int64_t)(lower | (uint64_t)(uint32_t)upper << 32);
}

INLINED int32_t level_by_way_T_U(int way, int32_t sum, const int32_t *words, int32_t zero)
{
    int64_t addend = joined_words((uint32_t)words[2], words[3]);
    if (way == WAY_GENERAL) {
        return level_of_U((weighted_U)sum, (value_U)addend, words, 0, zero);
    }
    if (way == WAY_BENT) {
        sum = wrapping_add(sum, words[2]);
        addend = joined_words(((uint32_t)sum & 0x80000000u) | 0x40000000u, words[3] + (sum >> 31));
    }
    return ((int32_t)((addend + (int64_t)sum * words[0]) >> 32) >> words[1]) + zero;
}

INLINED void finish_pixels_T_U(value_T *out, const int32_t *sums, const int32_t *factors, const struct tile *tile,
                               int way, int32_t lowest, int32_t highest)
{
    const struct sum_layout *layout = &tile->sums;
    const int32_t zero = tile->zero, step = layout->channel_step, *end = factors + 4 * tile->channels;
    for (int32_t pixel = 0, set = 0, within = 0; pixel < tile->pixels; pixel++, within++) {
        if (within == layout->pixels) set++, within = 0;
        const int32_t *words = factors, *sum = sums + set * layout->set_step + within * layout->pixel_step;
        value_T *to = out + pixel * tile->out_pitch;
        for (;; sum += step) {
            *to++ = (value_T)clamp(level_by_way_T_U(way, *sum, words, zero), lowest, highest);
            if ((words += 4) == end) break;
        }
    }
}

INLINED void finish_tile_T_U(void *to, const void *from, const void *with, const void *details, int way)
{
    const struct tile *tile = (const struct tile *)details;
    const int32_t *sums = (const int32_t *)from, *factors = (const int32_t *)with;
    const int32_t most = sizeof(value_T) == 1 ? INT8_MAX : INT16_MAX; /* constant limits are quicker */
    if (tile->lowest == ~most && tile->highest == most) {
        finish_pixels_T_U((value_T *)to, sums, factors, tile, way, ~most, most);
    } else {
        finish_pixels_T_U((value_T *)to, sums, factors, tile, way, tile->lowest, tile->highest);
    }
}

static void finish_straight_T_U(void *out, const void *sums, const void *factors, const void *details)
{
    finish_tile_T_U(out, sums, factors, details, WAY_STRAIGHT);
}

static void finish_bent_T_U(void *out, const void *sums, const void *factors, const void *details)
{
    finish_tile_T_U(out, sums, factors, details, WAY_BENT);
}

static void finish_general_T_U(void *out, const void *sums, const void *factors, const void *details)
{
    finish_tile_T_U(out, sums, factors, details, WAY_GENERAL);
}
