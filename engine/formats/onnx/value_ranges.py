"""Arithmetic on values that vary, such as a loop's counter or the length of a selection."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from onnx import helper

from engine.formats.onnx.facts import Fact, Inputs, Outline, Shape, Spread, label_of, least_of, operand
from engine.formats.onnx.network import Op
from engine.formats.onnx.operators import READS_ONLY_SHAPE
from engine.formats.onnx.values import MAX_ELEMENTS, are_small, measured, run_reference
from engine.ops.kinds import ONNX_RESHAPING

Ranged = tuple[list[np.ndarray], list[Spread | None]]  # per output, the largest value and how it varies

# These only rearrange the elements of some of their inputs.
_MOVES_FIRST = (*ONNX_RESHAPING, "Expand", "Gather", "Slice", "Split", "Tile", "Transpose")
_MOVES = dict.fromkeys(_MOVES_FIRST, slice(1)) | {"Concat": slice(None), "Where": slice(1, None)}
# These only rise, or only fall, with each input while the others stay, so their extremes lie at the inputs' extremes.
_MONOTONE_NAMES = (
    "Add Cast Ceil Clip Div Floor Greater GreaterOrEqual Less LessOrEqual Max Min Mul Neg ReduceMax ReduceMin "
    "ReduceProd ReduceSum Relu Round Sqrt Sub Sum"
)
_MONOTONE = frozenset(_MONOTONE_NAMES.split())
_MOST_VARYING_INPUTS = 4
_LARGEST = 2**62  # floats cannot tell a result near 2**63 from one that overflows


class Interval(NamedTuple):
    least: int
    most: int
    label: str = ""


def intervals(fact: Fact) -> list[Interval]:
    """The range of each element. An unknown one may be any 64-bit integer."""
    if fact.value is None or fact.least_value is None:
        return [Interval(-(2**63), 2**63 - 1)] * min(fact.elements, MAX_ELEMENTS)
    ends = (array.ravel().tolist() for array in (fact.least_value, fact.value, _labels(fact)))
    return [Interval(*entry) for entry in zip(*ends, strict=True)]


def corners(first: Interval, second: Interval) -> list[tuple[int, int]]:
    """The extreme pairs of values that the two can take in one run."""
    if first.label and first.label == second.label:
        return [(first.least, second.least), (first.most, second.most)]
    return list(product(first[:2], second[:2]))


def labelled(name: str, fact: Fact) -> Spread | None:
    """Its spread, with a label on exactly the elements that vary; None if none does."""
    if not fact.spread:
        return None
    entries = enumerate(intervals(fact))
    labels = ["" if least == most else label or f"{name}[{at}]" for at, (least, most, label) in entries]
    return Spread(fact.spread.least, np.array(labels, dtype=object).reshape(fact.shape)) if any(labels) else None


def _labels(fact: Fact) -> np.ndarray:
    return fact.spread.labels if fact.spread else np.full(fact.shape, "", dtype=object)


def evaluate(op: Op, inputs: Inputs, outlines: Sequence[Outline]) -> Ranged | None:
    """None if the range of its outputs cannot be known."""
    if op.type in READS_ONLY_SHAPE and inputs[0]:
        return _measure(op, inputs[0])
    if any(fact and fact.value is None for fact in inputs) or not are_small(outlines):
        return None
    first, second = operand(inputs, 0), operand(inputs, 1)
    if op.type == "Gather" and first and second and second.spread:
        return _any_entry(first, outlines[0].fixed_shape or ())
    if op.type in _MOVES:
        return _move(op, inputs)
    if op.type in ("Equal", "Mod") and first and second:
        return (_compare if op.type == "Equal" else _remainder)(first, second)
    return _at_corners(op, inputs, helper.tensor_dtype_to_np_dtype(outlines[0].dtype)) if op.type in _MONOTONE else None


def _measure(op: Op, source: Fact) -> Ranged:
    is_size = op.type == "Size"
    lengths, shape = ((source.element_range,), ()) if is_size else (measured(op, source), (-1,))
    most, least = (np.array(list(map(end, lengths)), np.int64).reshape(shape) for end in (int, least_of))
    return [most], [Spread(least, np.array(list(map(label_of, lengths)), dtype=object).reshape(shape))]


def _move(op: Op, inputs: Inputs) -> Ranged | None:
    """Runs the node on the elements' positions, to see where each one goes."""
    moved = {index: fact for index in range(len(inputs))[_MOVES[op.type]] if (fact := inputs[index])}
    if any(fact and fact.spread and index not in moved for index, fact in enumerate(inputs)):
        return None
    feeds, pool = [fact and fact.value for fact in inputs], list[Interval]()
    for index, fact in moved.items():
        feeds[index] = np.arange(len(pool), len(pool) + fact.elements).reshape(fact.shape)
        pool += intervals(fact)
    if not pool or (positions := run_reference(op, feeds)) is None:
        return None
    least, most, labels = (np.array(column, dtype=object) for column in zip(*pool, strict=True))
    dtype = helper.tensor_dtype_to_np_dtype(next(iter(moved.values())).dtype)
    spreads = [Spread(np.array(least[at], dtype), np.array(labels[at], object)) for at in positions]
    return [np.array(most[at], dtype) for at in positions], [*spreads]


def _compare(first: Fact, second: Fact) -> Ranged | None:
    """Exporters compare lengths with -1 before an Expand, and the answer is the same for every length."""
    assert first.value is not None
    assert second.value is not None
    apart = (first.value < second.least_value) | (second.value < first.least_value)
    equal = (first.value == second.value) & (_labels(first) == _labels(second))
    return ([np.asarray(equal, bool)], [None]) if np.all(apart | equal) else None


def _unlabelled(least: np.ndarray, most: np.ndarray) -> Ranged:
    return [most], [Spread(least, np.full(most.shape, "", dtype=object))]


def _any_entry(table: Fact, shape: Shape) -> Ranged | None:
    """An index that varies is taken to reach the whole table."""
    if table.value is None or table.least_value is None or not table.elements:
        return None
    return _unlabelled(np.full(shape, table.least_value.min()), np.full(shape, table.value.max()))


def _remainder(dividend: Fact, divisor: Fact) -> Ranged | None:
    """Exporters use it to pad a length to a multiple."""
    assert dividend.value is not None
    assert divisor.value is not None
    is_positive = all(n.least >= 0 for n in intervals(dividend)) and all(n.least > 0 for n in intervals(divisor))
    if not is_positive or dividend.value.dtype.kind not in "iu":
        return None
    most = np.asarray(np.minimum(dividend.value, divisor.value - 1))
    return _unlabelled(np.zeros_like(most), most)


def _at_corners(op: Op, inputs: Inputs, dtype: np.dtype) -> Ranged | None:
    ends = [(fact.least_value, fact.value) if fact and fact.spread else (fact and fact.value,) for fact in inputs]
    if sum(len(choices) > 1 for choices in ends) > _MOST_VARYING_INPUTS or not _is_monotone_here(op, inputs, dtype):
        return None
    results = []
    for corner in product(*ends):
        if (arrays := run_reference(op, corner)) is None or (dtype.kind in "iu" and _overflows(op, corner, dtype)):
            return None
        results.append(arrays[0].astype(dtype))
    least, most = np.asarray(np.min(results, axis=0)), np.asarray(np.max(results, axis=0))
    if dtype.kind != "i" or any(fact and fact.value is not None and fact.value.dtype.kind != "i" for fact in inputs):
        return _unlabelled(least, most)
    if op.type == "Sub" and inputs[0] and inputs[1]:  # the difference of two that move together is fixed
        together = _labels(inputs[0]) == _labels(inputs[1])
        least, most = (np.where(together, results[-1], end) for end in (least, most))
    return [most], [Spread(least, np.broadcast_to(_labels_after(op, inputs), most.shape))]


def _is_monotone_here(op: Op, inputs: Inputs, dtype: np.dtype) -> bool:
    first, *others = [intervals(fact) for fact in inputs if fact]
    if op.type == "Div":
        return not any(entry.least <= 0 <= entry.most for entry in others[0])
    if op.type == "ReduceProd" or (op.type == "Cast" and dtype.kind == "b"):
        return all(entry.least >= 0 for entry in first)
    return not op.type.startswith("Reduce") or not any(entry.label for axes in others for entry in axes)


def _overflows(op: Op, corner: Sequence[np.ndarray | None], dtype: np.dtype) -> bool:
    """An integer that wraps around is no longer largest at a corner."""
    wide = [None if value is None else value.astype(np.float64) for value in corner]
    if op.type.startswith("Reduce"):
        wide[1:] = corner[1:]
    exact = wide[0] if op.type == "Cast" else next(iter(run_reference(op, wide) or ()), None)
    least, most = max(np.iinfo(dtype).min, -_LARGEST), min(np.iinfo(dtype).max, _LARGEST)
    return exact is None or not np.all((least <= exact) & (exact <= most))


def _labels_after(op: Op, inputs: Inputs) -> np.ndarray:
    """Adding a fixed number keeps a label. Multiplying by one gives a label that all such products share."""

    def after(first: str, second: str, left: int, right: int) -> str:
        if bool(first) == bool(second) or (op.type == "Sub" and second):
            return ""
        factor = right if first else left
        return first + second if op.type != "Mul" or factor == 1 else f"{first}{second} * {factor}"

    facts = [fact for fact in inputs if fact]
    if op.type == "Cast":
        return _labels(facts[0])
    if op.type in ("Add", "Sub", "Mul"):
        return np.asarray(
            np.frompyfunc(after, 4, 1)(*map(_labels, facts), *(np.asarray(fact.value) for fact in facts)), object
        )
    return np.array("", dtype=object)
