"""How often the loops of each kernel go round in an average turn. The table of costs prices a round of each."""

from collections.abc import Callable, Mapping
from functools import cache
from math import ceil, prod
from typing import Any

import numpy as np

from engine.codegen import library
from engine.runtimes.compiled.layer import Call, Layer, Routine
from engine.runtimes.compiled.layers.arithmetic import Pair

Settings = Mapping[str, Any]
Rounds = Mapping[str, float]
Count = Callable[[Settings, Call, Layer], Rounds]
_FOLD_ROWS = 32  # as in kernels/folds.h


def rounds_of(call: Call, layer: Layer) -> Rounds:
    if call.instructions is not None and any(isinstance(each, Routine) for each in call.arguments):
        return {"turn": layer.work.turns > 1, "counted": call.instructions}  # a lone turn's addresses are constants
    return {"turn": 1, **counter_of(call.kernel)(call.settings, call, layer)}


@cache
def counter_of(kernel: str) -> Count:
    """By the struct of its settings. Without an entry, a kernel has one loop over its row of the output."""
    struct = library.settings_struct(kernel)
    return next((count for name, count in _COUNTERS.items() if struct == name or struct.startswith(f"{name}_")), _row)


def _row(settings: Settings, call: Call, layer: Layer) -> Rounds:
    return {"element": layer.output.count / layer.work.turns}


def _vectors(settings: Settings, call: Call, layer: Layer) -> Rounds:
    vectors = layer.output.count / layer.work.turns / (layer.output.shape or (1,))[-1]
    return {"vector": vectors, **_row(settings, call, layer)}


def _limits(bounds: Settings, layer: Layer) -> int:
    """Those that take instructions of their own."""
    if layer.output.dtype == "float32":
        return sum(abs(bounds[each]) < np.inf for each in ("lowest", "highest"))
    whole = np.iinfo(layer.output.dtype)
    return int((bounds["lowest"], bounds["highest"]) != (whole.min, whole.max))


def _limited_row(settings: Settings, call: Call, layer: Layer) -> Rounds:
    elements = settings["count"]
    return {"element": elements, "limit": elements * _limits(settings.get("output", settings), layer)}


def _pairs(settings: Settings, call: Call, layer: Layer) -> Rounds:
    """What depends only on an operand that stands still is worked out once for a span."""
    pairs, operation = settings["pairs"], settings["operation"]
    spans, elements = pairs["spans"], pairs["spans"] * pairs["length"]
    rounds = {
        "span": spans,
        "repeat": spans * (pairs["left"]["repeats"] + pairs["right"]["repeats"]),
        "element": elements,
        "limit": elements * _limits(settings.get("output", settings), layer),
        "operand": 0,
        "rounded operand": 0,
    }
    for side in ("left", "right"):
        values = elements if pairs[side]["step"] else spans
        rounds["operand"] += values
        if operation == Pair.PLANE:
            rounds["rounded operand"] += values * (settings["plane"][side] % 256 != 0)
        elif side in settings and operation in (Pair.ADD, Pair.SUB, Pair.SQUARED_DIFFERENCE):
            rounds["rounded operand"] += values * (settings[side]["factor"]["multiplier"] != 2**30)
    return rounds


def _taps(window: Settings) -> float:
    """That fall on the input, for an average position."""
    taps = np.arange(window["taps"]) * window["dilation"] - window["before"]
    sliding, length = (window[each] for each in (("length", "made") if window["is_transposed"] else ("made", "length")))
    first, stop = (np.clip(-((taps - edge) // window["stride"]), 0, sliding) for edge in (0, length))
    return float((stop - first).sum() / window["made"])


def _blocks(count: int, size: int) -> dict[str, int]:
    """What is left over goes one by one."""
    return {"block": count // size, "single": count % size}


def _convolution(settings: Settings, call: Call, layer: Layer) -> Rounds:
    across, channels = settings["across"], settings["out_channels"]
    pixels, rows, columns = across["made"], _taps(settings["down"]), _taps(across)
    is_depthwise = settings["in_group"] == settings["channel_step"] == 1
    run = channels if is_depthwise and settings["out_group"] == 1 else settings["out_group"]
    is_joined = settings["in_group"] == settings["in_channels"] < 8 and across["dilation"] == 1
    lines = rows if is_joined and not (is_depthwise or across["is_transposed"]) else rows * columns
    rounds = {"pixel": pixels, "row": 0.0}
    for name, count in _blocks(run, 4).items():
        sums = pixels * channels // run * count
        rounds["row"] += sums * rows
        rounds |= {name: sums, f"{name}'s product": sums * rows * columns * settings["in_group"]}
        rounds |= {} if is_depthwise else {f"{name}'s line": sums * lines}
    return rounds


def _filter_rows(settings: Settings, call: Call, layer: Layer) -> Rounds:
    """A single row needs no loop."""
    return {"row": settings["count"]} if call.kernel.startswith("find_rows") and settings["count"] > 1 else {}


def _tiles(settings: Settings, call: Call, layer: Layer) -> Rounds:
    """Their loops in C say what they take."""
    return {"counted": call.instructions or 0}


def _products(vectors: int, units: int, depth: float) -> dict[str, float]:
    sums = {name: vectors * count for name, count in _blocks(units, 4).items()}
    return {"vector": vectors, **sums, **{f"{name}'s product": count * depth for name, count in sums.items()}}


def _dense(settings: Settings, call: Call, layer: Layer) -> Rounds:
    products = _products(settings["vectors"], settings["units"], settings["depth"] / settings["parts"])
    return products | dict(_row(settings, call, layer))


def _matmul(settings: Settings, call: Call, layer: Layer) -> Rounds:
    lines, width, depth = settings["lines"], settings["width"], settings["depth"]
    values = lines * depth * (ceil(width / 4) + (settings["right"]["zero"] != 0))
    return {"line": lines, "element": lines * width, "value": values, "product": lines * width * depth}


def _pooling(settings: Settings, call: Call, layer: Layer) -> Rounds:
    """A window without padding has loops of constant length."""
    down, across, channels = settings["down"], settings["across"], settings["channels"]
    pixels, turns = across["made"], layer.turns_per_row
    whole = pixels * _whole_share(down) * _whole_share(across) if turns == 1 and down["taps"] <= _FOLD_ROWS else 0
    values = pixels * _taps(down) * _taps(across) / turns
    in_whole = whole * down["taps"] * across["taps"]
    return {
        "pixel": pixels,
        "limit": channels * pixels / turns * _limits(settings, layer),
        "element": channels * whole,
        "value": channels * in_whole,
        "other element": channels * (pixels - whole) / turns,
        "other line": channels * (pixels * _taps(down) / turns - whole * down["taps"]),
        "other value": channels * (values - in_whole),
    }


def _whole_share(window: Settings) -> float:
    starts = np.arange(window["made"]) * window["stride"] - window["before"]
    return float(np.mean((starts >= 0) & (starts + window["taps"] <= window["length"])))


def _reduction(settings: Settings, call: Call, layer: Layer) -> Rounds:
    """A loop of one round is none."""
    axes, turns = settings["axes"], layer.turns_per_row
    totals, rows = axes["outer"] * axes["middle"] * axes["inner"], axes["rows"] / turns
    lines = rows * axes["far"]
    return {
        "element": totals / turns,
        "gathered": totals if turns > 1 else 0,
        "row": totals * rows if rows > 1 else 0,
        "line": totals * lines if axes["far"] > 1 else 0,
        "value" if axes["near"] > 1 else "lone value": totals * lines * axes["near"],
        "divided": totals * lines if axes["middle"] > 1 and axes["outer"] > 1 else 0,
    }


def _block_copy(settings: Settings, call: Call, layer: Layer) -> Rounds:
    listed = call.arguments[1]
    loops = listed.reshape(-1, 4).tolist() if isinstance(listed, np.ndarray) else []
    lines = settings["lines"] * prod(times for times, *_ in loops[: settings["turn_loops"]]) / layer.rows
    runs = lines * settings["runs"]
    rounds = {"turn level": settings["turn_loops"], "line": lines, "line level": lines * settings["line_loops"]}
    if call.kernel.startswith("rescale"):
        return rounds | {"run": runs, "element": runs * settings["run"]}
    if settings["run"] == 1:
        return rounds | {"single": runs}
    if settings["is_fill"]:
        return rounds | {"fill": runs, "filled": runs * settings["run"]}
    return rounds | _copies(runs, settings["run"], layer)


def _copies(times: float, elements: int, layer: Layer) -> dict[str, float]:
    """GCC writes out short copies, and the C library moves whole words where it can."""
    size = elements * np.dtype(layer.output.dtype).itemsize
    if size <= 64:
        return {"short copy": times, "short copy's word": times * (size // 4 + (size % 4).bit_count())}
    return {"copy": times, "odd copy's byte" if size % 4 else "copy's byte": times * size}


def _row_copy(settings: Settings, call: Call, layer: Layer) -> Rounds:
    return _copies(1, settings["length"], layer)


def _gathering(settings: Settings, call: Call, layer: Layer) -> Rounds:
    slices = settings["slices_per_turn"]
    if call.kernel.startswith("gather_real"):
        return {"slice": slices, "element": slices * settings["width"]}
    return {"index": slices * settings.get("axes", 1), **_copies(slices, settings["width"], layer)}


def _resizing(settings: Settings, call: Call, layer: Layer) -> Rounds:
    if call.kernel.startswith("resize_nearest"):
        return _copies(settings["width"], settings["channels"], layer)
    return _vectors(settings, call, layer)


def _lstm(settings: Settings, call: Call, layer: Layer) -> Rounds:
    units = settings["sizes"]["units"]
    return {"unit": units, "product": 4 * units * (settings["sizes"]["inputs"] + units)}


def _svdf(settings: Settings, call: Call, layer: Layer) -> Rounds:
    sizes = settings["sizes"]
    filters = sizes["units"] * sizes["rank"]
    loops = {"product": filters * sizes["inputs"], "memory": filters * sizes["memory"]}
    return {"unit": sizes["units"], "filter": filters, **loops}


_COUNTERS: Mapping[str, Count] = {
    **dict.fromkeys(("plain_pair", "scaled_pair"), _pairs),
    **dict.fromkeys(("byte_softmax", "wide_softmax", "float_softmax", "normalization"), _vectors),
    **dict.fromkeys(("byte_log_softmax", "float_log_softmax"), _vectors),
    **dict.fromkeys(("reduction", "extreme_search"), _reduction),
    **dict.fromkeys(("gathering", "addressing"), _gathering),
    **dict.fromkeys(("lstm", "float_lstm"), _lstm),
    **dict.fromkeys(("svdf", "float_svdf"), _svdf),
    **dict.fromkeys(("relu", "requantization"), _limited_row),
    "convolution": _convolution,
    "filter_rows": _filter_rows,
    "tiles": _tiles,
    "dense": _dense,
    "two_lines": _vectors,
    "matmul": _matmul,
    "pooling": _pooling,
    "block_copy": _block_copy,
    "row_copy": _row_copy,
    "resizing": _resizing,
}
