"""The methods of MicroMutableOpResolver, with which firmware registers each operator that its model uses."""

from engine.formats.tflite.file import FileOperator
from engine.formats.tflite.schema import OPERATOR_NAMES
from engine.runtimes.tflm.libraries.reference import REFERENCE

_SIGNAL = (
    "Delay Energy FftAutoScale FilterBank FilterBankLog FilterBankSpectralSubtraction FilterBankSquareRoot Framer "
    "Irfft OverlapAdd PCAN Rfft Stacker Window"
)
_WITH_KERNEL = REFERENCE.kernels.keys() & OPERATOR_NAMES.values()
_BUILT_IN = {op: "Add" + op.title().replace("_", "") for op in _WITH_KERNEL} | {
    "BATCH_MATMUL": "AddBatchMatMul",
    "CUMSUM": "AddCumSum",
    "PADV2": "AddPadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "AddUnidirectionalSequenceLSTM",
}
_CUSTOM = {f"Signal{name}": f"Add{name}" for name in _SIGNAL.split()} | {
    "CIRCULAR_BUFFER": "AddCircularBuffer",
    "TFLM_DECODE": "AddDecode",
    "TFLite_Detection_PostProcess": "AddDetectionPostprocess",
    "ethos-u": "AddEthosU",
}


def resolver_method(operator: FileOperator) -> str | None:
    """None if the runtime comes with no kernel for it."""
    return (_CUSTOM if operator.is_custom else _BUILT_IN).get(operator.op)
