"""Faster forms of the functions of two quantised tensors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from engine.ops.curves import Integers
from engine.ops.quantization import FixedPoint, rescaled
from engine.runtimes.compiled.fast.assembly import Part, load, repeated, routine
from engine.runtimes.compiled.fast.elements import looking_up, with_routine
from engine.runtimes.compiled.fast.lanes import SHORT_UNROLLING, Lanes, bits_of, is_whole_range
from engine.runtimes.compiled.fast.planes import BYTES, Plane, plane_through
from engine.runtimes.compiled.kernel_sets import DSP, HELIUM, KernelSet
from engine.runtimes.compiled.layer import Call, FastForm, Layer, Routine
from engine.runtimes.compiled.layers.arithmetic import Pair

Settings = Mapping[str, Any]  # of a `struct scaled_pair`
_SUMS = (Pair.ADD, Pair.SUB)
_HALF = FixedPoint(2**30, 0)
_WORTH_A_SHORTCUT = 128  # elements; for fewer, a table or a search costs more than it gains


def tune_pair(layer: Layer, kernels: KernelSet) -> FastForm | None:
    if layer.output.dtype not in ("int8", "int16"):
        return None
    return FastForm(lambda: [_call(layer, kernels)])


def _call(layer: Layer, kernels: KernelSet) -> Call:
    (call,), dtype = layer.calls, layer.output.dtype
    operation, pairs = call.settings["operation"], call.settings["pairs"]
    if operation in (Pair.MAXIMUM, Pair.MINIMUM):
        return with_routine(call, _extremes(call.settings, dtype), pairs["spans"]) if kernels == HELIUM else call
    if dtype == "int8" and layer.output.count >= _WORTH_A_SHORTCUT:
        if tabled := _by_table(layer, kernels):
            return tabled
        if operation in _SUMS and (plane := _plane_of(layer)):
            call = call._replace(settings={**call.settings, "operation": Pair.PLANE, "plane": plane._asdict()})
    if kernels == HELIUM:
        return with_routine(call, _with_helium(call.settings, dtype, layer.reads[1].tensor.dtype), pairs["spans"])
    is_plain = pairs["left"]["step"] and pairs["right"]["step"] and pairs["length"] >= 8
    if kernels == DSP and call.settings["operation"] == Pair.PLANE and is_plain:
        return with_routine(call, _plane_with_dsp(call.settings), pairs["spans"])
    return call


def results_of(settings: Settings, left: Integers, right: Integers) -> Integers:
    """As `scaled_result` gives them, for any operation but a division."""
    operation, to = settings["operation"], settings["output"]
    x, y = left - settings["left"]["zero_point"], right - settings["right"]["zero_point"]
    factor = FixedPoint(**to["factor"])
    if operation == Pair.MUL:
        steps = rescaled(x * y, factor)
    elif operation == Pair.PRELU:
        steps = np.where(x >= 0, rescaled(x, factor), rescaled(x * y, FixedPoint(**settings["below_zero"])))
    else:
        terms = (x, settings["left"]), (y, settings["right"])
        a, b = (rescaled(each << term["bits"], FixedPoint(**term["factor"])) for each, term in terms)
        total = a + b if operation == Pair.ADD else a - b
        steps = rescaled(total**2 if operation == Pair.SQUARED_DIFFERENCE else total, factor)
    return np.asarray(np.clip((steps + to["zero_point"]).astype(np.int32), to["lowest"], to["highest"]), np.int64)


def _by_table(layer: Layer, kernels: KernelSet) -> Call | None:
    """Where one operand is a constant with one value, the result is a function of the other."""
    settings, stored = layer.calls[0].settings, np.arange(256).astype(np.int8).astype(np.int64)
    for fixed, read in enumerate(reversed(layer.reads)):
        other = layer.reads[fixed].tensor
        values = other.values if other.is_constant else None
        if read.is_elementwise and values is not None and len(np.unique(values)) == 1:
            value = np.array(values.flat[0], np.int64)
            table = results_of(settings, *((stored, value) if fixed else (value, stored))).astype(np.int8)
            return looking_up(Call("look_up_i8", {"count": layer.work.row_bytes}, (read, table, None)), kernels)
    return None


def _plane_of(layer: Layer) -> Plane | None:
    settings, output, (left, right) = layer.calls[0].settings, layer.output, (read.tensor for read in layer.reads)
    sign = 1 if settings["operation"] == Pair.ADD else -1
    slopes = left.scale / output.scale, sign * right.scale / output.scale
    level = output.zero_point + 0.5 - slopes[0] * left.zero_point - slopes[1] * right.zero_point
    return plane_through(results_of(settings, BYTES[:, None], BYTES), slopes, level, settings["output"])


def _plane_with_dsp(settings: Settings) -> Routine:
    """`smlaw` multiplies by a halfword and drops 16 bits, so each byte goes to the top of one."""
    plane, to, length = Plane(**settings["plane"]), settings["output"], settings["pairs"]["length"]
    bounds = [(to["lowest"], "lt", -128), (to["highest"], "gt", 127)]
    limiting = [[f"cmp r12, #{at}", f"it {when}", f"mov{when} r12, #{at}"] for at, when, end in bounds if at != end]

    def element(half: str, left: str, right: str, address: str) -> Part:
        products = f"smlaw{half} r12, r3, {left}, r5", f"smlaw{half} r12, r4, {right}, r12"
        return [products, f"ssat r12, #8, r12, asr #{plane.shift}", limiting, f"strb r12, {address}"]

    four = [
        ["ldr r6, [r1], #4", "ldr r7, [r2], #4", "and r8, r10, r6, lsl #8", "and r9, r10, r7, lsl #8"],
        ["and r6, r10", "and r7, r10"],
        [element(half, *words, "[r0], #1") for half in "bt" for words in (("r8", "r9"), ("r6", "r7"))],
    ]
    one = ["ldrb r6, [r1], #1", "ldrb r7, [r2], #1", "lsl r6, #8", "lsl r7, #8", element("b", "r6", "r7", "[r0], #1")]
    slopes = load("r3", plane.left << 8), load("r4", plane.right << 8)
    setup = slopes, load("r5", plane.offset), "mov r10, #0xff00ff00"
    body = repeated(four, length // 4, counter="lr", unrolled=2 * SHORT_UNROLLING), [one] * (length % 4)
    return routine("add_span", f"Adds {length} pairs of bytes, on a plane.", setup, body)


def _operand(lanes: Lanes, settings: Settings, side: str, vector: str, dtype: str) -> str:
    """One that stands still is read once, into the register of its pointer."""
    pointer = "r1" if side == "left" else "r2"
    if settings["pairs"][side]["step"]:
        return lanes.load(vector, dtype, pointer)
    lanes.setup.append(f"ldrs{'b' if dtype == 'int8' else 'h'} {pointer}, [{pointer}]")
    return f"vdup.{lanes.lane_bits} {vector}, {pointer}"


def _extremes(settings: Settings, dtype: str) -> Routine:
    lanes, length = Lanes(bits_of(dtype)), settings["pairs"]["length"]
    name = "vmax" if settings["operation"] == Pair.MAXIMUM else "vmin"
    loads = _operand(lanes, settings, "left", "q0", dtype), _operand(lanes, settings, "right", "q1", dtype)
    step = loads, f"{name}.s{lanes.lane_bits} q0, q0, q1", lanes.store("q0", dtype)
    return lanes.routine("compare_span", f"Compares {length} pairs.", length, step)


def _with_helium(settings: Settings, dtype: str, right_dtype: str) -> Routine | None:
    operation, length, to = settings["operation"], settings["pairs"]["length"], settings["output"]
    if length == 1:
        return None
    lanes = Lanes()
    x, y = lanes.vector(), lanes.vector()
    loads = _operand(lanes, settings, "left", x, dtype), _operand(lanes, settings, "right", y, right_dtype)
    comment = f"Makes {length} elements of {Pair(operation).name}."
    if operation == Pair.PLANE:
        adding = loads, _plane_in_lanes(lanes, settings, x, y)
        return lanes.routine("add_span", comment, length, adding, unrolled=64)
    z = lanes.vector()
    step: list[Part] = [loads]
    if operation in (Pair.MUL, Pair.PRELU):
        step += [lanes.plus(x, -settings["left"]["zero_point"]), lanes.plus(y, -settings["right"]["zero_point"])]
    else:
        step += [_on_shared_scale(lanes, settings["left"], x, z), _on_shared_scale(lanes, settings["right"], y, z)]
        step += [f"{'vadd' if operation == Pair.ADD else 'vsub'}.i32 {x}, {x}, {y}"]
    if operation == Pair.PRELU:  # each side of zero gives 0 for the other
        step += [f"vmin.s32 {z}, {x}, {lanes.filled(0)}", f"vsub.i32 {x}, {x}, {z}", f"vmul.i32 {y}, {y}, {z}"]
        step += [lanes.rescaled(x, z, FixedPoint(**to["factor"]), needs_sign=False)]
        step += [lanes.rescaled(y, z, FixedPoint(**settings["below_zero"])), f"vadd.i32 {x}, {x}, {y}"]
        step += [lanes.plus(x, to["zero_point"]), lanes.clamped(x, to, dtype)]
    else:
        step += [] if operation in _SUMS else [f"vmul.i32 {x}, {x}, {y if operation == Pair.MUL else x}"]
        step += [lanes.narrowed(x, z, to, dtype)]
    return lanes.routine("pair_span", comment, length, step, lanes.store(x, dtype))


def _on_shared_scale(lanes: Lanes, term: Mapping[str, Any], vector: str, spare: str) -> Part:
    factor, bits = FixedPoint(**term["factor"]), term["bits"]
    centring = lanes.plus(vector, -term["zero_point"])
    if factor == _HALF and bits:
        return [centring, f"vshl.i32 {vector}, {vector}, #{bits - 1}"]
    return [centring, [f"vshl.i32 {vector}, {vector}, #{bits}"] if bits else [], lanes.rescaled(vector, spare, factor)]


def _plane_in_lanes(lanes: Lanes, settings: Settings, x: str, y: str) -> Part:
    plane, to = Plane(**settings["plane"]), settings["output"]
    # GNU as 2.40 encodes vqshrn as vqrshrn, so the shifts round, and the offset takes their halves back.
    offset = plane.offset - 2**15 - 2 ** (plane.shift - 1)
    lines = [
        f"vmlas.s32 {x}, {lanes.filled(plane.left)}, {lanes.scalar(offset)}",
        f"vmla.s32 {x}, {y}, {lanes.scalar(plane.right)}",
        f"vqrshrnb.s32 {x}, {x}, #16",
        f"vqrshrnb.s16 {x}, {x}, #{plane.shift - 16}",
    ]
    if not is_whole_range(to, "int8"):
        bounds = ("vmax", to["lowest"]), ("vmin", to["highest"])
        lines += [f"{name}.s8 {x}, {x}, {lanes.filled(bound)}" for name, bound in bounds]
    return [lines, lanes.store(x, "int8")]
