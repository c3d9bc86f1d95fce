"""Checking a plan for a graph against every hard rule."""

from collections.abc import Iterator, Mapping, Sequence

from engine.check.occupants import add_kept_nodes, add_loops, add_state, tensor_occupants
from engine.check.placement import Placement, placement_faults
from engine.check.rows import row_faults
from engine.check.runs import CleanRange, Runs
from engine.check.sharing import sharing_faults
from engine.check.state import state_faults
from engine.check.totals import join_namesakes, limit_faults, store_faults
from engine.ir.fault import Fault
from engine.ir.model import Address
from engine.ir.program import Program
from engine.ir.store import VariableStore


def check_program(
    program: Program,
    addresses: Mapping[str, Address],
    ranges: Sequence[CleanRange] | None = None,
    store: VariableStore | None = None,
) -> Iterator[Fault]:
    """`addresses` may leave out tensors that are tied to one that it has; an empty space means the right one."""
    layout = Placement(program, addresses)
    yield from placement_faults(layout)
    if program.regions:
        yield from row_faults(layout)
        return
    yield from state_faults(layout)
    occupant_of = tensor_occupants(layout)
    add_kept_nodes(program, occupant_of)
    add_state(layout, occupant_of)
    if store is not None:
        join_namesakes(layout, store, occupant_of)
    runs = Runs(layout, occupant_of)
    yield from runs.faults(ranges)
    occupants = [*dict.fromkeys(occupant_of.values()), *runs.guards.values(), *runs.strays]
    add_loops(program, occupant_of, occupants)
    if store is not None:
        yield from store_faults(layout, store, occupants)
    yield from sharing_faults(program, occupants)
    yield from limit_faults(program.target, occupants)
