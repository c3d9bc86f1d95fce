"""Scaling sums to bytes: two instructions along a line, and four or five as the reference rounds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.base.arrays import Ints
from engine.runtimes.compiled.fast.assembly import REGISTERS, Part, add, load, load_words, routine
from engine.runtimes.compiled.fast.tiles.loops import Loop, Loops
from engine.runtimes.compiled.fast.tiles.scaling import Form, Scaling
from engine.runtimes.compiled.fast.tiles.walking import offset_from

_FORMS = (Form.LINE, Form.RIGHT_SHIFT)  # the others are rare, and left to C
_VALUES, _SPARE, _ZERO = REGISTERS[5:11], "r11", "r12"


@dataclass(frozen=True)
class Dsp(Loops):
    """Each set of pixels has its sums channel by channel."""

    @property
    def sum_bytes(self) -> int:
        return 4 * self.sum_layout.set_step * (self.pixels // self.sum_layout.pixels)

    def start_values(self, scaling: Scaling) -> NDArray[np.int32]:
        """The sums start from the bias, unless C adds that."""
        if scaling.form not in _FORMS:
            return np.zeros(len(scaling.bias), np.int32)
        return (scaling.line.start if scaling.line else scaling.bias).astype(np.int32)

    def factors(self, scaling: Scaling) -> Ints:
        if scaling.line:
            return np.stack([scaling.line.slope, scaling.line.addend], axis=1)
        if scaling.form in _FORMS:  # twice the multiplier is too large by 2 ** 32, so the sum is added once more
            multiplier, shift = scaling.nonzero_factors
            return np.stack([2 * multiplier - 2**32, -shift], axis=1)
        return super().factors(scaling)

    def finish(self, scaling: Scaling) -> Loop:
        if scaling.form not in _FORMS:
            return super().finish(scaling)
        layout, sets = self.sum_layout, self.pixels // self.sum_layout.pixels
        next_set = (
            add("r0", layout.pixels * self.geometry.out_pitch - self.channels),
            add("r1", 4 * (layout.set_step - self.channels * layout.channel_step)),
            add("r2", -8 * self.channels),
        )
        one_set = (
            self.unrolling.repeated(self._channel(scaling), self.channels, counter="lr"),
            next_set if sets > 1 else (),
        )
        return routine(
            "finish",
            f"Scales the sums of {self.pixels} pixels by {self.channels} channels to bytes.",
            () if scaling.line else load(_ZERO, scaling.zero),
            self.unrolling.repeated(one_set, sets, spare=_SPARE),
        )

    def _channel(self, scaling: Scaling) -> Iterator[Part]:
        pixels, pitch = self.sum_layout.pixels, self.geometry.out_pitch
        yield load_words(("r3", "r4"), "r2")
        for first in range(0, pixels, len(_VALUES)):
            values = _VALUES[: pixels - first]
            yield load_words(values, "r1")
            yield (_scaled(value, scaling) for value in values)
            for pixel, value in enumerate(values, first):
                yield (
                    offset_from(f"strb {value}", "r0", pixel * pitch - 1, _SPARE)
                    if pixel
                    else f"strb {value}, [r0], #1"
                )


def _scaled(value: str, scaling: Scaling) -> Iterator[str]:
    """r3 and r4 hold the channel's factors."""
    if scaling.line:
        yield f"smmla {value}, {value}, r3, r4"
        yield f"ssat {value}, #8, {value}, asr #{scaling.line.shift}"
    else:
        yield f"smmlar {value}, {value}, r3, {value}"
        if scaling.has_negatives:
            yield f"add {value}, {value}, {value}, asr #31"
        yield f"asrs {value}, {value}, r4"  # the carry is the half that rounds up
        yield f"adc {value}, {value}, {_ZERO}"
        yield f"ssat {value}, #8, {value}"
    for limit, widest, beyond in ((scaling.lowest, -128, "lt"), (scaling.highest, 127, "gt")):
        if limit != widest:
            yield from (f"cmp {value}, #{limit}", f"it {beyond}", f"mov{beyond} {value}, #{limit}")
