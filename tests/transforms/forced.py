"""Cuts that the search would never choose, to try every rule on every kind of piece."""

import random
import threading

import engine
from engine.base.limits import MAX_BYTES
from engine.transforms.actions import Tally
from engine.transforms.cuts import Cut, actions_of, cut_actions
from engine.transforms.regions import region_of
from engine.transforms.rewriter import Methods
from engine.transforms.stripes import StripeMode
from engine.transforms.table import rewriter_type


def rewriter_for(content, **options):
    model = engine.load(content)
    options = engine.Options(strategy="greedy", **options)
    return rewriter_type(model)(model, options, Methods(), threading.Event())


def random_cuts(rewriter, seed):
    """Without those that have a piece which its kernel would refuse or get wrong."""
    dice, flow, cuts, start = random.Random(seed), rewriter.flow, [], 0
    while start < len(flow.operations):
        stop = min(start + dice.randint(1, 7), len(flow.operations))
        shape = flow.tensors[flow.operations[stop - 1].outputs[0]].shape
        axis = min(dice.choice([1, 1, 1, 2, 2, 3]), len(shape) - 1)
        if shape[axis] > 1 and (region := region_of(flow, rewriter.passage, start, stop, axis)):
            inner = dice.sample(range(1, shape[axis]), min(dice.choice([1, 2, 3, 5, 11]), shape[axis] - 1))
            trims, carries, fills = (dice.random() < chance for chance in (0.5, 0.5, 0.3))
            mode = StripeMode(trims, carries, dice.randrange(rewriter.styles), fills)
            cuts.append(Cut(region, mode, (0, *sorted(inner), shape[axis]), Tally()))
        start = stop
    return [cut for cut in cuts if all(action.cost.scratch < MAX_BYTES for action in cut_actions(rewriter, cut))]


def cut_at_random(content, seed, kernels, release=None):
    rewriter = rewriter_for(content, kernels=kernels, release=release)
    return rewriter.write(actions_of(rewriter, random_cuts(rewriter, seed)))
