"""About how many instructions one run of a model takes, and how much code a kernel adds to the firmware.

Each loop of a kernel has a rate, fitted to what operators took on an emulated Cortex-M. Caches and slow memory are not
counted, so the figures compare two models and tell no time.
"""

from collections.abc import Iterable, Mapping

from engine.formats.tflite.file import ModelFile
from engine.formats.tflite.operators import operator_among
from engine.ops.kinds import TFLITE_ELEMENT_WISE, TFLITE_REDUCTIONS, TFLITE_RESHAPING, named
from engine.ops.operator import Operator
from engine.runtimes.tflm.instructions.loops import loops_of
from engine.runtimes.tflm.instructions.rates import RATES

# No emulator counts the vector instructions of these chips. They are as wide as Helium's, whose rates stand in.
_STAND_INS = {"esp32s3": "cmsis-nn-mve", "esp32p4": "cmsis-nn-mve"}

_UNMEASURED = {"call": 300, "result": 30}  # about what an element-wise kernel takes
_SIMPLE = (
    TFLITE_ELEMENT_WISE
    | TFLITE_RESHAPING
    | TFLITE_REDUCTIONS
    | named("ARG_MAX ARG_MIN PACK PADV2 SHAPE SPLIT SPLIT_V UNPACK")
)
_MOST_GUESSED = 0.1
_CODE_BYTES = {
    "ADD": 9_900,
    "CONCATENATION": 5_300,
    "DYNAMIC_UPDATE_SLICE": 3_000,
    "PAD": 4_800,
    "SLICE": 3_600,
    "STRIDED_SLICE": 13_500,
}


def instructions_of(file: ModelFile, kernels: str) -> float:
    """Those of the main subgraph."""
    operators = (operator_among(each, file.tensors) for each in file.subgraphs[0].operators)
    return sum(_instructions(each, _STAND_INS.get(kernels, kernels)) for each in operators)


def is_covered(file: ModelFile, kernels: str) -> bool:
    """Whether the operators without a rate are all simple, and take too little to spoil the sum."""
    guessed = 0.0
    for operator in (operator_among(each, file.tensors) for each in file.subgraphs[0].operators):
        if _rates(kernels, loops_of(operator)[0], "int8") is _UNMEASURED:
            if operator.is_custom or operator.kind not in _SIMPLE:
                return False
            guessed += _instructions(operator, kernels)
    return not guessed or guessed <= _MOST_GUESSED * instructions_of(file, kernels)


def code_bytes(ops: Iterable[str]) -> int:
    """For the operators that a rewrite adds."""
    return sum(_CODE_BYTES[op] for op in ops)


def _instructions(operator: Operator, kernels: str) -> float:
    method, turns = loops_of(operator)
    rates = _rates(kernels, method, operator.output.dtype if operator.outputs else "int8")
    return sum(rate * turns.get(loop, 0) for loop, rate in rates.items())


def _rates(kernels: str, method: str, dtype: str) -> Mapping[str, float]:
    """A library lists only what it does otherwise than the reference. Floats never take its methods for integers."""
    keys = ((kernels, dtype), ("reference", dtype), ("reference", "int8"))
    found = (RATES[library].get((name, own)) for name in (method, method.partition(" ")[0]) for library, own in keys)
    return next(filter(None, found), _UNMEASURED)
