/* Convolutions. */

#include "weighted.h"
#include "windows.h"

struct convolution_T {
    struct window down, across;
    int32_t in_channels, out_channels;
    int32_t in_group, out_group; /* how many of the input's channels go into how many of the output's */
    int32_t down_step, across_step, channel_step; /* in the weights */
    value_T in_zero;
    struct finishing_T finishing;
};

/* The weights of one tap and one output channel are adjacent. */
static void convolve_T_U(const struct convolution_T *conv, int32_t turn, struct rows image, struct rows weights,
                         struct rows bias, const int32_t *factors, value_T *out)
{
    const struct taps down = taps_of_row(&conv->down, turn);
    const struct finishing_T finishing = conv->finishing; /* a copy, which no store can change */
    const value_U *biases = row_of_U(bias, 0);
    const int is_dense =
        conv->in_group == conv->in_channels && conv->across.dilation == 1 && !conv->across.is_transposed;
    for (int32_t column = 0; column < conv->across.made; column++) {
        const struct taps across = taps_at(&conv->across, column);
        const int32_t joined = is_dense ? across.count : 1; /* taps whose values and weights are both adjacent */
        for (int32_t first = 0, count; first < conv->out_channels; first += count) {
            const int32_t source = first / conv->out_group * conv->in_group;
            weighted_U sums[4] = {0};
            count = conv->out_group - first % conv->out_group >= 4 ? 4 : 1;
            for (int32_t y = 0; y < down.count; y++) {
                const value_T *row = row_of_T(image, down.position + y * down.position_step) + source;
                const weight_T *filter = weights_of_T(weights) + first * conv->channel_step +
                                         (down.tap + y * down.tap_step) * conv->down_step;
                for (int32_t x = 0; x < across.count; x += joined) {
                    const value_T *pixel = row + (across.position + x * across.position_step) * conv->in_channels;
                    const weight_T *tap = filter + (across.tap + x * across.tap_step) * conv->across_step;
                    if (count == 4) {
                        four_dots_T_U(sums, pixel, conv->in_zero, tap, conv->channel_step, joined * conv->in_group);
                    } else {
                        sums[0] = dot_T_U(sums[0], pixel, conv->in_zero, tap, joined * conv->in_group);
                    }
                }
            }
            for (int32_t c = first; c < first + count; c++) {
                *out++ = finished_T_U(&finishing, sums[c - first], biases[c], factors, c);
            }
        }
    }
}

/* Channels of a depthwise convolution whose sums are kept at once. */
#define DEPTHWISE_BLOCK 8

/* Finds `count` sums of one pixel, whose channels lie `in_step` apart in the input, from `source` on. */
INLINED void depthwise_sums_T_U(const struct convolution_T *conv, const struct taps *down, const struct taps *across,
                                struct rows image, int32_t source, const weight_T *weights, int32_t in_step,
                                int32_t count, weighted_U *sums)
{
    const int32_t pixel_step = across->position_step * conv->in_channels, tap_step = conv->across_step;
    weighted_U own[DEPTHWISE_BLOCK];
    UNROLLED for (int32_t c = 0; c < count; c++) own[c] = 0;
    for (int32_t y = 0; y < down->count; y++) {
        const value_T *row = row_of_T(image, down->position + y * down->position_step);
        for (int32_t x = 0; x < across->count; x++) {
            const value_T *pixel = row + across->position * conv->in_channels + source + x * pixel_step;
            const weight_T *tap = weights + (down->tap + y) * conv->down_step + (across->tap + x) * tap_step;
            UNROLLED for (int32_t c = 0; c < count; c++) {
                own[c] += (weighted_U)(centred_T(pixel[c * in_step], conv->in_zero) * tap[c]);
            }
        }
    }
    UNROLLED for (int32_t c = 0; c < count; c++) sums[c] = own[c];
}

/* Each output channel reads one input channel, and the weights of one tap are adjacent. */
static void convolve_depthwise_T_U(const struct convolution_T *conv, int32_t turn, struct rows image,
                                   struct rows weights, struct rows bias, const int32_t *factors, value_T *out)
{
    const struct taps down = taps_of_row(&conv->down, turn);
    const struct finishing_T finishing = conv->finishing; /* a copy, which no store can change */
    const value_U *biases = row_of_U(bias, 0);
    /* A block's channels read either adjacent channels of the input, or all the same one. */
    const int32_t run = conv->out_group == 1 ? conv->out_channels : conv->out_group;
    for (int32_t column = 0; column < conv->across.made; column++) {
        const struct taps across = taps_at(&conv->across, column);
        for (int32_t first = 0, count; first < conv->out_channels; first += count) {
            const weight_T *own = weights_of_T(weights) + first;
            const int32_t source = first / conv->out_group;
            weighted_U sums[DEPTHWISE_BLOCK];
            count = run - first % run >= DEPTHWISE_BLOCK ? DEPTHWISE_BLOCK : 1;
            if (count == 1) {
                depthwise_sums_T_U(conv, &down, &across, image, source, own, 0, 1, sums);
            } else if (conv->out_group == 1) {
                depthwise_sums_T_U(conv, &down, &across, image, source, own, 1, DEPTHWISE_BLOCK, sums);
            } else {
                depthwise_sums_T_U(conv, &down, &across, image, source, own, 0, DEPTHWISE_BLOCK, sums);
            }
            for (int32_t c = first; c < first + count; c++) {
                *out++ = finished_T_U(&finishing, sums[c - first], biases[c], factors, c);
            }
        }
    }
}
