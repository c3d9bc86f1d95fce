"""Standard operators whose schemas give no shape, or another than ONNX Runtime produces."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from onnx import AttributeProto, TensorProto

from engine.formats.onnx.facts import Fact, Inputs, Outline, between, operand
from engine.formats.onnx.network import Op
from engine.formats.onnx.schemas import as_standard, contradiction, find_schema, from_schema, required

Rule = Callable[[Op, Inputs], list[Outline]]

INT, INTS, STRING = AttributeProto.INT, AttributeProto.INTS, AttributeProto.STRING
OPEN_ENDS = (2**31 - 1, 2**63 - 1)


def like_input(op: Op, inputs: Inputs) -> list[Outline]:
    source = required(op, inputs, 0)
    return [Outline(source.dtype, source.shape)]


def pooled(op: Op, op_type: str, source: Fact) -> list[Outline]:
    """Runtimes drop a last window that starts in the padding, which older schemas count."""
    outlines = as_standard(op, op_type, [source.shape], source.dtype)
    # With automatic padding, ONNX Runtime ignores the dilation and writes less than the standard asks.
    pads_itself = op.attribute("auto_pad", STRING, b"").startswith(b"SAME")
    disputed = pads_itself and max(op.attribute("dilations", INTS, []), default=1) > 1
    if disputed and (shape := outlines[0].fixed_shape):
        shape = (*shape[:2], *(between(0, length) for length in shape[2:]))
        return [outline._replace(shape=shape) for outline in outlines]
    return outlines


def _pool(op: Op, inputs: Inputs) -> list[Outline]:
    return pooled(op, op.type, required(op, inputs, 0))


def _conv_transpose(op: Op, inputs: Inputs) -> list[Outline]:
    source, weights = required(op, inputs, 0), required(op, inputs, 1)
    outlines = from_schema(op, inputs)
    spatial = source.shape[2:]
    lengths = op.attribute("output_shape", INTS, [])[-len(spatial) :]
    if not lengths and op.attribute("auto_pad", STRING, b"").startswith(b"SAME"):
        strides = op.attribute("strides", INTS, [1] * len(spatial))
        most = zip(spatial, strides, (outlines[0].fixed_shape or ())[2:], strict=True)
        lengths = [min(length * stride, found) for length, stride, found in most]
    if not lengths:
        return outlines
    return [Outline(source.dtype, (source.shape[0], weights.shape[1] * op.attribute("group", INT, 1), *lengths))]


def _resize(op: Op, inputs: Inputs) -> list[Outline]:
    """Runtimes multiply in single precision, where 30 x 0.9 is 27; the schema gets 26."""
    source, factors = required(op, inputs, 0), operand(inputs, 2 if op.type == "Resize" and op.version > 10 else 1)
    scales = op.attribute("scales", AttributeProto.FLOATS, factors.value if factors else None)
    if scales is None or not len(scales):
        return from_schema(op, inputs) if op.type == "Resize" else [Outline(source.dtype, (None,) * len(source.shape))]
    shape = list(source.shape)
    for axis, scale in zip(op.attribute("axes", INTS, range(len(shape))), scales, strict=True):
        shape[axis] = int(np.float32(scale) * np.float32(shape[axis]))
    return [Outline(source.dtype, tuple(shape))]


def _slice(op: Op, inputs: Inputs) -> list[Outline]:
    source, (starts, ends, axes, steps) = required(op, inputs, 0), slice_operands(op, inputs)
    if op.version < 10:
        return as_standard(op, "Slice", [source, *filter(None, (starts, ends, axes))], TensorProto.FLOAT)
    if steps and steps.value is not None and ends and ends.value is not None:
        # Counting down, ONNX Runtime reads the largest integer as "to the start", where the standard gives nothing.
        to_start = np.isin(ends.value, OPEN_ENDS) & (steps.value < 0)
        ends = ends._replace(value=np.where(to_start, np.iinfo(ends.value.dtype).min, ends.value))
    return from_schema(op, [*inputs[:2], ends, *inputs[3:]])


def slice_operands(op: Op, inputs: Inputs) -> list[Fact | None]:
    """The starts, ends, axes and steps, which were attributes before operator set 10."""
    if op.version >= 10:
        return [operand(inputs, index) for index in range(1, 5)]
    limits = [op.attribute(name, INTS) for name in ("starts", "ends", "axes", "steps")]
    return [None if each is None else _integers(each) for each in limits]


def _integers(values: object) -> Fact:
    array = np.array(values, dtype=np.int64)
    return Fact(TensorProto.INT64, array.shape, value=array)


def _range(op: Op, inputs: Inputs) -> list[Outline]:
    """Runtimes count in double precision, and take a one-element list for a scalar."""
    facts = [required(op, inputs, index) for index in range(3)]
    numbers = [float(fact.value.item()) for fact in facts if fact.value is not None]
    if len(numbers) < 3:
        return [Outline(facts[0].dtype, (None,))]
    start, limit, step = numbers
    return [Outline(facts[0].dtype, (max(0, math.ceil((limit - start) / step)),))]


def _reshape(op: Op, inputs: Inputs) -> list[Outline]:
    """The schema lets a wrong count of elements pass, which is how a wrong dimension usually shows."""
    source = required(op, inputs, 0)
    outlines = from_schema(op, inputs)
    if outlines[0].shape == (None,):  # one axis holds all the elements, whatever the target says
        return [Outline(source.dtype, (source.elements,))]
    shape = outlines[0].fixed_shape
    if shape is not None and math.prod(shape) != source.elements:
        raise contradiction(op, inputs, f"{source.elements:,} elements do not fill the shape {list(shape)}")
    return outlines


def _squeeze(op: Op, inputs: Inputs) -> list[Outline]:
    """An empty list of axes means all of them."""
    axes = operand(inputs, 1)
    if axes and not axes.elements:
        return from_schema(replace(op, inputs=op.inputs[:1]), inputs[:1])
    return from_schema(op, inputs)


def _pad(op: Op, inputs: Inputs) -> list[Outline]:
    """The schema allows 32-bit axes, and its rule reads only 64-bit ones."""
    axes = operand(inputs, 3)
    return from_schema(op, [*inputs[:3], _integers(axes.value)] if axes and axes.value is not None else inputs)


def _top_k(op: Op, inputs: Inputs) -> list[Outline]:
    """The schema refuses to take no elements, which runtimes allow."""
    source, count = required(op, inputs, 0), operand(inputs, 1)
    if not count or count.value is None or count.value.any():
        return from_schema(op, inputs)
    shape = list(source.shape)
    shape[op.attribute("axis", INT, -1)] = 0
    return [Outline(source.dtype, tuple(shape)), Outline(TensorProto.INT64, tuple(shape))]


def _non_zero(op: Op, inputs: Inputs) -> list[Outline]:
    """ONNX Runtime takes a scalar for a list of one."""
    return [Outline(TensorProto.INT64, (len(required(op, inputs, 0).shape) or 1, None))]


def _einsum(op: Op, inputs: Inputs) -> list[Outline]:
    """A letter may be 1 long in one input and longer in the next; the schema goes by the first."""
    facts = [required(op, inputs, index) for index in range(len(inputs))]
    terms = op.attribute("equation", STRING, b"").decode().replace(" ", "").partition("->")[0].split(",")
    letters = [_letters(term, len(fact.shape)) for term, fact in zip(terms, facts, strict=True)]
    longest: Counter[str] = Counter()
    for names, fact in zip(letters, facts, strict=True):
        longest |= Counter(dict(zip(names, fact.shape, strict=True)))
    widened = []
    for names, fact in zip(letters, facts, strict=True):
        lengths = zip(names, fact.shape, strict=True)
        widened.append(Fact(fact.dtype, tuple(longest[name] if name != "." and n == 1 else n for name, n in lengths)))
    return from_schema(op, widened)


def _letters(term: str, rank: int) -> str:
    """One character per dimension, with a dot for each under the ellipsis."""
    return term.replace("...", "." * (rank - len(term) + 3))


def _dropout(op: Op, inputs: Inputs) -> list[Outline]:
    """Before operator set 10, the mask has the type of the data."""
    source = required(op, inputs, 0)
    mask = TensorProto.BOOL if op.version >= 10 else source.dtype
    return [Outline(source.dtype, source.shape), Outline(mask, source.shape)]


def _batch_normalization(op: Op, inputs: Inputs) -> list[Outline]:
    mean = required(op, inputs, 3)
    return [*like_input(op, inputs), *[Outline(mean.dtype, mean.shape)] * 4]


def _layer_normalization(op: Op, inputs: Inputs) -> list[Outline]:
    """ONNX Runtime had it before the standard did."""
    if find_schema(op.type, op.version, op.domain):
        return from_schema(op, inputs)
    source = required(op, inputs, 0)
    return as_standard(op, op.type, [source, source], TensorProto.FLOAT)


def _comparison(op: Op, inputs: Inputs) -> list[Outline]:
    return as_standard(op, op.type, [required(op, inputs, index).shape for index in (0, 1)], TensorProto.BOOL)


def _parametric_relu(op: Op, inputs: Inputs) -> list[Outline]:
    """ONNX Runtime also broadcasts the input to the slope."""
    source, slope = required(op, inputs, 0), required(op, inputs, 1)
    return as_standard(op, "Add", [source.shape, slope.shape if op.version > 6 else ()], source.dtype)


CORRECTIONS: dict[str, Rule] = {
    **dict.fromkeys(("AveragePool", "LpPool", "MaxPool"), _pool),
    **dict.fromkeys(("GreaterOrEqual", "LessOrEqual"), _comparison),
    **dict.fromkeys(("GroupNormalization", "MeanVarianceNormalization"), like_input),
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    "BatchNormalization": _batch_normalization,
    "ConvTranspose": _conv_transpose,
    "Dropout": _dropout,
    "Einsum": _einsum,
    "LayerNormalization": _layer_normalization,
    "NonZero": _non_zero,
    "PRelu": _parametric_relu,
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "Slice": _slice,
    "Squeeze": _squeeze,
    "TopK": _top_k,
    "com.microsoft.Range": _range,
}
