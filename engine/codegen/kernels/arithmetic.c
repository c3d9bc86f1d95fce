/* Functions of two tensors whose scales play no part. */

#include "pairs.h"

#define plain_pair_f32 plain_pair_T
#define plain_pair_i32 plain_pair_T

struct plain_pair_T {
    struct pairing pairs;
    int32_t operation;
    value_T lowest, highest; /* only for the operations that can have an activation */
};

/* All types but the two below are only compared. */
INLINED value_T plain_result_T(const struct plain_pair_T *pair, value_T a, value_T b)
{
    return (pair->operation == PAIR_MAXIMUM ? a > b : a < b) ? a : b;
}

INLINED float plain_result_f32(const struct plain_pair_f32 *pair, float a, float b)
{
    switch (pair->operation) {
    case PAIR_ADD: return clamp_float(a + b, pair->lowest, pair->highest);
    case PAIR_SUB: return clamp_float(a - b, pair->lowest, pair->highest);
    case PAIR_MUL: return clamp_float(a * b, pair->lowest, pair->highest);
    case PAIR_DIV: return clamp_float(a / b, pair->lowest, pair->highest);
    case PAIR_SQUARED_DIFFERENCE: return (a - b) * (a - b);
    case PAIR_MAXIMUM: return a > b ? a : b;
    case PAIR_MINIMUM: return a < b ? a : b;
    case PAIR_PRELU: return a >= 0.0f ? a : a * b;
    case PAIR_FLOOR_DIV: return (float)floor((double)a / (double)b); /* a float quotient may round up to a whole one */
    default: {
        const float rest = fmodf(a, b);
        return rest != 0.0f && (rest < 0.0f) != (b < 0.0f) ? rest + b : rest;
    }
    }
}

/* Dividing by 0 saturates, and leaves no rest. */
static inline int32_t whole_quotient(int32_t a, int32_t b)
{
    return b == 0 ? (a > 0 ? INT32_MAX : a < 0 ? INT32_MIN : 0) : b == -1 ? (int32_t)(0 - (uint32_t)a) : a / b;
}

/* It has the sign of b. */
static inline int32_t floor_rest(int32_t a, int32_t b)
{
    const int32_t rest = b == 0 || b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* It wraps where it overflows. */
INLINED int32_t integer_result(int32_t operation, int32_t a, int32_t b)
{
    const uint32_t x = (uint32_t)a, y = (uint32_t)b;
    switch (operation) {
    case PAIR_ADD: return (int32_t)(x + y);
    case PAIR_SUB: return (int32_t)(x - y);
    case PAIR_MUL: return (int32_t)(x * y);
    case PAIR_DIV: return whole_quotient(a, b);
    case PAIR_SQUARED_DIFFERENCE: return (int32_t)((x - y) * (x - y));
    case PAIR_MAXIMUM: return greater(a, b);
    case PAIR_MINIMUM: return lesser(a, b);
    case PAIR_FLOOR_DIV: return whole_quotient(a, b) - (floor_rest(a, b) != 0 && (a < 0) != (b < 0));
    default: return floor_rest(a, b);
    }
}

INLINED int32_t plain_result_i32(const struct plain_pair_i32 *pair, int32_t a, int32_t b)
{
    return clamp(integer_result(pair->operation, a, b), pair->lowest, pair->highest);
}

/* `make_span` may be NULL. */
INLINED void pair_up_T(
    const struct plain_pair_T *pair, int32_t turn, struct rows left, struct rows right, loop make_span, value_T *out)
{
    const struct pairing *pairs = &pair->pairs;
    for (int32_t span = 0; span < pairs->spans; span++, out += pairs->length) {
        const value_T *a = (const value_T *)span_start(pairs, &pairs->left, left, turn, span);
        const value_T *b = (const value_T *)span_start(pairs, &pairs->right, right, turn, span);
        if (make_span) {
            make_span(out, a, b, NULL);
            continue;
        }
        for (int32_t k = 0; k < pairs->length; k++) {
            out[k] = plain_result_T(pair, a[k * pairs->left.step], b[k * pairs->right.step]);
        }
    }
}
