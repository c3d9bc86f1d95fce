"""Reading the levers' choices from a plan that is being checked: its order, its in-place uses and its pools."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

from engine.base.errors import InputError
from engine.check.in_place import claimed_uses, in_place_faults
from engine.check.node_order import order_faults
from engine.formats.plan_csv import PlanRow
from engine.ir.fault import Fault
from engine.ir.model import Address
from engine.ir.program import Program
from engine.lowering.lowered import Lowered
from engine.passes.reorder.precedence import Precedence
from engine.passes.rewrite import buffers_of, in_order, node_lists, steps_of, with_kernels
from engine.planning.levers.pooling import AnyTask, Pooling
from engine.planning.tasks.graphs import GraphTask
from engine.planning.tasks.task import Task, first_faults
from engine.program.order import Nodes


def with_claimed_order(task: GraphTask, rows: Iterable[PlanRow]) -> tuple[GraphTask, tuple[Fault, ...]]:
    """The task in the order of the plan's steps. If that order has faults, the task stays as it is."""
    program = task.subject
    claims = sorted(
        {(row.step, program.step_of[row.node]) for row in rows if row.step is not None and row.node in program.step_of}
    )
    if all(first[1] < second[1] for first, second in pairwise(claims)):
        return task, ()
    if task.runtime.makes_schedule:  # its rings and overlaps hold for its own order alone
        first, second = next((a, b) for (_, a), (_, b) in pairwise(claims) if a >= b)
        names = f"{program.steps[first].name!r} before {program.steps[second].name!r}"
        return task, (Fault("order", f"the plan runs {names}, but compiled code keeps its own order"),)
    faults = first_faults(_repeated_steps(program, claims))
    if faults:
        return task, faults
    claimed = {step: number for number, step in claims}
    precedence = Precedence(program, buffers_of(program))
    rank: dict[str, int] = {}
    for nodes in node_lists(program):
        rank |= {nodes[index].name: at for at, index in enumerate(_completed(nodes, claimed, precedence))}
    faults = first_faults(order_faults(program, rank))
    if faults:
        return task, faults
    reordered = in_order(program, rank)
    faults = first_faults(_interleaved_steps(reordered, [program.steps[step].name for _, step in claims]))
    if faults:
        return task, faults
    changed = replace(task, subject=reordered, original=program)
    try:
        unsplit(changed)
    except InputError as error:
        unsplit(task)  # raises if the model is at fault, and not the order
        return task, (Fault("order", f"in the plan's order, {error}"),)
    return changed, ()


def unsplit(task: Task) -> Lowered:
    """The task lowered with all its pools as one."""
    return (Pooling(task).gathered if task.options.pools else task).lowered


def _repeated_steps(program: Program, claims: list[tuple[int, int]]) -> Iterator[Fault]:
    numbers: dict[int, int] = {}
    for number, step in claims:
        if numbers.setdefault(step, number) != number:
            yield Fault(
                "order", f"the plan runs node {program.steps[step].name!r} at steps {numbers[step]} and {number}"
            )


def _interleaved_steps(program: Program, names: list[str]) -> Iterator[Fault]:
    for first, second in pairwise(names):
        if program.step_of[first] > program.step_of[second]:
            yield Fault("order", f"the plan runs {first!r} before {second!r}, but a subgraph runs whole, in its node")


def _completed(nodes: Nodes, claimed: Mapping[int, int], precedence: Precedence) -> list[int]:
    """The list's positions by claimed step. A node that the plan does not mention runs just before it is needed."""
    needs = precedence.needs(nodes)
    numbers = {
        index: min(own)
        for index, node in enumerate(nodes)
        if (own := [claimed[step] for step in steps_of(precedence.program, node) if step in claimed])
    }
    order: dict[int, None] = {}
    for index in sorted(numbers, key=numbers.__getitem__):
        pending, unmentioned = [index], set[int]()
        while pending:
            earlier = {each for each in needs[pending.pop()] if each not in numbers and each not in order} - unmentioned
            unmentioned |= earlier
            pending += earlier
        order |= dict.fromkeys([*sorted(unmentioned), index])
    return list(order | dict.fromkeys(range(len(nodes))))


def with_claimed_uses(task: GraphTask, addresses: Mapping[str, Address]) -> tuple[GraphTask, tuple[Fault, ...]]:
    """The task with the in-place uses that the addresses show. If any is unsound, the task stays as it is."""
    program, operators = task.subject, task.in_place_rules
    sharing = with_kernels(program, claimed_uses(program, addresses, operators))
    faults = first_faults(in_place_faults(program, sharing, operators))
    return (task if faults else replace(task, subject=sharing, original=task.original or program)), faults


def with_claimed_pools(task: AnyTask, spaces: Mapping[str, str]) -> AnyTask:
    pooling = Pooling(task)
    return pooling.split(pooling.as_claimed(spaces))
