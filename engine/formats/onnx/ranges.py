"""The range of output shapes, for operators that are not monotone, or that show which lengths are equal."""

import math
from collections.abc import Iterable, Sequence

from onnx import TensorProto

from engine.formats.onnx.corrections import INT, INTS, Rule
from engine.formats.onnx.facts import (
    Fact,
    Inputs,
    Outline,
    Shape,
    Varying,
    are_equal,
    between,
    label_of,
    least_of,
    operand,
)
from engine.formats.onnx.network import Op
from engine.formats.onnx.schemas import contradiction, required
from engine.formats.onnx.selections import SELECTION_RULES
from engine.formats.onnx.shapes import output_outlines
from engine.formats.onnx.value_ranges import corners, intervals
from engine.ops.kinds import ONNX_BROADCASTING

INT64 = TensorProto.INT64


def narrowed(op: Op, inputs: Inputs) -> Inputs:
    """The inputs without the lengths that the node would refuse."""
    source = operand(inputs, 0)
    if op.type == "Squeeze" and source and source.shape:
        listed = operand(inputs, 1)
        axes = op.attribute("axes", INTS, []) if not listed or listed.exact_value is None else listed.exact_value.flat
        ones = {axis % len(source.shape) for axis in axes}
        shape = tuple(1 if axis in ones and least_of(n) <= 1 <= n else n for axis, n in enumerate(source.shape))
        return [source._replace(shape=shape), *inputs[1:]]
    return inputs


def _common(lengths: Sequence[int]) -> int | None:
    """The range of lengths that must be equal; None if they cannot be."""
    least, shortest = max(map(least_of, lengths)), min(lengths)
    return between(least, shortest, label_of(shortest)) if least <= shortest else None


def _any_of(lengths: Sequence[int]) -> int:
    first, *others = lengths
    return first if all(are_equal(first, n) for n in others) else between(min(map(least_of, lengths)), max(lengths))


def _concat(op: Op, inputs: Inputs) -> list[Outline]:
    """ONNX Runtime does not look at the other lengths of an empty input."""
    facts = [required(op, inputs, index) for index in range(len(inputs))]
    joined, shape = range(len(facts[0].shape))[op.attribute("axis", INT, 1)], []
    for axis, lengths in enumerate(zip(*(fact.shape for fact in facts), strict=True)):
        binding = [fact.shape[axis] for fact in facts if least_of(fact.element_range)]
        if axis == joined:
            labels = [label_of(length) for length in lengths if isinstance(length, Varying)]
            shape.append(between(sum(map(least_of, lengths)), sum(lengths), labels[0] if len(labels) == 1 else ""))
        elif (length := _common(binding) if binding else _any_of(lengths)) is not None:
            shape.append(length)
        else:
            raise contradiction(op, inputs, f"they differ along axis {axis}")
    return [Outline(facts[0].dtype, tuple(shape))]


def _broadcast(op: Op, inputs: Inputs, shapes: Sequence[Shape]) -> Shape:
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        lengths = [shape[axis] for shape in shapes if len(shape) >= -axis and not are_equal(shape[axis], 1)] or [1]
        if never_one := [length for length in lengths if not least_of(length) <= 1 <= length]:
            if (common := _common(never_one)) is None:
                raise contradiction(op, inputs, "they do not broadcast")
            result.append(common)
        else:
            result.append(_any_of(lengths))
    return tuple(result)


def _elementwise(op: Op, inputs: Inputs) -> list[Outline]:
    facts = [required(op, inputs, index) for index in range(len(inputs))]
    (outline,) = output_outlines(op, [Fact(fact.dtype, ()) for fact in facts])
    shapes = [fact.shape for fact in facts]
    return [outline._replace(shape=_broadcast(op, inputs, shapes) if op.version > 6 else shapes[0])]


def _lengths(fact: Fact) -> Shape | None:
    """The value of a shape operand."""
    return None if fact.value is None else tuple(between(*entry) for entry in intervals(fact))


def _unknown(dtype: int, target: Fact, rank: int = 0) -> list[Outline]:
    return [Outline(dtype, None if target.bounded else (None,) * max(rank, target.elements))]


def _expand(op: Op, inputs: Inputs) -> list[Outline]:
    source, target = required(op, inputs, 0), required(op, inputs, 1)
    if (shape := _lengths(target)) is None:
        return _unknown(source.dtype, target, len(source.shape))
    return [Outline(source.dtype, _broadcast(op, inputs, [source.shape, shape]))]


def _constant_of_shape(op: Op, inputs: Inputs) -> list[Outline]:
    (outline,) = output_outlines(op, [Fact(INT64, (1,))])
    shape = _lengths(target := required(op, inputs, 0))
    return _unknown(outline.dtype, target) if shape is None else [outline._replace(shape=shape)]


def _reshape(op: Op, inputs: Inputs) -> list[Outline]:
    """An entry of 0 copies the input's length, and -1 takes what is left, so it grows as the others shrink."""
    source, target = required(op, inputs, 0), required(op, inputs, 1)
    if target.shape == (1,) and not target.bounded and target.value is None:
        return [Outline(source.dtype, (source.element_range,))]
    if target.value is None or any(entry.least < 0 and entry.least != entry.most for entry in intervals(target)):
        return _unknown(source.dtype, target)
    lengths, shape = _lengths(target) or (), list[int | None]()
    for axis, length in enumerate(lengths):
        copies = least_of(length) == 0 and axis < len(source.shape) and not op.attribute("allowzero", INT)
        # Where one of the input's own lengths is 0, a copy runs only if another entry makes the result empty.
        is_own = label_of(length) and any(are_equal(length, other) for other in source.shape)
        is_only_zero = sum(least_of(other) <= 0 for other in lengths) == 1
        if not copies or are_equal(length, source.shape[axis]) or (is_own and is_only_zero):
            shape.append(length)
        elif length == 0:
            shape.append(source.shape[axis])
        else:
            shape.append(between(0, length) if source.shape[axis] <= length else None)
    if -1 in shape:
        axis = shape.index(-1)
        shape[axis] = _quotient(source.shape, shape[:axis] + shape[axis + 1 :])
    return [Outline(source.dtype, tuple(shape))]


def _quotient(lengths: Shape, divisors: Iterable[int | None]) -> int | None:
    """None unless each divisor that varies cancels out."""
    left, fixed = list(lengths), 1
    for divisor in divisors:
        equal = [index for index, n in enumerate(left) if divisor is not None and are_equal(n, divisor)]
        if equal:
            del left[equal[0]]
        elif divisor is None or isinstance(divisor, Varying) or divisor <= 0:
            return None
        else:
            fixed *= divisor
    varying = [length for length in left if isinstance(length, Varying)]
    if len(varying) == 1 and math.prod(left) == varying[0] * fixed:
        return varying[0]
    return between(math.prod(map(least_of, left)) // fixed, math.prod(left) // fixed)


def _range(op: Op, inputs: Inputs) -> list[Outline]:
    facts = [required(op, inputs, index) for index in range(3)]
    if any(fact.value is None for fact in facts) or facts[2].spread:
        return [Outline(facts[0].dtype, (None,))]
    (start,), (limit,), (step,) = map(intervals, facts)
    counts = [max(0, math.ceil((last - first) / step.most)) for first, last in corners(start, limit)]
    follows_limit = step.most == 1 and not start.label and start.most <= limit.least and facts[0].dtype == INT64
    return [Outline(facts[0].dtype, (between(min(counts), max(counts), limit.label if follows_limit else ""),))]


RANGE_RULES: dict[str, Rule] = {
    **SELECTION_RULES,
    **dict.fromkeys(ONNX_BROADCASTING, _elementwise),
    **dict.fromkeys(("Range", "com.microsoft.Range"), _range),
    "Concat": _concat,
    "ConstantOfShape": _constant_of_shape,
    "Expand": _expand,
    "Reshape": _reshape,
}
