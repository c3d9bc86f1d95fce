/* Functions of two quantised tensors. */

#include "pairs.h"

/* For a sum or a difference, it takes an operand to a scale that it shares with the other, and is finer by `bits`. */
struct term {
    int32_t zero_point, bits;
    struct factor factor;
};

INLINED int32_t on_shared_scale(int32_t steps, const struct term *term)
{
    if (term->factor.multiplier == 1 << 30 && term->bits + term->factor.shift > 0) { /* nothing is rounded */
        return wrapping_shift_left(steps, term->bits + term->factor.shift - 1);
    }
    return scaled_by(wrapping_shift_left(steps, term->bits), term->factor);
}

/* A shortcut to a sum or a difference of bytes, which the compiler of the model has tried on every pair. */
struct plane {
    int32_t left, right, offset, shift;
};

struct scaled_pair {
    struct pairing pairs;
    int32_t operation;
    struct term left, right;
    struct narrowing output;
    struct factor below_zero; /* for PRELU */
    struct plane plane;
};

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

INLINED int32_t scaled_result(const struct scaled_pair *pair, int32_t a, int32_t b)
{
    const struct narrowing *to = &pair->output;
    const int32_t x = a - pair->left.zero_point, y = b - pair->right.zero_point;
    switch (pair->operation) {
    case PAIR_PLANE: {
        const int32_t sum = wrapping_add(wrapping_add(a * pair->plane.left, pair->plane.offset), b * pair->plane.right);
        return clamp(sum >> pair->plane.shift, to->lowest, to->highest);
    }
    case PAIR_ADD: return narrowed(on_shared_scale(x, &pair->left) + on_shared_scale(y, &pair->right), to);
    case PAIR_SUB: return narrowed(on_shared_scale(x, &pair->left) - on_shared_scale(y, &pair->right), to);
    case PAIR_MUL: return narrowed(x * y, to);
    case PAIR_DIV: return narrowed_quotient(x, y, to);
    case PAIR_PRELU: {
        const int32_t steps = x >= 0 ? scaled_by(x, to->factor) : scaled_by(x * y, pair->below_zero);
        return clamp(wrapping_add(steps, to->zero_point), to->lowest, to->highest);
    }
    default: {
        const int32_t difference = on_shared_scale(x, &pair->left) - on_shared_scale(y, &pair->right);
        return narrowed(difference * difference, to);
    }
    }
}

/* `make_span` may be NULL. */
INLINED void pair_up_scaled_T_U(
    const struct scaled_pair *pair, int32_t turn, struct rows left, struct rows right, loop make_span, value_T *out)
{
    const struct pairing *pairs = &pair->pairs;
    for (int32_t span = 0; span < pairs->spans; span++, out += pairs->length) {
        const value_T *a = (const value_T *)span_start(pairs, &pairs->left, left, turn, span);
        const value_U *b = (const value_U *)span_start(pairs, &pairs->right, right, turn, span);
        if (make_span) {
            make_span(out, a, b, NULL);
            continue;
        }
        for (int32_t k = 0; k < pairs->length; k++) {
            out[k] = (value_T)scaled_result(pair, a[k * pairs->left.step], b[k * pairs->right.step]);
        }
    }
}

/* PRELU of bytes with a constant slope for each channel. On each side of the zero point the results lie on a line,
 * `(value * slope + offset) >> shift`, which the compiler of the model has tried on every value. */
struct two_lines {
    int32_t pixels, channels;
    int32_t zero_point, shift;
    int32_t slope, offset; /* from the zero point up; below it each channel has its own */
};

/* `make_row` may be NULL. */
INLINED void prelu_by_lines_i8(const struct two_lines *lines, int32_t turn, struct rows input, const int32_t *slopes,
                               const int32_t *offsets, loop make_row, int8_t *out)
{
    const int8_t *in = (const int8_t *)any_row(input, turn);
    if (make_row) {
        make_row(out, in, slopes, offsets);
        return;
    }
    for (int32_t c = 0; c < lines->channels; c++) {
        const int32_t slope = slopes[c], offset = offsets[c];
        for (int32_t at = c; at < lines->pixels * lines->channels; at += lines->channels) {
            const int32_t x = in[at];
            const int32_t sum = x < lines->zero_point ? x * slope + offset : x * lines->slope + lines->offset;
            out[at] = (int8_t)clamp(sum >> lines->shift, INT8_MIN, INT8_MAX);
        }
    }
}
