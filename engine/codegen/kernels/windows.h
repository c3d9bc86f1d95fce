/* The window of a convolution or a pool. */

#ifndef MEMPLAN_WINDOWS_H
#define MEMPLAN_WINDOWS_H

#include "common.h"

/* How a window slides along one axis. A transposed one slides over the output. */
struct window {
    int32_t length; /* of the input */
    int32_t made;   /* of the output */
    int32_t taps, stride, dilation, before, is_transposed;
};

/* The taps that fall on the input and not on padding: the first of them, where it falls, and how to go on. */
struct taps {
    int32_t count, tap, position, tap_step, position_step;
};

/* For one position of the output. */
INLINED struct taps taps_at(const struct window *window, int32_t index)
{
    struct taps taps;
    if (window->is_transposed) {
        const int32_t end = index + window->before;
        taps.position = greater(end - window->taps + window->stride, 0) / window->stride;
        taps.count = greater(lesser(end / window->stride + 1, window->length) - taps.position, 0);
        taps.tap = end - taps.position * window->stride;
        taps.tap_step = -window->stride;
        taps.position_step = 1;
    } else {
        const int32_t start = index * window->stride - window->before, gap = window->dilation - 1;
        taps.tap = (greater(-start, 0) + gap) / window->dilation;
        taps.count = greater(lesser((window->length - start + gap) / window->dilation, window->taps) - taps.tap, 0);
        taps.position = start + taps.tap * window->dilation;
        taps.tap_step = 1;
        taps.position_step = window->dilation;
    }
    return taps;
}

/* Down the rows, where the images of a batch follow one another. */
INLINED struct taps taps_of_row(const struct window *down, int32_t row)
{
    struct taps taps = taps_at(down, row % down->made);
    taps.position += row / down->made * down->length;
    return taps;
}

#endif
