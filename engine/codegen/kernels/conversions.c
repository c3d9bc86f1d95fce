/* From one type or scale to another. */

#include "elements.h"

/* Any function of one byte. `make_row` may be NULL. */
INLINED void look_up_T(
    const struct elements *row, int32_t turn, struct rows input, const value_T *table, loop make_row, value_T *out)
{
    const uint8_t *in = (const uint8_t *)any_row(input, turn);
    if (make_row) {
        make_row(out, in, table, NULL);
        return;
    }
    UNROLLED for (int32_t k = 0; k < row->count; k++) {
        out[k] = table[in[k]];
    }
}

struct requantization {
    int32_t count, input_zero_point;
    struct narrowing output;
};

/* `make_row` may be NULL. */
INLINED void requantize_T_U(
    const struct requantization *row, int32_t turn, struct rows input, loop make_row, value_U *out)
{
    const value_T *in = row_of_T(input, turn);
    if (make_row) {
        make_row(out, in, NULL, NULL);
        return;
    }
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = (value_U)narrowed((int32_t)((uint32_t)in[k] - (uint32_t)row->input_zero_point), &row->output);
    }
}

/* Towards zero. What lies beyond an int32 gives the nearest one, and NaN gives 0. */
static inline int32_t whole_part(float value)
{
    if (value >= -2147483648.0f && value < 2147483648.0f) {
        return (int32_t)value;
    }
    return value > 0.0f ? INT32_MAX : value < 0.0f ? INT32_MIN : 0;
}

struct quantization {
    int32_t count;
    float scale;
    int32_t zero_point, lowest, highest;
};

/* Halves go away from zero. */
INLINED void quantize_T(const struct quantization *row, int32_t turn, struct rows input, value_T *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        const float steps = in[k] / row->scale;
        const int32_t halves =
            steps * steps < 4294967296.0f ? (int32_t)(2.0f * steps) : clamp(whole_part(steps), -1, 1) * 131072;
        out[k] = (value_T)clamp(halves - halves / 2 + row->zero_point, row->lowest, row->highest);
    }
}

struct dequantization {
    int32_t count;
    float scale;
    int32_t zero_point;
};

INLINED void dequantize_T(const struct dequantization *row, int32_t turn, struct rows input, float *out)
{
    const value_T *in = row_of_T(input, turn);
    UNROLLED for (int32_t k = 0; k < row->count; k++) {
        out[k] = row->scale * (float)(in[k] - row->zero_point);
    }
}

/* Not from a float to an integer. */
INLINED void cast_T_U(const struct elements *row, int32_t turn, struct rows input, value_U *out)
{
    const value_T *in = row_of_T(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = (value_U)in[k];
    }
}

INLINED void cast_from_float_T(const struct elements *row, int32_t turn, struct rows input, value_T *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = (value_T)whole_part(in[k]);
    }
}

INLINED void cast_from_float_i64(const struct elements *row, int32_t turn, struct rows input, int64_t *out)
{
    const float *in = (const float *)any_row(input, turn), limit = 9223372036854775808.0f;
    for (int32_t k = 0; k < row->count; k++) {
        const float x = in[k];
        out[k] = x >= -limit && x < limit ? (int64_t)x : x > 0.0f ? INT64_MAX : x < 0.0f ? INT64_MIN : 0;
    }
}

INLINED void cast_to_bool_T(const struct elements *row, int32_t turn, struct rows input, uint8_t *out)
{
    const value_T *in = row_of_T(input, turn);
    for (int32_t k = 0; k < row->count; k++) {
        out[k] = in[k] != 0;
    }
}
