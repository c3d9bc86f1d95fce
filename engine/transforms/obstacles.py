"""Saying what keeps a model from needing less."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from engine.planning.result import Plan
from engine.transforms.actions import Action, loads_within
from engine.transforms.rewriter import Rewriter
from engine.transforms.search import CutSearch

_HEAD_PARTS = (
    "tensors",
    "scratch",
    "activations",
    "memory pattern",
    "margin",
    "runs",
    "other inputs",
)  # cuts lower these
_LARGE = 0.25  # of the peak


def obstacle(search: CutSearch, actions: Sequence[Action], plan: Plan, offered: Iterable[Plan]) -> str:
    """Sentences on the smallest of the models on offer, which runs `actions` under `plan`."""
    budget = plan.options.ram
    least, least_parts = min(map(_beyond_cuts, offered))
    if budget is not None and least > budget:
        return f"No cut lowers {least:,} bytes ({least_parts}), and they alone are over the budget."
    sentences = list(_at_the_peak(search, actions)) if actions else []
    if least:
        sentence = f"No cut lowers {least:,} of the {plan.ram.total:,} bytes ({least_parts})."
        sentences.insert(0 if 2 * least > plan.ram.total else len(sentences), sentence)
    bound = least + _least_peak(search)
    if budget is not None and bound > budget and plan.runtime.places_buffers_itself:
        sentences.append(f"However it is cut, it needs at least {bound:,} bytes.")
    elif search.is_cut_short and bound < plan.ram.total and _least_peak(search) < search.best.added.peak:
        sentences.append("The search ended early, so a longer one may find more.")
    return " ".join(sentences)


def _beyond_cuts(plan: Plan) -> tuple[int, str]:
    fixed = {part: size for part, size in plan.ram.parts.items() if part not in _HEAD_PARTS and size}
    return sum(fixed.values()), ", ".join(f"{part} {size:,}" for part, size in fixed.items())


def _least_peak(search: CutSearch) -> int:
    """The inputs exist whole, and so do the outputs, and the operands of an operation that cannot be cut."""
    flow, least = search.flow, 0
    for index, operation in enumerate(flow.operations):
        read, made = (
            sum(flow.size(each) for each in set(ends) if each >= 0) for ends in (operation.inputs, operation.outputs)
        )
        size = max(read, made) if operation.cost.overwrites else read + made
        if size > least and not search.rewriter.axes(index):
            least = size
    return max(least, flow.crossing[0], flow.crossing[-1])


def _at_the_peak(search: CutSearch, actions: Sequence[Action]) -> Iterator[str]:
    flow, rewriter = search.flow, search.rewriter
    during = loads_within(flow, actions)
    peak = max(during)
    fullest = [step for step, load in enumerate(during) if load == peak]
    stuck = [at for at in fullest if actions[at].kind == "whole" and not rewriter.axes(actions[at].operation)]
    step = (stuck or fullest)[0]
    action = actions[step]
    if action.operation < 0:
        piece = next(filter(None, action.outputs))
        verb = "sliced" if action.kind == "slice" else "put together"
        place = f"where {flow.tensors[piece.tensor].name!r} is {verb}"
    else:
        place = f"at {flow.operations[action.operation].name!r}"
    scratch = f", {action.cost.scratch:,} of them kernel scratch" if action.cost.scratch else ""
    yield f"The tensors peak {place}, with {peak:,} bytes in use{scratch}."
    if stuck:
        yield _uncut(rewriter, action.operation, "this")
        return
    large = (tensor for tensor in _whole_tensors(rewriter, actions, step) if flow.size(tensor) >= _LARGE * peak)
    causes = list(dict.fromkeys(filter(None, (rewriter.lacking, *(_why_whole(rewriter, each) for each in large)))))
    yield from causes
    lower = search.with_any_work()
    if lower and lower.added.work > search.most_work and lower.estimate < search.best.estimate:
        saving, allowed = search.best.estimate - lower.estimate, 100 * rewriter.options.extra_work
        work = lower.added.work / flow.work
        yield f"About {saving:,} bytes less would take {work:.1%} extra work, and {allowed:g}% is allowed."
    elif lower and not causes:
        yield "Smaller pieces would cost more bytes, in copies and added operators, than they save."
    elif not (causes or search.is_cut_short):
        yield "No cut that memplan knows, and that the kernels can run, needs less there."


def _whole_tensors(rewriter: Rewriter, actions: Sequence[Action], step: int) -> list[int]:
    """Those of which most is alive during that action, in one piece or in several. The largest comes first."""
    flow = rewriter.flow
    made_later = {piece for action in actions[step + 1 :] for piece in action.outputs}
    needed = {piece for action in actions[step:] for piece in action.inputs + action.outputs}
    needed.update(map(rewriter.uncut, flow.outputs))
    alive = Counter[int]()
    for piece in filter(None, needed - made_later):
        alive[piece.tensor] += piece.size
    return sorted(
        (each for each, size in alive.items() if 2 * size > flow.size(each)), key=lambda at: (-flow.size(at), at)
    )


def _why_whole(rewriter: Rewriter, tensor: int) -> str:
    """Empty if nothing keeps it from being made and read piece by piece."""
    flow, size = rewriter.flow, rewriter.flow.size(tensor)
    maker = next((index for index, each in enumerate(flow.operations) if tensor in each.outputs), None)
    if maker is None or tensor in flow.outputs:
        end = "input" if maker is None else "output"
        return f"The model's {end} {flow.tensors[tensor].name!r} must exist whole, and takes {size:,} bytes."
    axes = {maker: set(rewriter.axes(maker))} | {
        each: _read_along(rewriter, each, tensor) for each in flow.readers[tensor]
    }
    if set.intersection(*axes.values()):
        return ""
    culprit = min(axes, key=lambda each: len(rewriter.axes(each)))
    whole = f"{flow.tensors[tensor].name!r} must exist whole, and takes {size:,} bytes."
    if not rewriter.axes(culprit):
        return f"{whole} {_uncut(rewriter, culprit, f'{flow.operations[culprit].name!r}, a')}"
    operation = flow.operations[culprit]
    if not (names := " or ".join(rewriter.axis_name(tensor, axis) for axis in sorted(axes[culprit]))):
        return f"{whole} Each piece of the {operation.op} {operation.name!r} reads all of it."
    others = " and ".join(dict.fromkeys(flow.operations[each].op for each in axes if each != culprit))
    limit = f"The {operation.op} {operation.name!r} can be cut exactly only by {names}"
    return f"{whole} {limit}, which does not suit the {others} next to it."


def _read_along(rewriter: Rewriter, operation: int, tensor: int) -> set[int]:
    inputs, passages = (
        rewriter.flow.operations[operation].inputs,
        (rewriter.passage(operation, axis) for axis in rewriter.axes(operation)),
    )
    reads = (read for passage in passages if passage for read in zip(inputs, passage.reaches, strict=True))
    return {reach.axis for each, reach in reads if reach and each == tensor}


def _uncut(rewriter: Rewriter, index: int, article: str) -> str:
    operation = rewriter.flow.operations[index]
    if operation.is_barrier:
        return f"There may be state or side effects in {article} {operation.op}, so it is left as it is."
    return f"memplan knows no exact way to cut {article} {operation.op}."
