"""The loops in plain C, which kernels/tile_loops.c has."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import Ints
from engine.base.units import align_up
from engine.runtimes.compiled.fast.tiles.filters import Weights
from engine.runtimes.compiled.fast.tiles.loops import Costs, Loop, Loops, Source, SumLayout, by_column, interleaved
from engine.runtimes.compiled.fast.tiles.scaling import Form, Scaling


@dataclass(frozen=True)
class _Portable(Loops):
    @property
    def sum_layout(self) -> SumLayout:
        return SumLayout(self.pixels, 0, align_up(self.channels, self.channels_at_once), 1)

    @property
    def sum_bytes(self) -> int:
        return 4 * self.pixels * self.sum_layout.pixel_step

    def finish(self, scaling: Scaling, dtype: str) -> Loop:
        if scaling.form is Form.LINE and not scaling.is_limited:
            return "finish_by_line"
        return (
            "finish_by_shift"
            if scaling.form is not Form.GENERAL and scaling.shift.max() < 0
            else super().finish(scaling, dtype)
        )

    def factors(self, scaling: Scaling) -> Ints:
        if scaling.line and not scaling.is_limited:
            return np.stack([scaling.line.slope, scaling.line.addend, scaling.line.start], axis=1)
        return super().factors(scaling)


@dataclass(frozen=True)
class PortableConvolution(_Portable):
    """Two pixels share a word of the patches."""

    costs = Costs(product=1.25, gathered=3.5, sum=5, result=10, channel=10, call=40)
    pixels_at_once = 2
    channels_at_once = 4
    most_products = 252  # the lower pixel's sum has 23 bits

    @property
    def _words(self) -> int:
        return align_up(self.products, 4)

    @property
    def patch_bytes(self) -> int:
        return 4 * self._words * -(-self.pixels // 2)

    def gather(self, source: Source) -> Loop:
        return "gather_pairs"

    def multiply(self, *, is_first: bool) -> Loop:
        return "multiply_pairs" if is_first else "multiply_pairs_further"

    def laid_out(self, block: Weights, scaling: Scaling | None) -> NDArray[Any]:
        return interleaved(block.reshape(len(block), -1), self.channels_at_once, 4).swapaxes(2, 3)


@dataclass(frozen=True)
class PortableDepthwise(_Portable):
    costs = Costs(product=3.3, gathered=1.5, sum=3, result=10, channel=10, call=40)
    channels_at_once = 8

    @property
    def patch_bytes(self) -> int:
        return self.column_count * self.geometry.rows * self.sum_layout.pixel_step

    def gather(self, source: Source) -> Loop:
        return "gather_columns"

    def multiply(self, *, is_first: bool) -> Loop:
        return "multiply_columns"

    def laid_out(self, block: Weights, scaling: Scaling | None) -> NDArray[Any]:
        return interleaved(by_column(block), self.channels_at_once)
