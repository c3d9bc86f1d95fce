"""Helium loops that work element by element, with the reference's roundings."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np

from engine.ops.quantization import FixedPoint
from engine.runtimes.compiled.fast.assembly import REGISTERS, Code, Part, code, load, repeated, routine
from engine.runtimes.compiled.layer import Routine

VECTOR_BYTES = 16
SHORT_UNROLLING = 24  # instructions; a model may have a hundred such loops, and they are not where its time goes
_LONGEST_BLOCK = 4  # of predicated instructions
_PREDICATED = ("vldr", "vstr", "vmaxv")
_LETTERS = {8: "b", 16: "h", 32: "w"}


def bits_of(dtype: str) -> int:
    return 8 * np.dtype(dtype).itemsize


def load_lanes(vector: str, dtype: str, address: str, lane_bits: int = 32) -> str:
    """Narrower elements are widened. Their pointer must then be in r0 to r7."""
    bits = bits_of(dtype)
    sign = "u" if dtype == "uint8" or bits == lane_bits else "s"
    return f"vldr{_LETTERS[bits]}.{sign}{lane_bits} {vector}, {address}"


def store_lanes(vector: str, dtype: str, address: str, lane_bits: int = 32) -> str:
    """The low bits of each lane. Likewise."""
    return f"vstr{_LETTERS[bits_of(dtype)]}.{lane_bits} {vector}, {address}"


def first_lanes(count: int, lane_bits: int, spare: str) -> Code:
    """Makes `vpst` pass only these."""
    return code(load(spare, count), f"vctp.{lane_bits} {spare}")


def predicated(*parts: Part) -> Code:
    """Its loads, stores and `vmaxv` touch only the lanes that the last `vctp` has chosen. The others load as 0."""
    lines: list[str] = []
    for is_predicated, group in groupby(code(*parts).lines, lambda line: line.startswith(_PREDICATED)):
        if not is_predicated:
            lines += group
            continue
        accesses = [line.replace(".", "t.", 1) for line in group]
        for start in range(0, len(accesses), _LONGEST_BLOCK):
            block = accesses[start : start + _LONGEST_BLOCK]
            lines += ["vps" + "t" * len(block), *block]
    return code(lines)


class Lanes:
    """Deals out the registers of a routine, and loads its constants before it starts."""

    def __init__(self, lane_bits: int = 32, pointers: int = 3) -> None:
        self.lane_bits, self.count = lane_bits, 8 * VECTOR_BYTES // lane_bits
        self.setup: list[Part] = []
        free = REGISTERS[pointers:]
        self._registers = sorted(free, key=lambda each: each not in ("r1", "r2", "r3", "r12"))  # these need no saving
        self._vectors = [f"q{number}" for number in range(8)]
        self._scalars: dict[int, str] = {}
        self._filled: dict[int, str] = {}

    def register(self) -> str:
        return self._registers.pop(0)

    def vector(self) -> str:
        return self._vectors.pop(0)

    def scalar(self, value: int) -> str:
        if value not in self._scalars:
            self._scalars[value] = self.register()
            self.setup.append(load(self._scalars[value], value))
        return self._scalars[value]

    def filled(self, value: int) -> str:
        """A vector with this value in each lane."""
        if value not in self._filled:
            self._filled[value] = self.vector()
            self.setup.append(f"vdup.{self.lane_bits} {self._filled[value]}, {self.scalar(value)}")
        return self._filled[value]

    def load(self, vector: str, dtype: str, pointer: str) -> str:
        """The pointer moves on."""
        return load_lanes(vector, dtype, self._passing(pointer, dtype), self.lane_bits)

    def store(self, vector: str, dtype: str, pointer: str = "r0") -> str:
        return store_lanes(vector, dtype, self._passing(pointer, dtype), self.lane_bits)

    def plus(self, vector: str, amount: int) -> list[str]:
        return [f"vadd.i32 {vector}, {vector}, {self.scalar(amount)}"] if amount else []

    def rescaled(self, vector: str, spare: str, factor: FixedPoint, *, needs_sign: bool = True) -> list[str]:
        """As `rescale_i32`. Unless it needs the sign, a negative result may be 1 too high."""
        multiplier, shift = factor
        lines = [f"vshl.i32 {vector}, {vector}, #{shift}"] if shift > 0 else []
        lines.append(f"vqrdmulh.s32 {vector}, {vector}, {self.scalar(multiplier)}")
        if shift < 0 and needs_sign:  # so that halves go away from zero
            lines += [f"vshr.s32 {spare}, {vector}, #31", f"vadd.i32 {vector}, {vector}, {spare}"]
        return [*lines, f"vrshr.s32 {vector}, {vector}, #{-shift}"] if shift < 0 else lines

    def narrowed(self, vector: str, spare: str, to: Mapping[str, Any], dtype: str) -> list[str]:
        """As `narrowed`, with a `struct narrowing`."""
        lines = self.rescaled(vector, spare, FixedPoint(**to["factor"]), needs_sign=to["lowest"] < to["zero_point"])
        return [*lines, *self.plus(vector, to["zero_point"]), *self.clamped(vector, to, dtype)]

    def clamped(self, vector: str, limits: Mapping[str, Any], dtype: str) -> list[str]:
        """Only the bits of a lane that `dtype` stores are right afterwards."""
        widths = [width for width in (32, 16) if bits_of(dtype) < width <= self.lane_bits]
        if dtype != "uint8" and is_whole_range(limits, dtype):
            return [f"vqmovnb.s{width} {vector}, {vector}" for width in widths]
        bounds = ("vmax", limits["lowest"]), ("vmin", limits["highest"])
        return [f"{name}.s{self.lane_bits} {vector}, {vector}, {self.filled(bound)}" for name, bound in bounds]

    def over(self, length: int, step: Part, counter: str, unrolled: int = SHORT_UNROLLING) -> Code:
        """Each step makes one vector. Its lanes are chosen in the setup."""
        whole, rest = divmod(length, self.count)
        if rest:
            self.setup.append(self.choice(rest, counter))
        once = code(step)
        return code(repeated(once, whole, counter=counter, unrolled=unrolled), predicated(once) if rest else [])

    def choice(self, lanes: int, spare: str) -> Code:
        """Chooses the first lanes, for what is `predicated`."""
        return first_lanes(lanes, self.lane_bits, spare)

    def routine(self, name: str, comment: str, length: int, *step: Part, unrolled: int = SHORT_UNROLLING) -> Routine:
        """It makes `length` elements, a vector at each step."""
        body = self.over(length, step, self.register(), unrolled)
        return routine(name, comment, self.setup, body)

    def _passing(self, pointer: str, dtype: str) -> str:
        return f"[{pointer}], #{self.count * bits_of(dtype) // 8}"


def is_whole_range(limits: Mapping[str, Any], dtype: str) -> bool:
    return (limits["lowest"], limits["highest"]) == (np.iinfo(dtype).min, np.iinfo(dtype).max)
