"""Checking a plan that comes from elsewhere: a CSV, or the offsets stored in the model's own file."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from msgspec import structs

from engine.base.arrays import UNSET, Ints
from engine.base.collector import collector_paused
from engine.base.errors import InputError, about
from engine.base.units import align_up
from engine.check.buffer_list import check_list
from engine.check.graph import check_program
from engine.check.placement import Placement
from engine.formats.plan_csv import PlanRow
from engine.formats.plan_objects import plan_rows
from engine.ir.fault import Fault
from engine.ir.graph import MAIN, VARIABLES
from engine.ir.model import Address, Model, StoredPlan
from engine.ir.program import Program
from engine.ir.store import VariableStore
from engine.lowering.lists import rows_by_space
from engine.packing.bounds import lower_bound
from engine.passes.state import with_claimed_state
from engine.planning.budgets import require_budgeted_spaces
from engine.planning.levers.notes import lever_notes
from engine.planning.manifests import with_manifest
from engine.planning.option_parts import Budgets
from engine.planning.options import DEFAULTS, Options
from engine.planning.result import Plan, PlanOrigin
from engine.planning.spaces import SpacePlan
from engine.planning.stored_offsets import without_stored_offsets
from engine.planning.tasks.graphs import GraphTask
from engine.planning.tasks.lists import ListTask
from engine.planning.tasks.set_up import set_up
from engine.planning.tasks.task import Task, first_faults
from engine.planning.verify.claimed_levers import unsplit, with_claimed_order, with_claimed_pools, with_claimed_uses
from engine.planning.verify.claims import ClaimedPlan, claims_of, size_faults, unknown_name
from engine.planning.verify.stored_parts import addresses_in_parts, declared_sizes


def verify(model: Model, plan_file: Any = None, options: Options = DEFAULTS, *, name: str | None = None) -> Plan:
    """Another tool's plan, with its faults. Without `plan_file`, the one that the model's own file stores.

    `plan_file` is the path of a CSV, a DataFrame with the columns of one, or a dict from each buffer's id to its
    offset. `name` stands for it in messages.
    """
    if plan_file is None:
        return verify_rows(model, None, options)
    name, rows = plan_rows(plan_file, name)
    return replace(verify_rows(model, rows, options), plan_name=name)


def verify_rows(model: Model, rows: list[PlanRow] | None, options: Options) -> Plan:
    model, options = with_manifest(model, options)
    if rows is not None:
        model = without_stored_offsets(model)  # they are one more plan, and bind no other
    with about(model.name), collector_paused():
        result = _verify(set_up(model, options, pinned=False), rows)
        for other in _other_readings(result, rows) if result.faults else ():
            result = min(result, other, key=lambda each: len(each.faults))
            if not result.faults:
                break
        require_budgeted_spaces(options, result.spaces)
    if result.faults and result.runtime.makes_schedule:
        return result.noting("The budget chooses the schedule, so check a plan with the one that it was made for.")
    return result


def _other_readings(failed: Plan, rows: list[PlanRow] | None) -> Iterator[Plan]:
    """A plan may rest on something that holds although the options do not say so."""
    model, options = failed.model, failed.options
    if rows is not None and model.as_written:
        unfused = _verify(set_up(replace(model, content=model.as_written), options, pinned=False), rows)
        yield unfused.noting("The plan is for the nodes as written, without the runtime's fusion.")
    if failed.runtime.makes_schedule:
        # A budget chooses another schedule than the smallest, and the planner may have taken another setup.
        budgets = (options, options.without(Budgets)) if options.has_budget else (options,)
        for own in (replace(each, **vars(setup)) for setup in failed.runtime.setups() for each in budgets):
            if own != options:
                yield replace(_verify(set_up(model, own, pinned=False), rows), options=options)
    if rows is None and failed.runtime.places_buffers_itself and not options.in_place:
        # The kernel library is known, and so is which of its kernels can work in place.
        in_place = _verify(set_up(model, replace(options, in_place=True), pinned=False), rows)
        if not in_place.faults:
            yield in_place


def _verify(task: Task, rows: list[PlanRow] | None) -> Plan:
    if isinstance(task, ListTask):
        spaces = {row.name: row.space for row in rows or ()}
        return _noted(_verify_list(with_claimed_pools(task, spaces) if task.options.pools else task, rows))
    assert isinstance(task, GraphTask)
    if rows is not None:
        return _verify_rows(task, rows)
    if task.runtime.makes_schedule:
        raise InputError("the file stores no plan for compiled code; name a plan CSV to check")
    if task.model.stale_plan:
        raise InputError(f"the plan in the file does not apply: {task.model.stale_plan}")
    stored = task.model.stored or _pins_as_plan(task.subject)
    claims = ClaimedPlan(addresses_in_parts(task.subject, stored), faults=list(stored.faults))
    return _as_stored(_verify_levers(task, claims, PlanOrigin.STORED), stored)


def _verify_rows(task: GraphTask, rows: list[PlanRow]) -> Plan:
    """Under an order that cannot run, the offsets have no meaning, and only the order's faults are given."""
    task, faults = with_claimed_order(task, rows)
    result = _verify_levers(task, claims_of(unsplit(task).homes, task.subject, rows), PlanOrigin.SUPPLIED)
    return replace(result, faults=faults or result.faults)


def _verify_levers(task: GraphTask, claims: ClaimedPlan, origin: PlanOrigin) -> Plan:
    """While one in-place use is unsound, none is granted, so the overlaps of the others are not worth listing."""
    faults: tuple[Fault, ...] = ()
    if task.options.in_place:
        task, faults = with_claimed_uses(task, claims.addresses)
    if task.options.pools:
        task = with_claimed_pools(task, {name: address.space for name, address in claims.addresses.items()})
    if task.subject.state:
        task = replace(task, subject=with_claimed_state(task.subject, claims.addresses))
    result = _verify_graph(task, claims, origin)
    return replace(result, faults=faults) if faults else _noted(result)


def _noted(plan: Plan) -> Plan:
    """Another plan may make other choices, of which a check proves nothing."""
    options = plan.options
    if plan.is_reordered or options.leaves_choices:
        plan = replace(plan, bound_over_choices=0)
    return replace(plan, notes=plan.notes + lever_notes(plan))


def _nothing_stored() -> InputError:
    return InputError("the file stores no offsets; name a plan CSV to check")


def _pins_as_plan(program: Program) -> StoredPlan:
    pins = {
        name: Address("", value.spec.offset) for name, value in program.values.items() if value.spec.offset is not None
    }
    if not pins:
        raise _nothing_stored()
    return StoredPlan(pins)


def _space_plans(task: Task, claimed: Mapping[str, Ints]) -> dict[str, SpacePlan]:
    """`claimed` has UNSET for a buffer that the plan leaves out."""
    plans = {}
    for name, space in task.lowered.spaces.items():
        is_placed, offsets = claimed[name] != UNSET, np.maximum(claimed[name], 0)
        peak = int((offsets + space.problem.size)[is_placed & (space.problem.size > 0)].max(initial=0))
        if space.laid_out is None:
            bound = lower_bound(space.problem)
        else:
            peak = space.laid_out if (offsets == space.problem.pin).all() else peak
            bound = min(peak, space.laid_out)
        plans[name] = SpacePlan(space, offsets, peak, bound, unplaced=frozenset(np.flatnonzero(~is_placed).tolist()))
    return plans


def _verify_list(task: ListTask, rows: list[PlanRow] | None) -> Plan:
    buffers = task.subject
    faults: list[Fault] = []
    offsets = buffers.offset if rows is None else np.full(len(buffers.size), UNSET)
    if rows is None and (offsets == UNSET).all():
        raise _nothing_stored()
    index_of = {name: index for index, name in enumerate(buffers.ids)} if rows else {}
    for row in rows or ():
        index = index_of.get(row.name, index_of.get(f"'{row.name}"))
        if index is None:
            faults.append(unknown_name(row))
        elif row.offset is not None:
            offsets[index] = row.offset
            faults += size_faults(row, buffers.size[index])
            if row.space not in ("", buffers.space[index]):
                message = f"{row.name!r} is in space {row.space!r}, but belongs in {buffers.space[index]!r}"
                faults.append(Fault("space", message, (row.name,)))
    unplaced = (buffers.ids[index] for index in np.flatnonzero(offsets == UNSET).tolist())
    missing = (Fault("missing", f"the plan gives buffer {name!r} no offset", (name,)) for name in unplaced)
    by_space = {name: offsets[members] for name, members in rows_by_space(buffers).items()}
    plan = task.plan_from_elsewhere(
        PlanOrigin.STORED if rows is None else PlanOrigin.SUPPLIED, _space_plans(task, by_space)
    )
    found = chain(faults, missing, check_list(buffers, offsets, task.target.alignment), task.limit_faults(plan))
    return replace(plan, faults=first_faults(found))


def _verify_graph(task: GraphTask, claims: ClaimedPlan, origin: PlanOrigin) -> Plan:
    program, spaces = task.subject, task.lowered.spaces
    addresses = _with_unmentioned(task, claims)
    faults = first_faults(chain(claims.faults, check_program(program, addresses, claims.ranges, task.earlier_store)))
    placed = Placement(program, addresses).offset
    offsets = {}
    for name, space in spaces.items():
        problem = space.problem
        own = np.array([placed.get(buffer, UNSET) for buffer in problem.ids], dtype=np.int64)
        is_placed = own != UNSET
        base = np.zeros(len(own), dtype=np.int64)
        base[problem.group[is_placed]] = (own - problem.shift)[is_placed]
        follows = np.isin(problem.group, problem.group[is_placed]) | (problem.size == 0)
        offsets[name] = np.where(is_placed, own, np.where(follows, base[problem.group] + problem.shift, UNSET))
    plan = task.plan_from_elsewhere(origin, _space_plans(task, offsets))
    return replace(plan, faults=faults, store=_claimed_store(plan, program))


def _claimed_store(plan: Plan, program: Program) -> VariableStore | None:
    """The store with this graph's variables where the plan has them, not where memplan would put them."""
    if plan.store is None or VARIABLES not in plan.spaces:
        return plan.store
    space = plan.spaces[VARIABLES]
    moved = dict(zip(space.space.problem.pin.tolist(), space.offsets.tolist(), strict=True))
    slots = tuple(structs.replace(slot, offset=moved.get(slot.offset, slot.offset)) for slot in plan.store.slots)
    if slots == plan.store.slots:
        return plan.store
    end = max(slot.offset + slot.size for slot in slots) + program.target.guard
    return structs.replace(plan.store, slots=slots, used=max(plan.store.used, align_up(end, program.target.alignment)))


def _with_unmentioned(task: Task, claims: ClaimedPlan) -> dict[str, Address]:
    """A plan need not mention weights or variables at all."""
    addresses = dict(claims.addresses)
    homes = task.lowered.homes
    mentioned = {homes[name].space for name in addresses if name in homes}
    for name, space in task.lowered.spaces.items():
        if space.laid_out is not None and name not in mentioned:
            addresses |= {
                buffer: Address(name, pin)
                for buffer, pin in zip(space.problem.ids, space.problem.pin.tolist(), strict=True)
            }
    return addresses


def _as_stored(plan: Plan, stored: StoredPlan) -> Plan:
    def is_deliberate(fault: Fault) -> bool:
        return fault.rule == "overlap" and stored.deliberate_overlaps.issuperset(fault.tensors)

    faults = [fault for fault in plan.faults if not is_deliberate(fault)]
    notes = stored.notes + tuple(f"On purpose, {fault}." for fault in plan.faults if is_deliberate(fault))
    spaces = dict(plan.spaces)
    for name, declared in declared_sizes(plan.program, stored).items():
        if (space := spaces.get(name)) and space.peak > declared:
            where = "" if name == MAIN else f" of {name}"
            message = f"the offsets{where} reach byte {space.peak:,}, past the declared size of {declared:,}"
            faults.append(Fault("bounds", message))
        elif space:
            spaces[name] = replace(space, peak=declared)
    if stored.peak and MAIN in spaces and not (plan.program and plan.program.parts):
        # The file may place what the graph does not have. A larger alignment may pad the last tensor further.
        spaces[MAIN] = replace(spaces[MAIN], peak=max(spaces[MAIN].peak, stored.peak))
    return replace(plan, spaces=spaces, faults=tuple(faults), notes=plan.notes + notes)
