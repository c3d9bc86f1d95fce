/* Functions of one int16 or float. Those of one byte are tables: see look_up. */

#include "elements.h"

INLINED void interpolate_i16(
    const struct elements *row, int32_t turn, struct rows input, const int16_t *points, int16_t *out)
{
    const int16_t *in = (const int16_t *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = (int16_t)between_points(points, in[k]);
    }
}

/* A line on each side of zero. The signs stand apart from the factor because rounding is not symmetric. */
struct slopes {
    int32_t count, input_zero_point, output_zero_point;
    struct factor above, below;
    int32_t sign_before, sign_after; /* below zero */
};

INLINED void two_slopes_i16(const struct slopes *row, int32_t turn, struct rows input, int16_t *out)
{
    const int16_t *in = (const int16_t *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        const int32_t x = in[k] - row->input_zero_point;
        const int32_t y = x >= 0 ? scaled_by(x, row->above)
                                 : row->sign_after * scaled_by(row->sign_before * x, row->below);
        out[k] = (int16_t)within_16_bits(wrapping_add(y, row->output_zero_point));
    }
}

struct s_curve {
    int32_t count;
    struct sigmoid_unit unit;
};

INLINED void logistic_i16(
    const struct s_curve *row, int32_t turn, struct rows input, const uint16_t *sigmoid, int16_t *out)
{
    const int16_t *in = (const int16_t *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = (int16_t)fixed_logistic(sigmoid, in_sigmoid_units(in[k], row->unit));
    }
}

INLINED void tanh_i16(const struct s_curve *row, int32_t turn, struct rows input, const uint16_t *sigmoid, int16_t *out)
{
    const int16_t *in = (const int16_t *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = (int16_t)fixed_tanh(sigmoid, in_sigmoid_units(in[k], row->unit));
    }
}

struct relu {
    int32_t count;
    float lowest, highest;
};

INLINED void relu_f32(const struct relu *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    UNROLLED for (int32_t k = 0; k < row->count; k++) {
        const float raised = in[k] < row->lowest ? row->lowest : in[k];
        out[k] = row->highest < INFINITY && raised > row->highest ? row->highest : raised;
    }
}

struct leak {
    int32_t count;
    float alpha;
};

INLINED void leaky_relu_f32(const struct leak *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = in[k] > 0.0f ? in[k] : in[k] * row->alpha;
    }
}

INLINED void logistic_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = float_logistic(in[k]);
    }
}

INLINED void tanh_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = tanhf(in[k]);
    }
}

INLINED void hard_swish_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = in[k] * clamp_float(in[k] + 3.0f, 0.0f, 6.0f) / 6.0f;
    }
}

INLINED void elu_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = in[k] < 0.0f ? expm1f(in[k]) : in[k];
    }
}

INLINED void gelu_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = 0.5f * in[k] * (1.0f + erff(in[k] * 0.70710678f));
    }
}

INLINED void gelu_by_tanh_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        const float x = in[k];
        out[k] = 0.5f * x * (1.0f + tanhf(0.79788456f * (x + 0.044715f * x * x * x)));
    }
}

INLINED void abs_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = fabsf(in[k]);
    }
}

INLINED void neg_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = -in[k];
    }
}

INLINED void exp_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = expf(in[k]);
    }
}

INLINED void log_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = logf(in[k]);
    }
}

INLINED void sqrt_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = sqrtf(in[k]);
    }
}

INLINED void rsqrt_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = 1.0f / sqrtf(in[k]);
    }
}

INLINED void square_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = in[k] * in[k];
    }
}

INLINED void sin_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = sinf(in[k]);
    }
}

INLINED void cos_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = cosf(in[k]);
    }
}

INLINED void floor_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = floorf(in[k]);
    }
}

INLINED void ceil_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = ceilf(in[k]);
    }
}

/* Halves go to the even neighbour. */
INLINED void round_f32(const struct elements *row, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = nearbyintf(in[k]);
    }
}
