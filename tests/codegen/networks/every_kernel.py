"""One small model whose code has every kernel, for each type that the recipes reach."""

from functools import cache

import numpy as np

from engine.formats.tflite.editor import write_file
from engine.formats.tflite.file import ABSENT, read_file
from engine.formats.tflite.graph import translate
from engine.formats.tflite.network import networks
from engine.runtimes.compiled.chain import chain_of
from engine.runtimes.compiled.fast.table import tuned
from engine.runtimes.compiled.kernel_sets import KERNEL_SETS
from engine.runtimes.compiled.layer import Routine
from engine.runtimes.compiled.simplify.simplify import simplified
from tests.codegen.drafts import TYPES
from tests.codegen.networks.generate import RECIPES
from tests.codegen.networks.network import RandomNetwork

_TRIES = 3  # of each recipe with each type
_OF_SEQUENCES = ("CONV_2D", "PRELU")  # which have forms of their own for a longer input


def kernels_of(layers):
    """Of both forms, with the names of their routines."""
    calls = [call for layer in layers for call in (*layer.calls, *(layer.fast.calls if layer.fast else ()))]
    routines = (each for call in calls for each in call.arguments if isinstance(each, Routine))
    return {call.kernel for call in calls} | {each.name for each in routines}


def _side_by_side(parts):
    """The file, and the part that each operator belongs to. A part comes out the same among any others."""
    d, owners = RandomNetwork(0, "int8"), []
    for part in parts:
        op, d.dtype, attempt = part
        d.random.seed(str(part))
        d.numbers = np.random.default_rng(attempt)
        RECIPES[op](d, op, d.new_input((1, 6, 4, 2) if attempt < _TRIES else (1, 40, 1, 8), d.dtype))
        owners += [part] * (len(d.operators) - len(owners))
    file = d.file()
    return write_file(file), [None] * (len(file.subgraphs[0].operators) - len(owners)) + owners


@cache
def every_kernel(only_integers=False, kernels="portable"):
    """The bytes of the file. It has only the parts that bring a new kernel."""
    parts = [(op, dtype, n) for n in range(_TRIES) for op in RECIPES for dtype in TYPES]
    parts += [(op, "int8", n) for n in range(_TRIES, 3 * _TRIES) for op in _OF_SEQUENCES]
    content, owners = _side_by_side(parts)
    file = read_file(content)
    translation, first_user = translate(file), {}
    with_floats = {
        owner
        for owner, operator in zip(owners, file.subgraphs[0].operators, strict=True)
        if any(file.tensors[each].dtype == "float32" for each in operator.inputs + operator.outputs if each != ABSENT)
    }
    chain = chain_of(simplified(networks(file, translation)), input_by_rows=False)
    for layer in tuned(chain, KERNEL_SETS[kernels]).layers:
        place = translation.operator_index.get(layer.operator.name)
        if place and not (only_integers and owners[place[1]] in with_floats):
            first_user = dict.fromkeys(kernels_of([layer]), owners[place[1]]) | first_user
    return _side_by_side(sorted(set(first_user.values()) - {None}))[0]
