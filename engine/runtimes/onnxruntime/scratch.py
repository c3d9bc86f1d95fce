"""What the kernels that multiply no matrices take while they run."""

import math
from itertools import dropwhile

from onnx import TensorProto

from engine.base.units import align_up
from engine.formats.onnx.corrections import INT, INTS, STRING
from engine.formats.onnx.facts import Fact
from engine.ops.shapes import broadcast_shape
from engine.runtimes.onnxruntime.call import FLOAT, NO_SCRATCH, POINTER, Call, Rule, Scratch
from engine.runtimes.onnxruntime.execution import size_of

_BYTES_PER_TRIP = 512  # a loop keeps each piece of its result as a tensor of its own
_MOST_PIECES = 16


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
    return Scratch(tuple(size_of(Fact(call.result.dtype, broadcast_shape(condition, side))) for side in sides))


def softmax(call: Call) -> Scratch:
    """It works along the last axis, so any other is moved there and back."""
    rank = len(call.result.shape)
    is_flattened = call.op.version < 13 and not call.op.domain
    is_last = is_flattened or call.op.attribute("axis", INT, -1) in (-1, rank - 1)
    moved = () if is_last else (size_of(call.result),) * 2
    if call.op.type != "Hardmax" and call.result.dtype != TensorProto.DOUBLE:
        return Scratch(moved)
    axis = call.op.attribute("axis", INT, 1 if is_flattened else -1)
    length = math.prod(call.result.shape[axis:]) if is_flattened else call.result.shape[axis]
    return Scratch(moved, heap=POINTER * (length + 2 * call.result.elements // max(1, length)))  # figures of each row


def local_response(call: Call) -> Scratch:
    _, channels, *image = call.result.shape
    return Scratch((call.size(0), FLOAT * (channels + call.op.attribute("size", INT, 1)) * math.prod(image)))


def quantized_pool(call: Call) -> Scratch:
    return Scratch((FLOAT * call.input(0).elements,))


def channels_last_pool(call: Call) -> Scratch:
    """One pixel of padding."""
    return Scratch(heap=call.result.shape[-1])


def quantized_global_pool(call: Call) -> Scratch:
    """A 32-bit sum and a byte of padding for each result."""
    return Scratch(heap=5 * call.result.elements)


def batch_normalization(call: Call) -> Scratch:
    """A few arrays as long as the scale, and in training two more from the arena."""
    return Scratch((call.size(1),) * 2 if len(call.op.outputs) > 1 else (), heap=3 * call.size(1))


def layer_normalization(call: Call) -> Scratch:
    """In float16 it widens the scale and the bias, and each thread a row."""
    if call.result.dtype != TensorProto.FLOAT16:
        return NO_SCRATCH
    row = FLOAT * math.prod(call.result.shape[call.op.attribute("axis", INT, -1) :])
    return Scratch(heap=2 * row + 2 * min(call.threads * row, FLOAT * call.result.elements))


def group_normalization(call: Call) -> Scratch:
    """It runs as several nodes, some of which give a figure for each group."""
    figures = FLOAT * call.result.shape[0] * call.op.attribute("num_groups", INT, 1)
    return Scratch(tensors=(call.size(0),) * 3 + (figures,) * 4, heap=2 * figures + 2 * call.size(1))


def crop_and_pad(call: Call) -> Scratch:
    """It pads first."""
    padded = Fact(call.result.dtype, broadcast_shape(call.input(0).shape, call.result.shape))
    return Scratch(tensors=(size_of(padded),) * 2)


def skip_normalization(call: Call) -> Scratch:
    return Scratch((FLOAT * call.result.elements,) * 4) if call.result.dtype == TensorProto.FLOAT16 else NO_SCRATCH


def biased_gelu(call: Call) -> Scratch:
    return Scratch((call.size(0),)) if call.size(1) else NO_SCRATCH


def resize(call: Call) -> Scratch:
    """Tables for each axis. The cubic kernel remembers the values of a whole channel, in a hash table."""
    before, after = call.input(0).shape, call.result.shape
    tables = 32 * sum(after)
    if call.op.attribute("antialias", INT):
        return Scratch((tables, 32 * sum(before), FLOAT * math.prod(map(max, before[:-1], after)) * after[-1]))
    if call.op.attribute("mode", STRING) == b"cubic":
        return Scratch(heap=tables + 64 * min(max(before[-2:]) * max(after[-2:]), 4 * call.result.elements))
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
    """Offsets of the elements that go into one result and of the results, each without the last axis of its kind.

    A sum along a middle axis is a product with a row of ones instead.
    """
    before = call.input(0).shape
    if not call.result.elements or call.result.elements == 1:
        return NO_SCRATCH
    shortest = min(dropwhile(lambda length: length == 1, before), default=1)
    offsets = call.result.elements + call.input(0).elements // call.result.elements
    ones = call.size(0) // call.result.elements
    return Scratch(heap=POINTER * offsets // max(1, shortest) + ones)


def expanded_reduction(call: Call) -> Scratch:
    return reduction(call)._replace(tensors=(call.size(0),) * 2)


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


def affine_grid(call: Call) -> Scratch:
    """One plain grid, its transpose, and for each thread a product of it."""
    batch = call.result.shape[0]
    return Scratch(heap=(3 + min(call.threads, batch)) * size_of(call.result) // max(1, batch))


def roi_align(call: Call) -> Scratch:
    """Each thread has the places and weights of one box's samples, at most about one for each pixel."""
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
    return Scratch(heap=call.threads * (8 * scores.elements + 32 * scores.shape[0]))
