"""What a set of kernels supplies for one size of tile, and the layouts that they all build on."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import Ints
from engine.runtimes.compiled.fast.assembly import Unrolling
from engine.runtimes.compiled.fast.tiles.filters import Geometry, Weights
from engine.runtimes.compiled.fast.tiles.scaling import Form, Scaling
from engine.runtimes.compiled.layer import SUFFIXES, Routine

PADDING = -1  # in place of a column or an offset
_FINISHING, _LIMITING = {"straight": 14, "bent": 18, "general": 34}, 6  # instructions of C for each result


class InC(NamedTuple):
    """A loop of kernels/tile_loops.c."""

    name: str
    instructions: int  # of one call


Loop = Routine | InC


class Costs(NamedTuple):
    """In instructions. They choose the size of tiles."""

    product: float
    gathered: float  # for each value
    sum: float  # for each time that one is stored
    result: float  # for finishing one
    pixel: float  # for each pixel of a block and a slice
    channel: float  # for each channel of a tile
    call: float
    odd_set: float = 0  # in pixels, for a tile whose last set of pixels is not full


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
    unrolling: Unrolling = Unrolling()  # noqa: RUF009 (it is immutable)

    costs: ClassVar[Costs]
    pixels_at_once: ClassVar[int] = 1
    most_pixels: ClassVar[int] = 48
    channels_at_once: ClassVar[int]  # a block is best a multiple of this
    depth_at_once: ClassVar[int] = 4  # and a slice of this
    most_products: ClassVar[int] = 2**31  # in the sum of one slice
    fits_lines: ClassVar[bool] = True  # whether it gains from `Form.LINE`

    @classmethod
    @abstractmethod
    def takes(cls, geometry: Geometry) -> bool: ...

    @classmethod
    def split(cls, pixels: int) -> list[int]:
        """The tiles for these pixels, which would fit in one."""
        return [pixels]

    @property
    def widths(self) -> list[int]:
        """Of the tiles of a row."""
        full, rest = divmod(self.geometry.across.made, self.pixels)
        return [self.pixels] * full + (self.split(rest) if rest else [])

    @property
    def products(self) -> int:
        """For each sum, in one slice."""
        return self.geometry.rows * self.geometry.taps * (1 if self.geometry.is_depthwise else self.depth)

    @property
    def is_in_place(self) -> bool:
        """Whether each patch lies in the input as it is."""
        geometry, window = self.geometry, self.geometry.across.window
        last = (geometry.across.made - 1) * window.stride - window.before + window.span
        is_inside = window.before <= 0 and last <= geometry.across.length and not geometry.has_padded_rows
        is_one_piece = window.taps == 1 or (window.dilation == 1 and self.depth == geometry.in_channels)
        return geometry.rows == 1 and is_inside and is_one_piece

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
    def patch_steps(self) -> tuple[int, int]:
        """For loops in C, the elements from one tap to the next and from one window to the next."""
        return 0, 0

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

    def finish(self, scaling: Scaling) -> Loop:
        """Takes the output, the sums and the factors. This one is in C, and serves every layout and scaling."""
        way = scaling.wide.way if scaling.wide else "general"
        each = _FINISHING[way] + (_LIMITING if scaling.is_limited else 0)
        name = f"finish_{way}_{SUFFIXES[scaling.dtype]}_{SUFFIXES[scaling.sum_dtype]}"
        return InC(name, 28 + self.pixels * (30 + each * self.channels))

    def factors(self, scaling: Scaling) -> Ints:
        """The words that `finish` loads for a block."""
        if scaling.wide:
            return scaling.wide.words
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
    """The weights of each channel, column after column."""
    return block.swapaxes(1, 2).reshape(len(block), -1)
