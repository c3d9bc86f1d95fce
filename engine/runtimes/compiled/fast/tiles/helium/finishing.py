"""Scaling sums to bytes, eight channels at a time.

Narrowing interleaves two vectors, so one has the even channels of the eight and the other the odd ones.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from engine.base.arrays import Ints
from engine.runtimes.compiled.fast.assembly import Part, add, load, repeated, rolled, routine
from engine.runtimes.compiled.fast.tiles.helium.gathering import VECTOR, only
from engine.runtimes.compiled.fast.tiles.loops import Loop, Loops, interleaved
from engine.runtimes.compiled.fast.tiles.scaling import Form, Scaling
from engine.runtimes.compiled.fast.tiles.walking import BYTES_REACH, moving

OCTET = 8
_HALVES = ("q0", "q1")
_ZERO, _ONE, _HEADROOM, _BACK, _SPARE = "r3", "r4", "r5", "r6", "r7"


@dataclass(frozen=True)
class Helium(Loops):
    channels_at_once = OCTET
    free_vectors = 6  # q2 and those after it that `load_sums` leaves alone

    def prepare_sums(self) -> Part:
        return ()

    @abstractmethod
    def load_sums(self) -> Part:
        """Those of one pixel into q0 and q1, from r1 on. It moves to the next pixel."""

    @abstractmethod
    def next_octet(self) -> Part:
        """From past the last pixel to the first."""

    def factors(self, scaling: Scaling) -> Ints:
        if scaling.form is Form.GENERAL:
            return super().factors(scaling)
        vectors = [_even_and_odd(each) for each in _by_channel(scaling).values()]
        if scaling.line:
            offsets = interleaved((scaling.line.offset - _base(scaling))[:, None], OCTET)
            vectors.append(offsets.astype("<i2").reshape(-1, OCTET).view("<i4"))
        return np.concatenate(vectors, axis=1)

    def finish(self, scaling: Scaling, dtype: str) -> Loop:
        if scaling.form is Form.GENERAL:
            return super().finish(scaling, dtype)
        factors = _Factors(scaling, self.free_vectors)
        counts = [min(OCTET, self.channels - first) for first in range(0, self.channels, OCTET)]
        headroom = 255 - (scaling.highest - scaling.lowest)
        return routine(
            "finish",
            f"Scales the sums of {self.pixels} pixels by {self.channels} channels to bytes.",
            self.prepare_sums(),
            () if scaling.line else load(_ZERO, (scaling.zero - _base(scaling)) % 2**16),
            load(_ONE, 1) if scaling.form is Form.RIGHT_SHIFT and scaling.has_negatives else (),
            (load(_HEADROOM, headroom), load(_BACK, (scaling.lowest - headroom) % 256)) if scaling.is_limited else (),
            rolled((self._octet(factors, count) for count in counts), counter="lr", unrolled=100),
        )

    def _octet(self, factors: "_Factors", count: int) -> Iterator[Part]:
        pitch, is_whole = self.geometry.out_pitch, count == OCTET
        step = pitch if self.pixels > 1 else OCTET
        store = moving("vstrb.16 q0" if is_whole else "vstrbt.16 q0", "r0", step, BYTES_REACH)
        pixel = self.load_sums(), _scaled(factors), () if is_whole else (only(count, 16, _SPARE), "vpst"), store
        yield from (factors.loading(), repeated(pixel, self.pixels, counter="r12", unrolled=56))
        yield from (add("r0", OCTET - self.pixels * step), self.next_octet())


def _base(scaling: Scaling) -> int:
    """Limits are kept by saturating as unsigned bytes, which count from the lowest."""
    return scaling.lowest if scaling.is_limited else 0


def _by_channel(scaling: Scaling) -> dict[str, Ints]:
    if scaling.line:
        return {"bias": scaling.line.start, "multiplier": scaling.line.slope}
    factors = {"bias": scaling.bias, "multiplier": scaling.multiplier, "right": np.minimum(scaling.shift, 0)}
    if scaling.form is Form.ANY_SHIFT:
        factors |= {"left": np.maximum(scaling.shift, 0), "down": (scaling.shift < 0).astype(np.int64)}
    return factors


def _even_and_odd(values: Ints) -> Ints:
    return interleaved(values[:, None], OCTET).reshape(-1, 4, 2).swapaxes(1, 2).reshape(-1, OCTET)


class _Factors:
    """The vectors of eight channels. Those that find no register are loaded for each pixel."""

    def __init__(self, scaling: Scaling, free: int) -> None:
        self.scaling = scaling
        self.names = [(name, half) for name in _by_channel(scaling) for half in (0, 1)]
        self.names += [("offset", 0)] if scaling.line else []
        self.kept = len(self.names) if len(self.names) <= free else free - 1

    def loading(self) -> Iterator[Part]:
        """r2 moves past all of them."""
        for at in range(self.kept):
            yield f"vldrw.u32 q{2 + at}, [r2], #{VECTOR * (1 if at < self.kept - 1 else len(self.names) - at)}"

    def applied(self, operation: str, name: str, half: int, *, condition: str = "") -> Iterator[str]:
        at = self.names.index((name, half))
        vector = f"q{2 + min(at, self.kept)}"
        if at >= self.kept:
            yield f"vldrw.u32 {vector}, [r2, #{VECTOR * (at - len(self.names))}]"
        yield from [condition] if condition else []
        yield f"{operation} {_HALVES[half]}, {_HALVES[half]}, {vector}"


def _scaled(factors: _Factors) -> Iterator[Part]:
    """From q0 and q1 to the lower bytes of q0's halves."""
    scaling = factors.scaling
    for half, sums in enumerate(_HALVES):
        yield factors.applied("vadd.i32", "bias", half)
        if scaling.line:
            yield factors.applied("vmulh.s32", "multiplier", half)
            # GNU as 2.40 turns the VQSHRN that does not round into this one, so lines are fitted to round.
            yield f"vqrshrn{'bt'[half]}.s32 q0, {sums}, #{scaling.line.shift}"
            continue
        if scaling.form is Form.ANY_SHIFT:
            yield factors.applied("vshl.s32", "left", half)
        yield factors.applied("vqrdmulh.s32", "multiplier", half)
        if scaling.has_negatives:  # their halves round away from zero
            is_negative = f"vpt.s32 lt, {sums}, zr"
            if scaling.form is Form.ANY_SHIFT:
                yield factors.applied("vsubt.i32", "down", half, condition=is_negative)
            else:
                yield from (is_negative, f"vsubt.i32 {sums}, {sums}, {_ONE}")
        yield factors.applied("vrshl.s32", "right", half)
        yield f"vqmovn{'bt'[half]}.s32 q0, {sums}"
    yield factors.applied("vqadd.s16", "offset", 0) if scaling.line else f"vqadd.s16 q0, q0, {_ZERO}"
    if scaling.is_limited:
        yield from ("vqmovunb.s16 q0, q0", f"vqadd.u8 q0, q0, {_HEADROOM}", f"vadd.i8 q0, q0, {_BACK}")
    else:
        yield "vqmovnb.s16 q0, q0"
