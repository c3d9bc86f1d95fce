"""What the kernels that multiply matrices take while they run: convolutions, products, recurrences and attention."""

import math

from onnx import AttributeProto, TensorProto

from engine.base.units import align_up
from engine.formats.onnx.attention import ATTENTIONS, GROUPED, scores_of
from engine.formats.onnx.corrections import INT, STRING
from engine.formats.onnx.facts import Fact
from engine.runtimes.onnxruntime.call import FLOAT, POINTER, Call, Scratch
from engine.runtimes.onnxruntime.execution import size_of

_CONV_BUFFER = 2**16  # for each thread
_ATTENTION_TILE = 2**19  # for each thread
_PANEL_ROWS = 32  # of MatMulNBits' weights, which each thread unpacks at a time
# For each product of a batch, the offsets and a record of the operands. Integers add one of how to scale the sums.
_PER_PRODUCT, _PER_INTEGER_PRODUCT = 96, 240


def _columns(call: Call) -> int:
    """The elements of one image, unfolded for one group of a convolution."""
    return math.prod(call.input(1).shape[1:]) * math.prod(call.result.shape[2:])


def conv(call: Call) -> Scratch:
    """Floats are unfolded a slice at a time, unless the image is small or has over three axes."""
    _, filters, *image = call.result.shape
    is_whole = filters // call.op.attribute("group", INT, 1) > math.prod(image) or len(image) > 3
    if is_whole or call.result.dtype == TensorProto.DOUBLE:
        return Scratch((size_of(Fact(call.result.dtype, (_columns(call),))),))
    return Scratch((call.threads * _CONV_BUFFER,))


def conv_transpose(call: Call) -> Scratch:
    columns = math.prod(call.input(1).shape[1:]) * math.prod(call.input(0).shape[2:])
    return Scratch((size_of(Fact(call.result.dtype, (columns,))),))


def conv_integer(call: Call) -> Scratch:
    return Scratch((_columns(call),))


def quantized_conv(call: Call) -> Scratch:
    """It works with the channels last. For one image it has 32-bit sums, and columns or a pointer for each tap."""
    is_fused = call.op.type == "Conv"
    source, weights = call.input(0), call.input(1 if is_fused else 3)
    batch, (filters, inputs, *window) = source.shape[0], weights.shape
    pixels, taps = call.result.elements // max(1, batch * filters), math.prod(window)
    groups = call.op.attribute("group", INT, 1)
    has_whole_blocks = filters >= 16 and not (inputs % 4 or filters % 8) if groups == 1 else not groups % 16
    is_pointwise = taps == 1 and groups == 1 and source.elements == batch * inputs * pixels
    if call.is_symmetric and call.is_packed and has_whole_blocks:
        sums, per_tap = 0, POINTER * batch
    else:
        sums = 4 * filters * pixels
        per_tap = (
            POINTER if inputs == 1 and (groups > 1 or filters == 1) else inputs * (groups if len(window) > 2 else 1)
        )
        per_tap = max(per_tap, POINTER * batch) if has_whole_blocks and weights.dtype == TensorProto.INT8 else per_tap
    buffers = (sums, 0 if is_pointwise else pixels * taps * per_tap)
    moved = () if call.op.attribute("channels_last", INT) else (source.elements, call.result.elements)
    return Scratch((*buffers, 0 if call.is_packed else weights.elements), moved, heap=2 * FLOAT * filters)


def _products(call: Call, right: Fact) -> int:
    """How many pairs of matrices it multiplies. With one matrix on the right, all rows on the left are one too."""
    left = call.input(0)
    is_transposed = any(call.op.attribute(name, INT) for name in ("transA", "transBatchA", "transBatchB"))
    if math.prod(right.shape[:-2]) == 1 and 2 <= len(right.shape) <= len(left.shape) and not is_transposed:
        return 1
    if len(right.shape) == 1:  # each row meets the vector on its own
        return call.result.elements
    return math.prod(call.result.shape[: -min(2, len(left.shape))])


def product(call: Call) -> Scratch:
    return Scratch(heap=_PER_PRODUCT * _products(call, call.input(1)))


def _integer_records(call: Call, right: Fact) -> int:
    """With a scale for each column."""
    return _PER_INTEGER_PRODUCT * _products(call, right) + FLOAT * math.prod(right.shape[:-2] + right.shape[-1:])


def integer_product(call: Call) -> Scratch:
    return Scratch(heap=_integer_records(call, call.input(1)))


def quantized_product(call: Call) -> Scratch:
    """32-bit sums, and an operand that has to be transposed first."""
    weights = call.input(3 if call.op.proto.op_type.startswith("Q") else 1)
    left = call.input(0).elements if call.op.attribute("transA", INT) else 0
    right = weights.elements if call.op.attribute("transB", INT) and not call.is_packed else 0
    return Scratch((left, right, 4 * call.result.elements), heap=_integer_records(call, weights))


def quantizing_product(call: Call) -> Scratch:
    return Scratch((call.input(0).elements,), heap=_integer_records(call, call.input(1)))


def unpacking_product(call: Call) -> Scratch:
    """Weights of a few bits. Without a kernel for their packed form, all of them become floats in every run."""
    source, columns = call.input(0), call.result.shape[-1]
    depth = source.shape[-1]
    is_half = source.dtype == TensorProto.FLOAT16
    widened, sums = (FLOAT * fact.elements if is_half else 0 for fact in (source, call.result))
    if not call.is_packed:
        return Scratch(aligned=FLOAT * depth * columns + widened + sums)
    in_bytes = call.op.type == "MatMul" or call.op.attribute("accuracy_level", INT) == 4
    panels = call.threads * FLOAT * _PANEL_ROWS * depth
    if in_bytes:
        padded = align_up(depth, call.op.attribute("block_size", INT, 1))
        return Scratch(heap=sums, aligned=widened + math.prod(source.shape[:-1]) * padded * 3 // 2)
    return Scratch(heap=panels + sums, aligned=widened)


def recurrent(call: Call) -> Scratch:
    """The gates of all steps at once. A backward pass has its inputs and outputs reversed too."""
    steps, batch, width = call.input(0).shape
    hidden, direction = call.op.attribute("hidden_size", INT), call.op.attribute("direction", STRING, b"forward")
    hidden = hidden or call.input(2).shape[-1]
    gates = {"GRU": 3, "RNN": 1}.get(call.op.type, 4)
    rows = FLOAT * steps * batch
    buffers = [rows * hidden * gates] * (2 if direction == b"bidirectional" else 1)
    buffers += [rows * width, rows * hidden] if direction != b"forward" else []
    buffers += [] if call.op.outputs[0] else [2 * rows * hidden]
    buffers += [steps * batch * width] if call.op.domain else []  # the input in 8 bits
    return Scratch((*buffers, 16 * FLOAT * batch * hidden))


def attention(call: Call) -> Scratch:
    """Queries, keys and values by head, the scores, and the result before its heads are joined."""
    op, query = call.op, call.input(0)
    scores, heads = _scores(call), op.attribute("num_heads", INT)
    result = FLOAT * call.result.elements
    in_tiles = _works_in_tiles(call)
    if in_tiles:
        scores = min(scores, call.threads * _ATTENTION_TILE)
    if len(ATTENTIONS[op.type].caches) == 1:  # it projects its input itself
        by_head = [FLOAT * math.prod(query.shape[:2]) * call.input(1).shape[-1]]
    else:
        by_head = [FLOAT * call.input(index).elements for index in range(3)]
    if op.type == GROUPED:
        rotated = by_head[:2] if op.attribute("do_rotary", INT) else []
        widened = (result, _widened_heads(call, heads)) if query.dtype == TensorProto.FLOAT16 else ()
        return Scratch((*by_head, *rotated, scores, *widened), movable=0 if in_tiles else scores)
    if op.type.endswith("MultiHeadAttention") and call.size(3):  # it adds the bias in a copy
        by_head.append(max(by_head))
    per_head = 3 * _PER_INTEGER_PRODUCT if op.type.endswith("QAttention") else _PER_PRODUCT
    is_masked = op.attribute("unidirectional", INT) or call.size(ATTENTIONS[op.type].mask or 0)
    buffers = (*by_head, scores // heads if is_masked else 0, scores, result)
    return Scratch(buffers, heap=per_head * query.shape[0] * heads, movable=max(buffers))


def _widened_heads(call: Call, heads: int) -> int:
    """Each thread of grouped attention has the queries and all keys of one head as floats."""
    batch, rows, width = call.result.shape
    keys = max(rows, *(cache.shape[2] for cache in call.outputs[1:2]), 0)
    return FLOAT * (rows + keys) * (width // heads) * min(call.threads, batch * heads)


def standard_attention(call: Call) -> Scratch:
    """The scores, and then a mask that it makes or converts. In float16, each thread widens one head at a time."""
    op, query = call.op, call.input(0)
    scores, heads = _scores(call), op.attribute("q_num_heads", INT) or query.shape[1]
    of_head = scores // max(1, query.shape[0] * heads)
    mask = FLOAT * call.input(3).elements or (of_head if op.attribute("is_causal", INT) else 0)
    if call.input(6).elements:  # each entry of the batch has a length of its own
        mask = max(mask, scores // heads)
    if query.dtype != TensorProto.FLOAT16:
        return Scratch((scores, mask), movable=scores)
    at_once = min(call.threads, query.shape[0] * heads)
    operands = sum(FLOAT * call.input(index).elements for index in (0, 1, 2, 4, 5))
    pieces = math.prod(call.input(1).shape[:-2])  # heads that lie side by side are widened together
    heap = at_once * (of_head + operands // max(1, pieces))
    return Scratch((scores // 2, mask // 2, *[of_head] * at_once), heap=heap, movable=max(scores // 2, of_head))


def _scores(call: Call) -> int:
    named = zip((*call.op.inputs, *filter(None, call.op.outputs)), (*call.inputs, *call.outputs), strict=False)
    return scores_of(call.op, {name: fact for name, fact in named if fact})


def _works_in_tiles(call: Call) -> bool:
    """Whether it never holds all the scores (flash attention)."""
    op = call.op
    if call.input(0).dtype != TensorProto.FLOAT:
        return False
    if op.type == GROUPED:
        is_plain = not (op.attribute("softcap", AttributeProto.FLOAT) or op.attribute("smooth_softmax", INT, 0) > 0)
        return is_plain and not any(op.inputs[11:]) and not any(op.outputs[3:])
    is_plain = not (op.attribute("unidirectional", INT) or any(op.inputs[4:]) or any(op.outputs[1:]))
    return is_plain and op.type == "com.microsoft.MultiHeadAttention" and len(call.input(1).shape) == 3


def einsum(call: Call) -> Scratch:
    """It transposes its operands, multiplies them in pairs, and transposes the product."""
    operands = [call.size(index) for index in range(len(call.inputs))]
    products = [size_of(call.result)] * 2
    if len(operands) > 2:
        terms, _, kept = call.op.attribute("equation", STRING).decode().replace(" ", "").partition("->")
        lengths: dict[str, int] = {}
        for index, term in enumerate(terms.split(",")[:-1]):
            shape, (before, dots, after) = call.input(index).shape, term.partition("...")
            middle = [math.prod(shape[len(before) : len(shape) - len(after)])] if dots else []
            spans = (*shape[: len(before)], *middle, *shape[len(shape) - len(after) :])
            for letter, length in zip(before + dots[:1] + after, spans, strict=True):
                lengths[letter] = max(length, lengths.get(letter, 0))
            needed = "".join(terms.split(",")[index + 1 :]) + (kept or term)
            elements = math.prod(length for letter, length in lengths.items() if letter in needed)
            products += [size_of(Fact(call.result.dtype, (elements,)))] * 2 if index else []
    return Scratch((*operands, *products))
