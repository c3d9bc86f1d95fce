/* Functions of two tensors whose scales play no part. */

#include "pairs.h"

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

struct two_floats {
    struct pairing pairs;
    float lowest, highest;
};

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

/* In double, since a float quotient may round up to a whole number. */
static void floor_div_f32(const struct pairing *pairs, int32_t turn, struct rows left, struct rows right, float *out)
{
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const float *a = (const float *)span_start(&pairs->left, left, span);
        const float *b = (const float *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            *out++ = (float)floor((double)*a / (double)*b);
        }
    }
}

static void floor_mod_f32(const struct pairing *pairs, int32_t turn, struct rows left, struct rows right, float *out)
{
    for (int32_t span = turn * pairs->spans; span < (turn + 1) * pairs->spans; span++) {
        const float *a = (const float *)span_start(&pairs->left, left, span);
        const float *b = (const float *)span_start(&pairs->right, right, span);
        for (int32_t k = 0; k < pairs->length; k++, a += pairs->left.step, b += pairs->right.step) {
            const float rest = fmodf(*a, *b);
            *out++ = rest != 0.0f && (rest < 0.0f) != (*b < 0.0f) ? rest + *b : rest;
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
static inline int32_t integer_result(int32_t operation, int32_t a, int32_t b)
{
    const uint32_t x = (uint32_t)a, y = (uint32_t)b;
    switch (operation) {
    case 0: return (int32_t)(x + y);
    case 1: return (int32_t)(x - y);
    case 2: return (int32_t)(x * y);
    case 3: return whole_quotient(a, b);
    case 4: return (int32_t)((x - y) * (x - y));
    case 5: return whole_quotient(a, b) - (floor_rest(a, b) != 0 && (a < 0) != (b < 0));
    default: return floor_rest(a, b);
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
