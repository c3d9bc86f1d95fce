"""The defects that TFLite Micro's CMSIS-NN kernels, or the version of CMSIS-NN that it pins, have since lost."""

from math import prod
from typing import NamedTuple

from engine.runtimes.tflm.kernel import OUT, KernelCall, refuse_defect
from engine.runtimes.tflm.libraries.cmsis_nn.core import Core
from engine.runtimes.tflm.libraries.cmsis_nn.kernels import Step
from engine.runtimes.tflm.libraries.cmsis_nn.matrices import runs_as_convolution
from engine.runtimes.tflm.libraries.history import folds_a_transposed_batch
from engine.runtimes.tflm.libraries.reference.layers import convolution_shape
from engine.runtimes.tflm.records import is_constant

# From each day on. For these kernels, Arm's release 7.0.0 does what e096196a does.
PINNED = {"2026-06-24": "4ab83cc3", "2026-05-21": "6d9d61d8", "2025-03-20": "e096196a"}
_UPDATE = "update TFLite Micro"


class Fix(NamedTuple):
    day: str  # the first on which TFLite Micro had it
    ops: tuple[str, ...]
    check: Step  # for the releases before it


def pinned_on(day: str) -> str:
    return next(commit for since, commit in PINNED.items() if since <= day)


def _computed_bias(core: Core, call: KernelCall) -> None:
    bias, has_sums = call.optional(2), core.sum_per_row and call[0].dtype == call[1].dtype == "int8"
    refuse_defect(
        has_sums and not runs_as_convolution(call) and is_constant(call[1]) and bias and not is_constant(bias),
        "gives wrong results, because it leaves out a bias that is not constant",
        _UPDATE,
    )


def _flipped_batches(core: Core, call: KernelCall) -> None:
    refuse_defect(
        folds_a_transposed_batch(call),
        "gives wrong results, because it merges the batches of its first input before it transposes them",
        _UPDATE,
    )


def _groups(core: Core, call: KernelCall) -> None:
    """The scratch was sized for the method that a convolution without groups would take."""
    shape = convolution_shape(call)
    if call[0].dtype != "int8" or shape.input_channels == shape.filter_channels:
        return
    size = core.convolution(shape._replace(filter_channels=shape.input_channels))
    call.scratch[:] = [size] if size else []
    refuse_defect(
        size < core.columns(shape._replace(input_channels=shape.filter_channels)),
        "asks for too little scratch for a convolution with groups",
        _UPDATE,
    )


def _pad_rank(core: Core, call: KernelCall) -> None:
    refuse_defect(
        call[0].dtype == "int8" and len(call[0].shape) != 4,
        "gives wrong results, because it takes every int8 input to have four dimensions",
        f"{_UPDATE}, or reshape its tensors to four dimensions",
    )


def _vector(core: Core, call: KernelCall) -> None:
    shapes = call[0].shape, call[1].shape
    refuse_defect(
        call[OUT].dtype == "int8" and any(len(shape) == 1 and prod(shape) > 1 for shape in shapes),
        "gives wrong results, because it takes an int8 input of one dimension for a scalar",
        f"{_UPDATE}, or give that input a leading dimension of 1",
    )


def _depthwise_batch(core: Core, call: KernelCall) -> None:
    call.trips_assertion(call[0].dtype == "int8" and call[0].shape[0] > 1, "it asserts that its batch is 1")


def _pooled_batch(core: Core, call: KernelCall) -> None:
    refuse_defect(
        call[0].dtype != "float32" and call.shape(0, 4)[0] > 1,
        "gives wrong results, because it computes only the first image of a batch",
        _UPDATE,
    )


FIXES = (
    Fix("2025-10-17", ("FULLY_CONNECTED",), _computed_bias),  # 11a8f50d9
    Fix("2026-04-09", ("BATCH_MATMUL",), _flipped_batches),  # c36885e9e
    Fix("2026-05-21", ("CONV_2D",), _groups),  # d0890bb45, which brought CMSIS-NN's c01c0a14
    Fix("2026-05-27", ("PAD", "PADV2"), _pad_rank),  # 2ba41b0f3
    Fix("2026-05-27", ("MAXIMUM", "MINIMUM"), _vector),  # 2ba41b0f3
    Fix("2026-05-27", ("DEPTHWISE_CONV_2D",), _depthwise_batch),  # cc99d0597
    Fix("2026-06-01", ("AVERAGE_POOL_2D", "MAX_POOL_2D"), _pooled_batch),  # 63819227b
)
