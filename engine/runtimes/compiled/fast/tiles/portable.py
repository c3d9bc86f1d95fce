"""The loops in plain C, which kernels/tile_loops.c has. Their instructions are as measured on a Cortex-M4."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.base.units import align_up
from engine.runtimes.compiled.fast.tiles.filters import Geometry, Weights
from engine.runtimes.compiled.fast.tiles.loops import (
    PADDING,
    Costs,
    InC,
    Loop,
    Loops,
    Source,
    SumLayout,
    by_column,
    interleaved,
)
from engine.runtimes.compiled.fast.tiles.scaling import Scaling


@dataclass(frozen=True)
class _Portable(Loops):
    fits_lines = False

    @property
    def sum_layout(self) -> SumLayout:
        return SumLayout(self.pixels, 0, align_up(self.channels, self.channels_at_once), 1)

    @property
    def sum_bytes(self) -> int:
        return 4 * self.pixels * self.sum_layout.pixel_step

    def _named(self, stem: str) -> str:
        return f"{stem}_i{8 * self.geometry.element}"

    def _gathering_columns(self) -> InC:
        eights, rest = divmod(self.depth * self.geometry.element, 8)
        piece = 23 + 9 * eights + 4 * rest
        return InC(self._named("gather_columns"), 40 + self.column_count * (25 + self.geometry.rows * piece))


@dataclass(frozen=True)
class PortablePairs(_Portable):
    """Two pixels share a word of the patches."""

    costs = Costs(product=1.3, gathered=3, sum=6, result=13, pixel=45, channel=0, call=50)
    pixels_at_once = 2
    channels_at_once = 4
    most_products = 252  # the lower pixel's sum has 23 bits

    @classmethod
    def takes(cls, geometry: Geometry) -> bool:
        return (
            not geometry.is_depthwise and geometry.element == 1 and geometry.across.made > 1 and geometry.out_group > 1
        )

    @property
    def _words(self) -> int:
        return align_up(self.products, 4)

    @property
    def _pairs(self) -> int:
        return -(-self.pixels // 2)

    @property
    def patch_bytes(self) -> int:
        return 4 * self._words * self._pairs

    def gather(self, source: Source) -> Loop:
        geometry = self.geometry
        is_dense = geometry.across.window.dilation == 1 and self.depth == geometry.in_channels
        padded = len({pixel // 2 for pixel in np.flatnonzero((source.columns == PADDING).any(axis=1))})
        pieces = self._pairs + (padded if is_dense else self._pairs) * (geometry.taps - 1)
        rows = geometry.rows * (10 * self._pairs + 30 * pieces)
        return InC("gather_pairs", 60 + self._pairs * (55 + 11 * self.products // 2) + rows)

    def multiply(self, *, is_first: bool) -> Loop:
        quartet = 42 * self._words // 4 + (42 if is_first else 68)
        count = 10 + self._pairs * (30 + quartet * self.sum_layout.pixel_step // 4)
        return InC("multiply_pairs" if is_first else "multiply_pairs_further", count)

    def laid_out(self, block: Weights, scaling: Scaling | None) -> NDArray[Any]:
        return interleaved(block.reshape(len(block), -1), self.channels_at_once, 4).swapaxes(2, 3)


@dataclass(frozen=True)
class PortableSingles(_Portable):
    """One pixel by four channels at a time, and then the channels that are left."""

    costs = Costs(product=2.5, gathered=1.5, sum=8, result=13, pixel=45, channel=0, call=50)
    channels_at_once = 4

    @classmethod
    def takes(cls, geometry: Geometry) -> bool:
        return not geometry.is_depthwise

    @property
    def patch_steps(self) -> tuple[int, int]:
        in_input = self.geometry.across.window.stride * self.geometry.in_channels
        return self.depth, in_input if self.is_in_place else self.products

    @property
    def patch_bytes(self) -> int:
        return 0 if self.is_in_place else self.pixels * self.products * self.geometry.element

    def gather(self, source: Source) -> Loop | None:
        return None if self.is_in_place else self._gathering_columns()

    def multiply(self, *, is_first: bool) -> Loop:
        quartets, rest = divmod(self.channels, 4)
        pixel = 15 + quartets * (9.7 * self.products + 34) + rest * (3.7 * self.products + 16)
        return InC(
            self._named("multiply_singles" if is_first else "multiply_singles_further"), round(15 + self.pixels * pixel)
        )

    def laid_out(self, block: Weights, scaling: Scaling | None) -> NDArray[Any]:
        weights, whole = by_column(block), len(block) - len(block) % 4
        return np.append(weights[:whole].reshape(-1, 4, self.products).swapaxes(1, 2), weights[whole:])


@dataclass(frozen=True)
class PortableDepthwise(_Portable):
    costs = Costs(product=3.5, gathered=1.3, sum=3.5, result=13, pixel=100, channel=0, call=50)
    channels_at_once = 8

    @classmethod
    def takes(cls, geometry: Geometry) -> bool:
        return geometry.is_depthwise

    @property
    def patch_steps(self) -> tuple[int, int]:
        return self.sum_layout.pixel_step, self.column_step * self.geometry.rows * self.sum_layout.pixel_step

    @property
    def patch_bytes(self) -> int:
        return self.column_count * self.geometry.rows * self.patch_steps[0] * self.geometry.element

    def gather(self, source: Source) -> Loop:
        return self._gathering_columns()

    def multiply(self, *, is_first: bool) -> Loop:
        octet = 28 * self.products + 17
        return InC(self._named("multiply_columns"), 24 + self.pixels * (27 + octet * self.sum_layout.pixel_step // 8))

    def laid_out(self, block: Weights, scaling: Scaling | None) -> NDArray[Any]:
        return interleaved(by_column(block), self.channels_at_once)
