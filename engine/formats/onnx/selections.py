"""The range of output shapes for operators that take a part of their input, so that the input limits the result."""

from collections.abc import Iterable
from itertools import product

from onnx import TensorProto

from engine.formats.onnx.corrections import INT, INTS, OPEN_ENDS, Rule, slice_operands
from engine.formats.onnx.facts import Fact, Inputs, Outline, Shape, between, least_of, operand
from engine.formats.onnx.network import Op
from engine.formats.onnx.schemas import contradiction, required
from engine.formats.onnx.value_ranges import Interval, corners, intervals
from engine.ops.shapes import with_length

INT64 = TensorProto.INT64


def _slice(op: Op, inputs: Inputs) -> list[Outline]:
    source, (starts, ends, axes, steps) = required(op, inputs, 0), slice_operands(op, inputs)
    if not starts or not ends or starts.bounded or (axes and axes.exact_value is None):
        return [Outline(source.dtype, tuple(between(0, length) for length in source.shape))]
    shape = list(source.shape)
    along = [entry.most for entry in intervals(axes)] if axes else range(starts.elements)
    strides = intervals(steps) if steps else [Interval(1, 1)] * starts.elements
    for axis, start, end, step in zip(along, intervals(starts), intervals(ends), strides, strict=True):
        is_fixed = step.least == step.most
        shape[axis] = _sliced(shape[axis], start, end, step.most) if is_fixed else between(0, shape[axis])
    return [Outline(source.dtype, tuple(shape))]


def _sliced(length: int, start: Interval, end: Interval, step: int) -> int:
    """The count is linear between the points where an index changes sign or meets an end, so those are all tried."""
    if start[:2] == (0, 0) and end.least >= length and step == 1:
        return length
    pairs = corners(start, end)
    if min(start.least, end.least) < 0 or step < 0:
        pairs = list(product(_within(start, (-1, 0)), _within(end, (-1, 0, OPEN_ENDS[0], OPEN_ENDS[0] - 1))))
    counts = [
        _count(size, first, last, step)
        for first, last in pairs
        for size in _within(
            Interval(least_of(length), length), (abs(i) + d for i in (first, last, 1) for d in (-1, 0, 1))
        )
    ]
    is_prefix = start[:2] == (0, 0) and step == 1 and end.least >= 0 and end.most <= least_of(length)
    return between(min(counts), max(counts), end.label if is_prefix else "")


def _within(interval: Interval, points: Iterable[int]) -> set[int]:
    return {interval.least, int(interval.most), *(point for point in points if interval.least < point < interval.most)}


def _count(length: int, start: int, end: int, step: int) -> int:
    if step < 0:  # unlike Python, ONNX starts at the first element if the start lies before it
        start, end = max(start, -length), -length - 1 if end in OPEN_ENDS else end
    return len(range(length)[start:end:step])


def _split(op: Op, inputs: Inputs) -> list[Outline]:
    source, sizes, axis = required(op, inputs, 0), operand(inputs, 1), op.attribute("axis", INT, 0)
    whole, count = source.shape[axis], len(op.outputs)
    if sizes and not sizes.bounded:
        pieces = [between(entry.least if entry.least > 0 else 0, min(entry.most, whole)) for entry in intervals(sizes)]
    elif sizes:
        pieces = [between(0, whole)] * count
    elif not (pieces := op.attribute("split", INTS)):  # equal pieces, rounded up; the last takes what is left
        lengths = range(least_of(whole), whole + 1)
        last = [max(0, n - (count - 1) * -(-n // count)) for n in (*lengths[:count], *lengths[-count:])]
        pieces = [*[between(-(-lengths[0] // count), -(-whole // count))] * (count - 1), between(min(last), max(last))]
    return [Outline(source.dtype, with_length(source.shape, axis, piece)) for piece in pieces]


def _top_k(op: Op, inputs: Inputs) -> list[Outline]:
    source, axis, k = required(op, inputs, 0), op.attribute("axis", INT, -1), operand(inputs, 1)
    count = intervals(k)[0] if k else Interval(*[op.attribute("k", INT)] * 2)
    if count.least > source.shape[axis]:
        raise contradiction(op, inputs, f"it takes at least {count.least:,} elements")
    length = between(*count) if count.most <= source.shape[axis] else between(max(count.least, 0), source.shape[axis])
    return [Outline(dtype, with_length(source.shape, axis, length)) for dtype in (source.dtype, INT64)]


def _non_zero(op: Op, inputs: Inputs) -> list[Outline]:
    source = required(op, inputs, 0)
    return [Outline(INT64, (len(source.shape) or 1, between(0, source.elements)))]


def _suppression(op: Op, inputs: Inputs) -> list[Outline]:
    (batch, classes, boxes), limit = required(op, inputs, 1).shape, operand(inputs, 2)
    per_class = max(0, min(boxes, intervals(limit)[0].most)) if limit else 0
    return [Outline(INT64, (between(0, batch * classes * per_class), 3))]


def _along(op: Op, source: Fact) -> tuple[Shape, int]:
    """Without an axis, these operators flatten their input."""
    axis = op.attribute("axis", INT)
    return ((source.element_range,), 0) if axis is None else (source.shape, axis)


def _compress(op: Op, inputs: Inputs) -> list[Outline]:
    source, condition = required(op, inputs, 0), required(op, inputs, 1)
    (shape, axis), chosen = _along(op, source), condition.exact_value
    length = between(0, min(shape[axis], condition.elements))
    if chosen is not None:
        length = between(int(chosen[: least_of(shape[axis])].sum()), int(chosen[: shape[axis]].sum()))
    return [Outline(source.dtype, with_length(shape, axis, length))]


def _unique(op: Op, inputs: Inputs) -> list[Outline]:
    source = required(op, inputs, 0)
    shape, axis = _along(op, source)
    count = between(0, shape[axis])
    per_value, per_element = Outline(INT64, (count,)), Outline(INT64, (shape[axis],))
    indices = [per_element, per_value] if op.domain else [per_value, per_element, per_value]
    return [Outline(source.dtype, with_length(shape, axis, count)), *indices]


SELECTION_RULES: dict[str, Rule] = {
    "Compress": _compress,
    "NonMaxSuppression": _suppression,
    "NonZero": _non_zero,
    "Slice": _slice,
    "Split": _split,
    "TopK": _top_k,
    **dict.fromkeys(("Unique", "com.microsoft.Unique"), _unique),
}
