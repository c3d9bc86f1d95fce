"""Choosing where to cut one stretch so that no moment needs more than a cap, and what that costs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from engine.ops.reach import Extent
from engine.transforms.actions import UNCUT, Action, Piece, Tally, loads, tally, whole_action
from engine.transforms.stretches import Stretch
from engine.transforms.stripes import (
    Answers,
    Manner,
    MissingPieceError,
    Stock,
    StripeWriter,
    demand_of,
    opening_stock,
    striped_actions,
)

MOST_POSITIONS = 256  # a longer axis is cut only at this many places


class Cut(NamedTuple):
    stretch: Stretch
    manner: Manner
    bounds: tuple[int, ...]  # from 0 to the length of the axis
    added: Tally  # the peak, and what the stretch costs beyond running whole

    @property
    def joined(self) -> list[int]:
        """The tensors that it puts together again."""
        return list(self.stretch.exits)


class _State(NamedTuple):
    """Where things stand between two stripes."""

    position: int
    alive: int
    stock: Stock
    done: Mapping[int, int]


class _Stripe(NamedTuple):
    cost: Tally
    shares: Sequence[Piece]
    after: _State


class StripeCutter:
    """Cuts one stretch in one manner. `spend` hears of the effort, counted in actions."""

    def __init__(self, answers: Answers, stretch: Stretch, manner: Manner, spend: Callable[[int], None]) -> None:
        self.answers, self.stretch, self.manner, self.spend = answers, stretch, manner, spend
        flow, last = answers.flow, stretch.stop - 1
        self.length = flow.tensors[flow.operations[last].outputs[0]].shape[stretch.axis]
        grain = answers.rewriter.grain(last, stretch.axis)
        self.grain = grain * math.ceil(self.length / grain / MOST_POSITIONS)
        # A stripe's cost hardly depends on how the positions before it were cut, so its ends identify it.
        self._stripes: dict[tuple[int, int], _Stripe | None] = {}
        self._laters: dict[int, Mapping[int, int]] = {}

    def cut(self, cap: int) -> Cut | None:
        """The fewest stripes that stay within the cap; None if none do."""
        cost, state = self._opening
        shortest = self._stripe(state, min(self.grain, self.length))  # most hopeless cuts show in this alone
        if cost.peak > cap or shortest is None or shortest.cost.peak > cap:
            return None
        stripes = (self._uneven if self.answers.rewriter.methods.uneven else self._even)(state, cap)
        if stripes is None:
            return None
        shares = defaultdict(list)
        for stripe in stripes:
            cost = cost.then(stripe.cost)
            for piece in stripe.shares:
                shares[piece.tensor].append(piece)
        closing = closing_actions(self.answers, self.stretch, {} if self.manner.fills else shares)
        cost = cost.then(tally(closing, loads(closing, stripes[-1].after.alive, self._outlives)[0]))
        if cost.peak > cap:
            return None
        added = self.stretch.beyond_whole(self.answers.flow, cost)
        return Cut(self.stretch, self.manner, (0, *(stripe.after.position for stripe in stripes)), added)

    def _uneven(self, state: _State, cap: int) -> list[_Stripe] | None:
        stripes: list[_Stripe] = []
        grains = math.ceil(self.length / self.grain / 4)
        while state.position < self.length:
            stripe = self._longest(state, cap, grains)
            if stripe is None or len(stripes) == self.answers.rewriter.most_pieces:
                return None
            stripes.append(stripe)
            grains, state = (stripe.after.position - state.position) // self.grain, stripe.after
        return stripes

    def _longest(self, state: _State, cap: int, guess: int) -> _Stripe | None:
        """Step away from the guess, in ever larger steps, until the answer is enclosed; then bisect."""
        left = math.ceil((self.length - state.position) / self.grain)
        fits, fails = 0, left + (state.position > 0)  # one stripe alone is no cut
        best, step = None, 1
        while fits + 1 < fails:
            guess = min(max(guess, fits + 1), fails - 1)
            stripe = self._stripe(state, min(state.position + guess * self.grain, self.length))
            if stripe and stripe.cost.peak <= cap:
                best, fits = stripe, guess
                guess = min(guess + step, (fits + fails + 1) // 2)
            else:
                fails = guess
                guess = max(guess - step, (fits + fails) // 2)
            step *= 2
        return best

    def _even(self, first: _State, cap: int) -> list[_Stripe] | None:
        for length in self._even_lengths():
            stripes, state = [], first
            while state.position < self.length:
                stripe = self._stripe(state, min(state.position + length, self.length))
                if stripe is None or stripe.cost.peak > cap:
                    break
                stripes.append(stripe)
                state = stripe.after
            else:
                return stripes
        return None

    def _even_lengths(self) -> Iterator[int]:
        grains = math.ceil(self.length / self.grain)
        counts = range(2, min(grains, self.answers.rewriter.most_pieces) + 1)
        return iter(dict.fromkeys(math.ceil(grains / count) * self.grain for count in counts))

    @cached_property
    def _opening(self) -> tuple[Tally, _State]:
        flow, stretch = self.answers.flow, self.stretch
        actions = [whole_action(flow, index) for index in stretch.before]
        read_later = {tensor for index in stretch.members for tensor in flow.operations[index].inputs}
        during, alive = loads(
            actions, flow.crossing[stretch.start], lambda piece: piece.tensor in read_later or self._waits(piece)
        )
        return tally(actions, during), _State(0, alive, opening_stock(self.answers, stretch, self.manner), {})

    def _outlives(self, piece: Piece) -> bool:
        return piece.axis == UNCUT and self.answers.flow.last_read[piece.tensor] >= self.stretch.stop

    def _waits(self, piece: Piece) -> bool:
        """Whether something needs it after the last stripe."""
        readers = self.answers.flow.readers[piece.tensor]
        return self._outlives(piece) or (piece.axis == UNCUT and any(each in readers for each in self.stretch.after))

    def _stripe(self, state: _State, stop: int) -> _Stripe | None:
        key = state.position, stop
        if key not in self._stripes:
            try:
                self._stripes[key] = self._simulate(state, stop)
            except MissingPieceError:
                self._stripes[key] = None
        return self._stripes[key]

    def _simulate(self, state: _State, stop: int) -> _Stripe:
        answers, stretch, manner = self.answers, self.stretch, self.manner
        demand = demand_of(answers, stretch, manner, Extent(state.position, stop), state.done)
        writer = StripeWriter(answers, stretch, manner, state.stock, state.position)
        writer.write(demand, state.done, self._later(stop, demand.done))
        self.spend(len(writer.actions))
        kept = {*writer.shares, *(piece for pieces in writer.stock.values() for piece in pieces)}

        def is_kept(piece: Piece) -> bool:
            if piece.axis != UNCUT or piece.tensor in state.stock:
                return piece in kept
            return stop < self.length or self._waits(piece)

        during, alive = loads(writer.actions, state.alive, is_kept)
        touched = {piece for action in writer.actions for piece in action.inputs}
        alive -= sum(piece.size for pieces in state.stock.values() for piece in set(pieces) - kept - touched)
        return _Stripe(tally(writer.actions, during), writer.shares, _State(stop, alive, writer.stock, demand.done))

    def _later(self, position: int, done: Mapping[int, int]) -> Mapping[int, int]:
        if position == self.length or not (self.manner.trims or self.manner.carries):
            return {}
        if position not in self._laters:
            rest = demand_of(self.answers, self.stretch, self.manner, Extent(position, self.length), done)
            self._laters[position] = {tensor: extent.start for tensor, extent in rest.reads.items()}
        return self._laters[position]


def closing_actions(answers: Answers, stretch: Stretch, shares: Mapping[int, Sequence[Piece]]) -> list[Action]:
    """Join the exits, and run what waits for them."""
    writer = StripeWriter(answers, stretch, Manner(), {}, -1)
    for tensor, pieces in shares.items():
        writer.join(tensor, pieces)
    return writer.actions + [whole_action(answers.flow, index) for index in stretch.after]


def cut_actions(answers: Answers, cut: Cut) -> list[Action]:
    """All that takes the place of the cut's stretch."""
    stretch, manner, bounds, _ = cut
    opening = [whole_action(answers.flow, index) for index in stretch.before]
    striped, shares = striped_actions(answers, stretch, manner, bounds, opening_stock(answers, stretch, manner))
    return opening + striped + closing_actions(answers, stretch, {} if manner.fills else shares)


def actions_of(answers: Answers, cuts: Sequence[Cut], operations: range | None = None) -> list[Action]:
    """The whole model or some of its operations, with these cuts, which are in running order."""
    operations = range(len(answers.flow.operations)) if operations is None else operations
    actions: list[Action] = []
    position = operations.start
    for cut in cuts:
        actions += [whole_action(answers.flow, index) for index in range(position, cut.stretch.start)]
        actions += cut_actions(answers, cut)
        position = cut.stretch.stop
    return actions + [whole_action(answers.flow, index) for index in range(position, operations.stop)]
