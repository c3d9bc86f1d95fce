"""Two pixels by four channels at once, which fills all the registers that can hold a sum."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import Ints
from engine.base.units import align_up
from engine.runtimes.compiled.fast.assembly import (
    Code,
    Part,
    add,
    code,
    peek_words,
    routine,
    store_words,
)
from engine.runtimes.compiled.fast.lanes import VECTOR_BYTES, first_lanes
from engine.runtimes.compiled.fast.tiles.filters import Geometry, Weights
from engine.runtimes.compiled.fast.tiles.helium.finishing import OCTET, Helium
from engine.runtimes.compiled.fast.tiles.helium.gathering import Piece, gathering
from engine.runtimes.compiled.fast.tiles.loops import PADDING, Costs, Loop, Source, SumLayout, interleaved
from engine.runtimes.compiled.fast.tiles.scaling import Form, Scaling
from engine.runtimes.compiled.fast.tiles.walking import BYTES_REACH, WORDS_REACH, moving

_SUMS = (("r0", "r2", "r4", "r6"), ("r8", "r10", "r12", "lr"))  # by pixel and channel
_PATCHES, _TARGETS, _WEIGHTS, _COUNTER = ("r1", "r3"), ("r7", "r9"), "r5", "r11"
_UNROLLED = 112  # instructions


@dataclass(frozen=True)
class HeliumConvolution(Helium):
    costs = Costs(product=0.108, gathered=0.14, sum=0.5, result=1.6, pixel=7, channel=1.3, call=22, odd_set=0.2)
    pixels_at_once = 2
    depth_at_once = VECTOR_BYTES

    @classmethod
    def takes(cls, geometry: Geometry) -> bool:
        return not geometry.is_depthwise

    @property
    def _lanes(self) -> int:
        return VECTOR_BYTES // self.geometry.element

    @property
    def _vectors(self) -> int:
        return -(-self.products // self._lanes)

    @property
    def _is_near(self) -> bool:
        """Whether a load reaches all of a patch from its start. Otherwise the pointers move."""
        return VECTOR_BYTES * (self._vectors - 1) <= BYTES_REACH

    @property
    def _row_bytes(self) -> int:
        return self.geometry.taps * self.depth * self.geometry.element

    @property
    def _pitch(self) -> int:
        """From one patch to the next. The last store of one must not reach it."""
        geometry = self.geometry
        if self.is_in_place:
            return geometry.across.window.stride * geometry.in_channels * geometry.element
        is_even = not self.depth * geometry.element % VECTOR_BYTES
        return (
            geometry.rows * self._row_bytes
            if is_even
            else align_up(geometry.rows * self._row_bytes + VECTOR_BYTES - 1, 4)
        )

    @property
    def patch_bytes(self) -> int:
        return 0 if self.is_in_place else self.pixels * self._pitch

    @property
    def sum_layout(self) -> SumLayout:
        return SumLayout(self.pixels, 0, align_up(self.channels, OCTET), 1)

    @property
    def sum_bytes(self) -> int:
        return 4 * self.pixels * self.sum_layout.pixel_step

    @cached_property
    def _quartets(self) -> list[range]:
        """The channels that are summed together, in the order of their sums."""
        octets = [range(self.channels)[first : first + OCTET] for first in range(0, self.channels, OCTET)]
        if self.form is Form.GENERAL:
            return [half for each in octets for half in (each[:4], each[4:])]
        return [half for each in octets for half in self.halves(each)]

    def halves(self, channels: range) -> tuple[range, range]:
        return (channels, range(0)) if len(channels) <= OCTET // 2 else super().halves(channels)

    def laid_out(self, block: Weights, scaling: Scaling | None) -> NDArray[Any]:
        flat = block.reshape(len(block), -1)
        return np.concatenate([interleaved(flat[own], len(own), self._lanes).ravel() for own in self._quartets if own])

    def gather(self, source: Source) -> Loop | None:
        if self.is_in_place:
            return None
        rows = gathering(self, source, self.offsets(source), self._row_bytes, self._pieces)
        return routine("gather", f"Copies {self.pixels} patches of {self.products} values.", rows)

    def _pieces(self, offsets: Ints) -> list[list[Piece]]:
        element, lists = self.geometry.element, []
        for pixel, own in enumerate(offsets):
            is_padding = own == PADDING
            is_joined = np.where(is_padding[1:], is_padding[:-1], ~is_padding[:-1] & (np.diff(own) == element))
            edges = [0, *(np.flatnonzero(~is_joined) + 1).tolist(), len(own)]
            lists.append([
                Piece(int(own[at]), pixel * self._pitch + at * element, min(self._lanes, stop - at) * element)
                for start, stop in pairwise(edges)
                for at in range(start, stop, self._lanes)
            ])  # fmt: skip
        return lists

    def multiply(self, *, is_first: bool) -> Loop:
        pairs, odd = divmod(self.pixels, 2)
        tail = self.products % self._lanes * self.geometry.element if self.is_in_place else 0
        second = add(_PATCHES[1], self._pitch, "r1"), add(_TARGETS[1], 4 * self.sum_layout.pixel_step, "r0")
        return routine(
            "multiply",
            self.about_sums(is_first=is_first),
            (f"mov {_WEIGHTS}, r2", f"mov {_TARGETS[0]}, r0", second if pairs else ()),
            first_lanes(tail, 8, "r0") if tail else (),
            self.unrolling.repeated(
                (self._pixels(2, is_first), self._next_pair() if self.pixels > 2 else ()), pairs, spare="r0"
            ),
            self._pixels(1, is_first) if odd else (),
        )

    def _next_pair(self) -> Iterator[Part]:
        yield (add(each, 2 * self._pitch) for each in _PATCHES)
        yield (add(each, 4 * self.sum_layout.pixel_step) for each in _TARGETS)
        yield add(_WEIGHTS, -self.channels * self._vectors * self._lanes)

    def _pixels(self, pixels: int, is_first: bool) -> Code:
        """All their channels. As much of the patches as fits stays in q1 to q7."""
        vectors = self._vectors
        kept = vectors if pixels * vectors <= 7 else (7 - pixels) // pixels
        held = [[f"q{1 + vector * pixels + pixel}" for pixel in range(pixels)] for vector in range(kept)]
        quartets = {
            len(each): self._quartet(len(each), pixels, held, is_first)
            for each in self._quartets[:1] + self._quartets[-2:]
        }
        has_loop = any(each.levels for each in quartets.values())
        loop = {"spare": "r0"} if has_loop else {"counter": _COUNTER}
        return code(
            (self._loaded(each, vector) for vector, each in enumerate(held)),
            self.unrolling.rolled((quartets[len(each)] for each in self._quartets), unrolled=_UNROLLED, **loop),
            () if self._is_near else (add(each, -VECTOR_BYTES * kept) for each in _PATCHES[:pixels]),
        )

    def _quartet(self, channels: int, pixels: int, held: list[list[str]], is_first: bool) -> Code:
        targets = _TARGETS[:pixels]
        if not channels:
            return code(add(each, VECTOR_BYTES) for each in targets)
        vectors, passing = self._vectors, [f"q{8 - pixels + pixel}" for pixel in range(pixels)]

        def step(vector: int) -> Code:
            loads = () if vector < len(held) else self._loaded(passing, vector)
            values = held[vector] if vector < len(held) else passing
            return code(loads, self._products(channels, values, is_added=bool(vector) or not is_first))

        moved = range(len(held), vectors)
        if self._is_near:
            rest = code(map(step, moved))
        else:
            rest = code(
                self.unrolling.repeated(step(moved[0]), len(moved) - 1, counter=_COUNTER, unrolled=_UNROLLED),
                step(moved[-1]),
            )
            rest = code(rest, (add(each, -VECTOR_BYTES * len(moved)) for each in _PATCHES[:pixels]))
        return code(
            () if is_first else (peek_words(sums, each) for each, sums in zip(targets, _SUMS, strict=False)),
            map(step, range(len(held))),
            rest,
            (store_words(sums, each) for each, sums in zip(targets, _SUMS, strict=False)),
        )

    def _loaded(self, registers: Sequence[str], vector: int) -> Iterator[str]:
        """One vector of each patch. In the input itself, the last must not pass the patch's end."""
        is_cut = self.is_in_place and (vector + 1) * self._lanes > self.products
        yield from [f"vps{'t' * len(registers)}"] if is_cut else []
        for register, pointer in zip(registers, _PATCHES, strict=False):
            place = f"[{pointer}, #{VECTOR_BYTES * vector}]" if self._is_near else f"[{pointer}], #{VECTOR_BYTES}"
            yield f"vldrb{'t' if is_cut else ''}.u8 {register}, {place}"

    def _products(self, channels: int, values: Sequence[str], *, is_added: bool) -> Iterator[str]:
        bits = 8 * self.geometry.element
        for channel in range(channels):
            yield f"vldrb.s{bits} q0, [{_WEIGHTS}], #{self._lanes}"
            for sums, own in zip(_SUMS, values, strict=False):
                yield f"{'vmladava' if is_added else 'vmladav'}.s{bits} {sums[channel]}, {own}, q0"

    def load_sums(self, count: int) -> Part:
        step = 4 * (self.sum_layout.pixel_step if self.pixels > 1 else OCTET)
        return [f"vldrw.u32 q1, [r1, #{VECTOR_BYTES}]"] * (count - 1), moving("vldrw.u32 q0", "r1", step, WORDS_REACH)

    def next_octet(self) -> Part:
        return add("r1", 4 * (OCTET - self.pixels * self.sum_layout.pixel_step)) if self.pixels > 1 else ()
