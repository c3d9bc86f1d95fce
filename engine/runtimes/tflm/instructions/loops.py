"""How often each loop of an operator's kernel turns. The names are those of the rates in `rates.py`."""

from collections.abc import Callable
from math import ceil, prod
from typing import NamedTuple

from engine.ops.kinds import TFLITE_POOLS, TFLITE_REDUCTIONS
from engine.ops.operator import Operator
from engine.ops.window import Window

Turns = dict[str, float]


class Loops(NamedTuple):
    method: str  # the operator, and where libraries have several methods for it, which one its shape calls for
    turns: Turns


def loops_of(operator: Operator) -> Loops:
    if operator.is_custom or not operator.outputs or not operator.shapes:
        return Loops("other", {"call": 1})
    has_images = bool(operator.windows) and len(operator.output.shape) == 4
    rule = (_WINDOWED if has_images else _OTHERS).get(operator.kind, _by_element)
    method, turns = rule(operator)
    return Loops(method, {"call": 1, "result": sum(each.count for each in operator.outputs), **turns})


def _taps_inside(operator: Operator) -> float:
    """Of an average window, those that do not lie in the padding."""

    def along(window: Window, length: int, made: int) -> float:
        firsts = (tap * window.dilation - window.before for tap in range(window.taps))
        reached = (min(made, ceil((length - at) / window.stride)) - max(0, ceil(-at / window.stride)) for at in firsts)
        return sum(max(0, count) for count in reached) / max(made, 1)

    return prod(map(along, operator.windows, operator.shapes[0][1:3], operator.output.shape[1:3]))


def _products(pixels: int, channels: int, depth: int) -> Turns:
    """A matrix product, which kernels work through in blocks of each dimension, and then what is left over."""
    results = pixels * channels
    return {
        "pixel": pixels,
        "product": results * depth,
        "odd product": results * (depth % 4),
        "quad past 16": results * (depth % 16 // 4),
        "vector": results * ceil(depth / 16),
        "weight": channels * depth,
        "channel": channels,
        "operand": pixels * depth,
        "odd pixel": pixels % 2 * channels * depth,
        "pixel past 4": pixels % 4 * channels * ceil(depth / 16),
        "odd channel": channels % 2 * pixels * depth,
    }


def _convolution(operator: Operator) -> Loops:
    *lengths, channels = operator.output.shape
    pixels, (_, rows, columns, depth) = prod(lengths), operator.shapes[1]
    taps, inside = rows * columns, _taps_inside(operator)
    if taps == 1 and all(window.stride == 1 for window in operator.windows):
        return Loops("CONV_2D 1x1", _products(pixels, channels, depth))
    if taps == 1:  # one product for each row
        turns = _products(lengths[2], channels, depth)
        return Loops("CONV_2D 1x1", {name: count * lengths[0] * lengths[1] for name, count in turns.items()})
    window = {
        "window tap": pixels * taps,
        "window byte past 4": pixels * taps * (depth % 4),
        "row": pixels * channels * rows,
        "tap": pixels * channels * taps,
        "tap inside": pixels * channels * inside,
        "product inside": pixels * channels * inside * depth,
    }
    method = "CONV_2D 1xN" if rows == 1 == operator.shapes[0][1] else "CONV_2D"
    return Loops(method, _products(pixels, channels, taps * depth) | window)


def _by_channel(operator: Operator) -> Loops:
    """Depthwise convolutions and pools."""
    *lengths, channels = operator.output.shape
    (rows, columns), pixels, inside = operator.windows, prod(lengths), _taps_inside(operator)
    taps, method = rows.taps * columns.taps, operator.kind
    if method == "DEPTHWISE_CONV_2D":
        copies = channels // max(operator.shapes[0][3], 1)
        if copies > 1 or rows.dilation * columns.dilation > 1 or lengths[0] > 1:
            method += " general" if copies % 4 else " by 4"
        elif (rows.taps, columns.taps) == (3, 3):
            method += " 3x3"
    quads = ceil(channels / 4)
    turns = {
        "pixel": pixels,
        "window tap": pixels * taps,
        "row": pixels * channels * rows.taps,
        "tap": pixels * channels * taps,
        "tap inside": pixels * channels * inside,
        "input tap": pixels * operator.shapes[0][3] * inside,
        "quad": pixels * quads,
        "quad tap": pixels * quads * taps,
        "vector tap": pixels * ceil(channels / 16) * inside,
        "odd channel": pixels * (channels % 4) * inside,
        "pixel past 4": pixels % 4 * quads * taps,
        "weight": channels * taps,
    }
    return Loops(method, turns)


def _transposed(operator: Operator) -> Loops:
    *lengths, depth = operator.shapes.get(2, (0,))
    taps, channels = prod(window.taps for window in operator.windows), operator.output.shape[3]
    turns: Turns = {
        "product": operator.multiplications,
        "input tap": prod(lengths) * depth * taps,
        "tap": prod(lengths) * channels * taps,
        "spread product": operator.output.count * taps * depth,
        "window tap": prod(operator.output.shape[:3]) * taps,
    }
    is_reversed = depth > 16 and all(window.stride <= 2 for window in operator.windows)
    return Loops("TRANSPOSE_CONV deep" if is_reversed else "TRANSPOSE_CONV", turns)


def _matrix(operator: Operator) -> Loops:
    channels = (operator.output.shape or (1,))[-1]
    depth = operator.multiplications // max(operator.output.count, 1)
    return Loops("FULLY_CONNECTED", _products(operator.output.count // max(channels, 1), channels, depth))


def _runs(operator: Operator) -> Turns:
    """Kernels that move data loop over each axis of the output."""
    shape = operator.output.shape
    runs = prod(shape[:-1])
    return {"run": runs, "row": prod(shape[:-2]), "odd byte": runs * (operator.output.size // max(runs, 1) % 4)}


def _by_element(operator: Operator) -> Loops:
    counts = {each.count for each in operator.inputs if each}
    is_spread = operator.kind in ("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM") and len(counts) > 1
    return Loops(f"{operator.kind} broadcast" if is_spread else operator.kind, _runs(operator))


def _by_operand(operator: Operator) -> Loops:
    source = operator.input(1 if operator.kind == "DYNAMIC_UPDATE_SLICE" else 0) or operator.output
    method = "PAD" if operator.kind == "PADV2" else operator.kind
    return Loops(method, _runs(operator) | {"operand": source.count, "operand run": prod(source.shape[:-1])})


def _concatenation(operator: Operator) -> Loops:
    axis = operator.options["axis"] % max(len(operator.output.shape), 1)
    runs = prod(operator.output.shape[:axis])
    odd = sum(each.size // max(runs, 1) % 4 for each in operator.inputs if each)
    turns: Turns = {"input": len(operator.inputs), "run": runs * len(operator.inputs), "odd byte": runs * odd}
    return Loops("CONCATENATION", turns)


_Rule = Callable[[Operator], Loops]
_WINDOWED: dict[str, _Rule] = {
    "CONV_2D": _convolution,
    "TRANSPOSE_CONV": _transposed,
    **dict.fromkeys(("DEPTHWISE_CONV_2D", *TFLITE_POOLS), _by_channel),
}
_OTHERS: dict[str, _Rule] = {
    "CONCATENATION": _concatenation,
    **dict.fromkeys(("FULLY_CONNECTED", "BATCH_MATMUL"), _matrix),
    **dict.fromkeys(("PAD", "PADV2", "DYNAMIC_UPDATE_SLICE", "ARG_MAX", "ARG_MIN", *TFLITE_REDUCTIONS), _by_operand),
}
