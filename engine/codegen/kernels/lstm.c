/* An LSTM. A turn is one time step of one item of the batch.
 *
 * The new hidden state is made in the row of the output, so the gates need no memory.
 * Weights lie unit by unit, then gate by gate: first those for the input, then those for the hidden state. */

#include "elements.h"

#define gate_part_T gate_part_i8

/* Gives a state that the model makes anew in each run its first value. */
static void start_state_T_U(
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

static inline int32_t gate_part_i8(
    const int8_t *weights, const int8_t *x, int32_t count, int32_t bias, struct factor by)
{
    uint32_t sum = (uint32_t)bias;
    for (int32_t k = 0; k < count; k++) {
        sum += (uint32_t)(weights[k] * x[k]);
    }
    return within_16_bits(scaled_by((int32_t)sum, by));
}

static inline int32_t gate_part_i16(
    const int8_t *weights, const int16_t *x, int32_t count, int64_t bias, struct factor by)
{
    uint64_t sum = (uint64_t)bias;
    for (int32_t k = 0; k < count; k++) {
        sum += (uint64_t)(weights[k] * x[k]);
    }
    return within_16_bits(rescale_i64((int64_t)sum, by.multiplier, by.shift));
}

/* Moves one cell on, and gives its hidden value. The gates have not passed their curves yet. */
static inline int32_t step_cell(const struct lstm *lstm, const uint16_t *sigmoid, const int32_t *gates, int16_t *cell)
{
    const int32_t kept = fixed_logistic(sigmoid, 3 * gates[1]) * *cell;
    const int32_t added = fixed_logistic(sigmoid, 3 * gates[0]) * fixed_tanh(sigmoid, 3 * gates[2]);
    const int32_t sum = within_16_bits(scaled_by(kept, lstm->kept)) + within_16_bits(scaled_by(added, lstm->added));
    *cell = (int16_t)clamp(sum, lstm->cell_lowest, lstm->cell_highest);
    const int32_t shown = fixed_tanh(sigmoid, in_sigmoid_units(*cell, lstm->cell_unit));
    return narrowed(shown * fixed_logistic(sigmoid, 3 * gates[3]), &lstm->hidden);
}

/* The second type is that of the sums. Each gate has two biases, which include the zero points. */
static void lstm_T_U(
    const struct lstm *lstm, int32_t turn, struct rows input, const int8_t *weights, const value_U *biases,
    const uint16_t *sigmoid, value_T *hidden, int16_t *cells, value_T *out)
{
    const int32_t inputs = lstm->sizes.inputs, units = lstm->sizes.units;
    const value_T *in = row_of_T(input, turn);
    hidden += lstm_item(&lstm->sizes, turn);
    cells += lstm_item(&lstm->sizes, turn);
    for (int32_t unit = 0; unit < units; unit++) {
        int32_t gates[4];
        for (int32_t gate = 0; gate < 4; gate++, weights += inputs + units, biases += 2) {
            const int32_t fresh = gate_part_T(weights, in, inputs, biases[0], lstm->from_input[gate]);
            const int32_t former = gate_part_T(weights + inputs, hidden, units, biases[1], lstm->from_hidden[gate]);
            gates[gate] = within_16_bits(fresh + former);
        }
        out[unit] = (value_T)step_cell(lstm, sigmoid, gates, cells + unit);
    }
    memcpy(hidden, out, (size_t)units * sizeof *out);
}

struct float_lstm {
    struct lstm_sizes sizes;
    float cell_limit;
};

static void lstm_f32(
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
