"""PRELU of bytes as two lines, which take one multiplication in place of three and a rounding shift."""

from collections.abc import Mapping

import numpy as np

from engine.ops.curves import Floats, Integers
from engine.runtimes.compiled.fast.assembly import add, load, load_words, repeated, routine
from engine.runtimes.compiled.fast.elements import with_routine
from engine.runtimes.compiled.fast.lanes import Lanes
from engine.runtimes.compiled.fast.planes import BYTES, SHIFTS, halves_of, narrowing_shifts
from engine.runtimes.compiled.kernel_sets import DSP, HELIUM, KernelSet
from engine.runtimes.compiled.layer import Call, Layer, Routine

_NEARBY = (0, -1, 1)  # the slopes that are tried, around the true one
_PER_ELEMENT, _PER_CHANNEL = 10, 6  # instructions of the C kernel


def by_lines(layer: Layer, results: Integers, kernels: KernelSet) -> Call | None:
    """`results` has a row for each channel, and a column for each byte."""
    read, weights, output = layer.reads[0], layer.reads[1].tensor, layer.output
    assert weights.values is not None
    zero, gain, channels = read.tensor.zero_point, read.tensor.scale / output.scale, len(results)
    reals = gain * np.append(1, weights.scale * (weights.values.ravel().astype(np.int64) - weights.zero_point))
    shift = next((each for each in SHIFTS if (256 * abs(reals).max() + 130) * 2**each < 2**31), None)
    if shift is None:
        return None
    is_below = zero > BYTES
    above = _lines(BYTES[~is_below], results[:1, ~is_below], reals[:1], shift)
    below = _lines(BYTES[is_below], results[:, is_below], reals[1:], shift)
    if above is None or below is None:
        return None
    slope, offset = above.ravel().tolist()
    slopes, offsets = below.astype(np.int32)
    settings = {"pixels": layer.work.row_bytes // channels, "channels": channels, "zero_point": zero, "shift": shift}
    settings |= {"slope": slope, "offset": offset}
    instructions = channels * (_PER_CHANNEL + _PER_ELEMENT * settings["pixels"])
    call = Call("prelu_by_lines_i8", settings, (read, slopes, offsets, None), instructions)
    if kernels == HELIUM:
        call = call._replace(arguments=(read, slopes, offsets - halves_of(shift), None))
        return None if channels % 4 else with_routine(call, _with_helium(settings))
    return with_routine(call, _with_dsp(settings)) if kernels == DSP else call


def _lines(values: Integers, results: Integers, reals: Floats, shift: int) -> Integers | None:
    """The slopes, and then the offsets, of lines that give each row of results for all these values."""
    found, is_open = np.zeros((2, len(results)), np.int64), np.full(len(results), bool(len(values)))
    floors = np.where(results > -128, results << shift, -(2**40))
    for change in _NEARBY if len(values) else ():
        slopes = np.round(reals * 2**shift).astype(np.int64) + change
        products = slopes[:, None] * values
        offsets = np.maximum((floors - products).max(axis=1), -(2**30))
        sums = products + offsets[:, None]
        is_narrow = np.maximum(abs(sums).max(axis=1), abs(offsets)) < 2**31 - 2**shift
        is_new = is_open & is_narrow & (np.clip(sums >> shift, -128, 127) == results).all(axis=1)
        found[:, is_new], is_open = (slopes[is_new], offsets[is_new]), is_open & ~is_new
    return None if is_open.any() else found


def _with_helium(lines: Mapping[str, int]) -> Routine:
    """The offsets lack the halves that its shifts add."""
    lanes, shift = Lanes(pointers=6), lines["shift"]
    x, slopes, offsets = (lanes.vector() for _ in range(3))
    step = [
        [lanes.load(x, "int8", "r1"), lanes.load(slopes, "int32", "r4"), lanes.load(offsets, "int32", "r5")],
        f"vptee.s32 ge, {x}, {lanes.scalar(lines['zero_point'])}",
        f"vmlast.s32 {x}, {lanes.filled(lines['slope'])}, {lanes.scalar(lines['offset'] - halves_of(shift))}",
        [f"vmule.i32 {x}, {x}, {slopes}", f"vadde.i32 {x}, {x}, {offsets}"],
        [narrowing_shifts(x, shift), lanes.store(x, "int8")],
    ]
    pixel = "mov r4, r2", "mov r5, r3", lanes.over(lines["channels"], step, lanes.register(), 48)
    body = repeated(pixel, lines["pixels"], counter=lanes.register(), unrolled=1)
    return routine("prelu_row", f"PRELU of {lines['pixels']} x {lines['channels']} bytes.", lanes.setup, body)


def _with_dsp(lines: Mapping[str, int]) -> Routine:
    """Channel by channel, so that its line stays in r4 and r5. r6 goes from pixel to pixel."""
    channels, pixels = lines["channels"], lines["pixels"]
    count = next(each for each in (8, 6, 4, 3, 2, 1) if not pixels % each and (each - 1) * channels < 4096)

    def element(place: int) -> list[str]:
        choice = [f"cmp r7, #{lines['zero_point']}", "ite lt", "mlalt r7, r7, r4, r5", "mlage r7, r7, r8, r9"]
        return [
            f"ldrsb r7, [r6, #{place}]",
            *choice,
            f"ssat r7, #8, r7, asr #{lines['shift']}",
            f"strb r7, [r10, #{place}]",
        ]

    some = (
        [element(each * channels) for each in range(count)],
        add("r6", count * channels),
        add("r10", count * channels),
    )
    start = (
        load_words(["r4"], "r2"),
        load_words(["r5"], "r3"),
        "mov r6, r1",
        "mov r10, r0",
        "adds r0, #1",
        "adds r1, #1",
    )
    channel = start, repeated(some, pixels // count, counter="r12", unrolled=1)
    parts = (
        load("r8", lines["slope"]),
        load("r9", lines["offset"]),
        repeated(channel, channels, counter="lr", unrolled=1),
    )
    return routine("prelu_row", f"PRELU of {pixels} x {channels} bytes.", parts)
