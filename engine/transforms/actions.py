"""A rewritten model as a list of actions on pieces of the original tensors. A format turns each into an operator."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from engine.transforms.dataflow import NO_TENSOR, Cost, Dataflow, Part

UNCUT = -1

ActionKind = Literal["whole", "part", "slice", "join", "pad", "spread", "fill"]


class Piece(NamedTuple):
    """Positions `[start, stop)` of an original tensor. No two actions write equal pieces.

    No action writes a piece of a constant: the format makes it, once for all equal pieces.
    """

    tensor: int
    size: int  # aligned bytes of RAM
    axis: int = UNCUT  # UNCUT for the original tensor itself
    start: int = 0
    stop: int = 0
    serial: int = 0  # tells apart the pieces that hold the same positions


class Action(NamedTuple):
    """One operator of the rewritten model.

    whole   `operation`, unchanged
    part    `operation` on pieces, as `part` says
    slice   copies the output's positions out of the input, along the output's axis
    join    concatenates its inputs along their axis
    pad     makes the padded copy that the next action, which has the same `part`, reads as its input 0
    spread  pads a piece of a tensor to the whole shape; its output, too, says which positions are right
    fill    writes input 1 at its place into input 0, which has the whole shape; or adds it, if it has been spread
    """

    kind: ActionKind
    inputs: tuple[Piece | None, ...]  # None where the operation has no tensor, or needs nothing of it
    outputs: tuple[Piece | None, ...]
    cost: Cost
    operation: int = -1
    part: Part | None = None


class Tally(NamedTuple):
    """What some actions cost together."""

    peak: int = 0  # the most bytes of tensors and scratch that are alive at once
    persistent: int = 0
    work: int = 0
    copied: int = 0  # bytes that the added operators write

    def then(self, later: "Tally") -> "Tally":
        return Tally(
            max(self.peak, later.peak),
            self.persistent + later.persistent,
            self.work + later.work,
            self.copied + later.copied,
        )


def uncut(flow: Dataflow, tensor: int) -> Piece:
    return Piece(tensor, flow.size(tensor))


def whole_action(flow: Dataflow, index: int) -> Action:
    operation = flow.operations[index]
    inputs, outputs = (
        tuple(None if tensor == NO_TENSOR else uncut(flow, tensor) for tensor in ends)
        for ends in (operation.inputs, operation.outputs)
    )
    return Action("whole", inputs, outputs, operation.cost, index)


def loads(actions: Sequence[Action], alive: int, is_kept: Callable[[Piece], bool]) -> tuple[list[int], int]:
    """The bytes in use during each action, and after the last, starting from `alive` bytes.

    A piece is freed by the last action that touches it, unless it is kept for later.
    """
    last = {piece: index for index, action in enumerate(actions) for piece in action.inputs + action.outputs}
    freed = [0] * len(actions)
    for piece, index in last.items():
        if piece is not None and piece.size and not is_kept(piece):
            freed[index] += piece.size
        else:
            last[piece] = -1
    during = []
    for index, (_, inputs, outputs, (_, _, beside, overwrites), _, _) in enumerate(actions):
        for output in outputs:
            if output:
                alive += output.size
        for position in overwrites:
            source, output = inputs[position], outputs[0]
            if source and output and last[source] == index and source.size >= output.size:
                beside -= output.size
                break
        during.append(alive + beside)
        alive -= freed[index]
    return during, alive


def loads_within(flow: Dataflow, actions: Sequence[Action], replaced: range | None = None) -> list[int]:
    """The bytes in use during each of the actions that stand for these operations, or for the whole model."""
    start, stop = (0, len(flow.operations)) if replaced is None else (replaced.start, replaced.stop)
    return loads(
        actions, flow.crossing[start], lambda each: each.axis == UNCUT and flow.last_read[each.tensor] >= stop
    )[0]


def tally(actions: Sequence[Action], during: Sequence[int]) -> Tally:
    persistent = work = copied = 0
    for kind, inputs, outputs, cost, _, _ in actions:
        persistent += cost.persistent
        work += cost.work
        if kind not in ("whole", "part") and (moved := inputs[1] if kind == "fill" else outputs[0]):
            copied += moved.size
    return Tally(max(during, default=0), persistent, work, copied)
