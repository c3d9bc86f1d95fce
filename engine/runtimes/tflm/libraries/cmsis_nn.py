"""Arm's CMSIS-NN on a core with the DSP extension, built with GCC and KERNELS_OPTIMIZED_FOR_SPEED.

The kernels are those in tensorflow/lite/micro/kernels/cmsis_nn. They are the same for every core, and ask CMSIS-NN for
the size of each buffer; `BufferSizes` holds one core's answers.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from engine.base.units import align_up
from engine.runtimes.tflm.kernel import OUT, Kernel, KernelCall, refuse_defect, require
from engine.runtimes.tflm.libraries.reference import REFERENCE, arithmetic, layers, movement, recurrent
from engine.runtimes.tflm.libraries.reference.layers import ConvolutionShape, convolution_shape
from engine.runtimes.tflm.libraries.snapshots import by_date
from engine.runtimes.tflm.library import Library
from engine.runtimes.tflm.records import WORD, is_constant, scale_count

VERSION = f"{REFERENCE.version}, CMSIS-NN 4ab83cc3"
_REVERSED_ABOVE_CHANNELS = 16  # REVERSE_TCOL_EFFICIENT_THRESHOLD


class BufferSizes(NamedTuple):
    columns: Callable[[ConvolutionShape], int]  # arm_convolve_s8_get_buffer_size
    convolution: Callable[[ConvolutionShape], int]  # arm_convolve_wrapper_s8_get_buffer_size
    convolution_int16: Callable[[ConvolutionShape], int]  # arm_convolve_wrapper_s16_get_buffer_size
    depthwise: Callable[[ConvolutionShape], int]  # arm_depthwise_conv_wrapper_s8_get_buffer_size
    depthwise_int4: Callable[[ConvolutionShape], int]  # arm_depthwise_conv_wrapper_s4_get_buffer_size
    pooling_per_channel: int  # arm_avgpool_s8_get_buffer_size, arm_avgpool_s16_get_buffer_size
    sum_per_row: int  # arm_fully_connected_s8_get_buffer_size, arm_svdf_s8_get_buffer_size


def is_pointwise(shape: ConvolutionShape) -> bool:
    """arm_nn_is_convolve_1x1."""
    return shape.taps == 1 and not shape.is_dilated and shape.input_channels == shape.filter_channels


def is_plain_depthwise(shape: ConvolutionShape) -> bool:
    """Whether the optimised depthwise kernels apply."""
    return shape.input_channels == shape.output_channels and shape.batch == 1 and not shape.is_dilated


def _request(requests: list[int], size: int) -> None:
    if size:
        requests.append(size)


def _keep_multipliers(call: KernelCall, channel_axis: int) -> None:
    if call[0].dtype == "float32":
        call.require_type(1, "float32")
    else:
        layers.keep_multipliers(call, channel_axis)
        call.require_symmetric(0, OUT)


def _convolution(sizes: BufferSizes, call: KernelCall) -> None:
    """int4 weights get the buffer of int8 ones."""
    shape = convolution_shape(call)
    _keep_multipliers(call, 0)
    if call[0].dtype != "float32":
        _request(call.scratch, (sizes.convolution if call[0].dtype == "int8" else sizes.convolution_int16)(shape))


def _depthwise(sizes: BufferSizes, call: KernelCall) -> None:
    _keep_multipliers(call, 3)
    if call[0].dtype == "int8":
        size = sizes.depthwise if call[1].dtype == "int8" else sizes.depthwise_int4
        _request(call.scratch, size(convolution_shape(call)))


def _transposed_convolution(sizes: BufferSizes, call: KernelCall) -> None:
    """arm_transpose_conv_s8_get_buffer_size and arm_transpose_conv_s8_get_reverse_conv_buffer_size."""
    layers.transposed_convolution(call, sums_int8=False)
    if call[2].dtype != "int8":
        return
    shape = convolution_shape(call, source=2)
    height, width = shape.height, shape.width
    if max(height.stride, width.stride) <= 2 and shape.input_channels > _REVERSED_ABOVE_CHANNELS:
        call.scratch += [sizes.columns(shape), shape.input_channels * shape.taps * shape.output_channels]
    else:
        row = (width.input - 1) * width.stride + max(width.filter, height.stride)  # the height's, as in the library
        # The second request is made although it is empty, and so costs its records.
        call.scratch += [WORD * row * shape.output_channels * max(height.filter, height.stride), 0]
        top_padding = max(0, (height.input - 1) * height.stride + height.filter - height.output) // 2
        if width.stride > max(width.filter, height.stride):
            refuse_defect(True, "writes past the scratch that it asks for, because its stride is wider than its filter")
        elif top_padding % height.stride:
            refuse_defect(True, "gives wrong results, because its padding is not a multiple of its stride")
        elif top_padding > height.input * height.stride:
            refuse_defect(True, "gives wrong results, because its input has too few rows for its padding")


def _fully_connected(sizes: BufferSizes, call: KernelCall) -> None:
    layers.keep_dense_multipliers(call)
    call.require_symmetric(0, OUT)
    weights, bias, result = call[1], call.optional(2), call[OUT].shape
    require(weights.shape and result, "needs dimensions in its weights and its output")
    is_per_channel = scale_count(weights) > 1
    require(call[0].dtype != "int16" or not is_per_channel, "takes only one scale for the weights of an int16 input")
    if (call[0].dtype, weights.dtype) != ("int8", "int8"):
        return
    if len(result) > 2 and weights.shape[-1] % 4 == 0:  # it runs as a 1x1 convolution, with multipliers per channel
        _request(call.scratch, 0 if is_per_channel else 2 * WORD * result[-1])
    else:
        is_fixed = is_constant(weights) and (bias is None or is_constant(bias))
        _request(call.persistent if is_fixed else call.scratch, sizes.sum_per_row * result[-1])


def _batch_matmul(sizes: BufferSizes, call: KernelCall) -> None:
    layers.batch_matmul(call, most_dimensions=4)
    if call[0].dtype == "int8":
        _request(call.scratch, sizes.sum_per_row * call[OUT].shape[-1])


def _average_pooling(sizes: BufferSizes, call: KernelCall) -> None:
    call.open(0, OUT)
    layers.pooling(call)
    if call[0].dtype != "float32":
        _request(call.scratch, sizes.pooling_per_channel * call.shape(0, 4)[3])


def _svdf(sizes: BufferSizes, call: KernelCall) -> None:
    recurrent.svdf(call)
    if call[0].dtype == "int8" and sizes.sum_per_row:
        call.require_constant(1, "feature weights")
        call.persistent.append(sizes.sum_per_row * call[1].shape[0])


def _lstm(call: KernelCall) -> None:
    dtype = call[0].dtype
    recurrent.lstm(call, buffers=4 if dtype == "float32" else 3)
    for operand in (*recurrent.LSTM_WEIGHTS, *recurrent.LSTM_BIASES):
        call.require_constant(operand, "weights and biases")
    if dtype != "float32":  # the sums of the rows of each matrix
        units = call.shape(1, 2)[0]
        call.persistent += [units * (4 if dtype == "int8" else 8)] * len(recurrent.LSTM_WEIGHTS)


def _add(call: KernelCall) -> None:
    arithmetic.add(call)
    call.require_symmetric(0, 1, OUT)


def _transpose(call: KernelCall) -> None:
    movement.transpose(call)
    if call[0].dtype == "int8":
        call.require_rank(0, 0, 4)


def _extremum(call: KernelCall) -> None:
    """arm_maximum_s8 and arm_minimum_s8 advance twice for each row in an input that has one value per row."""
    shapes = [(1, 1, 1, *call[operand].shape)[-3:] for operand in (0, 1)]
    has_value_per_row = any(rows > 1 and columns * channels == 1 for rows, columns, channels in shapes)
    if call[OUT].dtype == "int8" and has_value_per_row and any(columns > 1 for _, columns, _ in shapes):
        refuse_defect(True, "gives wrong results, because it reads past an input that has one value for each row")


def kernels_with(sizes: BufferSizes) -> dict[str, Kernel]:
    """MUL and PAD have kernels here too, which need what the reference kernels do."""
    own: dict[str, tuple[str, int, Callable[[KernelCall], None]]] = {
        "CONV_2D": ("conv.cc: Prepare", 60, partial(_convolution, sizes)),
        "DEPTHWISE_CONV_2D": ("depthwise_conv.cc: Prepare", 60, partial(_depthwise, sizes)),
        "TRANSPOSE_CONV": ("transpose_conv.cc: Prepare", 76, partial(_transposed_convolution, sizes)),
        "FULLY_CONNECTED": ("fully_connected.cc: Prepare", 72, partial(_fully_connected, sizes)),
        "BATCH_MATMUL": ("batch_matmul.cc: Prepare", 36, partial(_batch_matmul, sizes)),
        "AVERAGE_POOL_2D": ("pooling.cc: AveragePrepare", 36, partial(_average_pooling, sizes)),
        "MAX_POOL_2D": ("pooling.cc: MaxPrepare", 36, layers.pooling),
        "SOFTMAX": ("softmax.cc: Prepare", 64, arithmetic.softmax),
        "SVDF": ("svdf.cc: CmsisNnPrepareSvdf", 40, partial(_svdf, sizes)),
        "UNIDIRECTIONAL_SEQUENCE_LSTM": (
            "unidirectional_sequence_lstm.cc: UnidirectionalSequenceLstmPrepare",
            912,
            _lstm,
        ),
        "ADD": ("add.cc: PrepareAdd", 60, _add),
        "MAXIMUM": ("maximum_minimum.cc: EvalMaximum", 0, _extremum),
        "MINIMUM": ("maximum_minimum.cc: EvalMinimum", 0, _extremum),
        "TRANSPOSE": ("transpose.cc: TransposeEvalInt8", 0, _transpose),
    }
    return dict(REFERENCE.kernels) | {
        op: REFERENCE.kernels[op]._replace(follows=f"cmsis_nn/{follows}", state=state, prepare=prepare)
        for op, (follows, state, prepare) in own.items()
    }


def _columns(shape: ConvolutionShape) -> int:
    """Two columns of input patches, widened to int16."""
    return 2 * 2 * align_up(shape.taps * shape.input_channels, 4)


def _depthwise_patch(shape: ConvolutionShape) -> int:
    return 2 * shape.taps * shape.input_channels if is_plain_depthwise(shape) else 0


def _depthwise_int8(shape: ConvolutionShape) -> int:
    has_own_kernel = all(axis.filter == 3 and axis.padding <= 1 for axis in (shape.height, shape.width))
    return 0 if has_own_kernel else _depthwise_patch(shape)


_DSP = BufferSizes(
    columns=_columns,
    convolution=lambda shape: 0 if is_pointwise(shape) else _columns(shape),
    convolution_int16=lambda shape: 2 * 2 * shape.taps * shape.input_channels,
    depthwise=_depthwise_int8,
    depthwise_int4=_depthwise_patch,
    pooling_per_channel=WORD,
    sum_per_row=0,
)

CMSIS_NN = Library(
    title="CMSIS-NN on Cortex-M4, M7 or M33",
    version=VERSION,
    kernels=kernels_with(_DSP),
    # arm_elementwise_add and arm_elementwise_mul load a group of elements before they store the same group.
    in_place=REFERENCE.in_place,
)
RELEASES = by_date(lambda day: CMSIS_NN, ())
