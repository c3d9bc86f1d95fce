"""Operators that slide a window over an image: convolutions, pools and resizes.

A piece of rows or columns is computed in one of two ways. The operator can read exactly the rows that it needs, with
VALID padding, after a PAD has put in what SAME padding stood for. Or it keeps its own padding and reads a few rows
more: the results next to the cut are then wrong, and are sliced off. Pools must use the second way, since they skip
the padding instead of reading zeros.
"""

from math import gcd

import numpy as np

from engine.ops.reach import Extent, Reach
from engine.transforms.tflite.rules import (
    CHANNELS,
    COLUMNS,
    ROWS,
    SAME,
    VALID,
    AxisRule,
    Operands,
    Recipe,
    widened,
    with_length,
)

PAD_ALWAYS, PAD_UNLESS_STRIDED, PAD_NEVER = STYLES = range(3)
_LETTER = {ROWS: "h", COLUMNS: "w"}
_FINEST_BILINEAR_STEP = 512  # ResizeBilinearInteger halves a step that it holds in 1024ths


class SlidingWindow:
    """A convolution or a pool on an image with four dimensions."""

    def __init__(self, operands: Operands) -> None:
        self.operands, self.options = operands, operands.options
        self.source, self.shape = operands.inputs[0].shape, operands.shape
        self.is_pool = "filter_height" in self.options
        if self.is_pool:
            self.taps = {ROWS: self.options["filter_height"], COLUMNS: self.options["filter_width"]}
        else:
            self.taps = {axis: operands.inputs[1].shape[axis] for axis in _LETTER}

    def stride(self, axis: int) -> int:
        return self.options[f"stride_{_LETTER[axis]}"]

    def window(self, axis: int) -> int:
        return (self.taps[axis] - 1) * self.options.get(f"dilation_{_LETTER[axis]}_factor", 1) + 1

    @property
    def is_sound(self) -> bool:
        """Whether the output has the shape that the options give."""
        if min(min(self.stride(axis), self.taps[axis], self.window(axis)) for axis in _LETTER) < 1:
            return False
        lost = {axis: 0 if self.options["padding"] == SAME else self.window(axis) - 1 for axis in _LETTER}
        return all(self.shape[axis] == -((lost[axis] - self.source[axis]) // self.stride(axis)) for axis in _LETTER)

    def padding(self, axis: int) -> tuple[int, int]:
        """As ComputePaddingWithOffset has it: an odd position goes at the end."""
        total = max(0, (self.shape[axis] - 1) * self.stride(axis) + self.window(axis) - self.source[axis])
        return total // 2, total - total // 2

    def rule(self, axis: int) -> AxisRule:
        reach = Reach(axis, self.stride(axis), self.window(axis), self.padding(axis)[0])
        return AxisRule({0: reach}, lambda extent, style: self._recipe(reach, extent, style))

    def _recipe(self, reach: Reach, extent: Extent, style: int) -> Recipe:
        axis, length = reach.axis, self.source[reach.axis]
        if axis == ROWS and self._changes_method_with_one_row:
            extent = widened(extent, 2, self.shape[axis])
        start = extent.start * reach.stride - reach.before
        stop = start + (extent.length - 1) * reach.stride + reach.window
        paddings = {each: self.padding(each) for each in _LETTER} | {axis: (max(0, -start), max(0, stop - length))}
        if not any(map(any, paddings.values())):
            return Recipe(extent, options={"padding": VALID})
        is_strided = self.stride(ROWS) * self.stride(COLUMNS) > 1
        if self.is_pool or style == PAD_NEVER or (style == PAD_UNLESS_STRIDED and is_strided):
            return _shortened(reach, extent, (length, self.shape[axis]), (reach.stride, 1))
        return Recipe(extent, options={"padding": VALID}, paddings=((0, 0), paddings[ROWS], paddings[COLUMNS], (0, 0)))

    @property
    def _changes_method_with_one_row(self) -> bool:
        """CMSIS-NN's arm_convolve_1_x_n_s8 takes over for an input of one row, and fails on some widths."""
        return self.operands.operator.op == "CONV_2D" and self.taps[ROWS] == 1 and self.taps[COLUMNS] > 1


def _shortened(reach: Reach, extent: Extent, lengths: tuple[int, int], periods: tuple[int, int]) -> Recipe:
    """The same operator on an input that has lost whole periods at its ends, which leaves its padding as it was.

    `lengths` and `periods` are those of the input and of the output.
    """
    (length, made), (period, made_period) = lengths, periods
    before, after = extent.start // made_period, (made - extent.stop) // made_period
    if need := reach.needs(extent, length):
        before, after = min(before, need.start // period), min(after, (length - need.stop) // period)
    before = min(before, (length - 1) // period)
    after = min(after, (length - 1) // period - before)
    makes = Extent(before * made_period, made - after * made_period)
    return Recipe(makes, Extent(before * period, length - after * period))


def _is_image(operands: Operands, *positions: int) -> bool:
    shapes = [operands.inputs[at].shape if at in operands.inputs else () for at in positions]
    return all(len(shape) == 4 for shape in (operands.shape, *shapes))


def sliding_window(operands: Operands) -> SlidingWindow | None:
    positions = (0,) if "filter_height" in operands.options else (0, 1)
    window = SlidingWindow(operands) if _is_image(operands, *positions) else None
    return window if window and window.is_sound else None


def convolution(operands: Operands, axis: int) -> AxisRule | None:
    window = sliding_window(operands)
    if window and axis in _LETTER:
        return window.rule(axis)
    has_no_groups = window and operands.inputs[1].shape[CHANNELS] == window.source[CHANNELS]
    return AxisRule({1: Reach(0), 2: Reach(0)}) if axis == CHANNELS and has_no_groups else None


def depthwise_convolution(operands: Operands, axis: int) -> AxisRule | None:
    window = sliding_window(operands)
    if window is None or axis == 0:
        return None
    if axis != CHANNELS:
        return window.rule(axis)
    weights, copies = {1: Reach(CHANNELS), 2: Reach(0)}, operands.options["depth_multiplier"]
    if copies * window.source[CHANNELS] != window.shape[CHANNELS]:
        return None
    if window.source[CHANNELS] == 1:
        return AxisRule(weights, lambda extent, _: Recipe(extent, options={"depth_multiplier": extent.length}))
    return AxisRule(
        {0: Reach(CHANNELS, window=copies, before=copies - 1, spread=copies), **weights},
        lambda extent, _: Recipe(Extent(extent.start // copies * copies, -(-extent.stop // copies) * copies)),
    )


def pool(operands: Operands, axis: int) -> AxisRule | None:
    window = sliding_window(operands)
    if window is None or axis == 0:
        return None
    return AxisRule({0: Reach(CHANNELS)}) if axis == CHANNELS else window.rule(axis)


def transposed_convolution(operands: Operands, axis: int) -> AxisRule | None:
    """Its inputs are the output's shape, the filter, the image and the bias."""
    if not _is_image(operands, 1, 2) or axis == 0:
        return None
    shape = operands.shape

    def with_shape(recipe: Recipe) -> Recipe:
        return recipe._replace(constants={0: with_length(shape, axis, recipe.makes.length)})

    if axis == CHANNELS:
        return AxisRule({1: Reach(0), 3: Reach(0)}, lambda extent, _: with_shape(Recipe(extent)))
    stride, taps = operands.options[f"stride_{_LETTER[axis]}"], operands.inputs[1].shape[axis]
    length, lost = operands.inputs[2].shape[axis], 0 if operands.options["padding"] == SAME else taps - 1
    if stride < 1 or length != -((lost - shape[axis]) // stride):
        return None
    before = max(0, (length - 1) * stride + taps - shape[axis]) // 2
    reach = Reach(axis, 1, taps, taps - 1 - before, stride)
    return AxisRule(
        {2: reach}, lambda extent, _: with_shape(_shortened(reach, extent, (length, shape[axis]), (1, stride)))
    )


def resize(operands: Operands, axis: int) -> AxisRule | None:
    """Rows and columns can be cut where the kernel's rounded positions repeat exactly."""
    shape = operands.shape
    if not _is_image(operands, 0) or operands.integers(1) != list(shape[ROWS:CHANNELS]) or axis == 0:
        return None
    if axis == CHANNELS:
        return AxisRule({0: Reach(CHANNELS)})
    lengths = operands.inputs[0].shape[axis], shape[axis]
    period, made = (length // gcd(*lengths) for length in lengths)
    is_centred, is_bilinear = operands.options["half_pixel_centers"], operands.operator.op == "RESIZE_BILINEAR"
    is_exact = not _FINEST_BILINEAR_STEP % made if is_bilinear else _is_nearest_exact(*lengths, is_centred)
    if operands.options["align_corners"] or not is_exact:
        return None
    # Counted in halves, so that pixel centres are whole numbers.
    if is_bilinear:
        reach = Reach(axis, 2 * period, 4 * made - 1, 2 * made - 1 + (made - period) * is_centred, 2 * made)
    else:
        reach = Reach(axis, 2 * period, 2 * made, 2 * made - 1 - period * is_centred, 2 * made)

    def recipe(extent: Extent, _: int) -> Recipe:
        found = _shortened(reach, extent, lengths, (period, made))
        return found._replace(constants={1: with_length(shape, axis, found.makes.length)[ROWS:CHANNELS]})

    return AxisRule({0: reach}, recipe)


def _is_nearest_exact(length: int, made: int, is_centred: bool) -> bool:
    """Whether GetNearestNeighbor, which computes in float32, picks the positions that exact arithmetic would."""
    positions = np.arange(made)
    picked = np.floor((positions + is_centred / 2).astype(np.float32) * (np.float32(length) / np.float32(made)))
    return bool((picked == (2 * positions + is_centred) * length // (2 * made)).all())


def blocks(operands: Operands, axis: int) -> AxisRule | None:
    """SPACE_TO_DEPTH and DEPTH_TO_SPACE."""
    size = operands.options["block_size"]
    if not _is_image(operands, 0) or axis not in _LETTER or size < 1:
        return None
    lengths = operands.inputs[0].shape[axis], operands.shape[axis]
    if lengths[0] == size * lengths[1]:
        return AxisRule({0: Reach(axis, size, size)})
    reach = Reach(axis, 1, size, size - 1, size)
    is_sound = lengths[1] == size * lengths[0]
    return AxisRule({0: reach}, lambda extent, _: _shortened(reach, extent, lengths, (1, size))) if is_sound else None
