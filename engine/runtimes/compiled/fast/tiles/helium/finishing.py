"""Scaling sums to bytes, eight channels at a time.

Narrowing interleaves two vectors, so one has the even channels of the eight and the other the odd ones.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from engine.base.arrays import Ints
from engine.runtimes.compiled.fast.assembly import Part, add, code, load, routine
from engine.runtimes.compiled.fast.lanes import VECTOR_BYTES, first_lanes
from engine.runtimes.compiled.fast.tiles.loops import PADDING, Loop, Loops, picked
from engine.runtimes.compiled.fast.tiles.scaling import Form, Scaling
from engine.runtimes.compiled.fast.tiles.walking import BYTES_REACH, moving

OCTET = 8
_HALVES = ("q0", "q1")
_ZERO, _ONE, _HEADROOM, _BACK, _SPARE = "r3", "r4", "r5", "r6", "r7"


@dataclass(frozen=True)
class Helium(Loops):
    channels_at_once = OCTET
    free_vectors = 6  # q2 and those after it that `load_sums` leaves alone

    def halves(self, channels: range) -> tuple[range, range]:
        """Of up to eight, those in each of the two vectors."""
        return channels[::2], channels[1::2]

    @property
    def _octets(self) -> list[tuple[range, range]]:
        return [self.halves(range(self.channels)[first : first + OCTET]) for first in range(0, self.channels, OCTET)]

    def prepare_sums(self) -> Part:
        return ()

    @abstractmethod
    def load_sums(self, count: int) -> Part:
        """Those of one pixel into so many vectors, from q0 on. Its pointer, r1, moves to the next pixel."""

    @abstractmethod
    def next_octet(self) -> Part:
        """From past the last pixel to the first."""

    def factors(self, scaling: Scaling) -> Ints:
        if scaling.form is Form.GENERAL:
            return super().factors(scaling)
        lanes = np.array([[[*half, *[PADDING] * 4][:4] for half in octet] for octet in self._octets])
        vectors = [picked(each, lanes).reshape(-1, OCTET) for each in _by_channel(scaling).values()]
        if scaling.line:
            offsets = picked(scaling.line.offset - _base(scaling), lanes.swapaxes(1, 2))
            vectors.append(offsets.astype("<i2", order="C").reshape(-1, OCTET).view("<i4"))
        return np.concatenate(vectors, axis=1)

    def finish(self, scaling: Scaling) -> Loop:
        if scaling.form is Form.GENERAL:
            return super().finish(scaling)
        factors = _Factors(scaling, self.free_vectors)
        sizes = {(len(even), len(odd)) for even, odd in self._octets}
        octets = {each: code(self._octet(factors, *each)) for each in sizes}
        headroom = 255 - (scaling.highest - scaling.lowest)
        return routine(
            "finish",
            f"Scales the sums of {self.pixels} pixels by {self.channels} channels to bytes.",
            self.prepare_sums(),
            () if scaling.line else load(_ZERO, (scaling.zero - _base(scaling)) % 2**16),
            load(_ONE, 1) if scaling.form is Form.RIGHT_SHIFT and scaling.has_negatives else (),
            (load(_HEADROOM, headroom), load(_BACK, (scaling.lowest - headroom) % 256)) if scaling.is_limited else (),
            self.unrolling.rolled(
                (octets[len(even), len(odd)] for even, odd in self._octets), counter="lr", unrolled=100
            ),
        )

    def _octet(self, factors: "_Factors", even: int, odd: int) -> Iterator[Part]:
        scaling, step = factors.scaling, self.geometry.out_pitch if self.pixels > 1 else OCTET
        vectors = 2 if odd else 1
        bits = 32 // vectors
        is_whole = even + odd == 4 * vectors
        mask = () if is_whole else first_lanes(even + odd, bits, _SPARE)
        spoils_mask = scaling.has_negatives
        store = moving(f"vstrb{'' if is_whole else 't'}.{bits} q0", "r0", step, BYTES_REACH)
        pixel = (
            self.load_sums(vectors),
            _scaled(factors, vectors),
            mask if spoils_mask else (),
            () if is_whole else "vpst",
            store,
        )
        yield from (factors.loading(), () if spoils_mask else mask)
        yield self.unrolling.repeated(pixel, self.pixels, counter="r12", unrolled=56)
        yield from (add("r0", OCTET - self.pixels * step), self.next_octet())


def _base(scaling: Scaling) -> int:
    """Limits are kept by saturating as unsigned bytes, which count from the lowest."""
    return scaling.lowest if scaling.is_limited else 0


def _by_channel(scaling: Scaling) -> dict[str, Ints]:
    if scaling.line:
        return {"bias": scaling.line.start, "multiplier": scaling.line.slope}
    multiplier, shift = scaling.nonzero_factors
    factors = {"bias": scaling.bias, "multiplier": multiplier, "right": np.minimum(shift, 0)}
    if scaling.form is Form.ANY_SHIFT:
        factors |= {"left": np.maximum(shift, 0), "down": (shift < 0).astype(np.int64)}
    return factors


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
            yield f"vldrw.u32 q{2 + at}, [r2], #{VECTOR_BYTES * (1 if at < self.kept - 1 else len(self.names) - at)}"

    def applied(self, operation: str, name: str, half: int, *, condition: str = "") -> Iterator[str]:
        at = self.names.index((name, half))
        vector = f"q{2 + min(at, self.kept)}"
        if at >= self.kept:
            yield f"vldrw.u32 {vector}, [r2, #{VECTOR_BYTES * (at - len(self.names))}]"
        yield from [condition] if condition else []
        yield f"{operation} {_HALVES[half]}, {_HALVES[half]}, {vector}"


def _scaled(factors: _Factors, vectors: int) -> Iterator[Part]:
    """From q0 and q1 to the lower bytes of q0's halves."""
    scaling = factors.scaling
    for half, sums in enumerate(_HALVES[:vectors]):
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
