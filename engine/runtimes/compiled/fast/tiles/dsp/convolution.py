"""Up to three pixels by two channels at once, on patches that are widened to 16 bits.

A word of the patches is two values of one pixel, and the pixels of a set take turns. A word of weights has those two
products for two channels: `256 * second + first` in each half. One SXTB16 takes out the first channel. The word as it
is gives `256 * second + first` of the sums too, so the second channel's is a subtraction and a shift away.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import lcm
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import Ints
from engine.base.units import align_up
from engine.runtimes.compiled.fast.assembly import (
    REGISTERS,
    SCALAR_STEP,
    Part,
    add,
    load,
    load_words,
    peek_words,
    routine,
    store_words,
)
from engine.runtimes.compiled.fast.tiles.dsp.finishing import Dsp
from engine.runtimes.compiled.fast.tiles.filters import Geometry, Weights
from engine.runtimes.compiled.fast.tiles.loops import PADDING, Costs, Loop, Source, SumLayout, interleaved, picked
from engine.runtimes.compiled.fast.tiles.scaling import Scaling
from engine.runtimes.compiled.fast.tiles.walking import (
    READER,
    WRITER,
    each_row,
    filled,
    moving,
    offset_from,
    starts_of,
)

_UNROLLED = 140  # instructions
_UNIT = 4  # values that are gathered at once
_GATHERED, _COUNTER, _SPARE = REGISTERS[5:11], "r11", "r12"
_LOADED = {3: (2, 3), 2: (3, 4), 1: (4, 4)}  # by pixels, the registers for weights and for patches


class _Registers(NamedTuple):
    first: list[str]  # the sums of the first channel, by pixel
    second: list[str]
    weights: list[str]
    values: list[str]
    widened: str  # for the second channel's weights, unless they are taken as they are


@dataclass(frozen=True)
class DspConvolution(Dsp):
    costs = Costs(product=0.72, gathered=0.9, sum=2.5, result=3.7, pixel=6, channel=0, call=22, odd_set=0.15)
    pixels_at_once = 3
    channels_at_once = 2
    most_products = 504  # 256 times the second channel's sum must fit in 32 bits

    @classmethod
    def takes(cls, geometry: Geometry) -> bool:
        return not geometry.is_depthwise

    @classmethod
    def split(cls, pixels: int) -> list[int]:
        rest = min((0, 4, 2)[pixels % 3], pixels)
        return [each for each in (pixels - rest, rest) if each]

    @property
    def widths(self) -> list[int]:
        """Two pairs are quicker than three pixels and one."""
        widths = super().widths
        return [*widths[:-2], *self.split(sum(widths[-2:]))] if widths[-1] == 1 else widths

    @property
    def _is_paired(self) -> bool:
        """Whether the words of weights serve as they are. A half cannot hold `256 * -128` and a negative weight."""
        return self.geometry.element == 1 and self.least_weight > -128

    @property
    def _set(self) -> int:
        return next(count for count in (3, 2, 1) if not self.pixels % count)

    @property
    def _row_words(self) -> int:
        """Of one pixel, for one row of the filter."""
        return -(-self.geometry.taps * self.depth // 2)

    @property
    def _words(self) -> int:
        return self.geometry.rows * self._row_words

    @property
    def patch_bytes(self) -> int:
        return 4 * self.pixels * self._words

    @property
    def sum_layout(self) -> SumLayout:
        return SumLayout(self._set, self._set * align_up(self.channels, 2), 1, self._set)

    @cached_property
    def _order(self) -> Ints:
        """Of the values of a row of the filter. SXTB16 pairs the even bytes of a word, and then the odd ones."""
        length = self.geometry.taps * self.depth
        order = np.arange(2 * self._row_words)
        if self.geometry.element == 1:
            whole = length - length % _UNIT
            order[:whole] = order[:whole].reshape(-1, 2, 2).swapaxes(1, 2).ravel()
        return np.where(order < length, order, PADDING)

    def laid_out(self, block: Weights, scaling: Scaling | None) -> NDArray[Any]:
        ordered = picked(block.reshape(len(block), self.geometry.rows, -1), self._order)
        pairs = interleaved(ordered.reshape(len(block), -1), 2)[..., 0].copy()
        if self._is_paired:
            pairs[..., 1] -= pairs[..., 0] < 0
        pairs = pairs.reshape(len(pairs), -1)
        if not scaling:
            return pairs
        starts = interleaved(self.start_values(scaling)[:, None], 2).reshape(-1, 2).astype("<i4").view(np.int8)
        return np.concatenate([starts[:, :4], pairs, starts[:, 4:]], axis=1)

    def gather(self, source: Source) -> Loop:
        copy = partial(self._copy, zero=source.zero)
        rows = each_row(self, self.offsets(source), 4 * self._set * self._row_words, copy)
        return routine("gather", f"Widens {self.pixels} patches of {self.products} values.", rows)

    def _copy(self, offsets: Ints, zero: int) -> tuple[int, Part]:
        starts = range(0, offsets.shape[1], _UNIT)
        sets = offsets.reshape(-1, self._set, offsets.shape[1]).tolist()
        units = [[pixel[start : start + _UNIT] for pixel in pixels] for pixels in sets for start in starts]
        at = starts_of([[each for pixel in unit for each in pixel] for unit in units], len(starts))
        copies = [list(self._unit(unit, at[n], at[n + 1] - at[n], zero)) for n, unit in enumerate(units)]
        skip = add(WRITER, 4 * self._set * (self._words - self._row_words)) if len(sets) > 1 else ()
        by_set = (copies[n : n + len(starts)] for n in range(0, len(copies), len(starts)))
        return at[0], self.unrolling.rolled(
            ((self.unrolling.rolled(each, counter=_COUNTER), skip) for each in by_set), spare=_SPARE
        )

    def _unit(self, pixels: list[list[int]], start: int, step: int, zero: int) -> Iterator[Part]:
        """Up to four values of each pixel of a set."""
        count, element = len(pixels), self.geometry.element
        registers = _GATHERED[: count * -(-len(pixels[0]) // 2)]
        for at, offsets in sorted(enumerate(pixels), key=lambda each: each[1][0] == start):  # that one moves on
            words, is_whole = registers[at::count], element == 1 and len(offsets) == _UNIT
            if is_whole and offsets[0] != PADDING and offsets == list(range(offsets[0], offsets[0] + _UNIT)):
                if offsets[0] == start and [each[0] for each in pixels].count(start) == 1:
                    yield moving(f"ldr {words[1]}", READER, step, SCALAR_STEP)
                    step = 0
                else:
                    yield offset_from(f"ldr {words[1]}", READER, offsets[0] - start, words[1])
                yield from (f"sxtb16 {words[0]}, {words[1]}", f"sxtb16 {words[1]}, {words[1]}, ror #8")
            else:
                pairs = (offsets[::2], offsets[1::2]) if is_whole else (offsets[:2], offsets[2:])
                yield (self._pair(word, pair, start, zero) for word, pair in zip(words, pairs, strict=False))
        yield from (add(READER, step), store_words(registers, WRITER))

    def _pair(self, word: str, offsets: list[int], start: int, zero: int) -> Iterator[Part]:
        """Without a second value, the upper half meets a weight of zero."""
        element = self.geometry.element
        if set(offsets) == {PADDING}:
            yield load(word, filled(zero, 2))
        elif element == 2 and offsets[0] != PADDING and offsets[1:] == [offsets[0] + 2]:
            yield offset_from(f"ldr {word}", READER, offsets[0] - start, word)
        else:
            for register, offset in zip((word, _SPARE), offsets, strict=False):
                access = f"{'ldrsb' if element == 1 else 'ldrsh'} {register}"
                yield (
                    load(register, zero % 2**16)
                    if offset == PADDING
                    else offset_from(access, READER, offset - start, register)
                )
            yield [f"pkhbt {word}, {word}, {_SPARE}, lsl #16"] if len(offsets) > 1 else []

    def multiply(self, *, is_first: bool) -> Loop:
        own, sets, pairs = self._registers, self.pixels // self._set, -(-self.channels // 2)
        period = lcm(len(own.weights), len(own.values) // self._set)
        lead = self._words % period or period
        periods = self.unrolling.repeated(
            self._steps(period), (self._words - lead) // period, counter="r0", unrolled=_UNROLLED
        )
        # The count needs a register, so the pointer to the sums waits on the stack.
        kept = ("push {r0}", periods, "pop {r0}") if periods.levels else periods
        patches, spare = 4 * self._set * self._words, own.values[0]
        pair = (
            self._start(is_first),
            self._steps(lead, own.first[:1] * self._set if is_first else own.first),
            kept,
            self._end(is_first),
            add("r1", -patches),
        )
        next_set = add("r1", patches), add("r2", -4 * pairs * (self._words + (2 if is_first else 0)))
        one_set = self.unrolling.repeated(pair, pairs, spare=spare, unrolled=_UNROLLED), next_set if sets > 1 else ()
        return routine(
            "multiply", self.about_sums(is_first=is_first), self.unrolling.repeated(one_set, sets, spare=spare)
        )

    @cached_property
    def _registers(self) -> _Registers:
        free, (weights, values) = iter(REGISTERS[3:]), _LOADED[self._set]
        first, second, loaded, patches = (
            [next(free) for _ in range(n)] for n in (self._set, self._set, weights, values)
        )
        if self._is_paired:
            return _Registers(first, second, loaded, patches, "")
        return _Registers(first, second, loaded[1:], patches, loaded[0])

    def _start(self, is_first: bool) -> str:
        first = self._registers.first
        return load_words(first[:1], "r2") if is_first else peek_words(first, "r0")

    def _steps(self, count: int, starts: Sequence[str] = ()) -> Iterator[Part]:
        """So many words of each pixel. With `starts`, the sums of both channels begin from those registers."""
        own, pixels = self._registers, self._set
        for step in range(count):
            weight, value = step % len(own.weights), step * pixels % len(own.values)
            if not weight:
                yield load_words(own.weights[: count - step], "r2")
            if not value:
                yield load_words(own.values[: (count - step) * pixels], "r1")
            word, values = own.weights[weight], own.values[value : value + pixels]
            if own.widened:
                yield f"sxtb16 {own.widened}, {word}, ror #8"
            for sums, weights in ((own.second, own.widened or word), (own.first, word)):
                if sums is own.first:
                    yield f"sxtb16 {word}, {word}"
                if starts and not step and sums is own.second and own.widened:
                    yield (f"smuad {to}, {each}, {weights}" for to, each in zip(sums, values, strict=True))
                    continue
                before = starts if starts and not step else sums
                # The first pixel comes last, as its register may hold the start of all.
                yield [f"smlad {sums[at]}, {values[at]}, {weights}, {before[at]}" for at in reversed(range(pixels))]

    def _end(self, is_first: bool) -> Iterator[Part]:
        """The second channel gets its start only now."""
        own = self._registers
        if self._is_paired:
            yield (f"sub {second}, {second}, {first}" for first, second in zip(own.first, own.second, strict=True))
        starts = own.values[:1] * self._set if is_first else own.values[: self._set]
        if is_first:
            yield load_words(starts[:1], "r2")
        else:
            yield from (store_words(own.first, "r0"), peek_words(starts, "r0"))
        shift = ", asr #8" if self._is_paired else ""
        yield (f"add {second}, {start}, {second}{shift}" for second, start in zip(own.second, starts, strict=True))
        yield store_words([*own.first, *own.second] if is_first else own.second, "r0")
