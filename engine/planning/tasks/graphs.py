"""The task of planning a graph."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from engine.base.arrays import UNSET
from engine.check.graph import check_program
from engine.check.in_place import in_place_faults
from engine.check.node_order import order_faults
from engine.check.runs import CleanRange
from engine.formats.store_json import read_store
from engine.ir.fault import Fault
from engine.ir.graph import Graph, walk
from engine.ir.in_place import InPlaceRule
from engine.ir.model import Address, Model
from engine.ir.program import Program
from engine.ir.store import VariableStore
from engine.lowering.lower import lower
from engine.lowering.lowered import Lowered
from engine.passes.constraints import Demands, constrain_graph
from engine.planning.options import Options
from engine.planning.result import Plan
from engine.planning.tasks.task import Task, first_faults, target_for
from engine.runtimes.in_place import require_known_operators
from engine.runtimes.runtime import Runtime
from engine.runtimes.table import in_place_rules


@dataclass(frozen=True, eq=False)
class GraphTask(Task):
    subject: Program
    earlier_store: VariableStore | None = None

    @cached_property
    def in_place_rules(self) -> dict[str, InPlaceRule]:
        """By operator, what the runtime and the user allow."""
        return in_place_rules(self.runtime, self.target.name, self.options.in_place_ops)

    @cached_property
    def lowered(self) -> Lowered:
        return lower(self.subject, self.earlier_store, pinned=self.pinned)

    def faults_of(self, plan: Plan) -> tuple[Fault, ...]:
        offsets, values = {name: each.offsets.tolist() for name, each in plan.spaces.items()}, self.subject.values
        addresses = {
            name: Address(space, offsets[space][buffer] + shift)
            for name, (space, buffer, shift) in plan.homes.items()
            if name in values
        }
        faults = check_program(self.subject, addresses, self._clean_ranges(addresses), self.earlier_store)
        return first_faults(chain(self._lever_faults(), faults))

    def pin_faults(self) -> Iterable[Fault]:
        if all(value.spec.offset is None for value in self.subject.values.values()):
            return ()
        spaces = self.lowered.spaces
        homes = {name: home for name, home in self.lowered.homes.items() if name in self.subject.values}
        pins = {name: int(spaces[home.space].problem.pin[home.buffer]) for name, home in homes.items()}
        addresses = {name: Address("", pin + homes[name].shift) for name, pin in pins.items() if pin != UNSET}
        return check_program(self.subject, addresses)

    def _lever_faults(self) -> Iterable[Fault]:
        if self.original is None:
            return ()
        operators = self.in_place_rules if self.options.in_place else {}
        program = self.subject
        return chain(order_faults(self.original, program.step_of), in_place_faults(self.original, program, operators))

    def _clean_ranges(self, addresses: Mapping[str, Address]) -> list[CleanRange]:
        starts = [(clean, addresses[clean.tensor]) for clean in self.lowered.cleans]
        steps = self.subject.steps
        return [CleanRange(steps[clean.step].name, *start, start.offset + clean.size) for clean, start in starts]


def graph_task(model: Model, graph: Graph, options: Options, runtime: Runtime, pinned: bool) -> GraphTask:
    target = target_for(options.target or graph.target or "generic", options.align, options)
    if options.in_place_ops:
        require_known_operators(options.in_place_ops, {node.op for node in walk(graph.nodes)})
    graph = constrain_graph(graph, Demands(options.keep, options.pins, options.external, options.state))
    program = runtime.program(graph, target, options.ram, options.capacity)
    return GraphTask(model, options, target, runtime, program, pinned, earlier_store=read_store(options.store))
