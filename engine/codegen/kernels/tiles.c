/* Integer convolutions and products of matrices, a tile of a few pixels at a time. The loops do all the work:
 * `gather` copies the inputs into patches, `multiply` sums them times the weights, and `finish` scales the sums. */

#include "fixed_point.h"
#include "tiles.h"
#include "windows.h"

struct filter_rows {
    struct window down;
    int32_t count, zero;
};

/* Of numbers that are not negative, for which it is quicker. */
INLINED int32_t remainder_of(int32_t number, int32_t divisor)
{
    return (int32_t)((uint32_t)number % (uint32_t)divisor);
}

/* Notes how far into `image` each row of the filter lies, or -1 for padding. */
INLINED void find_rows_T(const struct filter_rows *filter, int32_t turn, struct rows image, int32_t *offsets,
                         value_T *out)
{
    const struct window *down = &filter->down;
    const int32_t made = turn % down->made, end = made + down->before, above = turn / down->made * down->length;
    int32_t row = down->is_transposed ? end / down->stride - filter->count + 1 : made * down->stride - down->before;
    (void)out;
    for (int32_t at = 0; at < filter->count; at++, row += down->dilation) {
        const int has_tap = !down->is_transposed || end - row * down->stride < down->taps;
        const int is_inside = (uint32_t)row < (uint32_t)down->length && has_tap;
        offsets[at] = is_inside ? remainder_of(above + row, image.room) * image.row_bytes : -1;
    }
}

/* Makes the rows of the filter one run of bytes. Word 0 of `notes` is its offset, as of a single row. Where there is
 * padding, or a ring wraps, word 1 is set and a copy follows it. Only int8 has padding that is not 0. */
INLINED void join_rows_T(const struct filter_rows *filter, int32_t turn, struct rows image, int32_t *notes,
                         value_T *out)
{
    const struct window *down = &filter->down;
    const int32_t first = turn % down->made * down->stride - down->before, size = image.row_bytes;
    const int32_t before = clamp(-first, 0, filter->count);
    const int32_t inside = clamp(down->length - first, before, filter->count) - before;
    const int32_t place = remainder_of(turn / down->made * down->length + greater(first, 0), image.room);
    const int32_t unwrapped = lesser(inside, image.room - place);
    uint8_t *copy = (uint8_t *)(notes + 2);
    (void)out;
    notes[1] = unwrapped < filter->count;
    notes[0] = notes[1] ? 0 : place * size;
    if (notes[1]) {
        if (inside < filter->count) memset(copy, filter->zero, (size_t)(filter->count * size));
        memcpy(copy + before * size, image.start + place * size, (size_t)(unwrapped * size));
        memcpy(copy + (before + unwrapped) * size, image.start, (size_t)((inside - unwrapped) * size));
    }
}

/* Tiles side by side that have the same padding. Weights and factors lie in the order in which they are used. */
struct tiles {
    int32_t count;
    int32_t in_start, in_step; /* bytes */
    int32_t out_start;
    int32_t groups, in_group, out_group; /* how many of the input's channels go into how many of the output's */
    int32_t blocks, slices;              /* in each group; the last of each goes back over the one before it */
    int32_t is_depthwise, has_joined_rows;
    int32_t parts;                           /* turns over which the sums build up, each with a phase of the weights */
    int32_t phases, phase_rows, first_phase; /* the rows of an image go round the phases */
    int32_t slice_bytes, bias_bytes;         /* of weights; a sum's first slice has both */
    int32_t factor_words;                    /* of a block */
    int32_t has_loops_in_c;
    struct tile tile;
};

/* Without `gather`, the patches are read where they lie. `multiply_further` adds to sums that have been begun. */
INLINED void convolve_tiles_T(const struct tiles *run, int32_t turn, struct rows image, const int8_t *all_weights,
                              const int32_t *all_factors, int32_t *rows, int32_t *patches, int32_t *sums, loop gather,
                              loop multiply, loop multiply_further, loop finish, value_T *out)
{
    const struct tile *tile = &run->tile, *details = run->has_loops_in_c ? tile : NULL;
    const int32_t phase = remainder_of(remainder_of(turn, run->phase_rows) + run->first_phase, run->phases);
    const int32_t part = run->parts > 1 ? phase : 0, biases_before = run->parts > 1 ? phase > 0 : phase;
    const int32_t blocks = run->groups * run->blocks, last_slice = run->in_group - tile->depth;
    const uint8_t *start = run->has_joined_rows && rows[1] ? (const uint8_t *)(rows + 2) : image.start;
    start += run->in_start + (gather ? 0 : rows[0]);
    all_weights += blocks * (phase * run->slices * run->slice_bytes + biases_before * run->bias_bytes);
    all_factors += (phase - part) * blocks * run->factor_words;
    for (int32_t at = 0; at < run->count; at++) {
        const int8_t *weights = all_weights;
        const int32_t *factors = all_factors;
        for (int32_t group = 0; group < run->groups; group++) {
            const uint8_t *source = start + at * run->in_step + group * run->in_group * (int32_t)sizeof(value_T);
            value_T *target = out + run->out_start + at * tile->pixels * tile->out_pitch + group * run->out_group;
            for (int32_t block = 0; block < run->blocks; block++, factors += run->factor_words) {
                const int32_t first = lesser(block * tile->channels, run->out_group - tile->channels);
                for (int32_t slice = 0; slice < run->slices; slice++, weights += run->slice_bytes) {
                    const int32_t channel = run->is_depthwise ? first : lesser(slice * tile->depth, last_slice);
                    const void *values = source + channel * (int32_t)sizeof(value_T);
                    if (gather) {
                        if (block == 0 || run->slices > 1 || run->is_depthwise) gather(patches, values, rows, details);
                        values = patches;
                    }
                    if (slice == 0 && part == 0) {
                        multiply(sums, values, weights, details);
                        weights += run->bias_bytes;
                    } else if (multiply_further) {
                        multiply_further(sums, values, weights, details);
                    }
                }
                if (part == run->parts - 1) finish(target + first, sums, factors, details);
            }
        }
    }
}
