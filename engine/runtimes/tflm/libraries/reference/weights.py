"""What the layers need of their weights, biases and options, with any library."""

from math import prod

from engine.runtimes.tflm.kernel import OUT, KernelCall, KernelRefusalError, refuse_defect, require
from engine.runtimes.tflm.libraries.reference.arithmetic import FLOAT, check_activation
from engine.runtimes.tflm.libraries.reference.scales import RECALIBRATE
from engine.runtimes.tflm.records import is_constant, scale_count

ADD_A_BIAS = "give it a bias of zeros"
INT32 = 2  # the schema's TensorType

_LARGEST_WIDE_MULTIPLIER = 128


def check_convolution(call: KernelCall) -> None:
    channels, (filters, _, _, filter_channels) = call.shape(0, 4)[3], call.shape(1, 4)
    groups, rest = divmod(channels, filter_channels)
    require(not rest, f"has {channels} input channels, which its filters of {filter_channels} do not divide")
    require(filters % groups == 0, f"has {filters} filters, which its {groups} groups do not divide")
    _check_filters(call, 0, 0, 2, "int64 int32")


def check_depthwise(call: KernelCall) -> None:
    channels, filters, multiplier = call.shape(0, 4)[3], call.shape(1, 4)[3], call.option("depth_multiplier")
    refuse_defect(
        multiplier * channels != filters,
        f"goes wrong, because it trusts a depth multiplier of {multiplier}, although {channels} channels become "
        f"{filters}",
        "convert the model again, or store the true multiplier",
    )
    _check_filters(call, 0, 3, 2, "int64")
    refuse_defect(
        len(call.operator.inputs) == 3 and not call.optional(2),
        "stops the program, because it takes its absent bias for present",
        ADD_A_BIAS,
    )
    if call[0].dtype == FLOAT:  # no library has a kernel of its own for that
        require_depthwise_bias(call)


def require_depthwise_bias(call: KernelCall) -> None:
    """The reference kernel asserts the length of the bias, and an absent one counts as one element."""
    refuse_defect(
        not call.optional(2) and call[1].shape[3] > 1, "stops the program, because it has no bias", ADD_A_BIAS
    )


def check_transposed_convolution(call: KernelCall) -> None:
    require(call.shape(2, 4)[3] == call.shape(1, 4)[3], "needs as many channels in its filters as in its input")
    call.shape(OUT, 4)
    _check_filters(call, 2, 0, 3, "int64 int16")


def _check_filters(call: KernelCall, source: int, channel_axis: int, bias: int, wide_biases: str) -> None:
    channels = call[1].shape[channel_axis]
    require(call.windows, "needs positive strides and dilations")
    call.require_symmetric(source, OUT)
    _check_weights(call, source, channels)
    _check_bias(call, source, bias, channels, wide_biases)
    check_activation(call)


def check_dense(call: KernelCall) -> None:
    shape = call[1].shape
    require(len(shape) >= 2 and min(shape) > 0, "needs a matrix of weights")
    if prod(call[0].shape) % shape[-1]:
        raise KernelRefusalError(f"needs an input that divides into rows of {shape[-1]}{call.shape_cure}")
    refuse_defect(
        call.option("weights_format"),
        "gives wrong results, because it ignores that its weights are shuffled",
        "convert the model with the default format of weights",
    )
    _check_weights(call, 0, shape[-2])
    _check_bias(call, 0, 2, shape[-2], "int64 int32")
    check_activation(call)


def _check_weights(call: KernelCall, source: int, channels: int) -> None:
    weights = call[1]
    if call[source].dtype == FLOAT:
        return
    call.require_one_scale(source, OUT)
    quantization, count = weights.quantization, scale_count(weights)
    require(quantization and count in (1, channels), "needs one scale for its weights, or one for each channel")
    if quantization and count > 1:
        is_along = weights.shape[quantization.axis :][:1] == (count,)
        require(is_along, "has scales that do not match the quantized dimension of its weights")
    refuse_defect(
        quantization and any(quantization.zero_point),
        "goes wrong, because its weights have a zero point other than 0",
        "convert the model with TensorFlow 2, which quantizes weights symmetrically"
        if is_constant(weights)
        else "use BATCH_MATMUL for a product of two activations",
    )


def _check_bias(call: KernelCall, source: int, operand: int, channels: int, wide_types: str) -> None:
    """Most kernels do not look at the type of the bias. `wide_types` are those for an int16 input."""
    if bias := call.optional(operand):
        call.require_type(operand, {"int8": "int32", "int16": wide_types}.get(call[source].dtype, FLOAT))
        require(prod(bias.shape) == channels, f"needs a bias of {channels} elements, not {prod(bias.shape)}")


def check_wide_multipliers(call: KernelCall, source: int = 0) -> None:
    """MultiplyByQuantizedMultiplier for the 64-bit sums of the reference kernels for int16."""
    if call[source].dtype == "int16" and call[1].quantization and call.scaling(OUT)[0] > 0:
        refuse_defect(
            call.scaling(source)[0] * max(call[1].quantization.scale)
            >= _LARGEST_WIDE_MULTIPLIER * call.scaling(OUT)[0],
            f"stops the program, because its inputs' scales multiply to {_LARGEST_WIDE_MULTIPLIER} times its output's "
            "or more",
            RECALIBRATE,
        )


def sums_in_64_bits(call: KernelCall) -> bool:
    """CONV_2D and FULLY_CONNECTED add up in the type of their bias."""
    bias = call.optional(2)
    return bias.dtype != "int32" if bias else call.option("quantized_bias_type") != INT32
