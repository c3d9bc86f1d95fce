/* Products of matrices. */

#include "weighted.h"

/* A row of the input is either several whole vectors, or one of several parts of a vector. */
struct dense_T {
    int32_t depth, units; /* the length of a vector of the input, and of the output */
    int32_t vectors, parts;
    value_T in_zero, weight_zero;
    struct finishing_T finishing;
};

/* Takes one part of a vector into `count` units from `first` on, which are 4 or 1. */
INLINED void connect_units_T_U(const struct dense_T *dense, int32_t part, const value_T *values, weighted_U excess,
                               const weight_T *weights, const value_U *biases, const int32_t *factors, int32_t first,
                               int32_t count, weighted_U *gathered, loop add_four, value_T *out)
{
    const int32_t length = dense->depth / dense->parts;
    const weight_T *own = weights + first * dense->depth + part * length;
    weighted_U sums[4];
    UNROLLED for (int32_t c = 0; c < count; c++) sums[c] = (part > 0 ? gathered[first + c] : 0) - excess;
    if (count == 4 && add_four) {
        add_four(sums, values, own, NULL);
    } else if (count == 4) {
        four_dots_T_U(sums, values, dense->in_zero, own, dense->depth, length);
    } else {
        sums[0] = dot_T_U(sums[0], values, dense->in_zero, own, length);
    }
    for (int32_t c = 0; c < count; c++) {
        if (part + 1 < dense->parts) {
            gathered[first + c] = sums[c];
        } else {
            out[first + c] = finished_T_U(&dense->finishing, sums[c], biases[first + c], factors, first + c);
        }
    }
}

/* `gathered` keeps the sums from part to part, and is NULL if vectors are whole.
 * `add_four` stands in for `four_dots`, unless it is NULL. */
INLINED void connect_row_T_U(const struct dense_T *dense, int32_t turn, struct rows in, struct rows weights,
                             struct rows bias, const int32_t *factors, weighted_U *gathered, loop add_four,
                             value_T *out)
{
    const int32_t part = turn % dense->parts, length = dense->depth / dense->parts;
    const int32_t in_fours = dense->units - dense->units % 4;
    const value_T *values = row_of_T(in, turn);
    const weight_T *all = weights_of_T(weights);
    const value_U *biases = row_of_U(bias, 0);
    for (int32_t vector = 0; vector < dense->vectors; vector++, values += length, out += dense->units) {
        weighted_U excess = 0; /* what the weights' zero point adds to every sum */
        for (int32_t at = 0; dense->weight_zero != 0 && at < length; at++) {
            excess += (weighted_U)((values[at] - dense->in_zero) * dense->weight_zero);
        }
        for (int32_t first = 0; first < in_fours; first += 4) {
            connect_units_T_U(dense, part, values, excess, all, biases, factors, first, 4, gathered, add_four, out);
        }
        for (int32_t first = in_fours; first < dense->units; first++) {
            connect_units_T_U(dense, part, values, excess, all, biases, factors, first, 1, gathered, add_four, out);
        }
    }
}

INLINED void fully_connected_T_U(const struct dense_T *dense, int32_t turn, struct rows in, struct rows weights,
                                 struct rows bias, const int32_t *factors, weighted_U *gathered, value_T *out)
{
    connect_row_T_U(dense, turn, in, weights, bias, factors, gathered, NULL, out);
}

/* One side of a product: a batch of matrices, each taken as lines of `depth` elements. */
struct matrices_T {
    int32_t batch_steps[3]; /* 0 along an axis on which it is repeated */
    int32_t line_step, depth_step;
    int32_t row_length; /* 0 if every turn reads all of it */
    value_T zero;
};

struct matmul_T {
    int32_t batches[3];
    int32_t height, width, depth;
    int32_t lines; /* in a row of the output */
    struct matrices_T left, right;
    struct finishing_T finishing;
};

INLINED const value_T *line_of_T(const struct matmul_T *product, const struct matrices_T *side, struct rows tensor,
                                 int32_t turn, int32_t batch, int32_t line)
{
    int32_t offset = line * side->line_step - turn * side->row_length;
    UNROLLED for (int32_t axis = 2; axis >= 0; axis--) {
        offset += batch % product->batches[axis] * side->batch_steps[axis];
        batch /= product->batches[axis];
    }
    return row_of_T(tensor, side->row_length ? turn : 0) + offset;
}

/* Finds the sums of `count` columns, which are at most 4, without regard to the right side's zero point. */
INLINED void sum_columns_T_U(
    const struct matmul_T *product, const value_T *across, const value_T *down, int32_t count, weighted_U *sums)
{
    const struct matrices_T *right = &product->right;
    UNROLLED for (int32_t c = 0; c < count; c++) sums[c] = 0;
    UNROLLED for (int32_t at = 0; at < product->depth; at++) {
        const level_U value = centred_T(across[at * product->left.depth_step], product->left.zero);
        UNROLLED for (int32_t c = 0; c < count; c++) {
            sums[c] += (weighted_U)value * (weighted_U)down[c * right->line_step + at * right->depth_step];
        }
    }
}

/* `sum_four` and `sum_rest` stand in for `sum_columns`, unless they are NULL. */
INLINED void multiply_lines_T_U(const struct matmul_T *product, int32_t turn, struct rows left, struct rows right,
                                const int32_t *factors, loop sum_four, loop sum_rest, value_T *out)
{
    for (int32_t line = turn * product->lines; line < (turn + 1) * product->lines; line++) {
        const int32_t batch = line / product->height, rest = product->width % 4;
        const value_T *across = line_of_T(product, &product->left, left, turn, batch, line % product->height);
        const value_T *matrix = line_of_T(product, &product->right, right, turn, batch, 0);
        weighted_U sums[4], excess = 0; /* what the right side's zero point adds to every sum */
        if (product->right.zero != 0) {
            UNROLLED for (int32_t at = 0; at < product->depth; at++) {
                excess += (weighted_U)across[at * product->left.depth_step];
            }
            excess = (excess - (weighted_U)product->depth * product->left.zero) * (weighted_U)product->right.zero;
        }
        for (int32_t column = 0; column < product->width - rest; column += 4) {
            const value_T *down = matrix + column * product->right.line_step;
            if (sum_four) {
                sum_four(sums, across, down, NULL);
            } else {
                sum_columns_T_U(product, across, down, 4, sums);
            }
            UNROLLED for (int32_t c = 0; c < 4; c++) {
                *out++ = finished_T_U(&product->finishing, sums[c] - excess, 0, factors, 0);
            }
        }
        const value_T *last = matrix + (product->width - rest) * product->right.line_step;
        if (sum_rest) {
            sum_rest(sums, across, last, NULL);
        } else if (rest) {
            sum_columns_T_U(product, across, last, rest, sums);
        }
        for (int32_t c = 0; c < rest; c++) {
            *out++ = finished_T_U(&product->finishing, sums[c] - excess, 0, factors, 0);
        }
    }
}

INLINED void batch_matmul_T_U(const struct matmul_T *product, int32_t turn, struct rows left, struct rows right,
                              const int32_t *factors, value_T *out)
{
    multiply_lines_T_U(product, turn, left, right, factors, NULL, NULL, out);
}
