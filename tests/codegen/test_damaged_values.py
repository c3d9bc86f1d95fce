"""Whatever is wrong with an operator that works on values, it is refused or gives layers that can be written."""

import random
from dataclasses import replace

import pytest

from engine.codegen import library, literals
from engine.ops.operator import Quantization
from engine.runtimes.compiled.layer import UnsupportedError
from engine.runtimes.compiled.layers.table import BUILDERS
from tests.codegen import test_activations, test_arithmetic, test_recurrent, test_softmax
from tests.codegen.drafts import TYPES
from tests.codegen.every_value import EveryValue
from tests.codegen.running import plan_of

NUMBERS = (0.0, -1.0, 1e-45, 1e-20, 1e-7, 1.0, 300.0, 1e20, 3e38, float("inf"), float("nan"))


def sound_operators(dtype):
    draft = EveryValue()
    for op in (*test_activations.IN_MICRO[dtype], *test_activations.ONLY_IN_LITERT[dtype]):
        test_activations.add_function(draft, op, dtype, 1)
    for op in (*test_arithmetic.FUSING, "SQUARED_DIFFERENCE", "MAXIMUM", "PRELU", "ADD_N"):
        test_arithmetic.add_pair(draft, op, *(draft.input((2, 3), dtype) for _ in range(2)))
    for form in test_softmax.FORMS:
        test_softmax.add_softmax(draft, form, draft.input((2, 3), dtype))
    for op in ("QUANTIZE", "DEQUANTIZE", "CAST"):
        draft.result(op, [draft.input((2, 3), dtype)], (2, 3), "float32" if op == "DEQUANTIZE" else "int8")
    test_recurrent.add_svdf(draft, dtype)
    test_recurrent.add_lstm(draft, dtype)
    return plan_of(draft.file()).runtime.networks[0].operators


def damaged_operand(choose, operand):
    scaled = {"quantization": Quantization((choose(NUMBERS),), (choose((operand.zero_point,) * 5 + (77, 2**40)),))}
    shape = choose(((), (0,), (1, 1, 1), (3, 2), (*operand.shape, 1), operand.shape[1:], (2, 0, 3)))
    dtype = choose(("int8", "uint8", "int16", "int32", "int64", "float16", "float32", "bool", "string"))
    forms = ({"shape": shape, "data": None}, {"dtype": dtype, "data": None}, {"quantization": None})
    return replace(operand, **choose((scaled, scaled, scaled, *forms, {"is_packed": True})))


def damaged(choose, operator):
    inputs, position = list(operator.inputs), choose([at for at, each in enumerate(operator.inputs) if each])
    inputs[position] = damaged_operand(choose, inputs[position])
    options = {name: choose(NUMBERS) if type(value) is float else value for name, value in operator.options.items()}
    outputs = (damaged_operand(choose, operator.output),)
    changes = (
        {"inputs": tuple(inputs)},
        {"outputs": outputs},
        {"inputs": tuple(inputs), "outputs": outputs},
        {"inputs": operator.inputs[:position]},
        {"options": options},
    )
    return replace(operator, **choose(changes))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", TYPES)
def test_damage_is_refused_or_harmless(dtype, tries=60):
    choose, outcomes = random.Random(0).choice, set()
    for operator in sound_operators(dtype) * tries:
        try:
            (layer,) = BUILDERS[operator.kind](damaged(choose, operator))
        except UnsupportedError:
            outcomes.add("refused")
            continue
        outcomes.add("built")
        for call in layer.calls:
            assert literals.struct("settings", library.settings_struct(call.kernel), call.settings)
    assert outcomes == {"refused", "built"}
