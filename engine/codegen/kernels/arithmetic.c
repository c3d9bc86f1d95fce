/* Functions of two tensors, of which either may be repeated along any axes. */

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

/* Takes an operand to a scale that it shares with the other, and that is finer by `bits`. */
struct term {
    int32_t zero_point, bits;
    struct factor factor;
};

static inline int32_t on_shared_scale(int32_t value, const struct term *term)
{
    const int32_t fine = wrapping_shift_left(value - term->zero_point, term->bits);
    return shift_rounding(high_product(fine, term->factor.multiplier), -term->factor.shift);
}

struct two_terms {
    struct pairing pairs;
    struct term left, right;
    struct narrowing output;
};

struct two_factors {
    struct pairing pairs;
    int32_t left_zero_point, right_zero_point;
    struct narrowing output;
};

struct two_floats {
    struct pairing pairs;
    float lowest, highest;
};

static void add_T(const struct two_terms *settings, int32_t turn, struct rows left, struct rows right, value_T *out)
{
    const struct pairing *pairs = &settings->pairs;
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const value_T *a = (const value_T *)span_start(&pairs->left, left, span);
        const value_T *b = (const value_T *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            const int32_t sum = on_shared_scale(*a, &settings->left) + on_shared_scale(*b, &settings->right);
            *out++ = (value_T)narrowed(sum, &settings->output);
        }
    }
}

static void sub_T(const struct two_terms *settings, int32_t turn, struct rows left, struct rows right, value_T *out)
{
    const struct pairing *pairs = &settings->pairs;
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const value_T *a = (const value_T *)span_start(&pairs->left, left, span);
        const value_T *b = (const value_T *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            const int32_t difference = on_shared_scale(*a, &settings->left) - on_shared_scale(*b, &settings->right);
            *out++ = (value_T)narrowed(difference, &settings->output);
        }
    }
}

static void squared_difference_T(
    const struct two_terms *settings, int32_t turn, struct rows left, struct rows right, value_T *out)
{
    const struct pairing *pairs = &settings->pairs;
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const value_T *a = (const value_T *)span_start(&pairs->left, left, span);
        const value_T *b = (const value_T *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            const int32_t difference = on_shared_scale(*a, &settings->left) - on_shared_scale(*b, &settings->right);
            *out++ = (value_T)narrowed(difference * difference, &settings->output);
        }
    }
}

static void mul_T(const struct two_factors *settings, int32_t turn, struct rows left, struct rows right, value_T *out)
{
    const struct pairing *pairs = &settings->pairs;
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const value_T *a = (const value_T *)span_start(&pairs->left, left, span);
        const value_T *b = (const value_T *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            const int32_t product = (*a - settings->left_zero_point) * (*b - settings->right_zero_point);
            *out++ = (value_T)narrowed(product, &settings->output);
        }
    }
}

/* Both are filled up to 31 bits, and the one is multiplied by the other's reciprocal. Dividing by 0 saturates. */
static inline int32_t narrowed_quotient(int32_t above, int32_t below, const struct narrowing *to)
{
    if (above == 0 || below == 0) {
        return above > 0 ? to->highest : above < 0 ? to->lowest : clamp(to->zero_point, to->lowest, to->highest);
    }
    if (below < 0) {
        above = -above;
        below = -below;
    }
    const int32_t above_bits = leading_zeros((uint32_t)(above < 0 ? ~above : above) * 2 + 1);
    const int32_t below_bits = leading_zeros((uint32_t)below);
    const int32_t reciprocal = reciprocal_of((uint32_t)below << below_bits);
    const int32_t quotient = high_product(wrapping_shift_left(above, above_bits), reciprocal);
    const int32_t shift = to->factor.shift - above_bits - (31 - below_bits);
    const int32_t steps = shift < -31 ? 0 : rescale_i32(quotient, to->factor.multiplier, shift);
    return clamp(wrapping_add(steps, to->zero_point), to->lowest, to->highest);
}

static void div_T(const struct two_factors *settings, int32_t turn, struct rows left, struct rows right, value_T *out)
{
    const struct pairing *pairs = &settings->pairs;
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const value_T *a = (const value_T *)span_start(&pairs->left, left, span);
        const value_T *b = (const value_T *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            const int32_t above = *a - settings->left_zero_point, below = *b - settings->right_zero_point;
            *out++ = (value_T)narrowed_quotient(above, below, &settings->output);
        }
    }
}

struct prelu {
    struct pairing pairs;
    int32_t left_zero_point, right_zero_point;
    struct narrowing above, below; /* zero */
};

static void prelu_T_U(const struct prelu *settings, int32_t turn, struct rows left, struct rows right, value_T *out)
{
    const struct pairing *pairs = &settings->pairs;
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const value_T *a = (const value_T *)span_start(&pairs->left, left, span);
        const value_U *b = (const value_U *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            const int32_t x = *a - settings->left_zero_point, slope = *b - settings->right_zero_point;
            *out++ = (value_T)(x >= 0 ? narrowed(x, &settings->above) : narrowed(x * slope, &settings->below));
        }
    }
}

static void maximum_T(const struct pairing *pairs, int32_t turn, struct rows left, struct rows right, value_T *out)
{
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const value_T *a = (const value_T *)span_start(&pairs->left, left, span);
        const value_T *b = (const value_T *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            *out++ = *a > *b ? *a : *b;
        }
    }
}

static void minimum_T(const struct pairing *pairs, int32_t turn, struct rows left, struct rows right, value_T *out)
{
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const value_T *a = (const value_T *)span_start(&pairs->left, left, span);
        const value_T *b = (const value_T *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            *out++ = *a < *b ? *a : *b;
        }
    }
}

static void add_f32(const struct two_floats *settings, int32_t turn, struct rows left, struct rows right, float *out)
{
    const struct pairing *pairs = &settings->pairs;
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const float *a = (const float *)span_start(&pairs->left, left, span);
        const float *b = (const float *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            *out++ = clamp_float(*a + *b, settings->lowest, settings->highest);
        }
    }
}

static void sub_f32(const struct two_floats *settings, int32_t turn, struct rows left, struct rows right, float *out)
{
    const struct pairing *pairs = &settings->pairs;
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const float *a = (const float *)span_start(&pairs->left, left, span);
        const float *b = (const float *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            *out++ = clamp_float(*a - *b, settings->lowest, settings->highest);
        }
    }
}

static void mul_f32(const struct two_floats *settings, int32_t turn, struct rows left, struct rows right, float *out)
{
    const struct pairing *pairs = &settings->pairs;
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const float *a = (const float *)span_start(&pairs->left, left, span);
        const float *b = (const float *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            *out++ = clamp_float(*a * *b, settings->lowest, settings->highest);
        }
    }
}

static void div_f32(const struct two_floats *settings, int32_t turn, struct rows left, struct rows right, float *out)
{
    const struct pairing *pairs = &settings->pairs;
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const float *a = (const float *)span_start(&pairs->left, left, span);
        const float *b = (const float *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            *out++ = clamp_float(*a / *b, settings->lowest, settings->highest);
        }
    }
}

static void squared_difference_f32(
    const struct pairing *pairs, int32_t turn, struct rows left, struct rows right, float *out)
{
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const float *a = (const float *)span_start(&pairs->left, left, span);
        const float *b = (const float *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            *out++ = (*a - *b) * (*a - *b);
        }
    }
}

static void prelu_f32(const struct pairing *pairs, int32_t turn, struct rows left, struct rows right, float *out)
{
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const float *a = (const float *)span_start(&pairs->left, left, span);
        const float *b = (const float *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            *out++ = *a >= 0.0f ? *a : *a * *b;
        }
    }
}

/* It wraps where it overflows. Dividing by 0 saturates. */
static inline int32_t integer_result(int32_t operation, int32_t a, int32_t b)
{
    const uint32_t x = (uint32_t)a, y = (uint32_t)b;
    switch (operation) {
    case 0: return (int32_t)(x + y);
    case 1: return (int32_t)(x - y);
    case 2: return (int32_t)(x * y);
    case 3: return b == 0 ? (a > 0 ? INT32_MAX : a < 0 ? INT32_MIN : 0) : b == -1 ? (int32_t)(0 - x) : a / b;
    default: return (int32_t)((x - y) * (x - y));
    }
}

struct two_integers {
    struct pairing pairs;
    int32_t operation, lowest, highest;
};

static void arithmetic_i32(
    const struct two_integers *settings, int32_t turn, struct rows left, struct rows right, int32_t *out)
{
    const struct pairing *pairs = &settings->pairs;
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const int32_t *a = (const int32_t *)span_start(&pairs->left, left, span);
        const int32_t *b = (const int32_t *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            *out++ = clamp(integer_result(settings->operation, *a, *b), settings->lowest, settings->highest);
        }
    }
}
