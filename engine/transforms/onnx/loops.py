"""Writing stripes that differ only in where they read as one Scan.

The Scan runs through tables of where each piece starts, and its body gathers that piece from the whole tensor. Every
shape in the body is therefore fixed, and the pieces may overlap.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import filterfalse, groupby
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper

from engine.ops.shapes import with_length
from engine.transforms.actions import UNCUT, Action, Piece
from engine.transforms.onnx.assembly import GraphAssembly
from engine.transforms.onnx.routes.table import is_convolution

FIRST_OPSET = 9  # the Scan of set 8 is another operator
LONGEST_GATHERED = 2**14  # the file lists a piece's positions, so a longer one is sliced instead


class _Stripe(NamedTuple):
    actions: Sequence[Action]
    reads: Sequence[Piece]  # what it reads of whole tensors
    shares: Sequence[Piece]  # what it adds to the joined tensors
    form: object  # equal for stripes that one body can compute


class _Body(GraphAssembly):
    def label(self, piece: Piece) -> str:
        return "[piece]"


def write_region(main: GraphAssembly, actions: Sequence[Action], least_trips: float) -> None:
    """The stripes of one region, and the joins that follow them. A Scan has at least `least_trips` stripes."""
    joins = [action for action in actions if action.kind == "join"]
    shared = {piece for join in joins for piece in join.inputs}
    stripes = (_described(main, each, shared) for each in _stripes(actions[: -len(joins)]))
    replaced: dict[Piece | None, Piece | None] = {}
    for _, equal in groupby(stripes, lambda stripe: stripe.form):
        run = list(equal)
        if (
            len(run) < least_trips
            or not run[0].reads
            or max(each.stop - each.start for each in run[0].reads) > LONGEST_GATHERED
            or max(each.stop for each in run[-1].reads) > np.iinfo(np.int32).max
            or any(_needs_own_weights(main, each) for each in run[0].actions)
        ):
            for action in (action for stripe in run for action in stripe.actions):
                main.write(action)
            continue
        for index, stack in enumerate(_scan(main, run)):
            pieces = [stripe.shares[index] for stripe in run]
            replaced |= dict.fromkeys(pieces)
            replaced[pieces[0]] = _merge(main, stack, pieces)
    for join in joins:
        inputs = tuple(replaced.get(piece, piece) for piece in join.inputs)
        if inputs[0] and inputs[0].axis != UNCUT:  # otherwise one Scan has made the whole tensor
            main.write(join._replace(inputs=inputs))


def _stripes(actions: Sequence[Action]) -> Iterator[Sequence[Action]]:
    """Each ends with a part of the region's last operation, and any slices of what that made."""
    last = max(action.operation for action in actions)
    start, has_ended = 0, False
    for index, action in enumerate(actions):
        if has_ended and (action.kind == "part" or _reads_whole_tensor(action)):
            yield actions[start:index]
            start, has_ended = index, False
        has_ended = has_ended or action.operation == last
    yield actions[start:]


def _needs_own_weights(main: GraphAssembly, action: Action) -> bool:
    """ONNX Runtime rewrites the weights of convolutions and QDQ nodes for its kernels, but not from within a body."""
    unit = main.graph.units[action.operation]
    return action.kind == "part" and (is_convolution(unit.op) or len(unit.members) > 1)


def _reads_whole_tensor(action: Action) -> bool:
    return action.kind == "slice" and any(piece and piece.axis == UNCUT for piece in action.inputs)


def _described(main: GraphAssembly, actions: Sequence[Action], shared: set[Piece | None]) -> _Stripe:
    computing = list(filterfalse(_reads_whole_tensor, actions))
    made = [piece for action in computing for piece in action.outputs if piece]
    read = dict.fromkeys(piece for action in computing for piece in action.inputs if piece and piece.axis != UNCUT)
    reads = [piece for piece in read if piece not in made]
    number: dict[Piece | None, int] = {piece: index for index, piece in enumerate((*reads, *made))}
    steps = [(_step(action), [number.get(piece, piece) for piece in action.inputs]) for action in computing]
    outlines = [(piece.tensor, piece.axis, piece.stop - piece.start, piece in shared) for piece in (*reads, *made)]
    # A runtime prepares a weight for its kernel when it loads the model, which it cannot do with a gathered one.
    weights = [
        piece
        for action in computing
        for piece in action.inputs
        if action.cost.work and piece and main.flow.tensors[piece.tensor].is_constant
    ]
    return _Stripe(actions, reads, [piece for piece in made if piece in shared], (steps, outlines, weights))


def _step(action: Action) -> object:
    """What a part does, or how far into its source a slice starts."""
    if action.part:
        return action.operation, action.part.edit
    source, target = filter(None, (*action.inputs, *action.outputs))
    return target.start - source.start


def _scan(main: GraphAssembly, stripes: Sequence[_Stripe]) -> list[str]:
    """The name of each of its outputs, which stacks the stripes' shares along a new first axis."""
    additions, first = main.additions, stripes[0]
    body = _Body(main.graph, main.flow, additions)
    starts = {}  # by table, the body's input that gets one entry of it
    positions = {}  # by table and length
    for reads in zip(*(stripe.reads for stripe in stripes), strict=True):
        table, length = (
            additions.constant([each.start for each in reads], np.int32),
            reads[0].stop - reads[0].start,
        )
        if table not in starts:
            name = additions.tensor_names.claim("shrink/start")
            starts[table] = helper.make_tensor_value_info(name, TensorProto.INT32, [])
        if (table, length) not in positions:
            positions[table, length] = additions.tensor_names.claim("shrink/positions")
            steps = additions.constant(np.arange(length), np.int32)
            body.add("Add", [starts[table].name, steps], [positions[table, length]])
        source = main.flow.tensors[reads[0].tensor].name
        body.add("Gather", [source, positions[table, length]], [body.new_name(reads[0])], axis=reads[0].axis)
    for action in filterfalse(_reads_whole_tensor, first.actions):
        body.write(action)
    outputs = list(map(body.declaration, first.shares))
    stacks = [additions.tensor_names.claim(f"{main.flow.tensors[each.tensor].name}[stacked]") for each in first.shares]
    inner = [each for each in body.declared if each not in outputs]
    graph = helper.make_graph(body.nodes, "piece", list(starts.values()), outputs, value_info=inner)
    main.add("Scan", list(starts), stacks, body=graph, num_scan_inputs=len(starts))
    return stacks


def _merge(main: GraphAssembly, stack: str, pieces: Sequence[Piece]) -> Piece:
    """Lay the stacked pieces end to end along their own axis."""
    merged, shape = pieces[0]._replace(stop=pieces[-1].stop), main.flow.tensors[pieces[0].tensor].shape
    axis, length = merged.axis, merged.stop - merged.start
    if math.prod(shape[:axis]) > 1:
        order = [*range(1, axis + 1), 0, *range(axis + 1, len(shape) + 1)]
        main.add("Transpose", [stack], [stack := main.additions.tensor_names.claim(stack)], perm=order)
    if length == shape[axis]:
        merged = merged._replace(axis=UNCUT)
    target = main.additions.constant(with_length(shape, axis, length))
    main.add("Reshape", [stack, target], [main.new_name(merged)])
    return merged
