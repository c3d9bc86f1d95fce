"""What a set of kernels supplies for one size of tile, and the layouts that they all build on."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import Ints
from engine.runtimes.compiled.fast.tiles.filters import Geometry, Weights
from engine.runtimes.compiled.fast.tiles.scaling import Form, Scaling
from engine.runtimes.compiled.layer import SUFFIXES, Routine

PADDING = -1  # in place of a column or an offset
Loop = Routine | str  # in assembly, or the name of one in C


class Costs(NamedTuple):
    """In instructions. They choose the size of tiles, and estimate the loops that are in C."""

    product: float
    gathered: float  # for each value
    sum: float  # for each time that one is stored
    result: float  # for finishing one
    channel: float  # for each channel of a tile
    call: float


class Source(NamedTuple):
    """What a tile reads of each row of the input."""

    columns: Ints  # by patch and tap
    room: int  # bytes that may be read, from where column 0 lies
    zero: int  # what padding holds


class SumLayout(NamedTuple):
    """Where sums lie, in words. Pixels come in sets."""

    pixels: int  # in each set
    set_step: int
    pixel_step: int
    channel_step: int


@dataclass(frozen=True)
class Loops(ABC):
    geometry: Geometry
    pixels: int
    channels: int  # of the output, in a block
    depth: int  # channels of the input, in a slice
    # What is known only when code is written, and changes no size.
    form: Form = Form.GENERAL
    least_weight: int = -128

    costs: ClassVar[Costs]
    pixels_at_once: ClassVar[int] = 1
    most_pixels: ClassVar[int] = 48
    channels_at_once: ClassVar[int]  # a block is best a multiple of this
    depth_at_once: ClassVar[int] = 4  # and a slice of this
    most_products: ClassVar[int] = 2**31  # in the sum of one slice

    @classmethod
    def widths(cls, pixels: int) -> list[int]:
        """The tiles for these pixels, which would fit in one."""
        return [pixels]

    @property
    def products(self) -> int:
        """For each sum, in one slice."""
        return self.geometry.rows * self.geometry.taps * (1 if self.geometry.is_depthwise else self.depth)

    @property
    def has_strip(self) -> bool:
        """Whether the windows of a depthwise tile overlap in one patch, which holds each column once."""
        window = self.geometry.across.window
        return self.geometry.is_depthwise and window.dilation == 1 and window.stride < window.taps

    @property
    def column_step(self) -> int:
        """From one window of a depthwise patch to the next."""
        return self.geometry.across.window.stride if self.has_strip else self.geometry.taps

    @property
    def column_count(self) -> int:
        """In all the patches of a tile."""
        return (self.pixels - 1) * self.column_step + self.geometry.taps

    def about_sums(self, *, is_first: bool) -> str:
        """The comment of a multiplying loop."""
        verb = "Sums" if is_first else "Adds"
        return f"{verb} {self.products} products for each of {self.pixels} pixels by {self.channels} channels."

    def columns(self, first_pixel: int) -> Ints:
        """Of the input, by patch and tap. Some may lie outside it."""
        window = self.geometry.across.window
        starts = (first_pixel + np.arange(self.pixels)) * window.stride - window.before
        if self.has_strip:
            return np.asarray(starts[0] + np.arange(self.column_count))[None]
        return np.asarray(starts[:, None] + np.arange(window.taps) * window.dilation)

    def offsets(self, source: Source) -> Ints:
        """By patch, the bytes into a row at which the values of its taps lie."""
        geometry, columns = self.geometry, source.columns[..., None]
        offsets = (columns * geometry.in_channels + np.arange(self.depth)) * geometry.element
        return np.where(columns == PADDING, PADDING, offsets).reshape(len(columns), -1)

    @property
    @abstractmethod
    def patch_bytes(self) -> int:
        """Of a whole tile."""

    @property
    @abstractmethod
    def sum_layout(self) -> SumLayout: ...

    @property
    @abstractmethod
    def sum_bytes(self) -> int: ...

    @abstractmethod
    def gather(self, source: Source) -> Loop | None:
        """Takes the patches, the input, and the offsets of its rows. None where `multiply` reads the input itself."""

    @abstractmethod
    def multiply(self, *, is_first: bool) -> Loop:
        """Takes the sums, the patches and the weights. After the first slice it adds to the sums."""

    @abstractmethod
    def laid_out(self, block: Weights, scaling: Scaling | None) -> NDArray[Any]:
        """The weights of one block and slice, as `multiply` loads them. The first slice comes with its scaling."""

    def finish(self, scaling: Scaling, dtype: str) -> Loop:
        """Takes the output, the sums and the factors. `dtype` is that of the reference's sums."""
        return f"finish_{'i8' if self.geometry.element == 1 else 'i16'}_{SUFFIXES[dtype]}"

    def factors(self, scaling: Scaling) -> Ints:
        """The words that `finish` loads for a block."""
        return np.stack([scaling.multiplier, scaling.shift, scaling.bias, scaling.bias >> 32], axis=1)


def interleaved(weights: NDArray[Any], channels: int, products: int = 1) -> NDArray[Any]:
    """From channel by product to the order of a loop that takes so many of each at once. Zeros fill up."""
    padded = np.zeros(
        (-(-len(weights) // channels) * channels, -(-weights.shape[1] // products) * products), weights.dtype
    )
    padded[: len(weights), : weights.shape[1]] = weights
    return padded.reshape(-1, channels, padded.shape[1] // products, products).swapaxes(1, 2)


def picked(weights: NDArray[Any], order: Ints) -> NDArray[Any]:
    """Along the last axis, with zeros for `PADDING`."""
    return np.where(order == PADDING, 0, weights[..., order]).astype(weights.dtype)


def by_column(block: Weights) -> Weights:
    """Depthwise weights by channel, column after column."""
    return block[..., 0].swapaxes(1, 2).reshape(len(block), -1)
