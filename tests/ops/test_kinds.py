from onnxruntime.capi._pybind_state import get_all_operator_schema

from engine.formats.tflite.schema import OPERATOR_NAMES
from engine.ops import kinds


def families(prefix):
    return set().union(*(names for family, names in vars(kinds).items() if family.startswith(prefix)))


def test_no_name_is_misspelt():
    assert families("TFLITE_") <= set(OPERATOR_NAMES.values())
    assert families("ONNX_") <= {f"{each.domain}.{each.name}".lstrip(".") for each in get_all_operator_schema()}


def test_no_operator_is_of_two_families():
    unary, broadcasting = kinds.TFLITE_UNARY | kinds.ONNX_UNARY, kinds.TFLITE_BROADCASTING | kinds.ONNX_BROADCASTING
    apart = unary, broadcasting, kinds.RESHAPING, kinds.TFLITE_REDUCTIONS, kinds.ONNX_REDUCTIONS, kinds.TFLITE_POOLS
    assert sum(map(len, apart)) == len(set().union(*apart))
