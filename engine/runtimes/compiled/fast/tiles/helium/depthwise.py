"""All the taps of one channel lie in the lanes of a vector, so that one VMLADAV makes a sum of 3x3.

The patch is cut into planes of a vector's worth of channels, each by column and row. A gathering load takes one channel
from there. It often holds several windows, and the weights are loaded shifted for each.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import Ints
from engine.base.units import align_up
from engine.runtimes.compiled.fast.assembly import (
    REGISTERS,
    Code,
    Part,
    add,
    code,
    load,
    routine,
    store_words,
)
from engine.runtimes.compiled.fast.lanes import VECTOR_BYTES
from engine.runtimes.compiled.fast.tiles.filters import Geometry, Weights
from engine.runtimes.compiled.fast.tiles.helium.finishing import OCTET, Helium
from engine.runtimes.compiled.fast.tiles.helium.gathering import Piece, gathering
from engine.runtimes.compiled.fast.tiles.loops import Costs, Loop, Source, SumLayout, by_column, interleaved
from engine.runtimes.compiled.fast.tiles.scaling import Scaling

_SUMS = (*REGISTERS[:13:2], "lr")
_WEIGHTS, _TARGET, _COUNTER = "r3", "r5", "r7"
_VALUES, _OFFSETS = "q0", "q1"
_HELD = 6  # vectors of weights, from q2 on
_SUM_PLACES, _OCTET_STEP = "q7", "r8"


@dataclass(frozen=True)
class HeliumDepthwise(Helium):
    costs = Costs(product=0.2, gathered=0.14, sum=0.2, result=1.6, pixel=0, channel=6, call=22, odd_set=0.5)
    pixels_at_once = 3
    most_pixels = 24
    channels_at_once = OCTET
    free_vectors = 5

    @classmethod
    def takes(cls, geometry: Geometry) -> bool:
        return geometry.is_depthwise

    @property
    def _lanes(self) -> int:
        return VECTOR_BYTES // self.geometry.element

    @property
    def _cell(self) -> int:
        """Bytes of a plane for each column and row. Few channels take half a vector."""
        return VECTOR_BYTES if self.channels * self.geometry.element > VECTOR_BYTES // 2 else VECTOR_BYTES // 2

    @property
    def _vectors(self) -> int:
        """For one window."""
        return -(-self.products // self._lanes)

    @property
    def _window_step(self) -> int:
        return self.column_step * self.geometry.rows

    @cached_property
    def _windows(self) -> int:
        """That share their loads."""
        inside = 1 + (self._vectors * self._lanes - self.products) // self._window_step
        return max(1, min(inside, _HELD // self._vectors, self.pixels))

    @property
    def _plane_bytes(self) -> int:
        return self.column_count * self.geometry.rows * self._cell

    @property
    def patch_bytes(self) -> int:
        """The last loads pass the end, into the sums or into room of their own, and meet weights of zero."""
        last_window = (self.pixels - 1) // self._windows * self._windows
        beyond = (last_window * self._window_step + self._vectors * self._lanes) * self._cell - self._plane_bytes
        return -(-self.channels // self._lanes) * self._plane_bytes + max(0, beyond - self.sum_bytes)

    @property
    def sum_layout(self) -> SumLayout:
        return SumLayout(self.pixels, 0, 1, self.pixels)

    @property
    def sum_bytes(self) -> int:
        return 4 * self.pixels * align_up(self.channels, OCTET)

    def laid_out(self, block: Weights, scaling: Scaling | None) -> NDArray[Any]:
        """A shifted load finds zeros before each channel's weights."""
        return np.append(np.zeros(self._lanes, np.int8), interleaved(by_column(block), 1, self._lanes))

    def gather(self, source: Source) -> Loop:
        offsets = self.offsets(source).reshape(-1, self.channels)[:, :: self._lanes].T
        rows = gathering(self, source, offsets, self._cell, self._pieces, self._cell)
        return routine("gather", f"Copies {self.channels} channels of {self.column_count} columns.", rows)

    def _pieces(self, offsets: Ints) -> list[list[Piece]]:
        step, total = self.geometry.rows * self._cell, self.channels * self.geometry.element
        return [
            [
                Piece(each, plane * self._plane_bytes + at * step, min(VECTOR_BYTES, total - plane * VECTOR_BYTES))
                for at, each in enumerate(own)
            ]
            for plane, own in enumerate(offsets.tolist())
        ]

    def multiply(self, *, is_first: bool) -> Loop:
        element, channel = self.geometry.element, code(self._channel())
        counts = [min(self._lanes, self.channels - first) for first in range(0, self.channels, self._lanes)]
        next_plane = add("r1", self._plane_bytes - VECTOR_BYTES) if len(counts) > 1 else ()
        planes = ((self.unrolling.repeated(channel, count, counter=_COUNTER), next_plane) for count in counts)
        return routine(
            "multiply",
            self.about_sums(is_first=True),
            (f"mov {_TARGET}, r0", add(_WEIGHTS, self._lanes, "r2"), "movs r0, #0"),
            f"vidup.u{8 * element} {_OFFSETS}, r0, #8",
            [f"vadd.i{8 * element} {_OFFSETS}, {_OFFSETS}, {_OFFSETS}"] if self._cell == VECTOR_BYTES else [],
            self.unrolling.rolled(planes, spare="r0"),
        )

    def _channel(self) -> Iterator[Part]:
        bits, lanes, vectors, windows = 8 * self.geometry.element, self._lanes, self._vectors, self._windows
        is_held = windows * vectors <= _HELD
        held = {
            (window, vector): f"q{2 + window * vectors + vector}"
            for window in range(windows)
            for vector in range(vectors)
        }
        if is_held:
            yield (
                self._weights(held[each], each[1] * lanes - each[0] * self._window_step)
                for each in held
                if each != (0, 0)
            )
            yield f"vldrb.s{bits} {held[0, 0]}, [{_WEIGHTS}], #{vectors * lanes}"
        used = 0
        for first in range(0, self.pixels, windows):
            count, is_last = min(windows, self.pixels - first), first + windows >= self.pixels
            # The next load starts here, or at the next channel.
            after = (
                self.geometry.element - self._cell * first * self._window_step
                if is_last
                else self._cell * windows * self._window_step
            )
            for vector in range(vectors):
                yield f"vldr{'b.u8' if bits == 8 else 'h.u16'} {_VALUES}, [r1, {_OFFSETS}]"
                yield add("r1", self._cell * lanes if vector < vectors - 1 else after - self._cell * lanes * vector)
                yield () if is_held else f"vldrb.s{bits} q2, [{_WEIGHTS}], #{lanes}"
                for window in range(count):
                    weights = held[window, vector] if is_held else "q2"
                    yield f"{'vmladava' if vector else 'vmladav'}.s{bits} {_SUMS[used + window]}, {_VALUES}, {weights}"
            yield () if is_held or is_last else add(_WEIGHTS, -vectors * lanes)
            used += count
            if is_last or used + min(windows, self.pixels - first - windows) > len(_SUMS):
                yield store_words(_SUMS[:used], _TARGET)
                used = 0

    def _weights(self, register: str, offset: int) -> Code:
        return code(f"vldrb.s{8 * self.geometry.element} {register}, [{_WEIGHTS}, #{offset}]")

    def prepare_sums(self) -> Part:
        """The addresses of the even channels' sums, one pixel before the first."""
        return (
            ("movs r4, #0", f"vidup.u32 {_SUM_PLACES}, r4, #2", load("r4", 4 * self.pixels)),
            (f"vmul.i32 {_SUM_PLACES}, {_SUM_PLACES}, r4", "subs r1, #4", f"vadd.i32 {_SUM_PLACES}, {_SUM_PLACES}, r1"),
            load(_OCTET_STEP, 4 * self.pixels * (OCTET - 1)),
        )

    def load_sums(self, count: int) -> Part:
        return [f"vldrw.u32 q0, [{_SUM_PLACES}, #4]!", f"vldrw.u32 q1, [{_SUM_PLACES}, #{4 * self.pixels}]"][:count]

    def next_octet(self) -> Part:
        return f"vadd.i32 {_SUM_PLACES}, {_SUM_PLACES}, {_OCTET_STEP}"
