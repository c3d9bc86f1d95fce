"""How the reference kernels were before each change that bears on memory or on what can run, since January 2025.

The allocator, its records and its handling of stored plans were the same throughout. Where an older kernel lacks a
check that a newer one makes, the model is refused all the same.
"""

from collections.abc import Callable, Iterator
from functools import cache
from math import inf, prod
from typing import NamedTuple

from engine.ops.kinds import TFLITE_COMPARISONS
from engine.runtimes.tflm.kernel import OUT, Kernel, KernelCall, KernelRefusalError, followed_by, refuse_defect
from engine.runtimes.tflm.libraries.reference import REFERENCE
from engine.runtimes.tflm.libraries.reference.weights import sums_in_64_bits
from engine.runtimes.tflm.libraries.snapshots import LAST_DAY
from engine.runtimes.tflm.library import Library
from engine.runtimes.tflm.records import WORD, is_constant, scale_count

_INT64 = 4  # the schema's TensorType
ACTIVATION_RANGES = {1: (0, inf), 2: (-1, 1), 3: (0, 6)}  # RELU, RELU_N1_TO_1, RELU6


class Change(NamedTuple):
    day: str  # the first on which the sources had it
    op: str
    undo: Callable[[Kernel], Kernel]  # from the kernel after the change, the one before it


def _added(day: str, op: str) -> Change:
    def refuse(call: KernelCall) -> None:
        raise KernelRefusalError(f"has no kernel in TFLite Micro before {day}")

    return Change(day, op, lambda kernel: Kernel(kernel.follows, typed=(), opens=(), prepare=refuse))


def _mended(day: str, ops: str, is_hit: Callable[[KernelCall], object], effect: str) -> Iterator[Change]:
    def check(call: KernelCall) -> None:
        refuse_defect(is_hit(call), effect, f"use a release with TFLite Micro of {day} or later")

    return (Change(day, op, lambda kernel: followed_by(kernel, check)) for op in ops.split())


def _type_added(day: str, ops: str, dtype: str) -> Iterator[Change]:
    return _mended(day, ops, lambda call: call[0].dtype == dtype, f"takes no {dtype}")


def _rank_raised(day: str, ops: str, most: int) -> Iterator[Change]:
    def is_beyond(call: KernelCall) -> bool:
        shapes = {call[operand].shape for operand in range(len(call.operator.inputs))}
        return len(shapes) > 1 and max(map(len, shapes)) > most

    return _mended(day, ops, is_beyond, f"broadcasts in at most {most} dimensions")


def _with_indices_on_the_stack(kernel: Kernel) -> Kernel:
    def keep_only_the_sums(call: KernelCall) -> None:
        call.scratch = [] if call[0].dtype == "float32" else [WORD * prod(call[OUT].shape)]

    return followed_by(kernel, keep_only_the_sums)


def _overruns_the_stack(call: KernelCall) -> bool:
    rank, count = len(call[0].shape), prod(call[1].shape)
    if is_constant(call[1]):
        count = len({axis % max(rank, 1) for axis in call.integers(1, "axes")})
    return rank > 5 or min(count, rank) > 2


def needs_its_activation(call: KernelCall) -> bool:
    """A converter usually quantizes the output so that it cannot leave the activation's range anyway."""
    bounds = ACTIVATION_RANGES.get(call.option("fused_activation_function"))
    if call[OUT].dtype == "float32" or not bounds:
        return False
    (scale, zero_point), limit = call.scaling(OUT), 128 if call[OUT].dtype == "int8" else 32768
    return bounds[0] > (0.5 - limit - zero_point) * scale or bounds[1] < (limit - 1.5 - zero_point) * scale


def _needs_pixel_centres(call: KernelCall) -> bool:
    """Enlarging by a whole factor picks the same pixels either way."""
    lengths = zip(call.shape(0, 4)[1:3], call.shape(OUT, 4)[1:3], strict=True)
    is_moved = any(made % length or (length > 1 and call.option("align_corners")) for length, made in lengths)
    return bool(call.option("half_pixel_centers") and is_moved)


def folds_a_transposed_batch(call: KernelCall) -> bool:
    left, right = call[0].shape, call[1].shape
    return bool(call.option("adj_x")) and min(len(left), len(right)) > 2 and left[-3] > right[-3] == 1


def sums_beyond_32_bits(call: KernelCall) -> bool:
    """An int16 layer whose sums are meant to have 64 bits, and that has no bias to tell so."""
    return call[0].dtype == "int16" and not call.optional(2) and sums_in_64_bits(call)


def _sums_beyond_32_bits_untold(call: KernelCall) -> bool:
    return call.option("quantized_bias_type") != _INT64 and sums_beyond_32_bits(call)


def _is_a_newer_int16_layer(call: KernelCall) -> bool:
    bias = call.optional(2)
    return call[0].dtype == "int16" and (scale_count(call[1]) > 1 or (bias is not None and bias.dtype != "int64"))


OVERFLOW = "rounds differently and can overflow, as it adds up in 32 bits where it has no bias"
_CHANGES = (  # the oldest first
    *_type_added("2025-03-17", "TRANSPOSE UNPACK", "int16"),
    *_mended(
        "2025-03-17", "FULLY_CONNECTED", _is_a_newer_int16_layer, "takes int16 only with one scale and an int64 bias"
    ),
    *_type_added("2025-03-21", "RELU", "int16"),
    *_type_added("2025-06-04", "SUB", "int32"),
    _added("2025-07-10", "REVERSE_V2"),
    _added("2025-08-05", "REDUCE_MIN"),
    *_type_added("2025-08-20", "PACK", "int16"),
    *_type_added("2025-09-09", "PRELU", "int16"),
    _added("2025-10-17", "TFLM_DECODE"),
    _added("2025-11-10", "DYNAMIC_UPDATE_SLICE"),
    _added("2026-01-08", "REDUCE_ALL"),
    *(
        Change("2026-01-16", op, lambda kernel: kernel._replace(state=kernel.state - WORD))
        for op in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ALL")
    ),
    *(Change("2026-01-16", op, _with_indices_on_the_stack) for op in ("MEAN", "SUM")),
    *_mended("2026-01-16", "MEAN SUM", _overruns_the_stack, "overwrites its stack beyond 2 axes or 5 dimensions"),
    *_mended("2026-02-10", "TRANSPOSE_CONV", needs_its_activation, "ignores its fused activation"),
    *_mended("2026-02-10", "RESIZE_NEAREST_NEIGHBOR", _needs_pixel_centres, "ignores half_pixel_centers"),
    *_mended("2026-04-09", "BATCH_MATMUL", folds_a_transposed_batch, "gives wrong results for adj_x with a broadcast"),
    *_mended("2026-04-09", "FULLY_CONNECTED", sums_beyond_32_bits, OVERFLOW),
    *_mended("2026-05-06", "CONV_2D", sums_beyond_32_bits, OVERFLOW),
    *_mended("2026-06-16", "CONV_2D FULLY_CONNECTED", _sums_beyond_32_bits_untold, OVERFLOW),
    *_rank_raised(
        "2026-07-01", f"{' '.join(sorted(TFLITE_COMPARISONS))} LOGICAL_AND LOGICAL_OR FLOOR_DIV FLOOR_MOD", 4
    ),
    *_rank_raised("2026-07-01", "DIV MAXIMUM MINIMUM", 5),
    *_mended("2026-07-01", "PRELU", lambda call: len(call[OUT].shape) > 4, "takes at most 4 dimensions"),
    *_rank_raised("2026-08-12", "SELECT_V2", 5),
)
DAYS = frozenset(change.day for change in _CHANGES)


@cache
def reference_on(day: str) -> Library:
    """A kernel that is the same on two days is the same object."""
    later = {change.op: change.day for change in reversed(_CHANGES) if change.day > day}  # by operator, the next change
    kernels = {**REFERENCE.kernels, **{op: _before(op, changed) for op, changed in later.items()}}
    version = REFERENCE.version if day >= LAST_DAY else f"tflite-micro of {day}"
    return REFERENCE._replace(version=version, kernels=kernels)


@cache
def _before(op: str, day: str) -> Kernel:
    kernel = REFERENCE.kernels[op]
    for change in reversed(_CHANGES):
        if change.op == op and change.day >= day:
            kernel = change.undo(kernel)
    return kernel
