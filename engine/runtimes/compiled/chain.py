"""A model as the list of layers that compiled code runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from engine.base.errors import InputError
from engine.base.limits import MAX_COMPILED_BYTES, MAX_TURNS, require_at_most
from engine.base.names import Names
from engine.base.units import align_up
from engine.ops.operator import Network, Operand, Operator
from engine.runtimes.compiled.layer import SUFFIXES, Layer, UnsupportedError
from engine.runtimes.compiled.layers.table import BUILDERS

READ_ROW = "READ_ROW"  # the operator that asks the firmware for a row of the first input
FIRST_STEP = 1  # of the layers; the step before is the firmware's, which fills the inputs
_MOST_NAMED = 3  # nodes of one kind, for each cause


class NotCompilableError(Exception):
    """The message names every obstacle, in whole sentences."""


@dataclass(frozen=True, eq=False)
class Chain:
    layers: tuple[Layer, ...]
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]

    @cached_property
    def names(self) -> list[str]:
        """Of the layers. An operator with several outputs has several."""
        names = Names()
        return [names.claim(layer.operator.name) for layer in self.layers]

    @cached_property
    def tensors(self) -> dict[str, Operand]:
        """All that lie in RAM. Of a tensor with several shapes, the one that it is written in."""
        used = (each for layer in self.layers for each in (*layer.states, *(read.tensor for read in layer.reads)))
        tensors = (*used, *self.inputs, *(layer.output for layer in self.layers))
        return {each.name: each for each in tensors if not each.is_constant}

    @cached_property
    def variables(self) -> list[Operand]:
        return [each for each in self.tensors.values() if each.is_variable]

    @cached_property
    def filled_inputs(self) -> list[str]:
        """Those that the firmware fills before a run."""
        by_rows = {layer.output.name for layer in self.layers if layer.operator.kind == READ_ROW}
        return list(dict.fromkeys(each.name for each in self.inputs if each.name not in by_rows))

    def least_peak(self, alignment: int) -> int:
        """Under any schedule, the firmware fills all inputs at once, and reads all outputs at once."""
        ends = self.filled_inputs, {each.name for each in self.outputs}
        return max(sum(align_up(self.tensors[name].size, alignment) for name in names) for names in ends)


def chain_of(network: Network, *, input_by_rows: bool) -> Chain:
    layers: list[Layer] = []
    refused: defaultdict[str, list[Operator]] = defaultdict(list)  # by cause
    for operator in network.operators:
        try:
            layers += _layers_of(operator)
        except UnsupportedError as error:
            refused[str(error)].append(operator)
    sentences = [f"{_listed(operators)}: {cause}." for cause, operators in refused.items()]
    if sentences := sentences or list(_faults_of_ends(network, layers)):
        raise NotCompilableError(" ".join(sentences))
    if input_by_rows:
        layers = _with_row_reader(layers, network.inputs)
    chain = Chain(tuple(layers), network.inputs, network.outputs)
    require_at_most(sum(layer.work.turns for layer in layers), MAX_TURNS, "rows in all layers")
    for tensor in chain.tensors.values():
        require_at_most(tensor.size, MAX_COMPILED_BYTES, f"bytes of tensor {tensor.name!r}")
    return chain


def _layers_of(operator: Operator) -> Sequence[Layer]:
    if operator.is_custom:
        raise UnsupportedError("it is a custom operator, and the model does not say what it computes")
    if operator.kind not in BUILDERS:
        raise UnsupportedError("there is no kernel for it")
    if not operator.outputs and operator.kind != "CALL_ONCE":
        raise UnsupportedError("it has no output")
    return BUILDERS[operator.kind](operator)


def _listed(operators: Sequence[Operator]) -> str:
    """Every kind, with its first nodes."""
    by_kind: defaultdict[str, list[str]] = defaultdict(list)
    for operator in operators:
        by_kind[operator.kind].append(operator.name)
    return ", ".join(
        ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more {kind}" if (more := len(names[_MOST_NAMED:])) else "")
        for kind, names in by_kind.items()
    )


def _faults_of_ends(network: Network, layers: Sequence[Layer]) -> Iterator[str]:
    """Each tensor must be written once, before it is read."""
    for end in (*network.inputs, *network.outputs):
        if end.dtype not in SUFFIXES:
            yield f"The model's input or output {end.name!r} is of type {end.dtype}, which C99 does not have."
    known = {each.name for each in network.inputs}
    for layer in layers:
        for tensor in (read.tensor for read in layer.reads):
            if tensor.name not in known and not (tensor.is_constant or tensor.is_variable):
                yield f"{layer.operator.name} reads {tensor.name!r}, which nothing has written before."
        if layer.output.name in known and not layer.output.is_variable:
            yield f"{layer.operator.name} writes {layer.output.name!r} a second time."
        known.add(layer.output.name)
    yield from (f"Nothing writes the output {each.name!r}." for each in network.outputs if each.name not in known)


def _with_row_reader(layers: list[Layer], inputs: Sequence[Operand]) -> list[Layer]:
    if not inputs or len(inputs[0].shape) != 4 or inputs[0].shape[0] != 1 or not inputs[0].count:
        found = f"has the shape {list(inputs[0].shape)}" if inputs else "does not exist"
        cause = f"needs a first input of shape [1, rows, columns, channels], and this model's {found}"
        raise InputError(cause, option="input_by_rows")
    image = inputs[0]
    if any(each.name == image.name for each in inputs[1:]):
        raise InputError("needs a first input that the model does not list again as another", option="input_by_rows")
    reader = Layer(Operator("(rows of the input)", READ_ROW, (), (image,)), image, image.shape[1], ())
    readers = (at for at, layer in enumerate(layers) if any(read.tensor == image.name for read in layer.work.reads))
    position = next(readers, 0)
    return [*layers[:position], reader, *layers[position:]]
