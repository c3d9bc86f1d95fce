/* Operators that only move data. */

#include "common.h"

#define row_of_u8 row_of_T

struct row_copy {
    int32_t length;
};

/* The output may lie exactly on the input. `copy_line` may be NULL. */
INLINED void copy_row_T(const struct row_copy *copy, int32_t turn, struct rows source, loop copy_line, value_T *out)
{
    const value_T *from = row_of_T(source, turn);
    if (from == out) {
        return;
    }
    if (copy_line) {
        copy_line(out, from, NULL, NULL);
    } else {
        memcpy(out, from, (size_t)copy->length * sizeof *out);
    }
}

/* An element of the output's row, and where in the source it comes from. */
struct copy_place {
    int32_t to, row, column;
};

/* A strided copy. In each turn that it has a part in, it copies lines, which consist of runs of adjacent elements.
 * Its loops are listed apart, first those over the turns and then those over the lines. Each is four numbers: how
 * often it goes round, and how far one round moves in the output, in the source's rows and in its columns. */
struct block_copy {
    int32_t first_turn;
    struct copy_place start;
    int32_t turn_loops, line_loops, lines;
    int32_t runs, to_step, from_step; /* of a line */
    int32_t run;
    int32_t is_fill; /* each run repeats its first element */
};

/* Finds where a turn's first line starts. Gives 0 if the block has no part in that turn. */
INLINED int find_turn(const struct block_copy *copy, const int32_t *loops, int32_t turn, struct copy_place *place)
{
    int32_t rest = turn - copy->first_turn;
    *place = copy->start;
    if (rest < 0) {
        return 0;
    }
    for (int32_t level = 0; level < copy->turn_loops; level++) {
        const int32_t *own = loops + 4 * level;
        const int32_t rounds = lesser(rest / own[1], own[0] - 1);
        rest -= rounds * own[1];
        place->row += rounds * own[2];
        place->column += rounds * own[3];
    }
    return rest == 0;
}

/* Moves from the start of a turn's first line to that of another. */
INLINED void find_line(const struct block_copy *copy, const int32_t *loops, int32_t line, struct copy_place *place)
{
    for (int32_t level = 0; level < copy->line_loops; level++) {
        const int32_t *own = loops + 4 * (copy->turn_loops + level);
        const int32_t rounds = line % own[0];
        line /= own[0];
        place->to += rounds * own[1];
        place->row += rounds * own[2];
        place->column += rounds * own[3];
    }
}

INLINED void copy_runs_T(const struct block_copy *copy, const value_T *from, value_T *to)
{
    if (copy->run == 1) {
        for (int32_t at = 0; at + 8 <= copy->runs; at += 8) {
            UNROLLED for (int32_t k = 0; k < 8; k++) to[(at + k) * copy->to_step] = from[(at + k) * copy->from_step];
        }
        for (int32_t at = copy->runs - copy->runs % 8; at < copy->runs; at++) {
            to[at * copy->to_step] = from[at * copy->from_step];
        }
        return;
    }
    for (int32_t at = 0; at < copy->runs; at++) {
        value_T *run = to + at * copy->to_step;
        if (copy->is_fill) {
            const value_T value = from[at * copy->from_step];
            for (int32_t k = 0; k < copy->run; k++) run[k] = value;
        } else {
            memcpy(run, from + at * copy->from_step, (size_t)copy->run * sizeof *to);
        }
    }
}

/* `copy_line` may be NULL. */
INLINED void copy_block_T(const struct block_copy *copy, int32_t turn, struct rows source, const int32_t *loops,
                          loop copy_line, value_T *out)
{
    struct copy_place first;
    if (!find_turn(copy, loops, turn, &first)) {
        return;
    }
    for (int32_t line = 0; line < copy->lines; line++) {
        struct copy_place place = first;
        find_line(copy, loops, line, &place);
        const value_T *from = row_of_T(source, place.row) + place.column;
        if (copy_line) {
            copy_line(out + place.to, from, NULL, NULL);
        } else {
            copy_runs_T(copy, from, out + place.to);
        }
    }
}

/* A copy that gives each value the output's scale and zero point, by a table. */
INLINED void rescale_block(const struct block_copy *copy, int32_t turn, struct rows source, const int32_t *loops,
                           const uint8_t *table, uint8_t *out)
{
    struct copy_place first;
    if (!find_turn(copy, loops, turn, &first)) {
        return;
    }
    for (int32_t line = 0; line < copy->lines; line++) {
        struct copy_place place = first;
        find_line(copy, loops, line, &place);
        const uint8_t *from = (const uint8_t *)row_of_u8(source, place.row) + place.column;
        for (int32_t at = 0; at < copy->runs; at++) {
            for (int32_t k = 0; k < copy->run; k++) {
                out[place.to + at * copy->to_step + k] = table[from[at * copy->from_step + k]];
            }
        }
    }
}
