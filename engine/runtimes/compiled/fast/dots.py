"""Routines that find four sums of products at once, from weights that lie as they do for the C kernels."""

from typing import NamedTuple

from engine.base.units import align_up
from engine.runtimes.compiled.fast.assembly import SCALAR_REACH, Part, add, repeated, routine
from engine.runtimes.compiled.fast.lanes import Lanes, bits_of, load_lanes, store_lanes
from engine.runtimes.compiled.kernel_sets import HELIUM, KernelSet
from engine.runtimes.compiled.layer import Routine

_SUMS = ("r4", "r6", "r8", "r10")  # Helium sums only into even registers
_UNROLLED = 96


class _Aging(NamedTuple):
    setup: Part
    body: Part  # for each filter
    passed: int  # elements, by which it moves its pointers


def is_within_reach(kernels: KernelSet, step: int) -> bool:
    return kernels == HELIUM or 3 * step <= SCALAR_REACH


def four_dots(kernels: KernelSet, dtype: str, length: int, step: int, *, is_wide: bool = False) -> Routine:
    """Of a vector in r1 with four rows of int8 weights, which start at r2 and lie `step` apart.

    The sums have 32 bits. If they are wide, they are stored with 64, and the caller has shown that they fit.
    """
    body = _dots_with_helium(dtype, length, step) if kernels == HELIUM else _dots_with_dsp(dtype, length, step)
    stores: Part = f"stm r0, {{{', '.join(_SUMS)}}}"
    if is_wide:
        stores = [[f"asr r1, {each}, #31", f"strd {each}, r1, [r0], #8"] for each in _SUMS]
    return routine("four_dots", f"Four sums of {length} products.", [f"mov {each}, #0" for each in _SUMS], body, stores)


def four_aged_sums(kernels: KernelSet, dtype: str, memory: int) -> Routine:
    """As `aged_sum`, for four filters. It changes their state, which is in r1."""
    size, length = bits_of(dtype) // 8, memory - 1
    aging = _aging_with_helium(dtype, length) if kernels == HELIUM else _aging_with_dsp(dtype, length)
    moving_on = [add(pointer, (memory - aging.passed) * size) for pointer in ("r1", "r2")]
    filters = repeated(["mov r4, #0", aging.body, "str r4, [r0], #4", moving_on], 4, counter="r3")
    return routine("age_filters", f"Ages four filters of {memory} values.", aging.setup, filters)


def _dots_with_helium(dtype: str, length: int, step: int) -> Part:
    lanes, pointers = Lanes(bits_of(dtype)), ("r2", "r3", "r5", "r7")
    loads = [lanes.load(f"q{1 + row % 3}", "int8", pointer) for row, pointer in enumerate(pointers)]
    products = [f"vmladava.s{lanes.lane_bits} {each}, q0, q{1 + row % 3}" for row, each in enumerate(_SUMS)]
    once = lanes.load("q0", dtype, "r1"), loads[:3], products[:3], loads[3], products[3]
    body = lanes.over(length, once, "r12", _UNROLLED)
    return [[add(pointers[row], row * step, "r2") for row in (1, 2, 3)], lanes.setup, body]


def _dots_with_dsp(dtype: str, length: int, step: int) -> Part:
    """`sxtb16` takes the even or the odd bytes of a word, so the values are paired likewise."""
    if dtype == "int8":
        values = ["ldr r5, [r1], #4", "sxtb16 r3, r5", "sxtb16 r5, r5, ror #8"]
    else:
        values = ["ldr r7, [r1], #4", "ldr r5, [r1], #4", "pkhbt r3, r7, r5, lsl #16", "pkhtb r5, r5, r7, asr #16"]
    four: list[Part] = [values]
    one: list[Part] = ["ldrsb r3, [r1], #1" if dtype == "int8" else "ldrsh r3, [r1], #2"]
    for row, total in reversed(list(enumerate(_SUMS))):
        far = f"[r2, #{row * step}]"
        four += [f"ldr r7, {far if row else '[r2], #4'}", "sxtb16 r9, r7", "sxtb16 r7, r7, ror #8"]
        four += [f"smlad {total}, r3, r9, {total}", f"smlad {total}, r5, r7, {total}"]
        one += [f"ldrsb r7, {far if row else '[r2], #1'}", f"mla {total}, r3, r7, {total}"]
    return [repeated(four, length // 4, counter="r12", unrolled=_UNROLLED), [one] * (length % 4)]


def _aging_with_helium(dtype: str, length: int) -> _Aging:
    lanes = Lanes(bits_of(dtype))
    bits = lanes.lane_bits
    moves = load_lanes("q0", dtype, f"[r1, #{bits // 8}]", bits), store_lanes("q0", dtype, "[r1], #16", bits)
    body = lanes.over(length, [moves, lanes.load("q1", dtype, "r2"), f"vmladava.s{bits} r4, q0, q1"], "r12")
    return _Aging(lanes.setup, body, align_up(length, lanes.count))


def _aging_with_dsp(dtype: str, length: int) -> _Aging:
    size, letter = (1, "b") if dtype == "int8" else (2, "h")
    word = [f"ldr r5, [r1, #{size}]", "str r5, [r1], #4", "ldr r6, [r2], #4"]
    if dtype == "int8":
        word += ["sxtb16 r7, r5", "sxtb16 r8, r6", "smlad r4, r7, r8, r4", "sxtb16 r5, r5, ror #8"]
        word += ["sxtb16 r6, r6, ror #8"]
    one = [f"ldrs{letter} r5, [r1, #{size}]", f"str{letter} r5, [r1], #{size}", f"ldrs{letter} r6, [r2], #{size}"]
    words, rest = divmod(length, 4 // size)
    body = repeated([word, "smlad r4, r5, r6, r4"], words, counter="r12"), [[one, "mla r4, r5, r6, r4"]] * rest
    return _Aging([], body, length)
