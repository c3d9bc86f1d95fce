"""An operator whose results nothing needs is dropped."""

from engine.ops.operator import Network, Operator
from engine.runtimes.compiled.simplify.uses import changed_variables

_CALLING = ("CALL", "IF", "WHILE", "STABLEHLO_WHILE", "STABLEHLO_COMPOSITE", "STABLEHLO_CUSTOM_CALL")


def without_unused(network: Network) -> Network:
    needed = {each.name for each in network.outputs}
    kept = []
    for operator in reversed(network.operators):
        if _may_do_more(operator) or any(each.name in needed for each in operator.outputs):
            kept.append(operator)
            needed.update(each.name for each in operator.inputs if each)
    return network._replace(operators=tuple(reversed(kept)))


def _may_do_more(operator: Operator) -> bool:
    """Than to write its outputs."""
    return operator.is_custom or operator.kind in _CALLING or not operator.outputs or bool(changed_variables(operator))
