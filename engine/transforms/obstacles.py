"""Saying what keeps a model from needing less."""

from collections.abc import Sequence

from engine.planning.result import Plan
from engine.transforms.actions import Action, loads_within
from engine.transforms.dataflow import NO_TENSOR
from engine.transforms.search import CutSearch

_HEAD_PARTS = (
    "tensors",
    "scratch",
    "activations",
    "memory pattern",
    "margin",
    "runs",
    "other inputs",
)  # those that cuts lower


def obstacle(search: CutSearch, actions: Sequence[Action], plan: Plan) -> str:
    """Sentences on the smallest model found, which runs `actions` under `plan`."""
    sentences = [_at_the_peak(search, actions)] if actions else []
    if fixed := {part: size for part, size in plan.ram.parts.items() if part not in _HEAD_PARTS and size}:
        parts = ", ".join(f"{part} {size:,}" for part, size in fixed.items())
        sentence = f"No cut lowers {sum(fixed.values()):,} of the {plan.ram.total:,} bytes ({parts})."
        sentences.insert(0 if 2 * sum(fixed.values()) > plan.ram.total else len(sentences), sentence)
    if search.is_cut_short:
        sentences.append("The search ended early, so a longer one may find more.")
    return " ".join(sentences)


def _at_the_peak(search: CutSearch, actions: Sequence[Action]) -> str:
    flow = search.flow
    during = loads_within(flow, actions)
    peak = max(during)
    fullest = [action for action, load in zip(actions, during, strict=True) if load == peak]
    stuck = (action for action in fullest if action.kind == "whole" and not _can_be_cut(search, action.operation))
    action = next(stuck, fullest[0])
    if action.operation < 0:
        piece = next(filter(None, action.outputs))
        verb = "sliced" if action.kind == "slice" else "put together"
        place = f"where {flow.tensors[piece.tensor].name!r} is {verb}"
    else:
        place = f"at {flow.operations[action.operation].name!r}"
    scratch = f", {action.cost.scratch:,} of them kernel scratch" if action.cost.scratch else ""
    return f"The tensors peak {place}, with {peak:,} bytes in use{scratch}. {_why(search, action, peak)}"


def _why(search: CutSearch, action: Action, peak: int) -> str:
    flow = search.flow
    if action.kind == "whole" and not _can_be_cut(search, action.operation):
        operation = flow.operations[action.operation]
        if operation.is_barrier:
            return f"This {operation.op} may have state or side effects, and is left as it is."
        return f"memplan knows no exact way to cut this {operation.op}."
    ends = {"inputs": flow.crossing[0], "outputs": flow.crossing[-1]}
    end, size = max(ends.items(), key=lambda entry: entry[1])
    whole = f"The model's {end} must exist whole, and take {size:,} bytes. " if 2 * size >= peak else ""
    if search.is_bound_by_work:
        allowed = search.rewriter.options.extra_work
        return f"{whole}Smaller pieces would cost more bytes than they save, or over {100 * allowed:g}% extra work."
    return f"{whole}Smaller pieces would cost more bytes, in copies and added operators, than they save."


def _can_be_cut(search: CutSearch, index: int) -> bool:
    operation = search.flow.operations[index]
    if operation.is_barrier or not operation.outputs or operation.outputs[0] == NO_TENSOR:
        return False
    shape = search.flow.tensors[operation.outputs[0]].shape
    return any(length > 1 and search.rewriter.passage(index, axis) for axis, length in enumerate(shape))
