"""Operators that slide a window over an image: convolutions, pools and resizes.

A piece of rows or columns is computed in one of two ways. The operator can read exactly the rows that it needs, with
VALID padding, after a PAD has put in what SAME padding stood for. Or it keeps its own padding and reads a few rows
more: the results next to the cut are then wrong, and are sliced off. Pools must use the second way, since they skip
the padding instead of reading zeros.
"""

from math import gcd

import numpy as np

from engine.formats.tflite.operators import VALID, windowed_shape
from engine.ops.kinds import TFLITE_POOLS
from engine.ops.operator import Operator
from engine.ops.reach import Extent, Reach, repeating
from engine.ops.shapes import with_length
from engine.transforms.routes import Edit, Route, along

ROWS, COLUMNS, CHANNELS = 1, 2, 3
PAD_ALWAYS, PAD_UNLESS_STRIDED, PAD_NEVER = STYLES = range(3)

_FINEST_BILINEAR_STEP = 512  # ResizeBilinearInteger halves a step that it holds in 1024ths


def _is_image(operator: Operator) -> bool:
    return len(operator.output.shape) == len(operator.shapes[0]) == 4


def _has_sound_windows(operator: Operator) -> bool:
    """Whether they give the height and the width of its output, or for a transposed convolution of its image."""
    source, result = operator.shapes.get(2 if operator.kind == "TRANSPOSE_CONV" else 0, ()), operator.output.shape
    if operator.kind == "TRANSPOSE_CONV":
        source, result = result, source
    return bool(operator.windows) and len(result) == 4 and windowed_shape(source, operator.windows)[1:3] == result[1:3]


def _may_pad(operator: Operator, style: int) -> bool:
    is_strided = any(window.stride > 1 for window in operator.windows)
    return operator.kind not in TFLITE_POOLS and style < (PAD_UNLESS_STRIDED if is_strided else PAD_NEVER)


def equal_styles(operator: Operator, axis: int) -> tuple[int, ...]:
    """For each style, the first that cuts the operator in the same way."""
    is_padded = axis in (ROWS, COLUMNS) and any(window.before or window.after for window in operator.windows)
    pads = [is_padded and operator.kind != "TRANSPOSE_CONV" and _may_pad(operator, style) for style in STYLES]
    return tuple(map(pads.index, pads))


def _sliding(operator: Operator, axis: int, style: int) -> Route:
    rows, columns = operator.windows
    window, length, made = operator.windows[axis - ROWS], operator.shapes[0][axis], operator.output.shape[axis]
    may_pad = _may_pad(operator, style)
    # CMSIS-NN's arm_convolve_1_x_n_s8 takes over for an input of one row, and fails on some widths.
    needs_two = axis == ROWS and operator.kind == "CONV_2D" and rows.taps == 1 < columns.taps

    def edit(extent: Extent) -> Edit:
        extent = extent.widened(2, made) if needs_two else extent
        paddings = [(0, 0), (rows.before, rows.after), (columns.before, columns.after), (0, 0)]
        paddings[axis] = window.padding_of(extent, length)
        if not any(map(any, paddings)):
            return Edit({"padding": VALID}, makes=extent)
        if may_pad:
            return Edit({"padding": VALID}, makes=extent, paddings=tuple(paddings))
        return _shortened(operator, window.reach(axis), extent, (window.stride, 1))

    return Route({0: window.reach(axis)}, edit)


def _shortened(operator: Operator, reach: Reach, extent: Extent, periods: tuple[int, int], image: int = 0) -> Edit:
    """The same operator on an image that has lost whole periods at its ends, which leaves its padding as it was.

    `periods` are those of the image and of the output.
    """
    length, made, (period, made_period) = operator.shapes[image][reach.axis], operator.output.shape[reach.axis], periods
    before, after = extent.start // made_period, (made - extent.stop) // made_period
    if need := reach.needs(extent, length):
        before, after = min(before, need.start // period), min(after, (length - need.stop) // period)
    before = min(before, (length - 1) // period)
    after = min(after, (length - 1) // period - before)
    makes = Extent(before * made_period, made - after * made_period)
    return Edit(makes=makes, needs={image: Extent(before * period, length - after * period)})


def windowed(operator: Operator, axis: int, style: int) -> Route | None:
    """For a convolution of any kind, or a pool."""
    if axis == 0 or not _has_sound_windows(operator):
        return None
    if operator.kind == "TRANSPOSE_CONV":
        return _transposed(operator, axis)
    if axis != CHANNELS:
        return _sliding(operator, axis, style)
    if operator.kind == "CONV_2D":
        has_groups = operator.shapes[1][CHANNELS] != operator.shapes[0][CHANNELS]
        return None if has_groups else Route({1: Reach(0), 2: Reach(0)})
    return along(CHANNELS) if operator.kind in TFLITE_POOLS else _depthwise_channels(operator)


def _depthwise_channels(operator: Operator) -> Route | None:
    weights, copies = {1: Reach(CHANNELS), 2: Reach(0)}, operator.options["depth_multiplier"]
    channels = operator.shapes[0][CHANNELS]
    if copies * channels != operator.output.shape[CHANNELS]:
        return None
    if channels == 1:
        return Route(weights, lambda extent: Edit({"depth_multiplier": extent.length}))
    return Route({0: repeating(CHANNELS, copies), **weights}, grain=copies)


def _transposed(operator: Operator, axis: int) -> Route:
    """Its inputs are the output's shape, the filter, the image and the bias."""
    shape = operator.output.shape
    if axis == CHANNELS:
        return Route({1: Reach(0), 3: Reach(0)}, lambda extent: Edit(constants={0: (*shape[:axis], extent.length)}))
    reach = operator.windows[axis - ROWS].transposed_reach(axis)

    def edit(extent: Extent) -> Edit:
        found = _shortened(operator, reach, extent, (1, reach.spread), image=2)
        return found._replace(constants={0: with_length(shape, axis, (found.makes or extent).length)})

    return Route({2: reach}, edit)


def resize(operator: Operator, axis: int) -> Route | None:
    """Rows and columns can be cut where the kernel's rounded positions repeat exactly."""
    shape = operator.output.shape
    if not _is_image(operator) or operator.integers(1) != list(shape[ROWS:CHANNELS]) or axis == 0:
        return None
    if axis == CHANNELS:
        return along(CHANNELS)
    lengths = operator.shapes[0][axis], shape[axis]
    period, made = (length // gcd(*lengths) for length in lengths)
    is_centred, is_bilinear = operator.options["half_pixel_centers"], operator.kind == "RESIZE_BILINEAR"
    is_exact = not _FINEST_BILINEAR_STEP % made if is_bilinear else _is_nearest_exact(*lengths, is_centred)
    if operator.options["align_corners"] or not is_exact:
        return None
    # Counted in halves, so that pixel centres are whole numbers.
    if is_bilinear:
        reach = Reach(axis, 2 * period, 4 * made - 1, 2 * made - 1 + (made - period) * is_centred, 2 * made)
    else:
        reach = Reach(axis, 2 * period, 2 * made, 2 * made - 1 - period * is_centred, 2 * made)

    def edit(extent: Extent) -> Edit:
        found = _shortened(operator, reach, extent, (period, made))
        return found._replace(constants={1: with_length(shape, axis, (found.makes or extent).length)[ROWS:CHANNELS]})

    return Route({0: reach}, edit)


def _is_nearest_exact(length: int, made: int, is_centred: bool) -> bool:
    """Whether GetNearestNeighbor, which computes in float32, picks the positions that exact arithmetic would."""
    positions = np.arange(made)
    picked = np.floor((positions + is_centred / 2).astype(np.float32) * (np.float32(length) / np.float32(made)))
    return bool((picked == (2 * positions + is_centred) * length // (2 * made)).all())


def blocks(operator: Operator, axis: int) -> Route | None:
    """SPACE_TO_DEPTH and DEPTH_TO_SPACE."""
    size = operator.options["block_size"]
    if not _is_image(operator) or axis not in (ROWS, COLUMNS) or size < 1:
        return None
    length, made = operator.shapes[0][axis], operator.output.shape[axis]
    if length == size * made:
        return Route({0: Reach(axis, size, size)})
    return Route({0: repeating(axis, size)}, grain=size) if made == size * length else None
