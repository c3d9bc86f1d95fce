"""Faster forms of SVDF and the LSTM."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from engine.ops.quantization import FixedPoint
from engine.runtimes.compiled.fast.assembly import Part, load, routine
from engine.runtimes.compiled.fast.dots import four_aged_sums, four_dots, is_within_reach
from engine.runtimes.compiled.fast.lanes import Lanes
from engine.runtimes.compiled.kernel_sets import HELIUM, PORTABLE, KernelSet
from engine.runtimes.compiled.layer import Call, FastForm, Layer, Routine

# Instructions of the C around the routines.
_PER_TURN, _PER_FILTER, _PER_OUTPUT, _PER_PRODUCT = 60, 34, 10, 3
_PER_UNIT, _PER_CELL, _PER_WIDE_CELL = 30, 220, 290


def tune_svdf(layer: Layer, kernels: KernelSet) -> FastForm | None:
    *starts, call = layer.calls
    if (
        kernels == PORTABLE
        or layer.output.dtype != "int8"
        or not is_within_reach(kernels, call.settings["sizes"]["inputs"])
    ):
        return None
    return FastForm(lambda: [*starts, _svdf(call, kernels)])


def tune_lstm(layer: Layer, kernels: KernelSet) -> FastForm | None:
    *starts, call = layer.calls
    sizes, dtype = call.settings["sizes"], layer.output.dtype
    if kernels == PORTABLE or dtype == "float32" or not is_within_reach(kernels, sizes["inputs"] + sizes["units"]):
        return None
    return FastForm(lambda: [*starts, _lstm(call, dtype, kernels)])


def _svdf(call: Call, kernels: KernelSet) -> Call:
    source, features, feature_bias, times, bias, _, _, state = call.arguments
    assert isinstance(times, np.ndarray)
    (filters, memory), sizes = times.shape, call.settings["sizes"]
    loops = (
        four_dots(kernels, "int8", sizes["inputs"], sizes["inputs"]),
        four_aged_sums(kernels, times.dtype.name, memory),
    )
    instructions = _PER_TURN + filters // 4 * sum(each.instructions for each in loops) + filters * _PER_FILTER
    instructions += sizes["units"] * _PER_OUTPUT + filters % 4 * (sizes["inputs"] + memory) * _PER_PRODUCT
    return Call(call.kernel, call.settings, (source, features, feature_bias, times, bias, *loops, state), instructions)


def _lstm(call: Call, dtype: str, kernels: KernelSet) -> Call:
    source, weights, biases, sigmoid, _, _, _, *states = call.arguments
    assert isinstance(weights, np.ndarray)
    inputs, units, is_wide = call.settings["sizes"]["inputs"], call.settings["sizes"]["units"], dtype == "int16"
    parts = np.split(abs(weights.astype(np.int64)), [inputs], axis=2)
    if is_wide and max(part.sum(axis=2).max() for part in parts) * 2**15 >= 2**31:
        return call
    dots = [four_dots(kernels, dtype, length, inputs + units, is_wide=is_wide) for length in (inputs, units)]
    cells = _four_cells(call.settings) if kernels == HELIUM and not is_wide and units >= 4 else None
    per_cell = _PER_WIDE_CELL if is_wide else _PER_CELL
    stepping = units // 4 * cells.instructions + units % 4 * per_cell if cells else units * per_cell
    instructions = _PER_TURN + units * (sum(each.instructions for each in dots) + _PER_UNIT) + stepping
    return Call(call.kernel, call.settings, (source, weights, biases, sigmoid, *dots, cells, *states), instructions)


def _four_cells(lstm: Mapping[str, Any]) -> Routine:
    """As `step_cell` with its gates, and a unit in each lane. r2 lists the biases, the sigmoid and the cells."""
    entry, forget, fresh, shown = gates = "q0", "q1", "q2", "q3"
    parts: list[Part] = ["ldm r2, {r2, r3, r4}", "adds r5, r3, #2", "movs r6, #0", "vidup.u32 q7, r6, #8"]
    for number, gate in enumerate(gates):  # q7 has the places of its sums and its biases, in words
        for vector, factors, onward in ((gate, lstm["from_input"], "vadd"), ("q4", lstm["from_hidden"], "vsub")):
            parts += [f"vldrw.u32 {vector}, [r1, q7, uxtw #2]", "vldrw.u32 q5, [r2, q7, uxtw #2]"]
            parts += [f"vadd.i32 {vector}, {vector}, q5", _within_16_bits(vector, factors[number])]
            parts += [f"movs r6, #{4 if onward == 'vadd' else 3}", f"{onward}.i32 q7, q7, r6"]
        parts += [f"vqadd.s16 {gate}, {gate}, q4", f"vmovlb.s16 {gate}, {gate}", f"vmul.i32 {gate}, {gate}, r6"]
    parts += [_curve(gate, is_tanh=gate == fresh) for gate in gates]
    parts += ["vldrh.s32 q4, [r4]", f"vmul.i32 {forget}, {forget}, q4", _within_16_bits(forget, lstm["kept"])]
    parts += [f"vmul.i32 {entry}, {entry}, {fresh}", _within_16_bits(entry, lstm["added"])]
    cell, unit = entry, lstm["cell_unit"]
    parts += [f"vqadd.s16 {cell}, {entry}, {forget}", f"vmovlb.s16 {cell}, {cell}"]
    for name, bound in (("vmax", lstm["cell_lowest"]), ("vmin", lstm["cell_highest"])):
        parts += [load("r6", bound), "vdup.32 q4, r6", f"{name}.s32 {cell}, {cell}, q4"]
    parts += [f"vstrh.32 {cell}, [r4]", load("r6", unit["multiplier"]), f"vmul.i32 {cell}, {cell}, r6"]
    parts += [[f"vrshr.s32 {cell}, {cell}, #{unit['shift']}"] if unit["shift"] else [], _curve(cell, is_tanh=True)]
    lanes = Lanes(pointers=6)
    narrowing = lanes.narrowed(shown, "q4", lstm["hidden"], "int8")
    parts += [f"vmul.i32 {shown}, {shown}, {cell}", lanes.setup, narrowing, f"vstrb.32 {shown}, [r0]"]
    return routine("step_cells", "Moves four cells of an LSTM on.", parts)


def _within_16_bits(vector: str, factor: Mapping[str, int]) -> Part:
    """Times a factor. Only the lower half of each lane is right afterwards."""
    lanes = Lanes(pointers=6)
    lines = lanes.rescaled(vector, "q5", FixedPoint(**factor))
    return [lanes.setup, lines, f"vqmovnb.s32 {vector}, {vector}"]


def _curve(vector: str, *, is_tanh: bool) -> Part:
    """As `fixed_tanh` or `fixed_logistic`. Just before the table's last point they give what they give beyond it."""
    bits, dropped, middle = (8, 8, 32768) if is_tanh else (9, 10, 16384)
    return [
        [f"vabs.s32 q4, {vector}", load("r6", (255 << bits) - 1), "vdup.32 q5, r6", "vmin.s32 q4, q4, q5"],
        [f"vshr.u32 q5, q4, #{bits}", f"vshl.i32 q6, q5, #{bits}", "vsub.i32 q4, q4, q6"],
        ["vldrh.u32 q6, [r3, q5, uxtw #1]", "vldrh.u32 q7, [r5, q5, uxtw #1]", "vsub.i32 q7, q7, q6"],
        ["vmul.i32 q7, q7, q4", f"vshl.i32 q6, q6, #{bits}", "vadd.i32 q6, q6, q7", f"vrshr.s32 q6, q6, #{dropped}"],
        [load("r6", middle), "vsub.i32 q6, q6, r6", f"vpt.s32 lt, {vector}, zr", "vnegt.s32 q6, q6"],
        f"vmov {vector}, q6" if is_tanh else f"vadd.i32 {vector}, q6, r6",
    ]
