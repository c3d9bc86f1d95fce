"""A model under given options, lowered and ready for any strategy, and the checking of offsets for it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

from engine.ir.fault import MAX_FAULTS, Fault
from engine.ir.model import BufferList, Model
from engine.ir.program import Program
from engine.ir.target import Target, find_target
from engine.lowering.lowered import Lowered
from engine.planning.option_parts import Layout
from engine.planning.options import Options
from engine.planning.result import Plan, PlanOrigin
from engine.planning.spaces import SpacePlan
from engine.runtimes.runtime import Runtime


@dataclass(frozen=True, eq=False)
class Task(ABC):
    model: Model
    options: Options
    target: Target
    runtime: Runtime
    subject: Program | BufferList  # what the checker reads
    pinned: bool = True
    original: Program | None = None  # the subject before a lever changed it
    traffic: Mapping[str, int] = field(default_factory=dict)  # by pool

    @property
    @abstractmethod
    def lowered(self) -> Lowered: ...

    @abstractmethod
    def faults_of(self, plan: Plan) -> tuple[Fault, ...]:
        """What the checker finds in a plan of this task."""

    @abstractmethod
    def pin_faults(self) -> Iterable[Fault]:
        """What it finds in the pinned offsets alone."""

    def plan_from(self, strategy: str, spaces: Mapping[str, SpacePlan], seconds: float = 0.0) -> Plan:
        """A plan that has not been checked yet."""
        program = self.subject if isinstance(self.subject, Program) else None
        plan = Plan(
            model=self.model,
            options=self.options,
            target=self.target,
            runtime=self.runtime,
            strategy=strategy,
            program=program,
            homes=self.lowered.homes,
            spaces={name: spaces[name] for name in self.lowered.spaces},
            cleans=self.lowered.cleans,
            store=self.lowered.store,
            seconds=seconds,
            not_counted=self.model.not_counted + (program.notes if program else ()),
            notes=self.model.notes + self.lowered.notes,
            original=self.original,
            traffic=self.traffic,
        )
        least = self.runtime.least_peak(self.target)
        return plan if least is None else replace(plan, bound_over_choices=min(least, plan.lower_bound))

    def plan_from_elsewhere(self, origin: PlanOrigin, spaces: Mapping[str, SpacePlan]) -> Plan:
        return replace(self.plan_from(origin.value, spaces), origin=origin)


def first_faults(faults: Iterable[Fault]) -> tuple[Fault, ...]:
    return tuple(dict.fromkeys(islice(faults, MAX_FAULTS)))


def target_for(name: str, alignment: int | None, layout: Layout) -> Target:
    target = find_target(name, alignment)
    return target if layout.arena_limit is None else replace(target, arena_limit=layout.arena_limit)
