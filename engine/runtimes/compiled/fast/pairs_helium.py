"""Helium routines for a span of a function of two tensors."""

from collections.abc import Mapping
from typing import Any

from engine.ops.quantization import FixedPoint
from engine.runtimes.compiled.fast.assembly import Part
from engine.runtimes.compiled.fast.lanes import Lanes, bits_of, is_whole_range
from engine.runtimes.compiled.fast.planes import Plane, halves_of, narrowing_shifts
from engine.runtimes.compiled.layer import Routine
from engine.runtimes.compiled.layers.arithmetic import Pair

Settings = Mapping[str, Any]  # of a `struct scaled_pair` or a `struct plain_pair`
_HALF = FixedPoint(2**30, 0)


def span_with_helium(settings: Settings, dtype: str, right_dtype: str) -> Routine | None:
    operation, length = settings["operation"], settings["pairs"]["length"]
    if length == 1:
        return None
    if operation in (Pair.MAXIMUM, Pair.MINIMUM):
        return _extremes(settings, dtype)
    lanes, to = Lanes(), settings["output"]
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
        step += [] if operation in (Pair.ADD, Pair.SUB) else [f"vmul.i32 {x}, {x}, {y if operation == Pair.MUL else x}"]
        step += [lanes.narrowed(x, z, to, dtype)]
    return lanes.routine("pair_span", comment, length, step, lanes.store(x, dtype))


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


def _on_shared_scale(lanes: Lanes, term: Mapping[str, Any], vector: str, spare: str) -> Part:
    factor, bits = FixedPoint(**term["factor"]), term["bits"]
    centring = lanes.plus(vector, -term["zero_point"])
    if factor == _HALF and bits:
        return [centring, f"vshl.i32 {vector}, {vector}, #{bits - 1}"]
    return [centring, [f"vshl.i32 {vector}, {vector}, #{bits}"] if bits else [], lanes.rescaled(vector, spare, factor)]


def _plane_in_lanes(lanes: Lanes, settings: Settings, x: str, y: str) -> Part:
    plane, to = Plane(**settings["plane"]), settings["output"]
    offset = plane.offset - halves_of(plane.shift)
    lines = [
        f"vmlas.s32 {x}, {lanes.filled(plane.left)}, {lanes.scalar(offset)}",
        f"vmla.s32 {x}, {y}, {lanes.scalar(plane.right)}",
        *narrowing_shifts(x, plane.shift),
    ]
    if not is_whole_range(to, "int8"):
        bounds = ("vmax", to["lowest"]), ("vmin", to["highest"])
        lines += [f"{name}.s8 {x}, {x}, {lanes.filled(bound)}" for name, bound in bounds]
    return [lines, lanes.store(x, "int8")]
