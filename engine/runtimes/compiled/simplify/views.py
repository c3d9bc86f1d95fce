"""An operator that changes no byte vanishes, and its readers read its input under another shape."""

from dataclasses import replace

from engine.ops.operator import Network, Operand, Operator

_RESHAPING = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")


def without_views(network: Network) -> Network:
    """An input or output of the model keeps its name, so a view from one to another stays, as a copy."""
    ends = {each.name for each in (*network.inputs, *network.outputs)}
    source_of: dict[str, str] = {}  # by view, the tensor that holds its bytes
    end_in: dict[str, str] = {name: name for name in ends}  # by such a tensor, the end whose name it takes
    kept = []
    for operator in network.operators:
        if source := _viewed(operator):
            root, name = source_of.get(source.name, source.name), operator.output.name
            if name not in ends or end_in.setdefault(root, name) == name:
                source_of[name] = root
                continue
        kept.append(operator)

    def stored(operand: Operand) -> Operand:
        root = source_of.get(operand.name, operand.name)
        name = end_in.get(root, root)
        return operand if name == operand.name else replace(operand, name=name)

    operators = (
        replace(each, inputs=tuple(x and stored(x) for x in each.inputs), outputs=tuple(map(stored, each.outputs)))
        for each in kept
    )
    return network._replace(operators=tuple(operators))


def _viewed(operator: Operator) -> Operand | None:
    source = operator.input(0)
    if operator.is_custom or operator.kind not in _RESHAPING or source is None or len(operator.outputs) != 1:
        return None
    is_alike = (source.dtype, source.count) == (operator.output.dtype, operator.output.count)
    return source if is_alike and source.data is None and not source.is_variable else None
