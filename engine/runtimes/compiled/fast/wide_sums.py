"""A faster form of the int16 convolutions and dense layers that cannot be tiled, as their sums may pass 32 bits."""

from collections.abc import Mapping

import numpy as np

from engine.runtimes.compiled.fast.assembly import add, repeated, routine
from engine.runtimes.compiled.fast.lanes import Lanes
from engine.runtimes.compiled.kernel_sets import HELIUM, KernelSet
from engine.runtimes.compiled.layer import Call, FastForm, Layer, Routine

_LEAST_LENGTH = 8  # below it the convolution joins taps, whose number varies
_PER_CALL, _PER_OUTPUT, _PER_PRODUCT = 16, 24, 5  # instructions of the C


def with_wide_sums(layer: Layer, kernels: KernelSet) -> FastForm | None:
    (call,) = layer.calls
    settings, (stem, _, suffix) = call.settings, call.kernel.partition("_i16_")
    if kernels != HELIUM or stem not in ("convolve", "fully_connected") or settings["in_zero"]:
        return None
    if stem == "convolve":
        kernel, length, step = "convolve_row", settings["in_group"], settings["channel_step"]
        run, taps = settings["out_group"], _taps(settings["down"]) * _taps(settings["across"])
    else:
        kernel, length, step = "connect_row", settings["depth"] // settings["parts"], settings["depth"]
        run, taps = settings["units"], 1
    if length < _LEAST_LENGTH or run < 4:
        return None

    def make_calls() -> list[Call]:
        dots = _adding_four(length, step, is_wide=suffix == "i64")
        per_run = taps * (run // 4 * (dots.instructions + _PER_CALL) + run % 4 * length * _PER_PRODUCT)
        instructions = layer.output.count // layer.rows // run * (per_run + run * _PER_OUTPUT)
        return [Call(f"{kernel}_i16_{suffix}", settings, (*call.arguments, dots), round(instructions))]

    return FastForm(make_calls)


def _taps(window: Mapping[str, int]) -> float:
    """That fall on the input, on average."""
    count, stride = window["made"], window["stride"]
    if window["is_transposed"]:
        return window["taps"] / stride
    places = np.arange(count)[:, None] * stride + np.arange(window["taps"]) * window["dilation"] - window["before"]
    return float(((places >= 0) & (places < window["length"])).sum() / count)


def _adding_four(length: int, step: int, *, is_wide: bool) -> Routine:
    """As `four_dots`, one sum after the other."""
    lanes, total = Lanes(16, pointers=8), "r4, r5" if is_wide else "r4"
    product = f"{'vmlaldava' if is_wide else 'vmladava'}.s16 {total}, q0, q1"
    dot = lanes.over(length, [lanes.load("q0", "int16", "r6"), lanes.load("q1", "int8", "r7"), product], "r12", 48)
    once = f"ldm r0, {{{total}}}", "mov r6, r1", "mov r7, r2", dot, f"stm r0!, {{{total}}}", add("r2", step)
    return routine(
        "add_four", f"Adds {length} products to each of four sums.", lanes.setup, repeated(once, 4, counter="r3")
    )
