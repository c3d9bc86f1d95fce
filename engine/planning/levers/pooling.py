"""One arena split over several memories, each a space of its own."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from typing import Generic, TypeVar

import numpy as np
from msgspec.structs import replace

from engine.base.arrays import UNSET, Ints
from engine.base.errors import InputError, suggestion
from engine.ir.graph import EXTERNAL, MAIN, VARIABLES, WEIGHTS
from engine.ir.in_place import VIEW, InPlaceRule
from engine.ir.model import BufferList
from engine.ir.program import Program
from engine.planning.tasks.graphs import GraphTask
from engine.planning.tasks.task import Task

AnyTask = TypeVar("AnyTask", bound=Task)


class Pooling(Generic[AnyTask]):
    """All that may lie in a pool, gathered in `main`, where lowering says what belongs together."""

    def __init__(self, task: AnyTask) -> None:
        self.names = list(task.options.pools)
        _require_usable(task)
        self._task = task
        declared = _declared_pools(task)
        gathered = _moved(task.subject, dict.fromkeys(declared, MAIN))
        self.gathered = dataclasses.replace(task, subject=gathered)
        self.space = self.gathered.lowered.spaces[MAIN]
        self.bound_to = self._bound_groups(declared)  # per group, its pool's number, or UNSET if it is free to move
        self.traffic = self._traffic()  # per group

    def split(self, pool_of: Ints) -> AnyTask:
        """The task with each group in the pool of that number."""
        pools = pool_of[self.space.problem.group].tolist()
        spaces = {
            name: self.names[pool] for names, pool in zip(self.space.tensors, pools, strict=True) for name in names
        }
        traffic = {name: int(self.traffic[pool_of == number].sum()) for number, name in enumerate(self.names)}
        return dataclasses.replace(self._task, subject=_moved(self._task.subject, spaces), traffic=traffic)

    def as_claimed(self, spaces: Mapping[str, str]) -> Ints:
        """Each group's pool by a plan's word. Where that breaks a rule, the checker finds a tensor out of its space."""
        pool_of = self.bound_to.copy()
        for names, group in zip(self.space.tensors, self.space.problem.group.tolist(), strict=True):
            for name in names:
                if pool_of[group] == UNSET and spaces.get(name) in self.names:
                    pool_of[group] = self.names.index(spaces[name])
        return np.maximum(pool_of, 0)

    def _bound_groups(self, declared: Mapping[str, str]) -> Ints:
        problem = self.space.problem
        bound_to = np.full(problem.group.max(initial=-1) + 1, UNSET)
        bound_to[problem.group[problem.pin != UNSET]] = 0
        binder: dict[int, str] = {}
        for names, group in zip(self.space.tensors, problem.group.tolist(), strict=True):
            for name in filter(declared.__contains__, names):
                first = binder.setdefault(group, name)
                if declared[first] != declared[name]:
                    raise InputError(
                        f"tensors {first!r} and {name!r} must lie together, "
                        f"but are pinned to the pools {declared[first]!r} and {declared[name]!r}"
                    )
                bound_to[group] = self.names.index(declared[name])
        return bound_to

    def _traffic(self) -> np.ndarray:
        """Bytes read and written in one run, as floats: their sum may pass 64 bits."""
        problem, task = self.space.problem, self._task
        if not isinstance(task, GraphTask):
            moved = 2.0 * problem.size  # written once and read once, for all that a list says
        else:
            uses = _uses(task.subject, task.in_place_rules)
            sizes = {name: float(count * task.subject.values[name].raw_size) for name, count in uses.items()}
            moved = np.array([sum(sizes.get(name, 0.0) for name in names) for names in self.space.tensors])
        return np.bincount(problem.group, moved, minlength=len(self.bound_to))


def _uses(program: Program, operators: Mapping[str, InPlaceRule]) -> Counter[str]:
    """How often each tensor is read or written whole. A loop's body counts once."""
    uses: Counter[str] = Counter()
    for step in program.steps:
        node = step.node
        is_view = node.alias and node.op in operators and operators[node.op].kind == VIEW
        if not (is_view or node.arrangement.virtual or node.flow.merge) and (step.role == "kernel" or node.flow.copies):
            uses.update(filter(None, (step.inputs if step.role != "exit" else ()) + step.outputs + 2 * step.workspaces))
    return uses


def _require_usable(task: Task) -> None:
    pools = task.options.pools
    for name in pools:
        if name in (WEIGHTS, VARIABLES, EXTERNAL, *task.target.preset_spaces):
            raise InputError(f"{name}: that name belongs to a space with rules of its own", option="pools")
    for tensor, place in task.options.pins.items():
        if isinstance(place, str) and place not in pools:
            known = ", ".join(pools)
            raise InputError(
                f"{tensor}: unknown pool {place!r}, not one of {known}{suggestion(place, pools)}", option="pins"
            )
    if isinstance(task.subject, Program) and task.subject.parts:
        raise InputError(
            "takes one static plan, but this model has dynamic nodes, and a plan for each part", option="pools"
        )


def _declared_pools(task: Task) -> dict[str, str]:
    """A pool may be called `main`, but only a pin binds to that one: it is where everything starts."""
    subject, options = task.subject, task.options
    if isinstance(subject, Program):
        spaces = {name: value.spec.space or MAIN for name, value in subject.values.items()}
    else:
        spaces = dict(zip(subject.ids, subject.space, strict=True))
    return {
        name: space
        for name, space in spaces.items()
        if space in options.pools and (space != MAIN or options.pins.get(name) == MAIN)
    }


def _moved(subject: Program | BufferList, spaces: Mapping[str, str]) -> Program | BufferList:
    if isinstance(subject, BufferList):
        return dataclasses.replace(subject, space=list(map(spaces.get, subject.ids, subject.space)))
    values = {
        name: value._replace(spec=replace(value.spec, space=spaces[name])) if name in spaces else value
        for name, value in subject.values.items()
    }
    return dataclasses.replace(subject, values=values)
