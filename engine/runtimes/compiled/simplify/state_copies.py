"""A copy out of a variable or into one vanishes where the variable itself can hold the value for as long as needed."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from dataclasses import replace

from engine.ops.operator import Network, Operand
from engine.runtimes.compiled.simplify.uses import RECURRENT, Uses, changed_variables, mapped
from engine.runtimes.compiled.simplify.views import unchanged_source


def without_copies_of_state(network: Network) -> Network:
    return _without_assignments(_without_reads(network))


def _without_reads(network: Network) -> Network:
    stays = _Stays(network)
    for position, operator in enumerate(network.operators):
        source = unchanged_source(operator)
        if source and source.is_variable and stays.can_hold(source, operator.output, position, position):
            stays.house(operator.output, source, position)
    return stays.network()


def _without_assignments(network: Network) -> Network:
    """The operator that makes the value writes it into the variable, if nothing needs the old value from then on."""
    stays = _Stays(network)
    for position, operator in enumerate(network.operators):
        value = unchanged_source(operator)
        if not value or not operator.output.is_variable or not stays.uses.writers[value.name]:
            continue
        variable, made = operator.output, stays.uses.writers[value.name][0]
        reads = stays.uses.readers[variable.name]
        is_needed = bisect_left(reads, made) != bisect_right(reads, position)
        if not is_needed and stays.can_hold(variable, value, made, position):
            stays.house(value, variable, position)
            for reader in stays.uses.readers[value.name]:
                insort(reads, reader)
    return stays.network()


class _Stays:
    """Which tensors lie in variables."""

    def __init__(self, network: Network) -> None:
        self._network, self.uses = network, Uses(network)
        self._homes: dict[str, Operand] = {}
        self._dropped: set[int] = set()
        self._changes: defaultdict[str, list[int]] = defaultdict(list)
        for position, operator in enumerate(network.operators):
            for variable in changed_variables(operator):
                self._changes[variable.name].append(position)

    def can_hold(self, variable: Operand, tensor: Operand, made: int, copy: int) -> bool:
        """Whether nothing but the copy changes the variable from when the tensor is made until its last use."""
        if tensor.is_variable or tensor.name in self.uses.ends or tensor.name in self._homes:
            return False
        readers, changes = self.uses.readers[tensor.name], self._changes[variable.name]
        if any(self.uses.operators[each].kind in RECURRENT for each in readers):  # it would take it for its own state
            return False
        first, stop = bisect_left(changes, made), bisect_right(changes, max([copy, *readers]))
        return stop - first <= 1 and changes[first:stop] in ([], [copy])

    def house(self, tensor: Operand, variable: Operand, copy: int) -> None:
        self._homes[tensor.name] = variable
        self._dropped.add(copy)

    def network(self) -> Network:
        kept = (each for position, each in enumerate(self._network.operators) if position not in self._dropped)
        return self._network._replace(operators=tuple(mapped(each, self._stored) for each in kept))

    def _stored(self, tensor: Operand) -> Operand:
        home = self._homes.get(tensor.name)
        return replace(tensor, name=home.name, data=home.data, is_variable=True) if home else tensor
