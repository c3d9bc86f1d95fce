"""What a kernel takes beside its outputs while it runs, for the operators that take anything."""

import math
from collections.abc import Callable
from typing import NamedTuple

from onnx import AttributeProto, TensorProto

from engine.base.units import align_up
from engine.formats.onnx.attention import ATTENTIONS, GROUPED, scores_of
from engine.formats.onnx.corrections import INT, INTS, STRING
from engine.formats.onnx.facts import Fact
from engine.formats.onnx.network import Op
from engine.runtimes.onnxruntime.execution import size_of

FLOAT, POINTER = 4, 8  # bytes
_CONV_BUFFER = 2**16  # for each thread
_ATTENTION_TILE = 2**19  # for each thread
_PANEL_ROWS = 32  # of MatMulNBits' weights, which each thread unpacks at a time
_BYTES_PER_TRIP = 512  # a loop keeps each piece of its result as a tensor of its own
_MOST_PIECES = 16
_NOTABLE = 2**12  # bytes; less is not listed by node


class Scratch(NamedTuple):
    buffers: tuple[int, ...] = ()  # from the arena
    tensors: tuple[int, ...] = ()  # between the nodes that the runtime makes of this one
    heap: int = 0  # from the C library
    aligned: int = 0  # from there too, in a block whose gap the next run cannot use again

    @property
    def total(self) -> int:
        return sum(self.buffers) + sum(self.tensors) + self.heap + self.aligned

    @property
    def is_notable(self) -> bool:
        return self.total >= _NOTABLE


NO_SCRATCH = Scratch()


class Call(NamedTuple):
    """A node, with its tensors as the kernel gets them."""

    op: Op
    inputs: list[Fact | None]
    outputs: list[Fact]  # without the omitted ones
    is_packed: bool  # it has rearranged its weights while loading
    threads: int

    def input(self, index: int) -> Fact:
        """An omitted one is empty."""
        fact = self.inputs[index] if index < len(self.inputs) else None
        return fact or Fact(TensorProto.FLOAT, (0,))

    def size(self, index: int) -> int:
        return size_of(self.input(index))

    @property
    def result(self) -> Fact:
        return self.outputs[0]


Rule = Callable[[Call], Scratch]


def nothing(call: Call) -> Scratch:
    return NO_SCRATCH


def copies(*, buffers: int = 0, tensors: int = 0, heap: int = 0) -> Rule:
    """So many times the larger of its first input and its result."""

    def rule(call: Call) -> Scratch:
        size = max(call.size(0), size_of(call.result))
        return Scratch((size,) * buffers, (size,) * tensors, heap * size)

    return rule


def per_element(index: int, size: int) -> Rule:
    """So many bytes of heap for each element of an input."""
    return lambda call: Scratch(heap=size * call.input(index).elements)


def variadic(call: Call) -> Scratch:
    return Scratch((size_of(call.result),) * min(2, len(call.inputs) - 2)) if len(call.inputs) > 2 else NO_SCRATCH


def where(call: Call) -> Scratch:
    """It picks from each side apart, and then merges the two."""
    condition, *sides = (call.input(at).shape for at in ((0, 1, 4) if len(call.inputs) > 3 else (0, 1, 2)))
    return Scratch(tuple(size_of(Fact(call.result.dtype, _broadcast(condition, side))) for side in sides))


def _broadcast(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    rank = max(len(first), len(second))
    return tuple(map(max, (1,) * (rank - len(first)) + first, (1,) * (rank - len(second)) + second))


def softmax(call: Call) -> Scratch:
    """It works along the last axis, so any other is moved there and back."""
    rank = len(call.result.shape)
    is_flattened = call.op.version < 13 and not call.op.domain
    is_last = is_flattened or call.op.attribute("axis", INT, -1) in (-1, rank - 1)
    return NO_SCRATCH if is_last else Scratch((size_of(call.result),) * 2)


def local_response(call: Call) -> Scratch:
    _, channels, *image = call.result.shape
    return Scratch((call.size(0), FLOAT * (channels + call.op.attribute("size", INT, 1)) * math.prod(image)))


def _columns(call: Call, weights: int = 1) -> int:
    """The elements of one image, unfolded for one group of a convolution."""
    return math.prod(call.input(weights).shape[1:]) * math.prod(call.result.shape[2:])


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
    spans_batch = weights.dtype == TensorProto.INT8 and has_whole_blocks  # the kernel for symmetric weights does
    per_tap = max(inputs * (groups if len(window) > 2 else 1), POINTER * (batch if spans_batch else 1))
    is_pointwise = taps == 1 and groups == 1 and source.elements == batch * inputs * pixels
    buffers = (4 * filters * pixels, 0 if is_pointwise else pixels * taps * per_tap)
    moved = () if call.op.attribute("channels_last", INT) else (source.elements, call.result.elements)
    return Scratch((*buffers, 0 if call.is_packed else weights.elements), moved)


def quantized_product(call: Call) -> Scratch:
    """32-bit sums, and an operand that has to be transposed first."""
    weights = call.input(3 if call.op.proto.op_type.startswith("Q") else 1)
    left = call.input(0).elements if call.op.attribute("transA", INT) else 0
    right = weights.elements if call.op.attribute("transB", INT) and not call.is_packed else 0
    return Scratch((left, right, 4 * call.result.elements))


def quantizing_product(call: Call) -> Scratch:
    return Scratch((call.input(0).elements,))


def quantized_pool(call: Call) -> Scratch:
    return Scratch((FLOAT * call.input(0).elements,))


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
        return Scratch(heap=sums, aligned=widened + source.elements * 5 // 4)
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
    named = zip((*op.inputs, *filter(None, op.outputs)), (*call.inputs, *call.outputs), strict=False)
    scores = scores_of(op, {name: fact for name, fact in named if fact})
    heads = op.attribute("num_heads", INT) or op.attribute("q_num_heads", INT) or query.shape[1]
    result, mask = FLOAT * call.result.elements, scores // heads
    if _works_in_tiles(call):
        scores, mask = min(scores, call.threads * _ATTENTION_TILE), 0
    if len(ATTENTIONS[op.type].caches) == 1:  # it projects its input itself
        by_head = [FLOAT * math.prod(query.shape[:2]) * call.input(1).shape[-1]]
    else:
        by_head = [FLOAT * call.input(index).elements for index in range(3)]
    if op.type == GROUPED:
        rotated = by_head[:2] if op.attribute("do_rotary", INT) else []
        return Scratch((*by_head, *rotated, scores, result if query.dtype == TensorProto.FLOAT16 else 0))
    mask = max(mask, FLOAT * call.input(3).elements if not op.domain else 0)
    return Scratch((*by_head, mask, scores, result))


def _works_in_tiles(call: Call) -> bool:
    """Whether it never holds all the scores (flash attention)."""
    op = call.op
    if call.input(0).dtype != TensorProto.FLOAT:
        return False
    if op.type == GROUPED:
        is_plain = not (op.attribute("softcap", AttributeProto.FLOAT) or op.attribute("smooth_softmax", INT, 0) > 0)
        return is_plain and not any(op.inputs[11:]) and not any(op.outputs[3:])
    is_plain = not (op.attribute("unidirectional", INT) or any(op.inputs[4:]) or any(op.outputs[1:]))
    return is_plain and op.type == "com.microsoft.MultiHeadAttention"


def skip_normalization(call: Call) -> Scratch:
    return Scratch((FLOAT * call.result.elements,) * 4) if call.result.dtype == TensorProto.FLOAT16 else NO_SCRATCH


def biased_gelu(call: Call) -> Scratch:
    return Scratch((call.size(0),)) if call.size(1) else NO_SCRATCH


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


def resize(call: Call) -> Scratch:
    """Tables for each axis. The cubic kernel remembers the values of a whole channel, in a hash table."""
    before, after = call.input(0).shape, call.result.shape
    tables = 32 * sum(after)
    if call.op.attribute("antialias", INT):
        return Scratch((tables, 32 * sum(before), FLOAT * math.prod(map(max, before[:-1], after)) * after[-1]))
    if call.op.attribute("mode", STRING) == b"cubic":
        return Scratch(heap=tables + 64 * max(before[-2:]) * max(after[-2:]))
    is_linear = call.op.attribute("mode", STRING) == b"linear"
    return Scratch((tables if is_linear else 0,), heap=POINTER * sum(after))


def expand(call: Call) -> Scratch:
    """An offset for each run of elements that it copies."""
    before, after = call.input(0).shape, call.result.shape
    run = 1
    for old, new in zip(reversed(before), reversed(after), strict=False):
        if old != new:
            break
        run *= old
    return Scratch(heap=POINTER * call.input(0).elements // max(1, run))


def reduction(call: Call) -> Scratch:
    """Offsets of the elements that go into one result and of the results, each without the last axis of its kind."""
    before = call.input(0).shape
    if not call.result.elements or call.result.elements == 1:
        return NO_SCRATCH
    shortest = min((length for length in before if length > 1), default=1)
    offsets = call.result.elements + call.input(0).elements // call.result.elements
    return Scratch(heap=POINTER * offsets // shortest)


def top_k(call: Call) -> Scratch:
    source = call.input(0)
    length = source.shape[call.op.attribute("axis", INT, -1)]
    return Scratch(heap=POINTER * min(source.elements, call.threads * length))


def non_zero(call: Call) -> Scratch:
    return Scratch(heap=POINTER * call.input(0).elements * max(1, len(call.input(0).shape)))


def slices_by_index(call: Call) -> Scratch:
    return Scratch(heap=POINTER * math.prod(call.input(1).shape[:-1]))


def grid_sample(call: Call) -> Scratch:
    """The places and weights of the neighbours of each point."""
    return Scratch(heap=64 * math.prod(call.result.shape[2:]) * min(call.threads, call.result.shape[0]))


def roi_align(call: Call) -> Scratch:
    """Each thread has the places and weights of one region's samples, at most about one for each pixel."""
    samples = math.prod(call.result.shape[2:]) * max(1, call.op.attribute("sampling_ratio", INT, 0)) ** 2
    return Scratch(heap=48 * call.threads * max(samples, math.prod(call.input(0).shape[2:])))


def matrix_copies(call: Call) -> Scratch:
    copies_at_once = 1 if call.op.type == "Det" else min(call.threads, math.prod(call.input(0).shape[:-2]))
    return Scratch(heap=4 * POINTER * math.prod(call.input(0).shape[-2:]) * copies_at_once)


def fourier(call: Call) -> Scratch:
    """A length that is no power of two takes six complex arrays of the next but one."""
    shapes = (call.input(0).shape, call.result.shape)
    length = 2 * call.result.shape[-2] if call.op.type == "STFT" else max(max(shape[1:]) for shape in shapes)
    if call.op.type == "DFT" and len(shapes[0]) == 3 and length.bit_count() == 1:
        return Scratch(heap=2 * size_of(Fact(call.result.dtype, (2, length))))
    array = size_of(Fact(call.result.dtype, (2, 2 ** (2 * length - 1).bit_length())))
    return Scratch((array,) * 5, heap=array)


def loop(call: Call) -> Scratch:
    """It joins the pieces of a result only after the last trip. State that grows leaves ever larger gaps."""
    carried = len(call.inputs) - 2
    buffers = [size_of(fact) for fact in call.outputs[:carried] if fact.bounded for _ in range(2)]
    heap = 0
    for joined in call.outputs[carried:]:
        trips = joined.shape[0]
        piece, groups = align_up(size_of(Fact(joined.dtype, joined.shape[1:])), 256), min(trips, _MOST_PIECES)
        buffers += [piece * math.ceil(trips / max(1, groups))] * groups
        heap += trips * _BYTES_PER_TRIP
    return Scratch(tuple(buffers), heap=heap)


def scan(call: Call) -> Scratch:
    """What it walks along another axis than the first, it transposes whole."""
    moved = []
    for side, facts in (("input", call.inputs), ("output", call.outputs)):
        axes = call.op.attribute(f"scan_{side}_axes", INTS, [])
        moved += [size_of(fact) for fact, axis in zip(reversed(facts), reversed(axes), strict=False) if fact and axis]
    return Scratch(tuple(moved))


def support_vectors(call: Call) -> Scratch:
    """For each row, its kernel value with every vector and a score for every pair of classes."""
    counts = call.op.attribute("vectors_per_class", INTS, [])
    per_row = sum(counts) + call.op.attribute("n_supports", INT, 0) + 3 * len(counts) ** 2
    return Scratch(heap=FLOAT * call.result.shape[0] * per_row + call.size(0))


def trees(call: Call) -> Scratch:
    """Each thread adds up scores of its own."""
    scores = call.outputs[-1]
    return Scratch(heap=call.threads * (16 * scores.elements + 128 * scores.shape[0]))
