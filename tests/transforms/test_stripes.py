"""The format-free core, on a toy format whose operators are sums over windows."""

import random
import threading
from itertools import product

import pytest

import engine
from engine.ops.reach import Reach
from engine.transforms.actions import UNCUT, Tally, loads_within
from engine.transforms.cuts import Cut, actions_of
from engine.transforms.dataflow import Cost, Dataflow, FlowTensor, Operation, Part, Passage
from engine.transforms.regions import region_of
from engine.transforms.rewriter import Methods, Rewriter
from engine.transforms.search import CutSearch
from engine.transforms.stripes import StripeMode
from tests.ops.test_reach import reads

SAME_THREE, HALVING, POINTWISE = Reach(0, 1, 3, 1), Reach(0, 2, 2), Reach(0)


class Toy(Rewriter):
    """Tensor 0 is the input. Each layer makes the next: (inputs with their reaches, length, bytes per position)."""

    most_joined = 3
    can_fill = True
    original = write = compare = None

    def __init__(self, first, layers, outputs=(), **options):
        super().__init__(None, engine.Options(**options), Methods(), threading.Event())
        self.layers = [reaches for reaches, *_ in layers]
        shapes = [first, *(layer[1:] for layer in layers)]
        tensors = [FlowTensor(f"t{at}", (length,), length * width) for at, (length, width) in enumerate(shapes)]
        operations = [
            Operation(f"n{at}", "Sum", tuple(reaches), (at + 1,), Cost(work=length, persistent=8))
            for at, (reaches, length, _) in enumerate(layers)
        ]
        self.flow = Dataflow(tensors, operations, frozenset((len(layers), *outputs)), 1)

    def length(self, tensor):
        return self.flow.tensors[tensor].shape[0]

    def find_passage(self, operation, axis):
        reaches = tuple(self.layers[operation].values())
        return Passage(0, reaches) if any(reaches) else None

    def find_part(self, operation, axis, extent, style):
        needs = (reach and reach.needs(extent, self.length(tensor)) for tensor, reach in self.layers[operation].items())
        return Part(extent, tuple(needs), Cost(work=extent.length, persistent=8))

    def find_copy_cost(self, kind, tensor):
        return Cost(persistent=4, overwrites=(0,) * (kind in ("slice", "fill")))

    def run(self, actions):
        """Values go by position, so reading one that a piece does not hold is an error."""
        whole = {0: dict(enumerate(random.Random(0).choices(range(1000), k=self.length(0))))}
        pieces = {}

        def values(piece):
            return {} if piece is None else whole[piece.tensor] if piece.axis == UNCUT else pieces[piece]

        for kind, inputs, (output,), _, operation, _ in actions:
            positions = range(self.length(output.tensor)) if output.axis == UNCUT else range(output.start, output.stop)
            if kind not in ("whole", "part"):
                held = [entry for piece in inputs for entry in values(piece).items()]
                assert kind == "slice" or ([at for at, _ in held] == list(positions) and len(inputs) <= 3)
                result = {at: dict(held)[at] for at in positions}
            else:
                reads = list(zip(self.layers[operation].items(), map(values, inputs), strict=True))
                result = {at: sum(self.window_sum(at, *read) for read in reads) for at in positions}
            assert output not in pieces
            pieces[output] = result
            if output.axis == UNCUT:
                whole[output.tensor] = result
        return {tensor: whole[tensor] for tensor in self.flow.outputs}

    def window_sum(self, position, source, values):
        tensor, reach = source
        return sum(
            (at + 1) * values[at] for at in range(self.length(tensor)) if not reach or reads(reach, position, at)
        )


def hourglass(**options):
    layers = [({0: SAME_THREE}, 32, 64), ({1: SAME_THREE}, 32, 64), ({2: HALVING}, 16, 2)]
    return Toy((32, 4), layers, **options)


def branching():
    """A residual block, an output halfway, a concatenation along the axis, an input read whole and an enlargement."""
    layers = [
        ({0: SAME_THREE}, 12, 4),
        ({1: Reach(0, 1, 5, 2)}, 12, 4),
        ({1: POINTWISE, 2: POINTWISE, 0: None}, 12, 4),
        ({3: Reach(0, 3, 1)}, 4, 4),
        ({4: POINTWISE, 3: Reach(0, before=4)}, 16, 4),
        ({5: Reach(0, 1, 3, 1, 2)}, 32, 4),
    ]
    return Toy((12, 4), layers, outputs=[2])


@pytest.mark.parametrize(
    "mode", [StripeMode(trims, carries, 0, fills) for trims, carries, fills in product((False, True), repeat=3)]
)
def test_any_cut_of_any_region_computes_the_same(mode):
    toy, dice = branching(), random.Random(1)
    expected = toy.run(actions_of(toy, []))
    for start, stop, count in product(range(6), range(1, 7), (1, 3, 11)):
        if start < stop:
            length = toy.length(stop)
            bounds = (0, *sorted(dice.sample(range(1, length), min(count, length - 1))), length)
            cut = Cut(region_of(toy.flow, toy.passage, start, stop, 0), mode, bounds, Tally())
            assert toy.run(actions_of(toy, [cut])) == expected, (start, stop, bounds)


def test_what_is_needed_whole_runs_before_the_stripes():
    keys_and_queries = [({0: POINTWISE}, 8, 4), ({0: POINTWISE}, 8, 4), ({1: POINTWISE, 2: None}, 8, 32)]
    toy = Toy((8, 4), keys_and_queries)
    region = region_of(toy.flow, toy.passage, 0, 3, 0)
    assert (list(region.members), region.before, region.outputs, region.freeable) == ([0, 2], (1,), {3: 0}, {})


def test_estimates_are_the_loads_of_the_actions_and_fall_well_below_the_original():
    toy = hourglass(extra_work=1)
    search = CutSearch(toy, threading.Event())
    proposals = list(search.descend())
    peaks = [max(loads_within(toy.flow, actions_of(toy, each.cuts))) for each in proposals]
    assert [each.added.peak for each in proposals] == peaks
    assert search.best.estimate < 2 * 32 * 64 / 3


def test_without_extra_work_halos_are_carried_over():
    toy = hourglass(extra_work=0)
    search = CutSearch(toy, threading.Event())
    assert not any(each.added.work for each in search.descend())
    assert [cut.mode.carries for cut in search.best.cuts] == [True]
    assert sum(action.cost.work for action in actions_of(toy, search.best.cuts)) == toy.flow.work


def test_no_region_contains_a_barrier():
    toy = hourglass()
    toy.flow.operations[1] = toy.flow.operations[1]._replace(is_barrier=True)
    assert list(CutSearch(toy, threading.Event()).descend()) == []


def test_a_large_output_is_filled_instead_of_held_twice():
    toy = Toy((32, 4), [({0: POINTWISE}, 32, 64), ({1: POINTWISE}, 32, 64)])
    search = CutSearch(toy, threading.Event())
    list(search.descend())
    assert [cut.mode.fills for cut in search.best.cuts] == [True]
    assert search.best.estimate < 1.5 * 32 * 64
