"""Faster forms of the functions of two quantised tensors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from engine.ops.curves import Integers
from engine.ops.quantization import FixedPoint, rescaled
from engine.runtimes.compiled.fast.elements import looking_up, with_routine
from engine.runtimes.compiled.fast.pairs_dsp import span_with_dsp
from engine.runtimes.compiled.fast.pairs_helium import span_with_helium
from engine.runtimes.compiled.fast.planes import BYTES, Plane, plane_through
from engine.runtimes.compiled.fast.prelu import by_lines
from engine.runtimes.compiled.kernel_sets import DSP, HELIUM, KernelSet
from engine.runtimes.compiled.layer import Call, FastForm, Layer
from engine.runtimes.compiled.layers.arithmetic import Pair

Settings = Mapping[str, Any]  # of a `struct scaled_pair`
_WORTH_A_LINE = 16  # elements of a channel, whose line takes eight bytes of flash
_WORTH_A_SHORTCUT = 128  # elements; for fewer, a table or a search costs more than it gains


def tune_pair(layer: Layer, kernels: KernelSet) -> FastForm | None:
    if layer.output.dtype not in ("int8", "int16"):
        return None
    return FastForm(lambda: [_call(layer, kernels)])


def _call(layer: Layer, kernels: KernelSet) -> Call:
    (call,), dtype = layer.calls, layer.output.dtype
    operation, pairs = call.settings["operation"], call.settings["pairs"]
    is_compared = operation in (Pair.MAXIMUM, Pair.MINIMUM)
    if dtype == "int8" and layer.output.count >= _WORTH_A_SHORTCUT and not is_compared:
        if tabled := _by_table(layer, kernels):
            return tabled
        if operation == Pair.PRELU and (lined := _by_lines(layer, kernels)):
            return lined
        if operation in (Pair.ADD, Pair.SUB) and (plane := _plane_of(layer)):
            call = call._replace(settings={**call.settings, "operation": Pair.PLANE, "plane": plane._asdict()})
    if kernels == HELIUM:
        return with_routine(call, span_with_helium(call.settings, dtype, layer.reads[1].tensor.dtype), pairs["spans"])
    if kernels == DSP and dtype == "int8":
        return with_routine(call, span_with_dsp(call.settings), pairs["spans"])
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


def _by_lines(layer: Layer, kernels: KernelSet) -> Call | None:
    """Where the slopes are constants, one for each channel."""
    read, slopes = layer.reads[0], layer.reads[1].tensor
    is_by_channel = slopes.shape[-1:] == layer.output.shape[-1:] == (slopes.count,)
    is_worth_it = layer.output.count >= _WORTH_A_LINE * slopes.count
    if not (read.is_elementwise and slopes.is_constant and is_by_channel and is_worth_it) or slopes.values is None:
        return None
    by_channel = slopes.values.reshape(-1, 1).astype(np.int64)
    return by_lines(layer, results_of(layer.calls[0].settings, BYTES, by_channel), kernels)


def _plane_of(layer: Layer) -> Plane | None:
    settings, output, (left, right) = layer.calls[0].settings, layer.output, (read.tensor for read in layer.reads)
    sign = 1 if settings["operation"] == Pair.ADD else -1
    slopes = left.scale / output.scale, sign * right.scale / output.scale
    level = output.zero_point + 0.5 - slopes[0] * left.zero_point - slopes[1] * right.zero_point
    return plane_through(results_of(settings, BYTES[:, None], BYTES), slopes, level, settings["output"])
