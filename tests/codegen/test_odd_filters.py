"""Filters, products, pools, reductions and resizes with extreme numbers, and with operands that do not fit."""

from contextlib import suppress
from math import inf, nan

import numpy as np
import pytest

from engine.base.processes import temporary_folder
from engine.deploy.compiled.executable import Executable
from engine.deploy.compiled.inputs import Run
from engine.deploy.compiled.reference_process import in_micro
from engine.formats.tflite.file import ABSENT, Quantization
from engine.formats.tflite.operators import operand_of, operator_of
from engine.runtimes.compiled.layer import UnsupportedError
from engine.runtimes.compiled.layers.table import BUILDERS
from tests.codegen.drafts import TYPES, RandomDraft
from tests.codegen.running import STRICT, code_of, plan_of
from tests.codegen.test_convolutions import convolutions, depthwise_convolutions, transposed_convolutions
from tests.codegen.test_pools import pools
from tests.codegen.test_products import dense_layers, matrix_products
from tests.codegen.test_reductions import extreme_indices, reductions
from tests.codegen.test_resizing import resizes

WEIGHTED = (convolutions, depthwise_convolutions, transposed_convolutions, dense_layers, matrix_products)
SANITIZED = ["gcc", *STRICT, "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def sanitized_outputs(plan, runs):
    with temporary_folder() as folder:
        executable = Executable(plan, *code_of(plan), folder, is_traced=False)
        executable.build(SANITIZED)
        return [trace.outputs for trace in executable.run(runs)]


def keep_compilable(d, most):
    """Leaves a sample of the operators that are not refused, and gives the share of those."""
    accepted = []
    for operator in d.operators:
        with suppress(UnsupportedError):
            BUILDERS[operator.op](operator_of(operator, lambda index: operand_of(d.tensors[index])))
            accepted.append(operator)
    share, d.operators = len(accepted) / len(d.operators), d.random.sample(accepted, min(most, len(accepted)))
    d.inputs = [tensor for tensor in d.inputs if any(tensor in operator.inputs for operator in d.operators)]
    return share


def with_extremes(d, tensor):
    if tensor.dtype in ("int32", "int64") and tensor.quantization:  # a bias
        size = d.pick(2**10, 2**30, 2**31 - 1 if tensor.dtype == "int32" else 2**44)
        return tensor._replace(data=np.resize([size, -size, 0], tensor.shape).astype(tensor.dtype).tobytes())
    if tensor.data and tensor.quantization and len(tensor.quantization.scale) > 1:
        scales = [scale * d.pick(0, 1e-12, 1e-7, 1e-4, 1, 30) for scale in tensor.quantization.scale]
        return tensor._replace(quantization=tensor.quantization._replace(scale=tuple(scales)))
    return tensor


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_extreme_scales_biases_and_inputs_are_exact_and_defined(dtype, seed=0):
    d = RandomDraft(seed)
    for fill in (*WEIGHTED, reductions):
        fill(d, dtype)
    d.tensors = [with_extremes(d, tensor) for tensor in d.tensors]
    for operator in (each for each in d.operators if each.op in ("MEAN", "SUM", "BATCH_MATMUL")):
        output = d.tensors[operator.outputs[0]]
        scale = output.quantization.scale[0] * d.pick(1e-3, 1, 1e7, 1e9, 1e12)
        d.tensors[operator.outputs[0]] = output._replace(quantization=output.quantization._replace(scale=(scale,)))
    assert keep_compilable(d, 40) == 1
    plan, limits = plan_of(d.file()), np.iinfo(dtype)
    shapes = [each.shape for each in plan.runtime.networks[0].inputs]
    feeds = [[np.full(shape, end, dtype) for shape in shapes] for end in (limits.min, limits.max)]
    runs = [Run(feed, True) for feed in (*feeds, [d.noise(shape, dtype) for shape in shapes])]
    due = in_micro(bytes(plan.model.source.content), runs, len(d.operators), 2**25)
    np.testing.assert_equal(sanitized_outputs(plan, runs), due)


def damage(d, operator):
    """Changes one thing about it, or about one of its tensors."""
    index = d.pick(*(each for each in (*operator.inputs, *operator.outputs) if each != ABSENT))
    tensor, what = d.tensors[index], d.pick("length", "length", "rank", "type", "scale", "values", "option", "input")
    shape, dtype = list(tensor.shape), tensor.dtype.replace("int4", "int8")
    if what == "option" and operator.options:
        name = d.pick(*(name for name, value in operator.options.items() if isinstance(value, int)))
        values = (-1, 0, 1, 2, 5, 2**24, 2**31 - 1) if name.startswith(("stride", "dil", "filter")) else (0, 1, 2, 4)
        return operator._replace(options={**operator.options, name: d.pick(*values)})
    if what == "input":
        return operator._replace(inputs=tuple(ABSENT if each == index else each for each in operator.inputs))
    if what == "scale":
        scales = (d.pick(0.0, -1.0, nan, inf, 1e-44, 1e38, 0.5),) * d.pick(1, 1, 2)
        odd = Quantization(scales, (d.pick(0, 0, 5, -129, 2**40),) * len(scales), d.between(-1, 4))
        d.tensors[index] = tensor._replace(quantization=d.pick(None, odd, odd, odd))
        return operator
    if what == "length" and shape:
        axis = d.between(0, len(shape) - 1)
        shape[axis] = d.pick(0, 1, abs(shape[axis] - 1), shape[axis] + 1, shape[axis] * 2)
    elif what == "rank":
        shape = d.pick([], shape[1:], [1, *shape], [*shape, 1], shape[::-1])
    elif what == "type":
        dtype = d.pick("int8", "uint8", "int16", "int32", "int64", "float16", "float32", "bool")
    values = d.numbers.integers(-6, 7, shape).astype(dtype)
    d.tensors[index] = tensor._replace(shape=tuple(shape), dtype=dtype, data=tensor.data and values.tobytes())
    return operator


def test_a_damaged_operator_is_refused_or_stays_within_its_rows(seed=0):
    d = RandomDraft(seed)
    for dtype in TYPES:
        for fill in (*WEIGHTED, pools, reductions, extreme_indices, resizes):
            fill(d, dtype)
    d.operators = [damage(d, operator) for operator in d.operators]
    assert 0.1 < keep_compilable(d, 40) < 0.6
    plan = plan_of(d.file())
    feed = [d.noise(each.shape, each.dtype) for each in plan.runtime.networks[0].inputs]
    (outputs,) = sanitized_outputs(plan, [Run(feed, True)])
    assert len(outputs) == len(d.operators)
