"""What the levers did to a plan, and what its bound refers to."""

from collections.abc import Iterator

from engine.ir.in_place import VIEW
from engine.ir.program import Program
from engine.passes.reorder.precedence import is_fixed
from engine.planning.result import Plan
from engine.runtimes.table import in_place_rules


def lever_notes(plan: Plan) -> tuple[str, ...]:
    return (*_order(plan), *_in_place(plan), *_bound(plan))


def _order(plan: Plan) -> Iterator[str]:
    if plan.is_reordered:
        yield "The nodes must run in this plan's order, which differs from the file's; both CSVs give it."
    elif plan.options.reorder and plan.program and not plan.is_from_elsewhere:
        if is_fixed(plan.program.graph.nodes):
            yield "The file's order stays: nodes on several streams, or around a back edge, rely on their positions."
        else:
            yield "The file's order stays: no other was found that gives a lower peak."


def _in_place(plan: Plan) -> Iterator[str]:
    if not (plan.options.in_place and plan.program):
        return
    views, overwrites, concats = _count_uses(plan, plan.program, plan.original or plan.program)
    if views or overwrites or concats:
        kernels = plan.ram.kernels if plan.runtime.libraries else None
        condition = f"as the {kernels} kernels allow" if kernels else "if the kernels allow it"
        yield f"In place, {condition}: views {views:,}, overwrites {overwrites:,}, concats {concats:,}."
    else:
        yield "No node works in place."


def _count_uses(plan: Plan, program: Program, original: Program) -> tuple[int, int, int]:
    operators = in_place_rules(plan.runtime, plan.target.name, plan.options.in_place_ops)
    kernels = (step.node for step in program.steps if step.role == "kernel")
    changed = [node for node in kernels if node != original.steps[original.step_of[node.name]].node]
    concats = sum(node.arrangement.virtual is not None for node in changed)
    views = sum(operators[node.op].kind == VIEW for node in changed)
    return views, len(changed) - views - concats, concats


def _bound(plan: Plan) -> Iterator[str]:
    options = plan.options
    levers = {
        "node order": options.reorder or plan.is_reordered,
        "in-place choice": options.in_place,
        "split into pools": options.pools,
    }
    chosen = " and ".join(name for name, is_on in levers.items() if is_on)
    if not chosen or plan.bound_over_choices is None:
        return
    if plan.bound_over_choices == plan.lower_bound:
        yield f"The lower bound holds for every {chosen} that is allowed."
    else:
        proved = f"at least {plan.bound_over_choices:,} B is proved" if plan.bound_over_choices else "nothing is proved"
        yield f"The lower bound is that of this {chosen}; for others, {proved}."
