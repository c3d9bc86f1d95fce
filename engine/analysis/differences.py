"""How the RAM changed from one model to another, and which tensors and operators changed it."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import zip_longest
from typing import Any, NamedTuple

from engine.analysis.matching import Traits, match
from engine.base.units import parse_percentage, parse_size
from engine.base.values import read_option
from engine.ir.graph import is_resident
from engine.ir.model import Model
from engine.planning.as_given import judged_as_it_is
from engine.planning.options import DEFAULTS, Options
from engine.planning.planner import smallest_plan
from engine.planning.result import Plan


class TensorChange(NamedTuple):
    old: str | None  # None for a tensor that was added
    new: str | None  # None for one that was removed
    op: str  # the operator that writes it, or that reads it if it is a weight
    old_size: int
    new_size: int
    growth: int
    counts: bool  # it is alive at the peak of either plan, or held all the time, so it is part of the total


class OperatorChange(NamedTuple):
    """An operator that was added, removed or replaced, or for which the runtime takes other bytes of its own."""

    old: str | None
    new: str | None
    op: str
    scratch_growth: int
    persistent_growth: int
    old_op: str | None


@dataclass(frozen=True, eq=False)
class Difference:
    old: Plan
    new: Plan
    tensors: tuple[TensorChange, ...]  # those that count first, the largest change first
    operators: tuple[OperatorChange, ...]
    max_growth: int | None = None  # in bytes

    @property
    def growth(self) -> int:
        return self.new.ram.total - self.old.ram.total

    @property
    def parts(self) -> dict[str, tuple[int, int]]:
        """Each part of the RAM, before and after."""
        old, new = self.old.ram.parts, self.new.ram.parts
        return {name: (old.get(name, 0), new.get(name, 0)) for name in {**old, **new}}

    @property
    def excess(self) -> int:
        """The growth above the limit, with plans or as the files are, whichever is more."""
        growth = self.growth
        if not self.new.ram.given_runtime:
            growth = max(growth, self.new.ram.as_given - self.old.ram.as_given)
        return 0 if self.max_growth is None else max(0, growth - self.max_growth)

    @property
    def has_grown_too_much(self) -> bool:
        return self.excess > 0

    @property
    def passed(self) -> bool | None:
        """The new file, as it is, runs within the growth allowed and every budget. None if that is not known."""
        return False if self.has_grown_too_much else self.new.judgement.passed

    def summary(self) -> dict[str, Any]:
        """The figures as JSON data, as the command prints them."""
        return {
            "old": self.old.summary(),
            "new": self.new.summary(),
            "growth": self.growth,
            "max_growth": self.max_growth,
            "passed": self.passed,
            "tensors": [change._asdict() for change in self.tensors],
            "operators": [change._asdict() for change in self.operators],
        }


def diff(
    old: Model | Plan,
    new: Model | Plan,
    options: Options = DEFAULTS,
    *,
    max_growth: int | str | None = None,
    stop: threading.Event | None = None,
) -> Difference:
    """Models are planned with `options`; plans are taken as they are. `max_growth` is bytes, "4KiB" or "5%".

    Nothing is embedded, so the budgets are held against each file as it is.
    """
    limit = read_option("max_growth", _parse_limit, max_growth)
    options = replace(options, time_limit=options.time_limit and options.time_limit / 2)
    first, second = (each if isinstance(each, Plan) else smallest_plan(each, options, stop) for each in (old, new))
    before, after = _Side(first), _Side(second)
    pairs: list[tuple[int | None, int | None]] = [*match(before.traits, after.traits)]
    matched = [{pair[side] for pair in pairs} for side in (0, 1)]
    pairs += [(node, None) for node in range(len(before.nodes)) if node not in matched[0]]
    pairs += [(None, node) for node in range(len(after.nodes)) if node not in matched[1]]
    nodes = [(None if a is None else before.nodes[a], None if b is None else after.nodes[b]) for a, b in pairs]
    shared = before.weights & after.weights
    tensors = [change for pair in nodes for change in _tensor_changes(before, after, shared, *pair)]
    operators = [change for pair in nodes for change in _operator_changes(*pair)]
    tensors.sort(key=lambda change: (not change.counts, -abs(change.growth)))
    operators.sort(key=lambda change: -abs(change.scratch_growth) - abs(change.persistent_growth))
    most = int(limit * first.ram.total) if isinstance(limit, Fraction) else limit
    return Difference(judged_as_it_is(first), judged_as_it_is(second), tuple(tensors), tuple(operators), most)


def _parse_limit(limit: int | str | None) -> int | Fraction | None:
    if isinstance(limit, str) and limit.strip().endswith("%"):
        return parse_percentage(limit)
    return None if limit is None else parse_size(str(limit))


class _Node(NamedTuple):
    name: str  # empty for what stands in for a node: a graph's input, or a buffer of a list
    op: str
    outputs: tuple[str, ...]
    weights: tuple[str, ...] = ()  # those that no earlier node reads
    scratch: int = 0
    persistent: int = 0


class _Side:
    """One plan as a list of nodes, in which each tensor belongs to one node."""

    def __init__(self, plan: Plan) -> None:
        self.sizes: Mapping[str, int]
        if plan.program is None:
            spaces = [each.space for each in plan.spaces.values()]
            self.sizes = {
                name: size for each in spaces for name, size in zip(each.problem.ids, each.stored.tolist(), strict=True)
            }
            self.nodes = [_Node("", "buffer", (name,)) for name in self.sizes]
        else:
            self.sizes = {name: value.size for name, value in plan.program.values.items()}
            self.nodes = list(_nodes(plan))
        self.weights = {name for node in self.nodes for name in node.weights}
        self.counting = _counting(plan)
        self.traits = [
            Traits(node.op, (*node.outputs, node.name)[0], self._sizes_of(node.outputs), self._sizes_of(node.weights))
            for node in self.nodes
        ]

    def _sizes_of(self, names: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(self.sizes[name] for name in names)


def _nodes(plan: Plan) -> Iterator[_Node]:
    assert plan.program is not None
    program, costs = plan.original or plan.program, {cost.node: cost for cost in plan.ram.costs}
    unread = {name for name, value in program.values.items() if is_resident(value.spec)} - program.producer.keys()
    yield from (_Node("", "input", (name,)) for name in program.graph.inputs if name not in unread)
    for step in program.steps:
        weights = tuple(name for name in dict.fromkeys(step.inputs) if name in unread)
        unread.difference_update(weights)
        cost = costs[step.name][2:] if step.name in costs else (0, 0)
        name = step.name if step.name == step.node.name else ""
        yield _Node(name, step.op, tuple(filter(None, step.outputs + step.workspaces)), weights, *cost)
    yield from (_Node("", "weight", (name,)) for name in program.values if name in unread)


def _counting(plan: Plan) -> set[str]:
    """The tensors at the fullest step of each space that is part of the RAM."""
    names: set[str] = set()
    for name, each in plan.spaces.items():
        if each.space.laid_out is None:
            names.update(tensor for row in each.fullest_buffers() for tensor in each.space.tensors[row])
        elif plan.ram.parts.get(name):
            names.update(tensor for tensors in each.space.tensors for tensor in tensors)
    return names


def _tensor_changes(
    before: _Side, after: _Side, shared: set[str], old: _Node | None, new: _Node | None
) -> Iterator[TensorChange]:
    op = new.op if new else old.op if old else ""
    for role in ("outputs", "weights"):
        # A weight that both models have is compared with its namesake, whichever node reads it first.
        olds, news = (
            [name for name in getattr(node, role, ()) if role == "outputs" or name not in shared] for node in (old, new)
        )
        namesakes = [(name, name) for name in getattr(new, role, ()) if role == "weights" and name in shared]
        for first, second in (*zip_longest(olds, news), *namesakes):
            sizes = before.sizes.get(first, 0), after.sizes.get(second, 0)
            if sizes[0] != sizes[1]:
                counts = first in before.counting or second in after.counting
                yield TensorChange(first, second, op, *sizes, sizes[1] - sizes[0], counts)


def _operator_changes(old: _Node | None, new: _Node | None) -> Iterator[OperatorChange]:
    absent = _Node("", "", ())
    first, second = old or absent, new or absent
    growth = second.scratch - first.scratch, second.persistent - first.persistent
    if (first.name or second.name) and (any(growth) or first.op != second.op or not (old and new)):
        yield OperatorChange(first.name or None, second.name or None, second.op or first.op, *growth, first.op or None)
