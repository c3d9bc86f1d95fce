"""Recipes for what keeps values from run to run."""

import numpy as np

from engine.formats.tflite.file import ABSENT
from tests.codegen.drafts import NONE, RELU
from tests.codegen.networks.values import binary

TANH = 4


def _variable(d, shape, dtype, scale=None, zero=0):
    return d.tensor(shape, dtype, scale, zero, is_variable=True)


def svdf(d, op, x):
    x = d.with_rank(d.bounded(d.typed(x, "int8", "float32"), 200), 2)
    (batch, depth), dtype = d.shape_of(x), d.dtype_of(x)
    units, rank, memory = d.pick(3, 8, 12), d.pick(1, 2), d.pick(2, 3, 8)
    history = dtype if dtype == "float32" else d.pick("int8", "int16")
    state = _variable(d, (batch, memory * units * rank), history, d.scaling(history, d.extent_of(x))["scale"])
    features = d.weights((units * rank, depth), dtype, per_channel=False)
    times = d.weights((units * rank, memory), history, per_channel=False)
    bias = d.bias(state, times, units, "int32")
    options = {"rank": rank, "fused_activation_function": d.pick(RELU, NONE) if dtype == "float32" else RELU}
    return d.rescaled(op, [x, features, times, bias, state], (batch, units), **options)


def lstm(d, op, x, is_fresh=False):
    x = d.with_rank(d.bounded(x, 400), 3)
    shape, dtype, units, time_major = d.shape_of(x), d.dtype_of(x), d.pick(1, 3, 8, 12), d.chance(0.3)
    kind, cell = ("float32", "float32") if dtype == "float32" else ("int8", "int16")
    scaling = d.scaling(dtype, 1.0)
    states = [_variable(d, (shape[time_major], units), dtype, **scaling)]
    states += [_variable(d, (shape[time_major], units), cell, 2.0 ** -d.between(11, 13))]
    if is_fresh:
        for state in states:
            d.add("FILL", [d.ints(d.shape_of(state)), d.floats(0)], [state])
    weights = [d.weights((units, depth), kind, per_channel=False) for depth in [shape[2]] * 4 + [units] * 4]
    biases = [d.bias(x, each, units) for each in weights[:4]]
    inputs = [x, *weights, *[ABSENT] * 3, *biases, *[ABSENT] * 2, *states, *[ABSENT] * 4]
    options = {"time_major": time_major, "fused_activation_function": TANH, "cell_clip": d.pick(0.0, 10.0, 0.5)}
    result = d.result(op, inputs, (*shape[:2], units), dtype, **scaling, **options)
    if dtype != "float32":  # LiteRT takes the hidden state's scale from the last
        inner = [*(d.tensor((0,), "float32") for _ in range(4)), d.tensor((0,), dtype, **scaling)]
        d.operators[-1] = d.operators[-1]._replace(intermediates=tuple(inner))
    return result


def fresh_lstm(d, _, x):
    """As Keras writes one: its state is made anew in each run."""
    return lstm(d, "UNIDIRECTIONAL_SEQUENCE_LSTM", d.typed(x, "float32"), is_fresh=True)


def resource(d, op, x):
    """A stream's latest rows, as streaming wake words keep them, or else a sum over the runs."""
    x = d.bounded(x, 600)
    is_stream, name = d.chance(0.6), f"variable_{x}"
    x = d.image(x) if is_stream else x
    shape = kept = d.shape_of(x)
    if is_stream:
        kept = (shape[0], d.between(1, 6), *shape[2:])
    if op == "CALL_ONCE" or d.chance(0.3):
        d.first_values.append((name, d.constant_like(x, kept)))
    handle = d.handle(name)
    old = d.result("READ_VARIABLE", [handle], kept, d.dtype_of(x), **d.scaling_of(x))
    if is_stream:
        length = kept[1] + shape[1]
        result = d.result_like("CONCATENATION", [old, x], (shape[0], length, *shape[2:]), axis=1)
        bounds = [0, -kept[1], 0, 0], np.zeros(4), np.ones(4)
        new = d.result_like("STRIDED_SLICE", [result, *map(d.ints, bounds)], kept, begin_mask=13, end_mask=15)
    else:
        result = binary(d, d.pick("ADD", "SUB"), x, old)
        new = d.matched(d.pick(result, x), x)
    d.add("ASSIGN_VARIABLE", [handle, new], [])
    return binary(d, "ADD", result, old) if not is_stream and d.chance(0.3) else result


RECIPES = {
    "SVDF": svdf,
    "fresh LSTM": fresh_lstm,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lstm,
    **dict.fromkeys(("ASSIGN_VARIABLE", "CALL_ONCE"), resource),
}
