"""The addresses that the rows of a plan CSV give."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from engine.check.runs import CleanRange
from engine.formats.plan_csv import PlanRow
from engine.ir.fault import Fault
from engine.ir.graph import MAIN
from engine.ir.model import Address
from engine.ir.program import Program


@dataclass
class ClaimedPlan:
    """What a plan says, and what is wrong with it before any rule is applied."""

    addresses: dict[str, Address] = field(default_factory=dict)
    ranges: list[CleanRange] | None = None
    faults: list[Fault] = field(default_factory=list)


def claims_of(homes: Container[str], program: Program, rows: Iterable[PlanRow]) -> ClaimedPlan:
    claims = ClaimedPlan()
    for row in rows:
        if row.role and claims.ranges is None:
            claims.ranges = []
        if row.offset is None:
            continue
        if row.role == "clean" and claims.ranges is not None:
            claims.ranges.append(CleanRange(row.node, row.space or MAIN, row.offset, row.offset + (row.size or 0)))
        elif row.name in program.values:
            claims.faults += size_faults(row, program.values[row.name].size)
            _claim(claims, program, row, row.offset)
        elif row.name not in homes:  # a guard's place follows from its run
            claims.faults.append(unknown_name(row))
    return claims


def _claim(claims: ClaimedPlan, program: Program, row: PlanRow, offset: int) -> None:
    if row.role == "input" and row.node in program.step_of:
        step = program.steps[program.step_of[row.node]]
        if (
            step.name == step.node.name
            and row.position is not None
            and row.position < len(step.node.arrangement.input_offsets)
        ):
            if program.is_preset(row.name):
                return
            offset -= step.node.arrangement.input_offsets[row.position]
    earlier = claims.addresses.setdefault(row.name, Address(row.space, offset))
    if earlier != (row.space, offset):
        message = (
            f"line {row.line} of the plan has node {row.node!r} use {row.name!r} at offset {offset:,} of {row.space}, "
            f"but an earlier line has it at {earlier.offset:,} of {earlier.space}"
        )
        claims.faults.append(
            Fault("alias", message, (row.name,), row.space, offset, offset + (row.size or 0), row.step)
        )


def unknown_name(row: PlanRow) -> Fault:
    return Fault("unknown", f"line {row.line} of the plan places {row.name!r}, which the model does not have")


def size_faults(row: PlanRow, needed: int) -> list[Fault]:
    if row.size is None or row.size >= needed:
        return []
    return [
        Fault(
            "size",
            f"line {row.line} of the plan gives {row.name!r} {row.size:,} bytes, but it needs {needed:,}",
            (row.name,),
        )
    ]
