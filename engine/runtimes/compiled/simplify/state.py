"""A resource variable becomes a variable tensor: the input of READ_VARIABLE, and the output of ASSIGN_VARIABLE."""

from collections.abc import Callable
from dataclasses import replace

from engine.base.names import Names
from engine.ops.operator import Network, Operand, Operator
from engine.runtimes.compiled.chain import NotCompilableError
from engine.runtimes.compiled.layer import SUFFIXES
from engine.runtimes.compiled.simplify.tensors import after_reset
from engine.runtimes.compiled.simplify.uses import copying, is_one_of, mapped

Key = tuple[str, str]  # a variable's container, and its name in there


def with_variables(network: Network, initializer: Callable[[int], Network], names: Names) -> Network:
    """`initializer` gives a subgraph by its number, with its constants worked out."""
    keys = _keys(network)
    initial: dict[Key, Operand] = {}
    first_use: dict[Key, Operand] = {}
    assigned: set[Key] = set()
    called: set[int] = set()
    kept = []
    for operator in network.operators:
        if access := _access(operator, keys):
            first_use.setdefault(*access)
            assigned.update([access[0]] if operator.kind == "ASSIGN_VARIABLE" else [])
        elif operator.kind == "CALL_ONCE" and not operator.is_custom:
            number = operator.options["init_subgraph_index"]
            values = None if number in called else _initial_values(initializer(number))
            called.add(number)
            if values is not None and first_use.keys().isdisjoint(values):
                initial |= values
                continue
        kept.append(operator)
    variables = {key: _variable(key, use, initial.get(key), key in assigned, names) for key, use in first_use.items()}
    operators = [_connected(each, variables[access[0]]) if (access := _access(each, keys)) else each for each in kept]
    return _with_copied_outputs(network._replace(operators=tuple(operators)), names)


def _keys(network: Network) -> dict[str, Key]:
    """By the name of each handle."""
    handles = (each for each in network.operators if is_one_of(each, "VAR_HANDLE"))
    return {each.output.name: (each.options["container"] or "", each.options["shared_name"] or "") for each in handles}


def _access(operator: Operator, keys: dict[str, Key]) -> tuple[Key, Operand] | None:
    """The variable that it reads or assigns, and the value."""
    handle = operator.input(0)
    if operator.is_custom or not handle or handle.name not in keys:
        return None
    if is_one_of(operator, "READ_VARIABLE"):
        return keys[handle.name], operator.output
    value = operator.input(1) if operator.kind == "ASSIGN_VARIABLE" and not operator.outputs else None
    return (keys[handle.name], value) if value else None


def _initial_values(network: Network) -> dict[Key, Operand] | None:
    """None if it does anything else."""
    keys, values = _keys(network), {}
    for operator in (each for each in network.operators if not is_one_of(each, "VAR_HANDLE")):
        access = _access(operator, keys)
        if not access or not access[1].is_constant or access[1].is_packed:
            return None
        values[access[0]] = access[1]
    return values


def _variable(key: Key, first_use: Operand, initial: Operand | None, is_assigned: bool, names: Names) -> Operand:
    """One that a run never assigns is a constant."""
    if (dtype := (initial or first_use).dtype) not in SUFFIXES:
        raise NotCompilableError(f"The variable {key[1]!r} is of type {dtype}, which C99 does not have.")
    value = initial or after_reset(first_use, first_use.zero_point)
    return replace(value, name=names.claim(f"(variable) {key[1]}"), is_variable=is_assigned)


def _connected(operator: Operator, variable: Operand) -> Operator:
    if operator.outputs:
        return replace(operator, inputs=(variable,))
    return replace(operator, inputs=operator.inputs[1:2], outputs=(variable,))


def _with_copied_outputs(network: Network, names: Names) -> Network:
    """The firmware looks for outputs in the arena, so one that is a variable gets a copy there."""
    variables = dict.fromkeys(each for each in network.outputs if each.is_variable)
    copies = {each: replace(each, data=None, is_variable=False) for each in variables}
    moved = {each: replace(each, name=names.claim(f"(variable) {each.name}")) for each in variables}
    operators = [mapped(operator, lambda each: moved.get(each, each)) for operator in network.operators]
    operators += [copying("(output)", moved[each], copies[each]) for each in variables]
    return Network(tuple(operators), network.inputs, tuple(copies.get(each, each) for each in network.outputs))
