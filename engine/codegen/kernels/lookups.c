/* Picking slices of a table by their indices. */

#include "common.h"

#define row_of_U row_of_T

/* An index that is computed may lie outside its table. */
static inline int32_t nearest_index(int64_t index, int32_t length)
{
    return index < 0 ? 0 : index < length ? (int32_t)index : length - 1;
}

/* The table is groups of `length` slices, of `width` elements each. The output takes `picks` slices from each group. */
struct gathering {
    int32_t length, width, picks;
    int32_t groups_per_batch; /* which share their indices */
    int32_t groups_per_row;   /* of the table */
    int32_t slices_per_turn;
};

/* The slice of the table that goes to this slice of the output. */
INLINED const value_T *picked_T_U(const struct gathering *gather, int32_t slice, struct rows table, struct rows indices)
{
    const int32_t group = slice / gather->picks;
    const int32_t pick = group / gather->groups_per_batch * gather->picks + slice % gather->picks;
    const value_U index = row_of_U(indices, 0)[pick];
    const int32_t place = group % gather->groups_per_row * gather->length + nearest_index(index, gather->length);
    return row_of_T(table, group / gather->groups_per_row) + place * gather->width;
}

INLINED void gather_T_U(const struct gathering *gather, int32_t turn, struct rows table, struct rows indices,
                        value_T *out)
{
    for (int32_t at = 0; at < gather->slices_per_turn; at++, out += gather->width) {
        const value_T *slice = picked_T_U(gather, turn * gather->slices_per_turn + at, table, indices);
        memcpy(out, slice, (size_t)gather->width * sizeof *out);
    }
}

/* From a table of integers to the real numbers that they stand for. */
INLINED void gather_real_T_U(const struct gathering *gather, int32_t turn, struct rows table, struct rows indices,
                             const float *scale, float *out)
{
    for (int32_t at = 0; at < gather->slices_per_turn; at++, out += gather->width) {
        const value_T *slice = picked_T_U(gather, turn * gather->slices_per_turn + at, table, indices);
        for (int32_t k = 0; k < gather->width; k++) {
            out[k] = *scale * (float)slice[k];
        }
    }
}

/* Each slice of `width` elements has an index for each of the table's first axes. */
struct addressing {
    int32_t axes, width, slices_per_turn;
};

INLINED void gather_nd_T_U(const struct addressing *gather, int32_t turn, struct rows table, struct rows indices,
                           const int32_t *lengths, value_T *out)
{
    const value_U *index = row_of_U(indices, turn);
    for (int32_t at = 0; at < gather->slices_per_turn; at++, out += gather->width) {
        int32_t place = 0;
        for (int32_t axis = 0; axis < gather->axes; axis++) {
            place = place * lengths[axis] + nearest_index(*index++, lengths[axis]);
        }
        memcpy(out, row_of_T(table, 0) + place * gather->width, (size_t)gather->width * sizeof *out);
    }
}
