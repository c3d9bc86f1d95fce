/* Walking through two tensors, of which either may be repeated along any axes. */

#ifndef MEMPLAN_PAIRS_H
#define MEMPLAN_PAIRS_H

#include "elements.h"

/* How an operand follows the output. */
struct follower {
    int32_t step; /* within a span: 1, or 0 where one value serves for all of it */
    int32_t span_bytes, spans_per_row;
    /* From the innermost outwards: `block` of its spans are repeated until they cover `cover` of the output's. */
    int32_t repeats, block[3], cover[3];
};

/* A row of the output is cut into spans, within which each operand either moves along or stands still. */
struct pairing {
    int32_t spans, length;
    struct follower left, right;
};

/* `span` counts those of the whole output. */
static inline const void *span_start(const struct follower *operand, struct rows tensor, int32_t span)
{
    for (int32_t k = 0; k < operand->repeats; k++) {
        span = span / operand->cover[k] * operand->block[k] + span % operand->block[k];
    }
    const uint8_t *row = (const uint8_t *)any_row(tensor, span / operand->spans_per_row);
    return row + span % operand->spans_per_row * operand->span_bytes;
}

#endif
