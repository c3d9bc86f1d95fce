import random
from contextlib import suppress

import numpy as np
import pytest

from engine.base.errors import InputError
from engine.formats.tflite.graph import translate
from engine.formats.tflite.network import networks
from engine.runtimes.compiled.chain import NotCompilableError, chain_of
from engine.runtimes.compiled.simplify.simplify import simplified
from tests.codegen.test_movement import IN_LITERT, chains, lookups
from tests.runtimes.compiled.simplify.test_constants import arithmetic_on_constants, computed_shapes
from tests.runtimes.compiled.simplify.test_padding import dilated
from tests.runtimes.compiled.simplify.test_state import shuffled_accesses
from tests.runtimes.compiled.simplify.test_transposes import tangle

NUMBERS = (0, 0, 1, 1, -1, 2, 3, -5, 100, 2**31 - 1, -(2**31))
MODELS = {
    "moves": lambda seed: chains(seed, "int8", IN_LITERT[seed % 4 :: 4], 2, seed % 3 == 0),
    "lookups": lambda _: lookups("int32")[0],
    "constants": lambda _: arithmetic_on_constants(),
    "shapes": lambda _: computed_shapes(),
    "dilations": lambda _: dilated(),
    "state": shuffled_accesses,
    "transposes": tangle,
}


def damaged_tensor(tensor, chance):
    if tensor.data and tensor.dtype == "int32" and not len(tensor.data) % 4 and chance.random() < 0.7:
        values = np.frombuffer(tensor.data, "<i4").copy()
        values[chance.randrange(len(values))] = chance.choice(NUMBERS)
        return tensor._replace(data=values.tobytes())
    shape = tensor.shape
    return tensor._replace(
        **chance.choice(
            [
                *({"shape": each} for each in ((), shape[1:], shape[::-1], (*shape, 1), (*shape[1:], 0), (2, *shape))),
                {"dtype": chance.choice(["float32", "int8", "int32", "uint32", "bool", "int4", "float16", "bfloat16"])},
                {"is_variable": True},
                {"quantization": None},
                {"data": None},
            ]
        )
    )


def damaged_operator(operator, chance, tensors):
    keys = [key for key, value in operator.options.items() if isinstance(value, int)]
    if keys and not operator.callees and chance.random() < 0.4:  # the reader of files checks those
        return operator._replace(options={**operator.options, chance.choice(keys): chance.choice(NUMBERS)})
    side = chance.choice(["inputs", "inputs", "outputs"])
    ends = list(getattr(operator, side))
    at, other = chance.randint(0, len(ends)), chance.choice(tensors)
    ends[at : at + chance.randint(0, 2)] = chance.choice([[], [-1], [other]])
    return operator._replace(**{side: tuple(ends)})


def damaged(file, chance):
    tensors, operators = list(file.tensors), list(file.subgraphs[0].operators)
    for _ in range(chance.randint(1, 4)):
        if chance.random() < 0.7:
            at = chance.randrange(len(tensors))
            tensors[at] = damaged_tensor(tensors[at], chance)
        else:
            at = chance.randrange(len(operators))
            operators[at] = damaged_operator(operators[at], chance, file.tensor_range(0))
    main = file.subgraphs[0]._replace(operators=tuple(operators))
    return file._replace(tensors=tuple(tensors), subgraphs=(main, *file.subgraphs[1:]))


def compiles(file):
    with suppress(NotCompilableError, InputError):
        return bool(chain_of(simplified(networks(file, translate(file))), input_by_rows=False))
    return False


@pytest.mark.parametrize("kind", MODELS)
def test_a_damaged_model_compiles_or_is_refused(kind):
    file, chance = MODELS[kind](1), random.Random(0)
    assert compiles(file)
    assert False in {compiles(damaged(file, chance)) for _ in range(15)}
