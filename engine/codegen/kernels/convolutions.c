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

/* Channels whose sums are kept at once. */
#define CONVOLUTION_BLOCK 8

/* The weights of one tap and one output channel are adjacent. */
static void convolve_T_U(const struct convolution_T *conv, int32_t turn, struct rows image, struct rows weights,
                         struct rows bias, const int32_t *factors, value_T *out)
{
    const struct taps down = taps_of_row(&conv->down, turn);
    const int is_dense =
        conv->in_group == conv->in_channels && conv->across.dilation == 1 && !conv->across.is_transposed;
    for (int32_t column = 0; column < conv->across.made; column++) {
        const struct taps across = taps_at(&conv->across, column);
        const int32_t joined = is_dense ? across.count : 1; /* taps whose values and weights are both adjacent */
        for (int32_t first = 0, count; first < conv->out_channels; first += count) {
            const int32_t source = first / conv->out_group * conv->in_group;
            weighted_U sums[CONVOLUTION_BLOCK] = {0};
            count = lesser(CONVOLUTION_BLOCK, conv->out_group - first % conv->out_group);
            for (int32_t y = 0; y < down.count; y++) {
                const value_T *row = row_of_T(image, down.position + y * down.position_step) + source;
                const weight_T *filter = weights_of_T(weights) + first * conv->channel_step +
                                         (down.tap + y * down.tap_step) * conv->down_step;
                for (int32_t x = 0; x < across.count; x += joined) {
                    const value_T *pixel = row + (across.position + x * across.position_step) * conv->in_channels;
                    const weight_T *tap = filter + (across.tap + x * across.tap_step) * conv->across_step;
                    for (int32_t c = 0; c < count; c++) {
                        const weight_T *own = tap + c * conv->channel_step;
                        sums[c] = dot_T_U(sums[c], pixel, conv->in_zero, own, joined * conv->in_group);
                    }
                }
            }
            for (int32_t c = 0; c < count; c++) {
                *out++ = finished_T_U(&conv->finishing, sums[c], row_of_U(bias, 0)[first + c], factors, first + c);
            }
        }
    }
}

/* Each output channel reads one input channel, and the weights of one tap are adjacent. */
static void convolve_depthwise_T_U(const struct convolution_T *conv, int32_t turn, struct rows image,
                                   struct rows weights, struct rows bias, const int32_t *factors, value_T *out)
{
    const struct taps down = taps_of_row(&conv->down, turn);
    /* A block's channels read either adjacent channels of the input, or all the same one. */
    const int32_t in_step = conv->out_group == 1, run = in_step ? conv->out_channels : conv->out_group;
    for (int32_t column = 0; column < conv->across.made; column++) {
        const struct taps across = taps_at(&conv->across, column);
        for (int32_t first = 0, count; first < conv->out_channels; first += count) {
            const int32_t source = first / conv->out_group;
            weighted_U sums[CONVOLUTION_BLOCK] = {0};
            count = lesser(CONVOLUTION_BLOCK, run - first % run);
            for (int32_t y = 0; y < down.count; y++) {
                const value_T *row = row_of_T(image, down.position + y * down.position_step) + source;
                const weight_T *filter = weights_of_T(weights) + first + (down.tap + y) * conv->down_step;
                for (int32_t x = 0; x < across.count; x++) {
                    const value_T *pixel = row + (across.position + x * across.position_step) * conv->in_channels;
                    const weight_T *tap = filter + (across.tap + x) * conv->across_step;
                    for (int32_t c = 0; c < count; c++) {
                        sums[c] += (weighted_U)((pixel[c * in_step] - conv->in_zero) * tap[c]);
                    }
                }
            }
            for (int32_t c = 0; c < count; c++) {
                *out++ = finished_T_U(&conv->finishing, sums[c], row_of_U(bias, 0)[first + c], factors, first + c);
            }
        }
    }
}
