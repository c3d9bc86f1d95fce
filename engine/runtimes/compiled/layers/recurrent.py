"""Operators with a state: SVDF and the LSTM."""

from collections.abc import Sequence
from math import isnan, log2
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.ops.curves import sigmoid_points
from engine.ops.operator import Operand, Operator, Shape
from engine.ops.quantization import product_ratio
from engine.runtimes.compiled.layer import (
    SUFFIXES,
    Argument,
    Builder,
    Call,
    Layer,
    Read,
    Scratch,
    State,
    connected,
    constant,
    require,
    row_for_row,
)
from engine.runtimes.compiled.layers.checks import require_centred, require_type
from engine.runtimes.compiled.layers.elements import narrowing, require_lengths
from engine.runtimes.compiled.layers.scaling import factor, output_limits, scale_of

# The inputs of an LSTM. Each range has the four gates.
_INPUT_WEIGHTS, _HIDDEN_WEIGHTS, _BIASES = range(1, 5), range(5, 9), range(12, 16)
_HIDDEN, _CELLS = 18, 19
_EXTRAS = {"peepholes": range(9, 12), "a projection": range(16, 18), "layer normalisation": range(20, 24)}
_GATE_SCALE, _CURVE_SCALE = 2**-12, 2**-15  # before and after a gate's curve


class _Step(NamedTuple):
    """A call without its input, which comes first, and its states, which come last."""

    kernel: str
    settings: dict[str, Any]
    arrays: tuple[Argument, ...]


def svdf(operator: Operator) -> list[Layer]:
    source, features, times, state = (connected(operator, position) for position in (0, 1, 2, 4))
    output, rank = operator.output, operator.options.get("rank", 0)
    require_type(source, "int8", "float32")
    require(len(source.shape) == len(times.shape) == 2, "its input or its time weights are not a matrix")
    (batch, inputs), (filters, memory) = source.shape, times.shape
    require(rank > 0 and not filters % rank, f"its rank {rank} does not divide its {filters} filters")
    is_float, units = source.dtype == "float32", filters // rank
    require_type(state, *(("float32",) if is_float else ("int8", "int16")))
    _require_form(state, (batch, filters * memory), state.dtype)
    _require_form(output, (batch, units), source.dtype)
    feature_weights = _weights(operator, 1, (filters, inputs), source.dtype)
    time_weights = _weights(operator, 2, (filters, memory), state.dtype)
    bias = _weights(operator, 3, (units,), "float32" if is_float else "int32") if operator.input(3) else None
    arrays: tuple[Argument, ...] = feature_weights, time_weights, bias
    settings: dict[str, Any] = {"sizes": {"inputs": inputs, "units": units, "rank": rank, "memory": memory}}
    if is_float:
        settings |= output_limits(operator)
    else:  # no reference applies the activation here: the output's range stands for it
        require_centred(features, times)
        to_state = narrowing(scale_of(source) * scale_of(features) / scale_of(state), state)
        settings |= {
            "state_zero_point": state.zero_point,
            "feature": {**to_state, "zero_point": 0},
            "output": narrowing(state.scale * scale_of(times) / scale_of(output), output),
        }
        feature_bias = -source.zero_point * feature_weights.sum(axis=1, dtype=np.int64)
        moved = -state.zero_point * time_weights.reshape(units, -1).sum(axis=1, dtype=np.int64)
        bias = moved if bias is None else moved + bias  # both wrap as the sums do
        arrays = feature_weights, feature_bias.astype(np.int32), time_weights, bias.astype(np.int32), None, None
    return _layers(operator, batch, _Step(f"svdf_{SUFFIXES[state.dtype]}", settings, arrays), [state])


def lstm(operator: Operator) -> list[Layer]:
    for extra, positions in _EXTRAS.items():
        require(not any(map(operator.input, positions)), f"it has {extra}, which TFLite Micro cannot run either")
    require(operator.input(1), "it has no input gate, which TFLite Micro cannot run either")
    require(operator.activation == "TANH", f"its activation is {operator.activation}, not TANH")
    source, hidden, cells = (connected(operator, position) for position in (0, _HIDDEN, _CELLS))
    require_type(source, "int8", "int16", "float32")
    require(len(source.shape) == len(operator.output.shape) == 3, "its input or its output does not have three axes")
    (first, second, inputs), units = source.shape, operator.output.shape[2]
    batch, run = (second, 1) if operator.options.get("time_major") else (first, second)
    is_float, clip = source.dtype == "float32", operator.options.get("cell_clip", 0.0)
    require(not isnan(clip), "its cell clip is not a number")
    require(hidden.name != cells.name or not hidden.is_variable, "its two states are one tensor")
    _require_form(operator.output, (first, second, units), source.dtype)
    _require_form(hidden, (batch, units), source.dtype)
    _require_form(cells, (batch, units), "float32" if is_float else "int16")
    weights = np.concatenate(
        [
            _by_gate(operator, positions, (units, length), "float32" if is_float else "int8")
            for positions, length in ((_INPUT_WEIGHTS, inputs), (_HIDDEN_WEIGHTS, units))
        ],
        axis=2,
    )
    sizes = {"inputs": inputs, "units": units, "batch": batch, "run": run}
    if is_float:
        greatest = float(np.finfo(np.float32).max)
        settings = {"sizes": sizes, "cell_limit": min(clip, greatest) if clip > 0 else greatest}
        step = _Step("lstm_f32", settings, (weights, _by_gate(operator, _BIASES, (units,), "float32")))
    else:
        step = _integer_lstm(operator, sizes, weights, clip)
    return _layers(operator, first * second, step, [hidden, cells])


def _integer_lstm(operator: Operator, sizes: dict[str, int], weights: NDArray[Any], clip: float) -> _Step:
    source, hidden, cells = (connected(operator, position) for position in (0, _HIDDEN, _CELLS))
    bits = 32 if source.dtype == "int8" else 64
    biases = _by_gate(operator, _BIASES, (sizes["units"],), f"int{bits}")
    of_input, of_hidden = (part.sum(axis=2, dtype=np.int64) for part in np.split(weights, [sizes["inputs"]], axis=2))
    settings = {
        "sizes": sizes,
        "from_input": [_gate_factor(source, connected(operator, each), bits) for each in _INPUT_WEIGHTS],
        "from_hidden": [_gate_factor(hidden, connected(operator, each), bits) for each in _HIDDEN_WEIGHTS],
        **_cell_settings(cells, clip),
        "hidden": narrowing(_CURVE_SCALE**2 / hidden.scale, hidden),
    }
    folded = np.stack([biases - source.zero_point * of_input, -hidden.zero_point * of_hidden], axis=1)
    arrays = weights, folded.astype(biases.dtype), sigmoid_points(), None, None, None
    return _Step(f"lstm_{SUFFIXES[source.dtype]}_i{bits}", settings, arrays)


def _gate_factor(source: Operand, weights: Operand, sum_bits: int) -> dict[str, int]:
    require_centred(weights)
    return factor(float(product_ratio(scale_of(source), scale_of(weights), _GATE_SCALE)), sum_bits)._asdict()


def _cell_settings(cells: Operand, clip: float) -> dict[str, Any]:
    """The reference takes the cells' scale for the nearest power of two when it finds their tanh."""
    shift = round(log2(scale_of(cells) / _GATE_SCALE))
    require(-31 <= shift <= 14, "the scale of its cell state is too large or too small")
    limit = int(min(clip / cells.scale, 32767)) if clip > 0 else 32767
    return {
        "kept": factor(_CURVE_SCALE)._asdict(),
        "added": factor(_CURVE_SCALE**2 / cells.scale)._asdict(),
        "cell_lowest": -limit if clip > 0 else -32768,
        "cell_highest": limit,
        "cell_unit": {"multiplier": 3 << max(shift, 0), "shift": max(-shift, 0)},
    }


def _by_gate(operator: Operator, positions: range, shape: Shape, dtype: str) -> NDArray[Any]:
    """By unit, then by gate."""
    return np.stack([_weights(operator, position, shape, dtype) for position in positions], axis=1)


def _weights(operator: Operator, position: int, shape: Shape, dtype: str) -> NDArray[Any]:
    operand = connected(operator, position)
    cause = "its weights are quantised but its input is not, which TFLite Micro cannot run either"
    require(dtype != "float32" or operand.dtype not in ("int8", "uint8"), cause)
    _require_form(operand, shape, dtype)
    return constant(operator, position, f"input {position}").reshape(shape)


def _require_form(tensor: Operand, shape: Shape, dtype: str) -> None:
    require_type(tensor, dtype)
    require_lengths(tensor, shape)


def _layers(operator: Operator, rows: int, step: _Step, states: Sequence[Operand]) -> list[Layer]:
    """A state that is no variable starts from its value in each run, and so it lies in scratch."""
    output, scratch = operator.output, 0
    starts: list[Call] = []
    places: list[Argument] = []
    for state in states:
        if state.is_variable:
            places.append(State(state))
            continue
        places.append(Scratch(state.dtype, scratch))
        kernel = f"start_state_{SUFFIXES[state.dtype]}_{SUFFIXES[output.dtype]}"
        starts.append(Call(kernel, {"count": state.count}, (Read(state), places[-1])))
        scratch += state.size + state.size % 2  # int16 cells may follow an int8 state
    call = Call(step.kernel, step.settings, (row_for_row(connected(operator, 0), rows), *step.arrays, *places))
    return [Layer(operator, output, rows, (*starts, call), scratch=scratch)]


BUILDERS: dict[str, Builder] = {"SVDF": svdf, "UNIDIRECTIONAL_SEQUENCE_LSTM": lstm}
