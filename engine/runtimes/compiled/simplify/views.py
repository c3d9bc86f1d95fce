"""An operator that changes no byte vanishes, and its readers read its input under another shape."""

from dataclasses import replace

from engine.ops.operator import Network, Operand, Operator
from engine.runtimes.compiled.layer import UnsupportedError
from engine.runtimes.compiled.moves.reshapes import COPIES, require_plain_copy
from engine.runtimes.compiled.simplify.uses import is_one_of, mapped, sound_moves


def without_views(network: Network) -> Network:
    """An input or output of the model keeps its name, so a view from one to another stays, as a copy."""
    ends = {each.name for each in (*network.inputs, *network.outputs)}
    source_of: dict[str, str] = {}  # by view, the tensor that holds its bytes
    end_in = {name: name for name in ends}  # by such a tensor, the end whose name it takes
    kept = []
    for operator in network.operators:
        source = unchanged_source(operator)
        if source and source.data is None and not operator.output.is_variable:
            root, name = source_of.get(source.name, source.name), operator.output.name
            if name not in ends or end_in.setdefault(root, name) == name:
                source_of[name] = root
                continue
        kept.append(operator)

    def stored(operand: Operand) -> Operand:
        root = source_of.get(operand.name, operand.name)
        name = end_in.get(root, root)
        return operand if name == operand.name else replace(operand, name=name)

    written = {each.name: each.shape for each in (*network.inputs, *(x for each in kept for x in each.outputs))}

    def unflattened(operator: Operator) -> Operator:
        """A FULLY_CONNECTED needs no shape, and can take an image's rows as they are written."""
        source = operator.input(0) if is_one_of(operator, "FULLY_CONNECTED") else None
        if not source or source.name not in source_of:
            return operator
        source = replace(source, shape=written.get(source_of[source.name], source.shape))
        return replace(operator, inputs=(source, *operator.inputs[1:]))

    return network._replace(operators=tuple(mapped(unflattened(each), stored) for each in kept))


def unchanged_source(operator: Operator) -> Operand | None:
    """The input whose bytes are those of its only output, if there is one."""
    if not is_one_of(operator, *COPIES):
        moves = sound_moves(operator)
        return moves[0].unchanged_source if len(moves) == 1 else None
    try:
        require_plain_copy(operator)
    except UnsupportedError:
        return None
    return operator.inputs[0]
