"""The task of planning a buffer list."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from engine.base.arrays import UNSET
from engine.base.errors import InputError
from engine.check.buffer_list import check_list
from engine.ir.fault import Fault
from engine.ir.model import BufferList, Model
from engine.lowering.lists import lower_list, rows_by_space
from engine.lowering.lowered import Lowered
from engine.planning.options import Options
from engine.planning.result import Plan
from engine.planning.tasks.task import Task, first_faults, target_for
from engine.runtimes.runtime import Runtime


@dataclass(frozen=True, eq=False)
class ListTask(Task):
    subject: BufferList

    @cached_property
    def lowered(self) -> Lowered:
        return lower_list(self.subject, self.target.alignment, pinned=self.pinned)

    def faults_of(self, plan: Plan) -> tuple[Fault, ...]:
        offsets = np.zeros(len(self.subject.size), dtype=np.int64)
        for name, rows in rows_by_space(self.subject).items():
            # The checker reads -1 as "no offset", which a finished plan must not get away with.
            offsets[rows] = np.where(plan.spaces[name].offsets < 0, -2, plan.spaces[name].offsets)
        return first_faults(chain(check_list(self.subject, offsets, self.target.alignment), self.limit_faults(plan)))

    def limit_faults(self, plan: Plan) -> Iterator[Fault]:
        total, limit = sum(space.peak for space in plan.spaces.values()), self.target.arena_limit
        if limit is not None and total > limit:
            yield Fault("limit", f"the arenas take {total:,} bytes, above the limit of {limit:,}")

    def pin_faults(self) -> Iterable[Fault]:
        pins = self.subject.offset
        return check_list(self.subject, pins, self.target.alignment) if (pins != UNSET).any() else ()


def list_task(model: Model, buffers: BufferList, options: Options, runtime: Runtime, pinned: bool) -> ListTask:
    if options.store is not None:
        raise InputError("does not apply: a buffer list has no variables", option="store")
    if options.reorder or options.in_place:
        cause = "does not apply: a buffer list has no nodes; plan the model that it came from"
        raise InputError(cause, option="reorder" if options.reorder else "in_place")
    name = options.target or "generic"
    target = target_for(name, options.align or (1 if name == "generic" else None), options)
    if options.keep or options.pins or options.external or options.state:
        from engine.passes.constraints import Demands, constrain_list

        buffers, outside = constrain_list(buffers, Demands(options.keep, options.pins, options.external, options.state))
        model = replace(model, not_counted=tuple(dict.fromkeys(model.not_counted + outside))) if outside else model
    return ListTask(model, options, target, runtime, buffers, pinned)
