/* SVDF: each filter takes one feature from the input, and weighs its latest values. A turn is one item of the batch. */

#include "elements.h"
#include "weighted.h"

#define four_dots_i8_i32 four_dots_T_U
#define dot_i8_i32 dot_T_U

struct svdf_sizes {
    int32_t inputs, units;
    int32_t rank;   /* filters of a unit */
    int32_t memory; /* values that a filter keeps, the oldest first */
};

struct svdf {
    struct svdf_sizes sizes;
    int32_t state_zero_point;
    struct narrowing feature, output;
};

/* Moves a filter's values one place down, and weighs them. That leaves the last place for the newest. */
INLINED uint32_t aged_sum_T(value_T *state, const value_T *weights, int32_t memory)
{
    uint32_t sum = 0;
    UNROLLED for (int32_t k = 0; k < memory - 1; k++) {
        state[k] = state[k + 1];
        sum += (uint32_t)(weights[k] * state[k]);
    }
    return sum;
}

/* Of int8 tensors, with a state of int8 or int16. The biases include the zero points.
 * The loops may be NULL. They stand in for `four_dots` and `aged_sum`, for four filters. */
INLINED void svdf_T(
    const struct svdf *svdf, int32_t turn, struct rows input, const int8_t *feature_weights,
    const int32_t *feature_bias, const value_T *time_weights, const int32_t *bias, loop weigh_input, loop age_filters,
    value_T *state, int8_t *out)
{
    const int32_t inputs = svdf->sizes.inputs, memory = svdf->sizes.memory, rank = svdf->sizes.rank;
    const int32_t filters = svdf->sizes.units * rank;
    const int8_t *in = (const int8_t *)any_row(input, turn);
    uint32_t sum = 0, features[4] = {0}, aged[4] = {0};
    state += turn * filters * memory;
    for (int32_t filter = 0; filter < filters; filter++, state += memory, time_weights += memory) {
        const int32_t place = filter & 3, is_among_four = filters % 4 == 0 || filter < filters - filters % 4;
        if (!is_among_four) {
            features[place] = dot_i8_i32(0, in, 0, feature_weights + filter * inputs, inputs);
        } else if (place == 0 && weigh_input) {
            weigh_input(features, in, feature_weights + filter * inputs, NULL);
            age_filters(aged, state, time_weights, NULL);
        } else if (place == 0) {
            features[0] = features[1] = features[2] = features[3] = 0;
            four_dots_i8_i32(features, in, 0, feature_weights + filter * inputs, inputs, inputs);
        }
        sum += is_among_four && weigh_input ? aged[place] : aged_sum_T(state, time_weights, memory);
        /* The reference adds the zero point after it has clamped, and lets the sum wrap. */
        const int32_t feature = narrowed(wrapping_add((int32_t)features[place], feature_bias[filter]), &svdf->feature);
        const value_T newest = state[memory - 1] = (value_T)(feature + svdf->state_zero_point);
        sum += (uint32_t)(time_weights[memory - 1] * newest);
        if ((filter + 1) % rank == 0) {
            *out++ = (int8_t)narrowed(wrapping_add((int32_t)sum, *bias++), &svdf->output);
            sum = 0;
        }
    }
}

struct float_svdf {
    struct svdf_sizes sizes;
    float lowest, highest;
};

INLINED void svdf_f32(
    const struct float_svdf *svdf, int32_t turn, struct rows input, const float *feature_weights,
    const float *time_weights, const float *bias, float *state, float *out)
{
    const struct svdf_sizes sizes = svdf->sizes;
    const float *in = (const float *)any_row(input, turn);
    state += turn * sizes.units * sizes.rank * sizes.memory;
    for (int32_t unit = 0; unit < sizes.units; unit++) {
        float sum = bias ? bias[unit] : 0.0f;
        for (int32_t filter = 0; filter < sizes.rank; filter++) {
            memmove(state, state + 1, (size_t)(sizes.memory - 1) * sizeof *state);
            state[sizes.memory - 1] = sum_of_products(feature_weights, in, sizes.inputs);
            sum += sum_of_products(time_weights, state, sizes.memory);
            feature_weights += sizes.inputs;
            time_weights += sizes.memory;
            state += sizes.memory;
        }
        out[unit] = clamp_float(sum, svdf->lowest, svdf->highest);
    }
}
