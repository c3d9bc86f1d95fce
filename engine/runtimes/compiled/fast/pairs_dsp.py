"""DSP routines for a span of a function of two int8 tensors. They load four bytes of each at once."""

from collections.abc import Callable, Mapping
from typing import Any

from engine.runtimes.compiled.fast.assembly import Part, load, repeated, routine
from engine.runtimes.compiled.fast.lanes import SHORT_UNROLLING
from engine.runtimes.compiled.fast.planes import Plane
from engine.runtimes.compiled.layer import Routine
from engine.runtimes.compiled.layers.arithmetic import Pair

Settings = Mapping[str, Any]  # of a `struct scaled_pair` or a `struct plain_pair`
_LEAST_LENGTH = 8
_GREATEST_SHIFT = 22  # at which a zero point still fits beside a product
_RESULT = "r12"


def span_with_dsp(settings: Settings) -> Routine | None:
    operation, pairs = settings["operation"], settings["pairs"]
    if not (pairs["left"]["step"] and pairs["right"]["step"] and pairs["length"] >= _LEAST_LENGTH):
        return None
    if operation == Pair.PLANE:
        return _sums(settings)
    if operation == Pair.MUL and 1 <= -settings["output"]["factor"]["shift"] <= _GREATEST_SHIFT:
        return _products(settings)
    return _extremes(settings) if operation in (Pair.MAXIMUM, Pair.MINIMUM) else None


def _span(settings: Settings, setup: Part, words: Part, one: Part) -> Routine:
    """`words` makes four elements of r6 and r7, and `one` makes one of their lowest bytes."""
    length = settings["pairs"]["length"]
    fours = repeated(
        ["ldr r6, [r1], #4", "ldr r7, [r2], #4", words], length // 4, counter="lr", unrolled=2 * SHORT_UNROLLING
    )
    rest = [["ldrb r6, [r1], #1", "ldrb r7, [r2], #1", one]] * (length % 4)
    return routine("pair_span", f"Makes {length} elements of {Pair(settings['operation']).name}.", setup, fours, rest)


def _by_halves(
    settings: Settings, setup: Part, spreading: tuple[Part, Part], element: Callable[[str, str, str], Part]
) -> Routine:
    """The first spreading takes the even bytes to halfwords of r8 and r9, the second the odd ones to r6 and r7."""
    words = spreading, [element(half, *pair) for half in "bt" for pair in (("r8", "r9"), ("r6", "r7"))]
    return _span(settings, setup, words, [spreading[0], element("b", "r8", "r9")])


def _stored(shift: int, to: Mapping[str, Any]) -> Part:
    lines = [f"ssat {_RESULT}, #8, {_RESULT}, asr #{shift}"]
    for bound, when, end in ((to["lowest"], "lt", -128), (to["highest"], "gt", 127)):
        if bound != end:
            lines += [f"cmp {_RESULT}, #{bound}", f"it {when}", f"mov{when} {_RESULT}, #{bound}"]
    return [lines, f"strb {_RESULT}, [r0], #1"]


def _sums(settings: Settings) -> Routine:
    """`smlaw` multiplies by a halfword and drops 16 bits, so each byte goes to the top of one."""
    plane = Plane(**settings["plane"])
    setup = load("r3", plane.left << 8), load("r4", plane.right << 8), load("r5", plane.offset), "mov r10, #0xff00ff00"
    spreading = ["and r8, r10, r6, lsl #8", "and r9, r10, r7, lsl #8"], ["and r6, r10", "and r7, r10"]

    def element(half: str, left: str, right: str) -> Part:
        products = f"smlaw{half} {_RESULT}, r3, {left}, r5", f"smlaw{half} {_RESULT}, r4, {right}, {_RESULT}"
        return [products, _stored(plane.shift, settings["output"])]

    return _by_halves(settings, setup, spreading, element)


def _products(settings: Settings) -> Routine:
    """`smmlar` is `high_product` of half its operand, plus a number: the zero point, and the half for the shift."""
    to = settings["output"]
    multiplier, shift = to["factor"]["multiplier"], -to["factor"]["shift"]
    zeros = [-settings[side]["zero_point"] % 2**16 * 0x10001 for side in ("left", "right")]
    setup = load("r3", zeros[0]), load("r4", zeros[1]), load("r5", multiplier)
    spreading = (
        ["sxtab16 r8, r3, r6", "sxtab16 r9, r4, r7", "sadd16 r8, r8, r8"],
        ["sxtab16 r6, r3, r6, ror #8", "sxtab16 r7, r4, r7, ror #8", "sadd16 r6, r6, r6"],
    )

    def element(half: str, left: str, right: str) -> Part:
        product = f"smul{half}{half} r11, {left}, {right}", f"smmlar {_RESULT}, r11, r5, r10"
        return [product, f"add {_RESULT}, {_RESULT}, r11, asr #31", _stored(shift, to)]  # halves go away from zero

    return _by_halves(settings, [setup, load("r10", 2 * to["zero_point"] + 1 << shift - 1)], spreading, element)


def _extremes(settings: Settings) -> Routine:
    choice = "ssub8 r3, r6, r7", "sel r3, r6, r7" if settings["operation"] == Pair.MAXIMUM else "sel r3, r7, r6"
    return _span(settings, [], [choice, "str r3, [r0], #4"], [choice, "strb r3, [r0], #1"])
