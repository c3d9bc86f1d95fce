/* What the loops of a tiled convolution know about it, where they are in C. Those in assembly have it built in. */

#ifndef MEMPLAN_TILES_H
#define MEMPLAN_TILES_H

#include "common.h"

/* The inputs behind a tile: `count` patches of `rows` by `taps` columns. */
struct patches {
    int32_t count, rows, taps;
    int32_t first_column, stride, dilation; /* of the first tile of a run; the others have the same padding */
    int32_t columns, in_channels, zero;     /* of the input */
    int32_t products;                       /* in each sum */
    int32_t tap_step, window_step;          /* in the patches, where they lie by column */
};

/* Where a tile's sums lie. Its pixels come in sets. */
struct sum_layout {
    int32_t pixels, set_step, pixel_step, channel_step;
};

struct tile {
    int32_t pixels;
    int32_t channels, depth; /* of the output in a block, and of the input in a slice */
    int32_t out_pitch;       /* from one pixel to the next */
    struct patches patches;
    struct sum_layout sums;
    int32_t zero, lowest, highest;
};

#endif
