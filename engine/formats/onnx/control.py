"""The shapes that pass through If, Loop and Scan."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from onnx import AttributeProto, TensorProto

from engine.base.errors import InputError
from engine.formats.onnx import user_sizes
from engine.formats.onnx.facts import (
    ContradictionError,
    Fact,
    Inputs,
    Outline,
    Shape,
    Spread,
    are_equal,
    between,
    format_shape,
    label_of,
    least_of,
)
from engine.formats.onnx.network import Body, Op
from engine.formats.onnx.schemas import contradiction
from engine.ir.model import Sizes

_ENDLESS = 2**31 - 1  # exporters write a `while` as a trip count of at least this
_MAX_FOLLOWED_TRIPS = 1024  # state that changes shape is followed trip by trip up to here
_TRIPS_TO_SETTLE = 3  # and otherwise gets this long to stop changing

Trip = Callable[[list[Fact]], list[Fact]]  # from the state before one run of the body to its outputs


class Walk(Protocol):
    """The walk through a network that has come to a control node, and goes on into its bodies."""

    sizes: Sizes
    facts: dict[str, Fact]
    running: dict[Op, list[Body]]
    notes: dict[str, str]

    def visit(self, body: Body, inputs: Sequence[Fact]) -> list[Fact]: ...

    def settle(self, op: Op, outlines: Sequence[Outline], cause: str) -> dict[str, Fact]: ...


class ScanAxis(NamedTuple):
    axis: int
    backwards: bool


def scan_axes(op: Op, side: str, ranks: Sequence[int]) -> list[ScanAxis]:
    """How a Scan walks its scanned inputs or outputs; `side` is `input` or `output`."""
    axes = op.attribute(f"scan_{side}_axes", AttributeProto.INTS, [0] * len(ranks))
    directions = op.attribute(f"scan_{side}_directions", AttributeProto.INTS, [0] * len(ranks))
    if not len(axes) == len(directions) == len(ranks) or any(not -r <= a < r for a, r in zip(axes, ranks, strict=True)):
        raise InputError(f"{op}: its axes or directions do not match its scanned {side}s")
    return [ScanAxis(axis % rank, bool(way)) for axis, way, rank in zip(axes, directions, ranks, strict=True)]


def _if(walk: Walk, op: Op, inputs: Inputs) -> dict[str, Fact]:
    """A branch is left out if the condition rules it out, or if it cannot run on these shapes."""
    branches = [_body(op, name, inputs=0, outputs=len(op.outputs)) for name in ("then_branch", "else_branch")]
    if len(inputs) != 1 or not inputs[0] or inputs[0].elements != 1:
        raise contradiction(op, inputs, "the condition must be one element")
    if (condition := inputs[0].exact_value) is not None:
        branches = [branches[0 if condition.item() else 1]]
    walk.notes.pop(op.name, None)
    results = {}
    for branch in branches:
        try:
            results[branch] = walk.visit(branch, [])
        except ContradictionError as error:
            if branch is branches[-1] and not results:
                raise
            walk.notes[op.name] = f"Branch {branch.name!r} has no memory, as it fails at these sizes: {error}."
    walk.running[op] = list(results)
    outlines = [_covering(op, facts) for facts in zip(*results.values(), strict=True)]
    outputs = walk.settle(op, outlines, "differs in rank between the branches")
    for name, *facts in zip(op.outputs, *results.values(), strict=True):
        if any(fact.elements > outputs[name].elements and not fact.bounded for fact in facts):
            raise InputError(f"{name} is smaller than what a branch of {op} gives", option="bounds")
    if len(results) == 1:
        for name, fact in zip(op.outputs, *results.values(), strict=True):
            outputs[name] = outputs[name]._replace(value=fact.value, spread=fact.spread)
    return outputs


def _loop(walk: Walk, op: Op, inputs: Inputs) -> dict[str, Fact]:
    limit, condition = (*inputs, None, None)[:2]
    state = _present(op, inputs[2:])
    body = _body(op, "body", inputs=2 + len(state), outputs=1 + len(op.outputs))
    if len(op.outputs) < len(state) or any(fact and fact.elements != 1 for fact in (limit, condition)):
        raise contradiction(op, inputs, "it needs a single trip count and condition, and an output for each state")
    trips = max(0, int(limit.value.item())) if limit and limit.value is not None else _ENDLESS
    counter = Fact(TensorProto.INT64, limit.shape if limit else ())
    if 0 < trips < _ENDLESS:
        spread = Spread(np.zeros(counter.shape, np.int64), np.full(counter.shape, body.inputs[0], dtype=object))
        counter = counter._replace(value=np.full(counter.shape, trips - 1, dtype=np.int64), spread=spread)
    going = np.ones(condition.shape if condition else (), dtype=bool)
    leading = [counter, Fact(TensorProto.BOOL, going.shape, value=going)]

    def trip(carried: list[Fact]) -> list[Fact]:
        return walk.visit(body, [*leading, *carried])[1:]

    outlines, slices = _carry(walk, op, state, trip, trips)
    conditions = [fact for fact in (condition, walk.facts[body.outputs[0]]) if fact]
    runs_to_limit = all(fact.exact_value is not None and fact.exact_value.all() for fact in conditions)
    length = between(trips if runs_to_limit and not (limit and limit.spread) else 0, trips)
    outlines += [Outline(fact.dtype, (length if trips < _ENDLESS else None, *_unlabelled(fact))) for fact in slices]
    walk.running[op] = [body]
    return walk.settle(op, outlines, "depends on the number of trips")


def _scan(walk: Walk, op: Op, inputs: Inputs) -> dict[str, Fact]:
    if op.version < 9:
        raise InputError(f"{op} has the batched form of operator set 8; convert the model to set 9 or later")
    facts = _present(op, inputs)
    body = _body(op, "body", inputs=len(facts), outputs=len(op.outputs))
    count = op.attribute("num_scan_inputs", AttributeProto.INT, 0)
    if not 0 < count <= len(facts) <= len(op.outputs) + count:
        raise InputError(f"{op}: num_scan_inputs does not match its inputs and outputs")
    state, scanned = facts[:-count], facts[-count:]
    axes = [each.axis for each in scan_axes(op, "input", [len(fact.shape) for fact in scanned])]
    lengths = [fact.shape[axis] for fact, axis in zip(scanned, axes, strict=True)]
    trips = min(lengths)
    if any(least_of(length) > trips for length in lengths):
        raise contradiction(op, inputs, "the scanned inputs differ in length")
    pieces = [Fact(f.dtype, f.shape[:at] + f.shape[at + 1 :]) for f, at in zip(scanned, axes, strict=True)]

    outlines, slices = _carry(walk, op, state, lambda carried: walk.visit(body, carried + pieces), trips)
    for fact, (axis, _) in zip(slices, scan_axes(op, "output", [len(fact.shape) + 1 for fact in slices]), strict=True):
        shape = _unlabelled(fact)
        outlines.append(Outline(fact.dtype, (*shape[:axis], trips, *shape[axis:])))
    walk.running[op] = [body]
    return walk.settle(op, outlines, "depends on the number of trips")


def _carry(walk: Walk, op: Op, initial: list[Fact], trip: Trip, trips: int) -> tuple[list[Outline], list[Fact]]:
    """The largest shapes of a loop's state, open where they keep growing, and the body's other outputs."""
    state = [Fact(fact.dtype, fact.shape) for fact in initial]
    user_bounded = _apply_bounds(op, state, trip, walk.sizes.bounds)
    followed = trips <= _MAX_FOLLOWED_TRIPS
    for _ in range(max(trips, 1) if followed else _TRIPS_TO_SETTLE):
        before, results = state, trip(state)
        outlines = [_covering(op, pair) for pair in zip(before, results, strict=False)]
        state = [
            fact if index in user_bounded else _widened(fact, outline)
            for index, (fact, outline) in enumerate(zip(before, outlines, strict=True))
        ]
        if list(map(_ranges, state)) == list(map(_ranges, before)):
            break
    if not followed:
        outlines = [_open_where_growing(fact, outline) for fact, outline in zip(before, outlines, strict=True)]
    return [user_bounded.get(index, outline) for index, outline in enumerate(outlines)], results[len(state) :]


def _apply_bounds(op: Op, state: list[Fact], trip: Trip, bounds: Mapping[str, Shape]) -> dict[int, Outline]:
    """Widens the state that has a bound, and gives the outlines that those bounds fill in."""
    names = {index: name for index, name in enumerate(op.outputs[: len(state)]) if name in bounds}
    after_one_trip = trip(state) if names else []
    outlines = {}
    for index, name in names.items():
        first = state[index]
        outlines[index] = Outline(first.dtype, (None,) * len(first.shape))
        if len(bounds[name]) != len(first.shape):
            outlines[index] = _open_where_growing(first, _covering(op, (first, after_one_trip[index])))
        largest = user_sizes.with_bound(name, outlines[index], bounds[name]).fixed_shape or ()
        if len(largest) != len(first.shape) or any(most < n for most, n in zip(largest, first.shape, strict=True)):
            raise InputError(
                f"{name} does not hold {format_shape(first.shape)}, with which {op} starts", option="bounds"
            )
        state[index] = Fact(first.dtype, tuple(between(0, length) for length in largest))
    return outlines


def _widened(fact: Fact, outline: Outline) -> Fact:
    return fact if outline.fixed_shape is None else Fact(fact.dtype, outline.fixed_shape)


def _open_where_growing(before: Fact, after: Outline) -> Outline:
    if after.shape is None:
        return after
    lengths = zip(after.fixed_shape or (), before.shape, strict=True)
    return after._replace(shape=tuple(a if (a, least_of(a)) == (b, least_of(b)) else None for a, b in lengths))


def _ranges(fact: Fact) -> list[tuple[int, int, str]]:
    return [(least_of(length), length, label_of(length)) for length in fact.shape]


def _unlabelled(fact: Fact) -> Shape:
    """A label compares lengths within one trip, so it does not hold outside the loop."""
    return tuple(between(least_of(length), length) for length in fact.shape)


def _covering(op: Op, facts: Sequence[Fact]) -> Outline:
    """The smallest shape that holds each of these."""
    if len({fact.dtype for fact in facts}) > 1:
        raise InputError(f"{op}: one of its outputs takes values of different element types")
    shapes = [fact.shape for fact in facts]
    if len(set(map(len, shapes))) > 1:
        return Outline(facts[0].dtype)
    axes = zip(*shapes, strict=True)
    shape = (
        first if all(are_equal(first, n) for n in rest) else between(0, max([first, *rest])) for first, *rest in axes
    )
    return Outline(facts[0].dtype, tuple(shape))


def _body(op: Op, attribute: str, inputs: int, outputs: int) -> Body:
    body = op.bodies.get(attribute)
    if body is None or (len(body.inputs), len(body.outputs)) != (inputs, outputs):
        raise InputError(f"{op} needs a subgraph {attribute!r} with {inputs} inputs and {outputs} outputs")
    return body


def _present(op: Op, inputs: Inputs) -> list[Fact]:
    if not all(inputs):
        raise InputError(f"{op} omits an input that its body needs")
    return [fact for fact in inputs if fact]


CONTROL_RULES = {"If": _if, "Loop": _loop, "Scan": _scan}
