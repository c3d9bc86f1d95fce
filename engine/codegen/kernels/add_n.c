/* The sum of many tensors of one shape, with a call for each. */

#include "elements.h"

struct addend {
    int32_t count, is_first;
};

INLINED void add_onto_f32(const struct addend *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = row->is_first ? in[k] : out[k] + in[k];
    }
}

struct scaled_addend {
    int32_t count, is_first, is_last;
    struct narrowing output; /* of the sum times 2^19 */
};

INLINED void add_onto_i8(const struct scaled_addend *row, int32_t turn, struct rows input, int16_t *sums, int8_t *out)
{
    const int8_t *in = (const int8_t *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        sums[k] = (int16_t)(row->is_first ? in[k] : sums[k] + in[k]);
        if (row->is_last) {
            out[k] = (int8_t)narrowed(wrapping_shift_left(sums[k], 19), &row->output);
        }
    }
}
