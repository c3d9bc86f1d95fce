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

/* The taps of one pixel of the output, and what they fall on. */
struct patch {
    struct rows image;
    struct taps down, across;
};

/* Finds the sums of `count` channels from `first` on, which are 4 or 1. */
INLINED void sum_channels_T_U(const struct convolution_T *conv, const struct patch *patch, const weight_T *weights,
                              int is_depthwise, loop add_four, int32_t first, int32_t count, weighted_U *sums)
{
    const struct taps down = patch->down, across = patch->across;
    /* Where few channels would make a short loop, it goes on through the taps whose values and weights are adjacent. */
    const int joins_taps = !is_depthwise && conv->in_group == conv->in_channels && conv->in_group < 8 &&
                           conv->across.dilation == 1 && !conv->across.is_transposed;
    const int32_t length = (joins_taps ? across.count : 1) * conv->in_group;
    const int32_t source = conv->in_group == conv->in_channels ? 0 : first / conv->out_group * conv->in_group;
    UNROLLED for (int32_t c = 0; c < count; c++) sums[c] = 0;
    for (int32_t y = 0; y < down.count; y++) {
        const value_T *row = row_of_T(patch->image, down.position + y * down.position_step) + source;
        const weight_T *filter =
            weights + first * conv->channel_step + (down.tap + y * down.tap_step) * conv->down_step;
        for (int32_t x = 0; x < (joins_taps ? lesser(across.count, 1) : across.count); x++) {
            const value_T *pixel = row + (across.position + x * across.position_step) * conv->in_channels;
            const weight_T *tap = filter + (across.tap + x * across.tap_step) * conv->across_step;
            if (is_depthwise) { /* the channels read either adjacent ones, or all the same one */
                UNROLLED for (int32_t c = 0; c < count; c++) {
                    const level_U value = centred_T(pixel[conv->out_group == 1 ? c : 0], conv->in_zero);
                    sums[c] += (weighted_U)value * (weighted_U)tap[c];
                }
            } else if (count == 4 && add_four) {
                add_four(sums, pixel, tap, NULL);
            } else if (count == 4) {
                four_dots_T_U(sums, pixel, conv->in_zero, tap, conv->channel_step, length);
            } else {
                sums[0] = dot_T_U(sums[0], pixel, conv->in_zero, tap, length);
            }
        }
    }
}

/* `add_four` stands in for `four_dots` over the channels of one tap, unless it is NULL. */
INLINED void convolve_row_T_U(const struct convolution_T *conv, int32_t turn, struct rows image, struct rows weights,
                              struct rows bias, const int32_t *factors, loop add_four, value_T *out)
{
    const int is_depthwise = conv->in_group == 1 && conv->channel_step == 1; /* the weights of a tap are adjacent */
    const int32_t run = is_depthwise && conv->out_group == 1 ? conv->out_channels : conv->out_group;
    const value_U *biases = row_of_U(bias, 0);
    struct patch patch;
    patch.image = image;
    patch.down = taps_of_row(&conv->down, turn);
    for (int32_t column = 0; column < conv->across.made; column++) {
        patch.across = taps_at(&conv->across, column);
        for (int32_t first = 0; first < conv->out_channels;) {
            weighted_U sums[4];
            if (run % 4 == 0 || run - first % run >= 4) { /* four channels lie within one run */
                sum_channels_T_U(conv, &patch, weights_of_T(weights), is_depthwise, add_four, first, 4, sums);
                UNROLLED for (int32_t c = 0; c < 4; c++, first++) {
                    *out++ = finished_T_U(&conv->finishing, sums[c], biases[first], factors, first);
                }
            } else {
                sum_channels_T_U(conv, &patch, weights_of_T(weights), is_depthwise, add_four, first, 1, sums);
                *out++ = finished_T_U(&conv->finishing, sums[0], biases[first], factors, first);
                first++;
            }
        }
    }
}

INLINED void convolve_T_U(const struct convolution_T *conv, int32_t turn, struct rows image, struct rows weights,
                          struct rows bias, const int32_t *factors, value_T *out)
{
    convolve_row_T_U(conv, turn, image, weights, bias, factors, NULL, out);
}

INLINED void convolve_depthwise_T_U(const struct convolution_T *conv, int32_t turn, struct rows image,
                                    struct rows weights, struct rows bias, const int32_t *factors, value_T *out)
{
    convolve_row_T_U(conv, turn, image, weights, bias, factors, NULL, out);
}
