"""Layers that keep their state in variable tensors."""

from math import log2, prod

from engine.runtimes.tflm.kernel import OUT, Kernel, KernelCall, refuse_defect, require
from engine.runtimes.tflm.libraries.reference.arithmetic import COMMON, FLOAT, FLOAT_INT8
from engine.runtimes.tflm.libraries.reference.scales import RECALIBRATE, is_alike
from engine.runtimes.tflm.libraries.reference.weights import ADD_A_BIAS
from engine.runtimes.tflm.records import ELEMENT_BYTES, WORD, scale_count

LSTM_WEIGHTS = range(1, 9)
LSTM_BIASES = range(12, 16)
LSTM_HIDDEN, LSTM_CELL = 18, 19
_LSTM_EXTRAS = (9, 10, 11, 16, 17, 20, 21, 22, 23)  # peepholes, projection, layer normalisation
_TANH = 4  # the schema's ActivationFunctionType
_BIAS_TYPES = {"float32": "float32", "int8": "int32", "int16": "int64"}  # by the input's type


def svdf(call: KernelCall) -> None:
    batch, filters, rank = call.shape(0, 2)[0], call.shape(1, 2)[0], call.option("rank")
    require(rank > 0 and filters % rank == 0, "needs a rank that divides its number of filters")
    require(call[4].is_variable, "needs a variable tensor for its state")
    is_float = call[0].dtype == FLOAT
    for operand in (2, 4):
        call.require_type(operand, FLOAT if is_float else "int8 int16")
    call.scratch.append(WORD * batch * filters)
    if not is_float:
        call.scratch.append(WORD * batch * filters // rank)


def _check_svdf(call: KernelCall) -> None:
    (batch, depth), filters, memory = call[0].shape, call[1].shape[0], call.shape(2, 2)[1]
    units = filters // call.option("rank")
    for operand, shape in ((1, (filters, depth)), (2, (filters, memory)), (4, (batch, memory * filters))):
        call.require_shape(operand, shape)
    call.require_output_shape((batch, units))
    call.require_type(4, call[2].dtype)
    refuse_defect(not call.optional(3), "stops the program, because it takes its absent bias for present", ADD_A_BIAS)
    call.require_type(3, _BIAS_TYPES[call[0].dtype])
    call.require_shape(3, (units,))
    if call[0].dtype != FLOAT:
        error = abs(call.scaling(3)[0] - call.scaling(4)[0] * call.scaling(2)[0])
        require(error < 1e-5, "needs a bias scale that is the state's times the time weights'")


def lstm(call: KernelCall, buffers: int = 4) -> None:
    call.open_inputs()
    require(len(call.operator.inputs) == 24, "needs all 24 inputs")
    require(not any(map(call.optional, _LSTM_EXTRAS)), "takes no peepholes, projection or layer normalisation")
    require(all(map(call.optional, (*LSTM_WEIGHTS, *LSTM_BIASES))), "needs weights and a bias for all four gates")
    require(call[LSTM_HIDDEN].is_variable and call[LSTM_CELL].is_variable, "needs variable tensors for its state")
    is_float = call[0].dtype == FLOAT
    call.require_type(1, FLOAT if is_float else "int8")
    call.require_type(LSTM_CELL, FLOAT if is_float else "int16")
    call.scratch += [prod(call[LSTM_CELL].shape) * ELEMENT_BYTES[call[LSTM_CELL].dtype]] * buffers


def _reference_lstm(call: KernelCall) -> None:
    """The gates take their sums with 12 bits after the point, and MultiplyByQuantizedMultiplier fewer than 8 more."""
    lstm(call)
    if call[0].dtype == "int16":
        steps = (call.scaling(0 if each <= 4 else LSTM_HIDDEN)[0] * call.scaling(each)[0] for each in LSTM_WEIGHTS)
        refuse_defect(max(steps) >= 2**-5, "stops the program, because its scales are too large", RECALIBRATE)


def _check_lstm(call: KernelCall) -> None:
    (first, second, depth), units = call.shape(0, 3), call.shape(LSTM_HIDDEN, 2)[1]
    for operand in LSTM_WEIGHTS:
        call.require_type(operand, call[1].dtype)
        call.require_shape(operand, (units, depth if operand <= 4 else units))
    for operand in LSTM_BIASES:
        call.require_type(operand, _BIAS_TYPES[call[0].dtype])
        call.require_shape(operand, (units,))
    batch = second if call.option("time_major") else first
    for operand in (LSTM_HIDDEN, LSTM_CELL):
        require(prod(call[operand].shape) == batch * units, f"needs a state of {batch} times {units} elements")
    call.require_output_shape((first, second, units))
    refuse_defect(
        call.option("fused_activation_function") != _TANH,
        "goes wrong with any activation but TANH",
        "use TANH, or unroll the layer",
    )
    if call[0].dtype != FLOAT:
        _check_lstm_scales(call)


def _check_lstm_scales(call: KernelCall) -> None:
    require(all(scale_count(call[each]) == 1 for each in LSTM_WEIGHTS), "needs one scale for each matrix of weights")
    require(not any(call.scaling(each)[1] for each in LSTM_WEIGHTS), "needs the zero point 0 in its weights")
    call.require_one_scale(0, LSTM_HIDDEN, LSTM_CELL)
    power = log2(call.scaling(LSTM_CELL)[0])
    require(abs(power - round(power)) < 1e-3, "needs a power of two for the scale of its cell state")
    require(is_alike(call.scaling(LSTM_HIDDEN), call.scaling(OUT)), "needs its output quantized like its hidden state")


KERNELS = {
    "SVDF": Kernel("svdf_common.cc: PrepareSvdf", FLOAT_INT8, (0, 1, OUT), (0, 1, 2, 3, 4, OUT), 36, svdf, _check_svdf),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Kernel(
        "unidirectional_sequence_lstm.cc: UnidirectionalSequenceLstmPrepare",
        COMMON,
        typed=(0, LSTM_HIDDEN, OUT),
        opens=(OUT,),
        state=688,
        prepare=_reference_lstm,
        check=_check_lstm,
    ),
}
