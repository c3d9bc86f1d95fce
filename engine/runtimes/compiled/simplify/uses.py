"""What all passes ask about a network, and how they add to it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.base.names import Names
from engine.ops.operator import Network, Operand, Operator
from engine.runtimes.compiled.layer import UnsupportedError
from engine.runtimes.compiled.moves.blocks import Move
from engine.runtimes.compiled.moves.table import moves_of

# They change the variables among their inputs.
RECURRENT = frozenset(
    {"LSTM", "RNN", "SVDF"} | {f"{way}DIRECTIONAL_SEQUENCE_{cell}" for way in ("UNI", "BI") for cell in ("LSTM", "RNN")}
)


class Uses:
    """By a tensor's name, positions among the operators."""

    def __init__(self, network: Network) -> None:
        self.operators = network.operators
        self.outputs = {each.name for each in network.outputs}
        self.ends = self.outputs | {each.name for each in network.inputs}
        self.writers: defaultdict[str, list[int]] = defaultdict(list)  # only a variable has several
        self.readers: defaultdict[str, list[int]] = defaultdict(list)
        for position, operator in enumerate(network.operators):
            for output in operator.outputs:
                self.writers[output.name].append(position)
            for operand in filter(None, operator.inputs):
                self.readers[operand.name].append(position)

    def only_reader(self, tensor: Operand) -> int | None:
        readers = self.readers[tensor.name]
        return readers[0] if len(readers) == 1 and tensor.name not in self.outputs and not tensor.is_variable else None


def operands(network: Network) -> Iterator[Operand]:
    yield from (*network.inputs, *network.outputs)
    for operator in network.operators:
        yield from filter(None, (*operator.inputs, *operator.outputs))


def changed_variables(operator: Operator) -> list[Operand]:
    touched = (*operator.inputs, *operator.outputs) if operator.kind in RECURRENT else operator.outputs
    return [each for each in touched if each and each.is_variable]


def is_one_of(operator: Operator, *kinds: str) -> bool:
    """And has exactly one output."""
    return operator.kind in kinds and not operator.is_custom and len(operator.outputs) == 1


def sound_moves(operator: Operator) -> list[Move]:
    """None of a faulty operator, which stays as it is and is refused later."""
    try:
        moves = moves_of(operator)
    except UnsupportedError:
        return []
    return moves if [move.shape for move in moves] == [each.shape for each in operator.outputs] else []


def mapped(operator: Operator, change: Callable[[Operand], Operand]) -> Operator:
    """With each of its operands changed."""
    inputs, outputs = tuple(each and change(each) for each in operator.inputs), tuple(map(change, operator.outputs))
    is_same = (inputs, outputs) == (operator.inputs, operator.outputs)
    return operator if is_same else replace(operator, inputs=inputs, outputs=outputs)


def all_mapped(network: Network, change: Callable[[Operand], Operand]) -> Network:
    operators = tuple(mapped(each, change) for each in network.operators)
    return Network(operators, tuple(map(change, network.inputs)), tuple(map(change, network.outputs)))


def holding(tensor: Operand, values: NDArray[Any]) -> Operand:
    """A constant with this tensor's name, type and quantisation."""
    data = values.astype(np.dtype(tensor.dtype).newbyteorder("<"), copy=False).tobytes()
    return replace(tensor, shape=values.shape, data=data, is_variable=False, is_packed=False)


def parameter(names: Names, values: Sequence[Any] | NDArray[Any]) -> Operand:
    return holding(Operand(names.claim("(parameter)"), (), "int32"), np.array(values))


def copying(name: str, source: Operand, output: Operand) -> Operator:
    return Operator(name, "RESHAPE", (source,), (output,))
