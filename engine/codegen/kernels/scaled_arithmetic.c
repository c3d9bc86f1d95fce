/* Functions of two quantised tensors. */

#include "pairs.h"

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
