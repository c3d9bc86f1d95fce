/* Softmax and its logarithm, along the last axis. */

#include "elements.h"

struct byte_softmax {
    int32_t vectors, depth; /* of a row */
    int32_t reach;          /* a value further than this below the largest counts for nothing */
};

/* Finds the largest value, and sums exp(value - largest) with 19 bits after the point.
 * `exps` holds that exponential by the distance, with 31 bits after the point. */
INLINED uint64_t sum_of_exps(
    const struct byte_softmax *softmax, const int8_t *in, const int32_t *exps, int32_t *largest)
{
    int32_t most = INT8_MIN;
    uint64_t sum = 0;
    UNROLLED for (int32_t k = 0; k < softmax->depth; k++) {
        most = greater(most, in[k]);
    }
    for (int32_t k = 0; k < softmax->depth; k++) {
        const int32_t distance = most - in[k];
        if (softmax->reach >= 255 || distance <= softmax->reach) {
            sum += ((uint32_t)exps[distance] + 2048) >> 12;
        }
    }
    *largest = most;
    return sum;
}

/* What makes an exponential its share of the sum. */
struct sharing {
    int32_t largest;
    uint32_t sum;
    int32_t reciprocal, shift;
};

/* The output's whole range stands for 0 to 1. The loops may be NULL; the first finds the largest value and the sum. */
INLINED void softmax_of_bytes_T(const struct byte_softmax *softmax, int32_t turn, struct rows input,
                                const int32_t *exps, loop sum_up, loop share_out, value_T *out)
{
    const int32_t bits = 8 * (int32_t)sizeof(value_T), middle = (int32_t)1 << (bits - 1);
    const int8_t *in = (const int8_t *)any_row(input, turn);
    for (int32_t vector = 0; vector < softmax->vectors; vector++, in += softmax->depth, out += softmax->depth) {
        struct sharing by;
        int32_t shift = 43 - bits;
        if (sum_up) {
            sum_up(&by, in, exps, NULL);
        } else {
            uint64_t sum = sum_of_exps(softmax, in, exps, &by.largest);
            for (; softmax->depth >= 8192 && sum > UINT32_MAX; sum >>= 1) {
                shift++;
            }
            by.sum = (uint32_t)sum;
        }
        const int32_t zeros = leading_zeros(by.sum);
        by.reciprocal = shift - zeros <= 31 ? reciprocal_of(by.sum << zeros) : 0;
        by.shift = lesser(shift - zeros, 31);
        if (share_out) {
            share_out(out, in, exps, &by);
            continue;
        }
        /* `high_product` and `shift_rounding` in one, as nothing is negative. */
        const int64_t halves = (int64_t)(((uint32_t)1 << by.shift) + 1) << 30;
        for (int32_t k = 0; k < softmax->depth; k++) {
            const int32_t distance = by.largest - in[k];
            const int32_t power = softmax->reach >= 255 || distance <= softmax->reach ? exps[distance] : 0;
            const int32_t share = (int32_t)(((int64_t)power * by.reciprocal + halves) >> 32) >> (by.shift - 1);
            out[k] = (value_T)clamp(share - middle, -middle, middle - 1);
        }
    }
}

struct wide_softmax {
    int32_t vectors, depth;
    struct factor factor; /* takes a distance to steps of 10 / 65535 */
};

/* `exps` runs from exp(-10) to exp(0), and `reciprocals` from 1 / 1 to 1 / 2. */
INLINED void softmax_i16(
    const struct wide_softmax *softmax, int32_t turn, struct rows input, const int16_t *exps,
    const int16_t *reciprocals, int16_t *out)
{
    const int16_t *in = (const int16_t *)any_row(input, turn);
    for (int32_t vector = 0; vector < softmax->vectors; vector++, in += softmax->depth, out += softmax->depth) {
        int32_t largest = INT16_MIN;
        uint32_t sum = 0;
        for (int32_t k = 0; k < softmax->depth; k++) {
            largest = greater(largest, in[k]);
        }
        for (int32_t k = 0; k < softmax->depth; k++) {
            const int32_t place = scaled_by(in[k] - largest, softmax->factor) + INT16_MAX;
            out[k] = (int16_t)between_points(exps, within_16_bits(place));
            sum += (uint32_t)out[k];
        }
        const int32_t shift = 31 - leading_zeros(sum);
        const int32_t mantissa = (int32_t)(((sum << (30 - shift)) + 8192) >> 14); /* 1 to 2, times 65536 */
        const int32_t reciprocal = between_points(reciprocals, within_16_bits(mantissa - 65536 - 32768));
        for (int32_t k = 0; k < softmax->depth; k++) {
            out[k] = (int16_t)within_16_bits((out[k] * reciprocal + (1 << shift >> 1)) >> shift);
        }
    }
}

static inline float largest_float(const float *values, int32_t count)
{
    float largest = values[0];
    for (int32_t k = 1; k < count; k++) {
        largest = values[k] > largest ? values[k] : largest;
    }
    return largest;
}

struct float_softmax {
    int32_t vectors, depth;
    float beta;
};

INLINED void softmax_f32(const struct float_softmax *softmax, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t vector = 0; vector < softmax->vectors; vector++, in += softmax->depth, out += softmax->depth) {
        const float largest = largest_float(in, softmax->depth);
        float sum = 0.0f;
        for (int32_t k = 0; k < softmax->depth; k++) {
            out[k] = expf((in[k] - largest) * softmax->beta);
            sum += out[k];
        }
        for (int32_t k = 0; k < softmax->depth; k++) {
            out[k] /= sum;
        }
    }
}

struct float_log_softmax {
    int32_t vectors, depth;
};

INLINED void log_softmax_f32(const struct float_log_softmax *softmax, int32_t turn, struct rows input, float *out)
{
    const float *in = (const float *)any_row(input, turn);
    for (int32_t vector = 0; vector < softmax->vectors; vector++, in += softmax->depth, out += softmax->depth) {
        const float largest = largest_float(in, softmax->depth);
        float sum = 0.0f;
        for (int32_t k = 0; k < softmax->depth; k++) {
            sum += expf(in[k] - largest);
        }
        const float logarithm = logf(sum);
        for (int32_t k = 0; k < softmax->depth; k++) {
            out[k] = in[k] - largest - logarithm;
        }
    }
}

/* Of x >= 1 with 19 bits after the point; the result has 26. Powers of the root of 2 are taken out of x until it lies
 * near c = 2^(-1/4), where a quotient of two cubics does the rest. Fractions have 31 bits after the point. */
static inline int32_t fixed_logarithm(int32_t x)
{
    const int32_t root_of_half = 1518500250, c = 1805811301, log_of_2 = 1488522236, one = 1 << 25;
    const int32_t bits = leading_zeros((uint32_t)x) - 1;
    const int32_t other_bits = leading_zeros((uint32_t)high_product(x, root_of_half)) - 1;
    const int32_t turned = saturating_shift_left(high_product(wrapping_shift_left(x, bits), root_of_half), 1);
    const int32_t rest = lesser(turned, saturating_shift_left(x, other_bits));
    const int32_t power = greater((11 - bits) * one + one / 4, (12 - other_bits) * one - one / 4);
    const int32_t mean = (int32_t)(((uint32_t)rest + (uint32_t)c + 1) >> 1);
    const int32_t gap = 2 * (rest - c), square = high_product(gap, gap);
    const int32_t cubic = high_product(high_product(gap, square), 117049297 /* 11 / (240 c) */);
    const int32_t above = high_product(gap, rest) + cubic;
    const int32_t inner = 1057819769 /* 2 c - 1 / c */ + gap + high_product(square, 127690142 /* 1 / (20 c) */);
    const int32_t below_less_1 = high_product(mean, inner) + high_product(gap, 638450708 /* 1 / (4 c) */);
    const int32_t reciprocal = reciprocal_of((uint32_t)below_less_1 + 0x80000000u);
    return 2 * (high_product(power, log_of_2) + high_product(shift_rounding(above, 6), reciprocal));
}

struct byte_log_softmax {
    struct byte_softmax sums;
    struct factor factor; /* takes a distance to 26 bits after the point */
};

/* The output has steps of 1 / 16, and 127 stands for 0. */
INLINED void log_softmax_i8(
    const struct byte_log_softmax *softmax, int32_t turn, struct rows input, const int32_t *exps, int8_t *out)
{
    const int32_t depth = softmax->sums.depth;
    const int8_t *in = (const int8_t *)any_row(input, turn);
    for (int32_t vector = 0; vector < softmax->sums.vectors; vector++, in += depth, out += depth) {
        int32_t largest, halvings = 0;
        uint64_t sum = sum_of_exps(&softmax->sums, in, exps, &largest);
        for (; sum > INT32_MAX; sum >>= 1) {
            halvings++;
        }
        const int32_t logarithm = fixed_logarithm((int32_t)sum) + halvings * 46516320 /* log(2) */;
        for (int32_t k = 0; k < depth; k++) {
            const int32_t distance = largest - in[k], floor_of_range = -(16 << 26);
            const int32_t x = distance <= softmax->sums.reach ? scaled_by(-distance, softmax->factor) : floor_of_range;
            const int32_t steps = shift_rounding(greater(x, floor_of_range + logarithm) - logarithm, 22);
            out[k] = (int8_t)clamp(steps + INT8_MAX, INT8_MIN, INT8_MAX);
        }
    }
}
