/* An LSTM. A turn is one time step of one item of the batch.
 *
 * The new hidden state is made in the row of the output, so the gates need no memory.
 * Weights lie unit by unit, then gate by gate: first those for the input, then those for the hidden state. */

#include "elements.h"
#include "weighted.h"

#define gate_part_U gate_part_i32

/* Gives a state that the model makes anew in each run its first value. */
INLINED void start_state_T_U(
    const struct elements *whole, int32_t turn, struct rows first, value_T *state, const value_U *out)
{
    (void)out;
    if (turn == 0) {
        memcpy(state, any_row(first, 0), (size_t)whole->count * sizeof *state);
    }
}

struct lstm_sizes {
    int32_t inputs, units, batch;
    int32_t run; /* turns in a row that belong to one item: all of its steps, or 1 if time is the first axis */
};

/* Where this turn's item starts in each state. */
static inline int32_t lstm_item(const struct lstm_sizes *sizes, int32_t turn)
{
    return turn / sizes->run % sizes->batch * sizes->units;
}

/* The gates are those for input, forgetting, the cell and output. */
struct lstm {
    struct lstm_sizes sizes;
    struct factor from_input[4], from_hidden[4]; /* to 12 bits after the point */
    struct factor kept, added;                   /* to the cell's scale */
    int32_t cell_lowest, cell_highest;
    struct sigmoid_unit cell_unit;
    struct narrowing hidden;
};

INLINED int32_t gate_part_i32(weighted_i32 sum, int32_t bias, struct factor by)
{
    return within_16_bits(scaled_by((int32_t)(sum + (uint32_t)bias), by));
}

INLINED int32_t gate_part_i64(weighted_i64 sum, int64_t bias, struct factor by)
{
    return within_16_bits(rescale_i64((int64_t)((uint64_t)sum + (uint64_t)bias), by.multiplier, by.shift));
}

/* Moves one cell on, and gives its hidden value. The gates have not passed their curves yet. */
INLINED int32_t step_cell(const struct lstm *lstm, const uint16_t *sigmoid, const int32_t *gates, int16_t *cell)
{
    const int32_t kept = fixed_logistic(sigmoid, 3 * gates[1]) * *cell;
    const int32_t added = fixed_logistic(sigmoid, 3 * gates[0]) * fixed_tanh(sigmoid, 3 * gates[2]);
    const int32_t sum = within_16_bits(scaled_by(kept, lstm->kept)) + within_16_bits(scaled_by(added, lstm->added));
    *cell = (int16_t)clamp(sum, lstm->cell_lowest, lstm->cell_highest);
    const int32_t shown = fixed_tanh(sigmoid, in_sigmoid_units(*cell, lstm->cell_unit));
    return narrowed(shown * fixed_logistic(sigmoid, 3 * gates[3]), &lstm->hidden);
}

/* The second type is that of the sums. Each gate has two biases, which include the zero points.
 * The loops may be NULL. The first two find the four sums of a unit, and the third moves four cells on. */
INLINED void lstm_T_U(
    const struct lstm *lstm, int32_t turn, struct rows input, const int8_t *weights, const value_U *biases,
    const uint16_t *sigmoid, loop weigh_input, loop weigh_hidden, loop step_cells, value_T *hidden, int16_t *cells,
    value_T *out)
{
    const int32_t inputs = lstm->sizes.inputs, units = lstm->sizes.units, length = inputs + units;
    const value_T *in = row_of_T(input, turn);
    weighted_U sums[4][2][4]; /* of four units, by source and by gate */
    hidden += lstm_item(&lstm->sizes, turn);
    cells += lstm_item(&lstm->sizes, turn);
    for (int32_t unit = 0; unit < units; unit++, weights += 4 * length) {
        weighted_U *fresh = sums[step_cells ? unit % 4 : 0][0], *former = sums[step_cells ? unit % 4 : 0][1];
        if (weigh_input) {
            weigh_input(fresh, in, weights, NULL);
            weigh_hidden(former, hidden, weights + inputs, NULL);
        } else {
            UNROLLED for (int32_t gate = 0; gate < 4; gate++) fresh[gate] = former[gate] = 0;
            four_dots_T_U(fresh, in, 0, weights, length, inputs);
            four_dots_T_U(former, hidden, 0, weights + inputs, length, units);
        }
        if (step_cells && unit < units - units % 4) {
            if (unit % 4 == 3) {
                const void *more[3] = {biases + 8 * (unit - 3), sigmoid, cells + unit - 3};
                step_cells(out + unit - 3, sums, more, NULL);
            }
            continue;
        }
        int32_t gates[4];
        UNROLLED for (int32_t gate = 0; gate < 4; gate++) {
            const value_U *bias = biases + 8 * unit + gate;
            gates[gate] = within_16_bits(gate_part_U(fresh[gate], bias[0], lstm->from_input[gate]) +
                                         gate_part_U(former[gate], bias[4], lstm->from_hidden[gate]));
        }
        out[unit] = (value_T)step_cell(lstm, sigmoid, gates, cells + unit);
    }
    memcpy(hidden, out, (size_t)units * sizeof *out);
}

struct float_lstm {
    struct lstm_sizes sizes;
    float cell_limit;
};

INLINED void lstm_f32(
    const struct float_lstm *lstm, int32_t turn, struct rows input, const float *weights, const float *biases,
    float *hidden, float *cells, float *out)
{
    const int32_t inputs = lstm->sizes.inputs, units = lstm->sizes.units;
    const float *in = (const float *)any_row(input, turn);
    hidden += lstm_item(&lstm->sizes, turn);
    cells += lstm_item(&lstm->sizes, turn);
    for (int32_t unit = 0; unit < units; unit++) {
        float gates[4];
        for (int32_t gate = 0; gate < 4; gate++, weights += inputs + units) {
            const float fresh = sum_of_products(weights, in, inputs) + *biases++;
            gates[gate] = fresh + sum_of_products(weights + inputs, hidden, units);
        }
        const float cell = float_logistic(gates[1]) * cells[unit] + float_logistic(gates[0]) * tanhf(gates[2]);
        cells[unit] = clamp_float(cell, -lstm->cell_limit, lstm->cell_limit);
        out[unit] = tanhf(cells[unit]) * float_logistic(gates[3]);
    }
    memcpy(hidden, out, (size_t)units * sizeof *out);
}
