/* SVDF: each filter takes one feature from the input, and weighs its latest values. A turn is one item of the batch. */

#include "elements.h"

struct svdf_sizes {
    int32_t inputs, units;
    int32_t rank;   /* filters of a unit */
    int32_t memory; /* values that a filter keeps, the oldest first */
};

struct svdf {
    struct svdf_sizes sizes;
    int32_t input_zero_point, state_zero_point;
    struct narrowing feature, output;
};

/* Of int8 tensors, with a state of int8 or int16. */
static void svdf_T(
    const struct svdf *svdf, int32_t turn, struct rows input, const int8_t *feature_weights,
    const value_T *time_weights, const int32_t *bias, value_T *state, int8_t *out)
{
    const struct svdf_sizes sizes = svdf->sizes;
    const int8_t *in = (const int8_t *)any_row(input, turn);
    state += turn * sizes.units * sizes.rank * sizes.memory;
    for (int32_t unit = 0; unit < sizes.units; unit++) {
        uint32_t sum = bias ? (uint32_t)bias[unit] : 0;
        for (int32_t filter = 0; filter < sizes.rank; filter++, state += sizes.memory) {
            uint32_t feature = 0;
            for (int32_t k = 0; k < sizes.inputs; k++) {
                feature += (uint32_t)(*feature_weights++ * (in[k] - svdf->input_zero_point));
            }
            memmove(state, state + 1, (size_t)(sizes.memory - 1) * sizeof *state);
            /* The reference adds the zero point after it has clamped, and lets the sum wrap. */
            state[sizes.memory - 1] = (value_T)(narrowed((int32_t)feature, &svdf->feature) + svdf->state_zero_point);
            for (int32_t k = 0; k < sizes.memory; k++) {
                sum += (uint32_t)(*time_weights++ * (state[k] - svdf->state_zero_point));
            }
        }
        out[unit] = (int8_t)narrowed((int32_t)sum, &svdf->output);
    }
}

struct float_svdf {
    struct svdf_sizes sizes;
    float lowest, highest;
};

static void svdf_f32(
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
