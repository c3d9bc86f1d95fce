"""What the other passes rely on: each tensor is a constant, a variable, or written once before it is read."""

from dataclasses import replace
from functools import cache

from engine.base.limits import MAX_COMPILED_BYTES, require_at_most
from engine.ops.operator import Network, Operand
from engine.runtimes.compiled.chain import NotCompilableError
from engine.runtimes.compiled.layer import SUFFIXES
from engine.runtimes.compiled.moves.blocks import MOST_AXES
from engine.runtimes.compiled.simplify.uses import Uses, all_mapped


def with_plain_tensors(network: Network) -> Network:
    uses, inputs = Uses(network), {each.name for each in network.inputs}
    for position, operator in enumerate(network.operators):
        for name in (each.name for each in operator.outputs if not each.is_variable):
            if name in inputs or len(uses.writers[name]) > 1:
                raise NotCompilableError(f"{operator.name} writes {name!r}, which is also written elsewhere.")
            if uses.readers[name] and (first := uses.readers[name][0]) <= position:
                raise NotCompilableError(f"{uses.operators[first].name} reads {name!r} before it is written.")

    @cache
    def plain(tensor: Operand) -> Operand:
        if len(tensor.shape) > MOST_AXES:
            raise NotCompilableError(f"The tensor {tensor.name!r} has more than {MOST_AXES} axes.")
        if tensor.is_variable and (tensor.name in inputs or tensor.dtype not in SUFFIXES):
            raise NotCompilableError(f"The variable {tensor.name!r} is an input of the model, or of an unusual type.")
        if tensor.is_variable and _is_made_in_each_run(tensor, uses):
            return replace(tensor, data=None, is_variable=False, is_packed=False)
        if tensor.is_variable:
            return after_reset(tensor, tensor.zero_point if tensor.dtype == "int8" else 0)
        if tensor.name in inputs or uses.writers[tensor.name]:  # what the file stores for it is overwritten
            return tensor if tensor.data is None else replace(tensor, data=None, is_packed=False)
        return tensor if tensor.count else replace(tensor, data=b"")

    return all_mapped(network, plain)


def _is_made_in_each_run(variable: Operand, uses: Uses) -> bool:
    """As is the zero state of a Keras LSTM: it is written once, and only after that does one operator use it."""
    readers, name = uses.readers[variable.name], variable.name
    is_used_once = len(readers) == 1 and name not in uses.outputs
    return is_used_once and len(uses.writers[name]) == 1 and uses.writers[name][0] < readers[0]


def after_reset(variable: Operand, byte: int) -> Operand:
    require_at_most(variable.size, MAX_COMPILED_BYTES, f"bytes of tensor {variable.name!r}")
    return replace(variable, data=bytes([byte % 256]) * variable.size, is_variable=True, is_packed=False)
