"""fully_connected.cc, batch_matmul.cc, softmax.cc, svdf.cc and unidirectional_sequence_lstm.cc."""

from collections.abc import Iterator
from math import hypot, prod

from engine.runtimes.tflm.kernel import FORGETS_STATE, OUT, KernelCall, refuse_defect, require
from engine.runtimes.tflm.libraries.cmsis_nn.core import Core, request
from engine.runtimes.tflm.libraries.reference import arithmetic, layers, recurrent
from engine.runtimes.tflm.libraries.reference.weights import sums_in_64_bits
from engine.runtimes.tflm.records import WORD, is_constant, scale_count

_GATE_RANGE = 8  # of the sums in an LSTM, which are int16 with 12 bits after the point


def fully_connected(core: Core, call: KernelCall) -> None:
    layers.keep_dense_multipliers(call)
    call.require_symmetric(0, OUT)
    weights, bias, result = call[1], call.optional(2), call[OUT].shape
    require(weights.shape and result, "needs dimensions in its weights and its output")
    is_per_channel = scale_count(weights) > 1
    call.trips_assertion(not 2 <= len(result) <= 4, "it asserts that its output has two to four dimensions")
    if call[0].dtype == "int16":
        require(
            not is_per_channel,
            "takes only one scale for the weights of an int16 input; quantize dense layers per tensor",
        )
        way_out = "convert the model with int64 biases"
        refuse_defect(
            bias and bias.dtype != "int64", "gives wrong results, because it reads its bias as int64", way_out
        )
        refuse_defect(
            not bias and not sums_in_64_bits(call),
            "rounds otherwise than the reference kernel, because it sums in 64 bits where the model asks for 32",
            way_out,
        )
    elif (call[0].dtype, weights.dtype) != ("int8", "int8"):
        return
    elif runs_as_convolution(call):  # which takes multipliers for each channel
        request(call.scratch, 0 if is_per_channel else 2 * WORD * result[-1])
        call.trips_assertion(
            not is_per_channel and call.loading.scratch_requests < 4,
            "it asserts that four requests for scratch come before its own",
        )
    else:
        is_fixed = is_constant(weights) and (bias is None or is_constant(bias))
        request(call.persistent if is_fixed else call.scratch, core.sum_per_row * result[-1])


def runs_as_convolution(dense: KernelCall) -> bool:
    return len(dense[OUT].shape) > 2 and dense[1].shape[-1] % 4 == 0


def batch_matmul(core: Core, call: KernelCall) -> None:
    layers.batch_matmul(call, most_dimensions=4)
    if call[0].dtype == "int8":
        request(call.scratch, core.sum_per_row * call[OUT].shape[-1])


def softmax(core: Core, call: KernelCall) -> None:
    arithmetic.softmax(call)
    arithmetic.check_softmax_sum(call, "gives wrong results")
    refuse_defect(
        call[0].dtype == "int16" and call[0].shape[-1] == 1,
        "gives -1 for 1, because the result for a row of one value overflows int16",
        "remove the operator, whose result is constant",
    )


def svdf(core: Core, call: KernelCall) -> None:
    if call[0].dtype != "int8":
        return
    if core.sum_per_row:
        call.require_constant(1, "feature weights")
        call.persistent.append(core.sum_per_row * call[1].shape[0])
    way_out = "quantize its state and its time weights to int16, with the zero point 0"
    refuse_defect(call.scaling(4)[1], "gives wrong results, because it ignores the zero point of its state", way_out)
    refuse_defect(
        call[4].dtype == "int8" and _may_overflow_int8(call),
        "gives wrong results for large inputs, because its int8 state wraps around where it should saturate",
        way_out,
    )


def _may_overflow_int8(svdf: KernelCall) -> bool:
    """Whether any input takes a feature outside the range of the state."""
    (scale, zero_point), state_scale = svdf.scaling(0), svdf.scaling(4)[0]
    step = scale * svdf.scaling(1)[0]
    for row in _rows(svdf, 1):
        middle, swing = sum(row) * (-0.5 - zero_point), 127.5 * sum(map(abs, row))
        if (middle + swing) * step >= 127.49 * state_scale or (middle - swing) * step <= -128.49 * state_scale:
            return True
    return not is_constant(svdf[1])


def _rows(call: KernelCall, operand: int) -> Iterator[memoryview]:
    """Of a matrix of int8 weights; none unless it is constant."""
    weights, length = memoryview(call[operand].data or b"").cast("b"), call.shape(operand, 2)[1]
    return (weights[start : start + length] for start in range(0, len(weights), length))


def lstm(core: Core, call: KernelCall) -> None:
    dtype = call[0].dtype
    recurrent.lstm(call, buffers=4 if dtype == "float32" else 3)
    for operand in (*recurrent.LSTM_WEIGHTS, *recurrent.LSTM_BIASES):
        call.require_constant(operand, "weights and biases")
    if dtype == "float32":
        return
    units = call.shape(1, 2)[0]
    call.persistent += [units * (4 if dtype == "int8" else 8)] * len(recurrent.LSTM_WEIGHTS)  # each matrix's row sums
    refuse_defect(
        prod(call[OUT].shape) == prod(call[recurrent.LSTM_HIDDEN].shape),
        "gives wrong results from the second run on, because it takes one time step and forgets its state between runs",
        "give it the whole sequence at once, or keep it in float32",
    )
    refuse_defect(
        any(_saturates(call, operand) for operand in recurrent.LSTM_WEIGHTS[4:]),
        "gives other results than the reference kernel, which clips the sums of recurrent weights this large",
        "use the reference kernels, or keep it in float32",
    )
    call.caveats.append(FORGETS_STATE)


def _saturates(lstm: KernelCall, operand: int) -> bool:
    """Whether a row's sum leaves the gate's range within two standard deviations, for a hidden state of +1 and -1.

    The worst case alone would also refuse trained layers, whose state never takes the signs of a whole row.
    """
    scale = lstm.scaling(operand)[0]
    return any(
        2 * hypot(*row) * scale > _GATE_RANGE and sum(map(abs, row)) * scale > _GATE_RANGE
        for row in _rows(lstm, operand)
    )
