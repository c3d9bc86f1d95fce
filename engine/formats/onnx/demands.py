"""What ONNX Runtime's kernels demand of their inputs' lengths, beyond what the shape rules check."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from engine.base.errors import Remedy
from engine.formats.onnx.attention import ATTENTIONS, GROUPED, has_full_size_cache, head_size
from engine.formats.onnx.corrections import INT, INTS, STRING
from engine.formats.onnx.facts import Inputs, operand
from engine.formats.onnx.network import Op
from engine.formats.onnx.schemas import required
from engine.formats.onnx.windows import windows_of
from engine.ops.shapes import broadcasts_to


class Requirement(NamedTuple):
    """`length`, `terms` and `limit` tell `dimensions.py` how lengths are related."""

    holds: bool
    cause: str
    length: int | None = None
    terms: tuple[int, ...] = ()  # the length is normally their sum
    limit: int | None = None  # or at most this
    remedy: Remedy | None = None


_Requirements = Iterator[Requirement]
_Check = Callable[[Op, Inputs], _Requirements]


def demands_of(op: Op, inputs: Inputs) -> list[Requirement]:
    try:
        return [demand for check in _CHECKS.get(op.type, ()) for demand in check(op, inputs)]
    except (ArithmeticError, IndexError, TypeError, ValueError):  # wrong ranks or attributes, which its rule reports
        return []


def _table(op: Op, inputs: Inputs, index: int, kind: str, needed: int, certain: bool, axis: int = 0) -> Requirement:
    """A table with a row per position. Where the caller gives the positions, longer inputs are only unlikely to run."""
    rows = required(op, inputs, index).shape[axis]
    cause = f"the {kind} {op.input(index)!r} has {rows:,} rows"
    return Requirement(needed <= rows or not certain, cause, needed, limit=rows)


def _not_empty(axes: slice) -> _Check:
    def check(op: Op, inputs: Inputs) -> _Requirements:
        yield Requirement(0 not in required(op, inputs, 0).shape[axes], "it cannot work on a length of 0")

    return check


def _same_length(axis: int, index: int, other_axis: int) -> _Check:
    """An axis of the first input must be as long as an axis of another input, if the node has that one."""

    def check(op: Op, inputs: Inputs) -> _Requirements:
        if other := operand(inputs, index):
            found, wanted = required(op, inputs, 0).shape[axis], other.shape[other_axis]
            cause = f"{op.input(0)!r} has a length of {found:,} where {op.input(index)!r} needs {wanted:,}"
            yield Requirement(found == wanted, cause, found, (wanted,) if other.constant else ())

    return check


def _along_axis(op: Op, inputs: Inputs) -> _Requirements:
    axis = op.attribute("axis", INT, 0)
    yield Requirement(required(op, inputs, 0).shape[axis] > 0, "it cannot work along a length of 0")


def _normalization(op: Op, inputs: Inputs) -> _Requirements:
    """The scale has a number for each of the elements that are normalised together, or else is broadcast."""
    source, scale = required(op, inputs, 0), required(op, inputs, 1)
    together = math.prod(source.shape[op.attribute("axis", INT, -1) :])
    yield Requirement(together > 0, "it cannot work along a length of 0")
    fits = scale.elements == together or broadcasts_to(scale.shape, source.shape)
    yield Requirement(fits, f"its scale {op.input(1)!r} does not match")


def _gemm(op: Op, inputs: Inputs) -> _Requirements:
    rows = required(op, inputs, 0).shape[op.attribute("transA", INT, 0)]
    columns = required(op, inputs, 1).shape[1 - op.attribute("transB", INT, 0)]
    if bias := operand(inputs, 2):
        yield Requirement(broadcasts_to(bias.shape, (rows, columns)), f"its bias does not fit {rows:,}x{columns:,}")


def _recurrent(op: Op, inputs: Inputs) -> _Requirements:
    batch = 1 - op.attribute("layout", INT, 0)
    checks = [_same_length(2, 1, 2), _same_length(batch, 5, batch), _same_length(batch, 6, batch)]
    if op.type != "RNN":
        checks.append(_not_empty(slice(2) if op.type == "GRU" else slice(batch, batch + 1)))
    for check in checks:
        yield from check(op, inputs)


def _resize(op: Op, inputs: Inputs) -> _Requirements:
    shape, sizes = required(op, inputs, 0).shape, operand(inputs, 3)
    if sizes and sizes.value is not None:
        pairs = zip(op.attribute("axes", INTS, range(len(shape))), sizes.value.tolist(), strict=True)
        yield Requirement(all(shape[axis] or not size for axis, size in pairs), "it cannot enlarge a length of 0")


def _by_elements(op: Op, inputs: Inputs) -> _Requirements:
    source, indices = required(op, inputs, 0), required(op, inputs, 1)
    along = range(len(source.shape))[op.attribute("axis", INT, 0)]
    if indices.elements:
        lengths = enumerate(zip(source.shape, indices.shape, strict=True))
        fits = all(length >= (1 if axis == along else reach) for axis, (length, reach) in lengths)
        yield Requirement(fits, "its indices reach beyond the data")


def _cache_update(op: Op, inputs: Inputs) -> _Requirements:
    rows, new = (required(op, inputs, index).shape[op.attribute("axis", INT, -2)] for index in (0, 1))
    yield Requirement(new <= rows, f"{new:,} new rows do not fit in a cache of {rows:,}")


def _has_keys(op: Op, inputs: Inputs) -> _Requirements:
    yield Requirement(any(fact and fact.elements for fact in (inputs[1], operand(inputs, 4))), "it has no keys")


def _pool(op: Op, inputs: Inputs) -> _Requirements:
    batch, *others = required(op, inputs, 0).shape
    yield Requirement(not batch or 0 not in others, "only its batch may be 0")


def _convolution(op: Op, inputs: Inputs) -> _Requirements:
    source, weights = required(op, inputs, 0), required(op, inputs, 3 if op.type == "QLinearConv" else 1)
    lengths, kernel = source.shape[2:], weights.shape[2:]
    channels = weights.shape[1] * op.attribute("group", INT, 1)
    yield Requirement(
        source.shape[1] == channels, f"its weights take {channels:,} channels", source.shape[1], (channels,)
    )
    if op.attribute("auto_pad", STRING, b"").startswith(b"SAME"):
        yield from _not_empty(slice(2, None))(op, inputs)
    else:
        for length, window in zip(lengths, windows_of(op, lengths, kernel), strict=True):
            yield Requirement(
                window.before + length + window.after >= window.span, "the input is smaller than its window"
            )


def _pad(op: Op, inputs: Inputs) -> _Requirements:
    source, pads = required(op, inputs, 0), operand(inputs, 1)
    if op.attribute("mode", STRING, b"constant") != b"constant" and pads and pads.value is not None:
        padded = zip(source.shape * 2, pads.value.tolist(), strict=False) if not operand(inputs, 3) else ()
        yield Requirement(all(length or pad <= 0 for length, pad in padded), "a length of 0 has no edge to repeat")


def _gather(op: Op, inputs: Inputs) -> _Requirements:
    table, indices, axis = required(op, inputs, 0), required(op, inputs, 1), op.attribute("axis", INT, 0)
    if not indices.elements:
        return
    yield Requirement(table.shape[axis] > 0, "it cannot select from a length of 0")
    if indices.value is not None:
        needed = max(int(indices.value.max()) + 1, -int(indices.value.min()))
        cause = f"it reads element {needed:,} along an axis that has {table.shape[axis]:,}, as when a mask is too short"
        demand = _table(op, inputs, 0, "table", needed, certain=True, axis=axis)
        too_short = Requirement(demand.holds, cause, remedy=_LONGER_MASK)
        yield demand if table.constant and not indices.constant else too_short
    elif table.constant and indices.shape and any(mark in op.input(0).lower() for mark in _POSITION_TABLES):
        yield _table(op, inputs, 0, "table of positions", indices.shape[-1], certain=False, axis=axis)


def _slice(op: Op, inputs: Inputs) -> _Requirements:
    """Exporters cut a stored table of positions to the length of the input."""
    table, ends, axes = required(op, inputs, 0), operand(inputs, 2), operand(inputs, 3)
    if table.constant and ends and not ends.constant and ends.value is not None and axes and axes.value is not None:
        for end, axis in zip(ends.value.tolist(), axes.value.tolist(), strict=True):
            yield _table(op, inputs, 0, "table", end, certain=False, axis=axis)


def _rotary(op: Op, inputs: Inputs) -> _Requirements:
    table, positions = (1, 3) if op.type == "RotaryEmbedding" else (2, 1)
    if (indices := operand(inputs, positions)) and len(indices.shape) == 2:
        yield _table(op, inputs, table, "rotary table", indices.shape[1], certain=False)


def _embedding(op: Op, inputs: Inputs) -> _Requirements:
    length = required(op, inputs, 0).shape[1]
    yield _table(op, inputs, 3, "table of positions", length, certain=not operand(inputs, 8))


def _packed_matmul(op: Op, inputs: Inputs) -> _Requirements:
    found, width = required(op, inputs, 0).shape[-1], op.attribute("K", INT)
    yield Requirement(found == width, f"its weights take rows of {width:,}", found, (width,))


def _total(total: int, past: int, new: int, also_holds: bool) -> Requirement:
    cause = (
        f"the total length, as the mask gives it, is {total:,}, but {past:,} cached and {new:,} new make {past + new:,}"
    )
    return Requirement(total == past + new or also_holds, cause, total, (past, new))


def _masked(op: Op, inputs: Inputs) -> _Requirements:
    kind = ATTENTIONS[op.type]
    mask, past = operand(inputs, kind.mask or 0), operand(inputs, kind.caches[0])
    keys = (operand(inputs, 1) if len(kind.caches) == 2 else None) or required(op, inputs, 0)
    if mask and past and len(mask.shape) == 2 and len(keys.shape) == 3 and not has_full_size_cache(op):
        yield _total(mask.shape[1], past.shape[-2], keys.shape[1], also_holds=mask.shape[1] == 1)


def _grouped(op: Op, inputs: Inputs) -> _Requirements:
    query, past, length = required(op, inputs, 0), operand(inputs, 3), required(op, inputs, 6).value
    new = (operand(inputs, 1) or query).shape[1]
    if past and past.dtype == query.dtype:
        head = head_size(op, inputs)
        yield Requirement(past.shape[3] == head, f"its heads are {head:,} wide", past.shape[3], (head,))
    if length is None:
        return
    total = int(length.item())
    if past and not has_full_size_cache(op):  # a cache with room to spare may hold more than the total
        yield _total(total, past.shape[2], new, also_holds=new <= total <= past.shape[2] or bool(operand(inputs, 16)))
    if operand(inputs, 7) and op.attribute("do_rotary", INT):
        yield _table(op, inputs, 7, "rotary table", total, certain=True)


_LONGER_MASK = Remedy("shapes", "gives a mask a length of its own, which must cover the cache and the new tokens")
_POSITION_TABLES = ("wpe", "position", "pos_emb", "cos")  # as exporters name them
_POOLS = "AveragePool GlobalAveragePool GlobalLpPool GlobalMaxPool LpPool MaxPool"
_CHECKS: dict[str, tuple[_Check, ...]] = {
    **dict.fromkeys(("ArgMax", "ArgMin"), (_along_axis,)),
    **dict.fromkeys(("BatchNormalization", "InstanceNormalization"), (_same_length(1, 1, 0),)),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"), (_normalization,)),
    **{f"com.microsoft.Skip{kind}LayerNormalization": (_same_length(-1, 2, -1),) for kind in ("", "Simplified")},
    **dict.fromkeys(("com.microsoft.BiasGelu", "com.microsoft.FastGelu"), (_same_length(-1, 1, 0),)),
    **dict.fromkeys(("GRU", "LSTM", "RNN"), (_recurrent,)),
    **dict.fromkeys(("GatherElements", "Scatter", "ScatterElements"), (_by_elements,)),
    **dict.fromkeys(("Conv", "ConvInteger", "QLinearConv", "com.microsoft.FusedConv"), (_convolution,)),
    **dict.fromkeys(_POOLS.split(), (_pool,)),
    **dict.fromkeys(("RotaryEmbedding", "com.microsoft.RotaryEmbedding"), (_rotary,)),
    **{name: (_masked,) for name, kind in ATTENTIONS.items() if kind.mask},
    "Attention": (_not_empty(slice(None)), _same_length(0, 1, 0), _has_keys),
    "ConvTranspose": (_same_length(1, 1, 0),),
    "Gather": (_gather,),
    "Gemm": (_gemm,),
    "GridSample": (_not_empty(slice(2, None)),),
    "NonMaxSuppression": (_same_length(0, 1, 0), _same_length(1, 1, 2)),
    "Pad": (_pad,),
    "Resize": (_resize,),
    "Slice": (_slice,),
    "TensorScatter": (_cache_update,),
    GROUPED: (_not_empty(slice(None)), _grouped),
    "com.microsoft.EmbedLayerNormalization": (_embedding,),
    "com.microsoft.MatMulNBits": (_packed_matmul,),
}
