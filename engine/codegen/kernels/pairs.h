/* Walking through two tensors, of which either may be repeated along any axes. */

#ifndef MEMPLAN_PAIRS_H
#define MEMPLAN_PAIRS_H

#include "elements.h"

#define PAIR_ADD 0

#define PAIR_SUB 1

#define PAIR_MUL 2

#define PAIR_DIV 3

#define PAIR_SQUARED_DIFFERENCE 4

#define PAIR_FLOOR_DIV 5

#define PAIR_FLOOR_MOD 6

#define PAIR_MAXIMUM 7

#define PAIR_MINIMUM 8

#define PAIR_PRELU 9

#define PAIR_PLANE 10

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

/* Where an operand starts in one of a turn's spans. */
INLINED const void *span_start(
    const struct pairing *pairs, const struct follower *operand, struct rows tensor, int32_t turn, int32_t span)
{
    if (operand->repeats == 0) {
        return (const uint8_t *)any_row(tensor, turn) + span * operand->span_bytes;
    }
    if (tensor.room == 1 && operand->spans_per_row == 1) {
        return tensor.start;
    }
    span += turn * pairs->spans;
    for (int32_t k = 0; k < operand->repeats; k++) {
        span = span / operand->cover[k] * operand->block[k] + span % operand->block[k];
    }
    const uint8_t *row = (const uint8_t *)any_row(tensor, span / operand->spans_per_row);
    return row + span % operand->spans_per_row * operand->span_bytes;
}

#endif
