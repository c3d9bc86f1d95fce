"""The kernels in tensorflow/lite/micro/kernels/cmsis_nn. They are the same for every core."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from engine.runtimes.tflm.kernel import OUT, Kernel, KernelCall, followed_by
from engine.runtimes.tflm.libraries.cmsis_nn import convolutions, matrices, movement
from engine.runtimes.tflm.libraries.cmsis_nn.core import Core, request

Step = Callable[[Core, KernelCall], None]


class _Entry(NamedTuple):
    """How a kernel differs from the reference kernel."""

    follows: str
    more_state: int = 0
    instead: Step | None = None  # of the reference kernel's checks and requests
    after: Step | None = None  # them


def _average_pooling(core: Core, call: KernelCall) -> None:
    call.open(0, OUT)
    if call[0].dtype != "float32":
        request(call.scratch, core.pooling_per_channel * call.shape(0, 4)[3])


# MUL has a kernel here too, which needs and does what the reference kernel does.
_ENTRIES = {
    "CONV_2D": _Entry("conv.cc: Prepare", 4, convolutions.convolution),
    "DEPTHWISE_CONV_2D": _Entry("depthwise_conv.cc: Prepare", 4, convolutions.depthwise),
    "TRANSPOSE_CONV": _Entry("transpose_conv.cc: Prepare", 4, convolutions.transposed_convolution),
    "FULLY_CONNECTED": _Entry("fully_connected.cc: Prepare", 24, matrices.fully_connected),
    "BATCH_MATMUL": _Entry("batch_matmul.cc: Prepare", 20, matrices.batch_matmul),
    "SVDF": _Entry("svdf.cc: CmsisNnPrepareSvdf", 4, after=matrices.svdf),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _Entry(
        "unidirectional_sequence_lstm.cc: UnidirectionalSequenceLstmPrepare", 224, matrices.lstm
    ),
    "AVERAGE_POOL_2D": _Entry("pooling.cc: AveragePrepare", 4, after=_average_pooling),
    "MAX_POOL_2D": _Entry("pooling.cc: MaxPrepare", 4),
    "SOFTMAX": _Entry("softmax.cc: Prepare", 8, matrices.softmax),
    "ADD": _Entry("add.cc: PrepareAdd", after=lambda core, call: call.require_symmetric(0, 1, OUT)),
    "MAXIMUM": _Entry("maximum_minimum.cc: EvalMaximum", after=movement.check_extremum),
    "MINIMUM": _Entry("maximum_minimum.cc: EvalMinimum", after=movement.check_extremum),
    **dict.fromkeys(("PAD", "PADV2"), _Entry("pad.cc: PadEvalInt8", after=movement.check_pad)),
    "TRANSPOSE": _Entry("transpose.cc: TransposeEvalInt8", after=movement.check_transpose),
}


def replacements(core: Core, reference: Mapping[str, Kernel]) -> dict[str, Kernel]:
    return {op: _replacement(core, entry, reference[op]) for op, entry in _ENTRIES.items()}


def _replacement(core: Core, entry: _Entry, reference: Kernel) -> Kernel:
    kernel = reference._replace(follows=f"cmsis_nn/{entry.follows}", state=reference.state + entry.more_state)
    if entry.instead:
        return followed_by(kernel._replace(prepare=None), entry.instead, core)
    return followed_by(kernel, entry.after, core) if entry.after else kernel
