"""One channel at a time slides along a patch, with its weights in registers and two rows in each SMLAD.

The patch holds the values as they are, by row, column and channel.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import Ints
from engine.base.units import align_up
from engine.runtimes.compiled.fast.assembly import (
    REGISTERS,
    Part,
    add,
    load,
    load_words,
    routine,
    store_words,
)
from engine.runtimes.compiled.fast.tiles.dsp.finishing import Dsp
from engine.runtimes.compiled.fast.tiles.filters import Geometry, Weights
from engine.runtimes.compiled.fast.tiles.loops import PADDING, Costs, Loop, Source, SumLayout, picked
from engine.runtimes.compiled.fast.tiles.scaling import Scaling
from engine.runtimes.compiled.fast.tiles.walking import READER, WRITER, each_row, filled, starts_of

_COPIED = REGISTERS[5:12]
_PAIR, _SINGLE = "r3", "r4"  # the values of a column
_FREE = REGISTERS[5:]  # for weights and sums
_MOST_TAPS = 5  # of two rows; with three taps there is room for a third row


class _Pass(NamedTuple):
    """A part of the filter whose weights fit in registers."""

    rows: range  # one to three
    taps: range

    @property
    def pair_words(self) -> int:
        return len(self.taps) if len(self.rows) > 1 else 0

    @property
    def words(self) -> int:
        """The weights of an odd row share words, two taps to each."""
        return self.pair_words + len(self.rows) % 2 * -(-len(self.taps) // 2)

    def order(self, width: int) -> list[int]:
        """Its weights, as places in a filter so wide."""
        pairs = [row * width + tap for tap in self.taps for row in self.rows[:2]] if self.pair_words else []
        singles = [self.rows[-1] * width + tap for tap in self.taps] if len(self.rows) % 2 else []
        return [*pairs, *singles, PADDING][: 2 * self.words]


@dataclass(frozen=True)
class DspDepthwise(Dsp):
    costs = Costs(product=0.67, gathered=1.6, sum=0.5, result=3.3, pixel=12, channel=9, call=22)
    channels_at_once = 4
    most_pixels = 16

    @classmethod
    def takes(cls, geometry: Geometry) -> bool:
        return geometry.is_depthwise

    @property
    def _pitch(self) -> int:
        """Bytes of a column."""
        return align_up(self.channels * self.geometry.element, 4)

    @property
    def patch_bytes(self) -> int:
        return self.geometry.rows * self.column_count * self._pitch

    @property
    def sum_layout(self) -> SumLayout:
        return SumLayout(self.pixels, self.pixels * self.channels, 1, self.pixels)

    @cached_property
    def _passes(self) -> list[_Pass]:
        rows, taps = self.geometry.rows, self.geometry.taps
        stops = [*range(2, rows - 1 if taps <= 3 else rows, 2), rows]
        return [
            _Pass(range(start, stop), range(first, min(first + _MOST_TAPS, taps)))
            for start, stop in zip([0, *stops], stops, strict=False)
            for first in range(0, taps, _MOST_TAPS)
        ]

    def laid_out(self, block: Weights, scaling: Scaling | None) -> NDArray[Any]:
        assert scaling
        order = np.array([place for each in self._passes for place in each.order(self.geometry.taps)])
        halves = picked(block.reshape(len(block), -1), order).astype("<i2", order="C")
        return np.concatenate([self.start_values(scaling)[:, None], halves.view("<i4")], axis=1)

    def gather(self, source: Source) -> Loop:
        firsts = self.offsets(source).reshape(-1, self.channels)[:, 0]
        rows = each_row(self, firsts, self.column_count * self._pitch, partial(self._copy, zero=source.zero))
        return routine("gather", f"Copies {self.channels} channels of {self.column_count} columns.", rows)

    def _copy(self, offsets: Ints, zero: int) -> tuple[int, Part]:
        at, word = starts_of(offsets[:, None].tolist()), filled(zero, self.geometry.element)
        columns = (
            self._padding(word) if offset == PADDING else self._column(at[n + 1] - at[n])
            for n, offset in enumerate(offsets)
        )
        return at[0], self.unrolling.rolled(columns, spare="r12", unrolled=32)

    def _padding(self, word: int) -> Iterator[Part]:
        pairs, odd = divmod(self._pitch // 4, 2)
        yield load("r5", word)
        yield self.unrolling.repeated(f"strd r5, r5, [{WRITER}], #8", pairs, counter="r12", unrolled=8)
        yield [store_words(["r5"], WRITER)] * odd

    def _column(self, step: int) -> Iterator[Part]:
        words, odd = divmod(self.channels * self.geometry.element, 4)
        is_aligned = not odd and not self.geometry.in_channels * self.geometry.element % 4

        def some(first: int) -> Part:
            own = _COPIED[: words - first]
            loads = [load_words(own, READER)] if is_aligned else [load_words([each], READER) for each in own]
            return loads, store_words(own, WRITER)

        yield self.unrolling.rolled(map(some, range(0, words, len(_COPIED))), counter="r12", unrolled=16)
        yield ((f"ldrb r5, [{READER}, #{at}]", f"strb r5, [{WRITER}, #{at}]") for at in range(odd))
        yield from (add(WRITER, 4 if odd else 0), add(READER, step - 4 * words))

    def multiply(self, *, is_first: bool) -> Loop:
        passes = (
            self._pass(each, is_first=not number, is_last=each is self._passes[-1])
            for number, each in enumerate(self._passes)
        )
        channel = passes, add("r1", self.geometry.element)
        return routine(
            "multiply",
            self.about_sums(is_first=True),
            self.unrolling.repeated(channel, self.channels, spare=_PAIR, unrolled=120),
        )

    def _pass(self, part: _Pass, *, is_first: bool, is_last: bool) -> Iterator[Part]:
        """A sum has a register from its first tap to its last. A single pixel keeps its own through all passes."""
        is_alone, step = self.pixels == 1, self.column_step
        bias, weights, free = _FREE[0], _FREE[1 : part.words + 1], list(_FREE[part.words + 1 :])
        keeps_bias = is_first and len(free) >= -(-len(part.taps) // step)
        yield load_words([bias, *weights] if is_first else weights, "r2")
        free = [bias] if is_alone else free if keeps_bias else [*free, bias]
        sums: dict[int, str] = {}
        done: list[int] = []  # pixels whose sums wait to be stored in pairs

        def store() -> Iterator[str]:
            registers = [sums.pop(pixel) for pixel in done]
            yield _stored(registers, 4 * done[0], is_last=is_last)
            free.extend(registers)
            done.clear()

        for column in sorted({pixel * step + tap for pixel in range(self.pixels) for tap in part.taps}):
            yield self._values(part, column)
            for pixel in (pixel for pixel in range(self.pixels) if column - pixel * step in part.taps):
                tap, before = column - pixel * step - part.taps.start, ""
                if not tap:
                    yield list(store()) if not free else []
                    sums[pixel] = free.pop(0)
                    if keeps_bias or is_alone:
                        before = bias
                    elif is_first:
                        yield f"ldr {sums[pixel]}, [r2, #{-4 * (part.words + 1)}]"
                    else:
                        stored = min(sums) if is_last else 0  # by which the pointer has moved on
                        yield f"ldr {sums[pixel]}, [r0, #{4 * (pixel - stored)}]"
                yield _products(part, tap, weights, sums[pixel], before or sums[pixel])
                if tap == len(part.taps) - 1 and (is_last or not is_alone):
                    done.append(pixel)
                    yield list(store()) if len(done) == 2 or pixel == self.pixels - 1 else []

    def _values(self, part: _Pass, column: int) -> Iterator[str]:
        access = "ldrsb" if self.geometry.element == 1 else "ldrsh"
        places = [f"[r1, #{(row * self.column_count + column) * self._pitch}]" for row in part.rows]
        if part.pair_words:
            yield from (f"{access} {_PAIR}, {places[0]}", f"{access} {_SINGLE}, {places[1]}")
            yield f"pkhbt {_PAIR}, {_PAIR}, {_SINGLE}, lsl #16"
        if len(places) % 2:
            yield f"{access} {_SINGLE}, {places[-1]}"


def _products(part: _Pass, tap: int, weights: Sequence[str], total: str, before: str) -> Iterator[str]:
    if part.pair_words:
        yield f"smlad {total}, {_PAIR}, {weights[tap]}, {before}"
        before = total
    if len(part.rows) % 2:
        yield f"smlab{'bt'[tap % 2]} {total}, {_SINGLE}, {weights[part.pair_words + tap // 2]}, {before}"


def _stored(registers: Sequence[str], offset: int, *, is_last: bool) -> str:
    """Only the last pass moves the pointer on."""
    place = f"[r0], #{4 * len(registers)}" if is_last else f"[r0, #{offset}]"
    return f"{'strd' if len(registers) > 1 else 'str'} {', '.join(registers)}, {place}"
