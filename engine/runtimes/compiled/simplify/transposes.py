"""TRANSPOSEs that undo each other vanish, also with operators between them that work in any order of axes.

Such operators form islands. An island is turned, which gives all its tensors another order of axes, if fewer bytes are
then transposed along its shore.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from engine.base.names import Names
from engine.ops.operator import Network, Operand, Operator, Shape
from engine.runtimes.compiled.layer import connected
from engine.runtimes.compiled.moves.shuffles import permutation
from engine.runtimes.compiled.simplify.layouts import Order, Turnable, is_plain, turnable
from engine.runtimes.compiled.simplify.unused import without_unused
from engine.runtimes.compiled.simplify.uses import Uses, holding, is_one_of, parameter, sound_moves

_MOST_ORDERS = 4  # that are tried for one island


def with_fewer_transposes(network: Network, names: Names) -> Network:
    if not any(is_one_of(each, "TRANSPOSE") for each in network.operators):
        return network
    network = _joined(network, names)
    uses = Uses(network)
    orders = {at: order for at, each in enumerate(network.operators) if (order := _order_of(each))}
    turned: dict[int, list[Operator]] = {}
    settled: set[int] = set()  # the TRANSPOSEs that an island has counted on
    for members in _islands(uses):
        island = _Island(members, uses, orders)
        if settled.isdisjoint(island.transposes) and (order := island.best_order()):
            turned |= island.turned(order, names)
            settled.update(island.transposes)
    operators = (new for position, old in enumerate(network.operators) for new in turned.get(position, [old]))
    return _joined(network._replace(operators=tuple(operators)), names)


def _joined(network: Network, names: Names) -> Network:
    """A TRANSPOSE of a TRANSPOSE's output reads that one's input instead."""
    made_by: dict[str, Operator] = {}
    operators = []
    for operator in network.operators:
        operators.append(operator)
        if not (order := _order_of(operator)):
            continue
        source = connected(operator, 0)
        if (earlier := made_by.get(source.name)) and earlier.output.shape == source.shape:
            inputs = earlier.inputs[0], parameter(names, _permuted(permutation(earlier), order))
            operators[-1] = replace(operator, inputs=inputs)
        made_by[operator.output.name] = operators[-1]
    return without_unused(network._replace(operators=tuple(operators)))


def _islands(uses: Uses) -> Iterator[dict[int, Turnable]]:
    """By position, in their order."""
    found = {at: each for at, operator in enumerate(uses.operators) if (each := turnable(operator))}
    neighbours: defaultdict[int, list[int]] = defaultdict(list)
    for reader, member in found.items():
        for source, writer in ((each, at) for each in member.sources for at in uses.writers[each.name]):
            if writer in found and found[writer].operator.output.shape == source.shape:
                neighbours[reader].append(writer)
                neighbours[writer].append(reader)
    for start in list(found):
        island, waiting = {}, [start]
        while waiting:
            if (position := waiting.pop()) in found:
                island[position] = found.pop(position)
                waiting += neighbours[position]
        if island:
            yield dict(sorted(island.items()))


class _Island:
    def __init__(self, members: dict[int, Turnable], uses: Uses, orders: dict[int, Order]) -> None:
        self._members, self._uses, self._orders = members, uses, orders
        self._made = {_key(each.operator.output): each.operator.output for each in members.values()}
        sources = {_key(source): source for each in members.values() for source in each.sources}
        self._entering = [each for key, each in sources.items() if key not in self._made and not each.is_constant]
        # By tensor, the TRANSPOSE that makes it and those that read it.
        self._before = {_key(each): self._adjacent(uses.writers[each.name], each) for each in self._entering}
        self._after = {key: self._adjacent(uses.readers[each.name], each) for key, each in self._made.items()}
        self.transposes = [at for each in (*self._before.values(), *self._after.values()) for at in each]

    def best_order(self) -> Order | None:
        """None if it is best as it is."""
        votes = Counter(_inverse(self._orders[at]) for each in self._before.values() for at in each)
        votes.update(self._orders[at] for each in self._after.values() for at in each)
        if not votes:
            return None
        present = tuple(range(len(next(iter(votes)))))
        best = min([present, *(order for order, _ in votes.most_common(_MOST_ORDERS))], key=self._bytes_transposed)
        return None if best == present else best

    def turned(self, order: Order, names: Names) -> dict[int, list[Operator]]:
        """What stands for each member. Every result is turned back, whether or not anything still needs that."""
        twins: dict[tuple[str, Shape], str] = {}
        replacements: dict[int, list[Operator]] = {}

        def twin(tensor: Operand) -> Operand:
            if _key(tensor) not in twins:
                twins[_key(tensor)] = names.claim(f"(transposed) {tensor.name}")
            turned = replace(tensor, name=twins[_key(tensor)], shape=_permuted(tensor.shape, order), data=None)
            return turned if tensor.values is None else holding(turned, tensor.values.transpose(order))

        def transposing(member: Operator, source: Operand, axes: Order, output: Operand) -> Operator:
            return Operator(f"{member.name}/TRANSPOSE", "TRANSPOSE", (source, parameter(names, axes)), (output,))

        for position, member in self._members.items():
            operator, output = member.operator, member.operator.output
            new = {_key(each): each for each in member.sources if _key(each) not in twins and not each.is_constant}
            replacements[position] = [
                *(transposing(operator, each, order, twin(each)) for each in new.values()),
                member.turned(order, list(map(twin, member.sources)), twin(output), names),
                transposing(operator, twin(output), _inverse(order), output),
            ]
        return replacements

    def _bytes_transposed(self, order: Order) -> int:
        total = 0
        for tensor in self._entering:
            earlier = [self._orders[at] for at in self._before[_key(tensor)]] or [tuple(range(len(order)))]
            shape = _permuted(tensor.shape, _inverse(earlier[0]))
            total += tensor.size * _moves_bytes(shape, _permuted(earlier[0], order))
            if order != tuple(sorted(order)) and self._is_used_elsewhere(tensor, []):
                total += tensor.size * _moves_bytes(shape, earlier[0])
        for key, tensor in self._made.items():
            shape, back = _permuted(tensor.shape, order), _inverse(order)
            total += sum(
                tensor.size * _moves_bytes(shape, _permuted(back, self._orders[at])) for at in self._after[key]
            )
            if self._is_used_elsewhere(tensor, self._after[key]):
                total += tensor.size * _moves_bytes(shape, back)
        return total

    def _adjacent(self, positions: list[int], tensor: Operand) -> list[int]:
        """The TRANSPOSEs among these operators that see the tensor in its shape."""
        transposes = ((at, self._uses.operators[at]) for at in positions if at in self._orders)
        return [at for at, each in transposes if _key(tensor) in (_key(connected(each, 0)), _key(each.output))]

    def _is_used_elsewhere(self, tensor: Operand, transposes: list[int]) -> bool:
        ignored = set(transposes)
        is_read = any(at not in self._members and at not in ignored for at in self._uses.readers[tensor.name])
        return is_read or tensor.name in self._uses.outputs


def _order_of(operator: Operator) -> Order | None:
    """Of a TRANSPOSE that can be joined with another."""
    if not is_one_of(operator, "TRANSPOSE") or not sound_moves(operator):
        return None
    return permutation(operator) if is_plain(connected(operator, 0)) and is_plain(operator.output) else None


def _key(tensor: Operand) -> tuple[str, Shape]:
    return tensor.name, tensor.shape


def _permuted(entries: tuple[int, ...], order: Order) -> tuple[int, ...]:
    return tuple(entries[axis] for axis in order)


def _inverse(order: Order) -> Order:
    return tuple(map(order.index, range(len(order))))


def _moves_bytes(shape: Shape, order: Order) -> bool:
    long_axes = [axis for axis in order if shape[axis] > 1]
    return long_axes != sorted(long_axes)
