"""Choosing where to cut one region so that no moment needs more than a cap, and what that costs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from engine.ops.reach import Extent
from engine.transforms.actions import UNCUT, Action, Piece, Tally, loads, tally, whole_action
from engine.transforms.regions import Region
from engine.transforms.rewriter import Rewriter
from engine.transforms.stripes import (
    HeldPieces,
    MissingPieceError,
    StripeMode,
    StripeWriter,
    demand_of,
    held_at_first,
    striped_actions,
)

MOST_POSITIONS = 256  # a longer axis is cut only at this many places


class Cut(NamedTuple):
    region: Region
    mode: StripeMode
    bounds: tuple[int, ...]  # from 0 to the length of the axis
    added: Tally  # the peak, and what the region costs beyond running whole

    @property
    def joined(self) -> list[int]:
        """The tensors that it puts together again."""
        return list(self.region.outputs)


class _State(NamedTuple):
    """Where things stand between two stripes."""

    position: int
    alive: int
    held: HeldPieces
    done: Mapping[int, int]


class _Stripe(NamedTuple):
    cost: Tally
    shares: Sequence[Piece]
    after: _State


class StripeCutter:
    """Cuts one region in one mode. `spend` hears of the effort, counted in actions."""

    def __init__(self, rewriter: Rewriter, region: Region, mode: StripeMode, spend: Callable[[int], None]) -> None:
        self.rewriter, self.region, self.mode, self.spend = rewriter, region, mode, spend
        flow, last = rewriter.flow, region.stop - 1
        self.length = flow.tensors[flow.operations[last].outputs[0]].shape[region.axis]
        grain = rewriter.grain(last, region.axis)
        self.grain = grain * math.ceil(self.length / grain / MOST_POSITIONS)
        # A stripe's cost hardly depends on how the positions before it were cut, so its ends identify it.
        self._stripes: dict[tuple[int, int], _Stripe | None] = {}
        self._later_reads: dict[int, Mapping[int, int]] = {}

    def cut(self, cap: int) -> Cut | None:
        """The fewest stripes that stay within the cap; None if none do."""
        cost, state = self._opening
        shortest = self._stripe(state, min(self.grain, self.length))  # most hopeless cuts show in this alone
        if cost.peak > cap or shortest is None or shortest.cost.peak > cap:
            return None
        stripes = (self._uneven if self.rewriter.methods.uneven else self._even)(state, cap)
        if stripes is None:
            return None
        shares = defaultdict(list)
        for stripe in stripes:
            cost = cost.then(stripe.cost)
            for piece in stripe.shares:
                shares[piece.tensor].append(piece)
        closing = closing_actions(self.rewriter, self.region, {} if self.mode.fills else shares)
        cost = cost.then(tally(closing, loads(closing, stripes[-1].after.alive, self._outlives)[0]))
        if cost.peak > cap:
            return None
        added = self.region.beyond_whole(self.rewriter.flow, cost)
        return Cut(self.region, self.mode, (0, *(stripe.after.position for stripe in stripes)), added)

    def _uneven(self, state: _State, cap: int) -> list[_Stripe] | None:
        stripes: list[_Stripe] = []
        grains = math.ceil(self.length / self.grain / 4)
        while state.position < self.length:
            stripe = self._longest(state, cap, grains)
            if stripe is None or len(stripes) == self.rewriter.most_pieces:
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
        counts = range(2, min(grains, self.rewriter.most_pieces) + 1)
        return iter(dict.fromkeys(math.ceil(grains / count) * self.grain for count in counts))

    @cached_property
    def _opening(self) -> tuple[Tally, _State]:
        flow, region = self.rewriter.flow, self.region
        actions = [whole_action(flow, index) for index in region.before]
        read_later = {tensor for index in region.members for tensor in flow.operations[index].inputs}
        during, alive = loads(
            actions, flow.crossing[region.start], lambda piece: piece.tensor in read_later or self._waits(piece)
        )
        return tally(actions, during), _State(0, alive, held_at_first(self.rewriter, region, self.mode), {})

    def _outlives(self, piece: Piece) -> bool:
        return piece.axis == UNCUT and self.rewriter.flow.last_read[piece.tensor] >= self.region.stop

    def _waits(self, piece: Piece) -> bool:
        """Whether something needs it after the last stripe."""
        readers = self.rewriter.flow.readers[piece.tensor]
        return self._outlives(piece) or (piece.axis == UNCUT and any(each in readers for each in self.region.after))

    def _stripe(self, state: _State, stop: int) -> _Stripe | None:
        key = state.position, stop
        if key not in self._stripes:
            try:
                self._stripes[key] = self._simulate(state, stop)
            except MissingPieceError:
                self._stripes[key] = None
        return self._stripes[key]

    def _simulate(self, state: _State, stop: int) -> _Stripe:
        rewriter, region, mode = self.rewriter, self.region, self.mode
        demand = demand_of(rewriter, region, mode, Extent(state.position, stop), state.done)
        writer = StripeWriter(rewriter, region, mode, state.held, state.position)
        writer.write(demand, state.done, self._later(stop, demand.done))
        self.spend(len(writer.actions))
        kept = {*writer.shares, *(piece for pieces in writer.held.values() for piece in pieces)}

        def is_kept(piece: Piece) -> bool:
            if piece.axis != UNCUT or piece.tensor in state.held:
                return piece in kept
            return stop < self.length or self._waits(piece)

        during, alive = loads(writer.actions, state.alive, is_kept)
        touched = {piece for action in writer.actions for piece in action.inputs}
        alive -= sum(piece.size for pieces in state.held.values() for piece in set(pieces) - kept - touched)
        return _Stripe(tally(writer.actions, during), writer.shares, _State(stop, alive, writer.held, demand.done))

    def _later(self, position: int, done: Mapping[int, int]) -> Mapping[int, int]:
        if position == self.length or not (self.mode.trims or self.mode.carries):
            return {}
        if position not in self._later_reads:
            rest = demand_of(self.rewriter, self.region, self.mode, Extent(position, self.length), done)
            self._later_reads[position] = {tensor: extent.start for tensor, extent in rest.reads.items()}
        return self._later_reads[position]


def closing_actions(rewriter: Rewriter, region: Region, shares: Mapping[int, Sequence[Piece]]) -> list[Action]:
    """Join the outputs, and run what waits for them."""
    writer = StripeWriter(rewriter, region, StripeMode(), {}, -1)
    for tensor, pieces in shares.items():
        writer.join(tensor, pieces)
    return writer.actions + [whole_action(rewriter.flow, index) for index in region.after]


def cut_actions(rewriter: Rewriter, cut: Cut) -> list[Action]:
    """All that takes the place of the cut's region."""
    region, mode, bounds, _ = cut
    opening = [whole_action(rewriter.flow, index) for index in region.before]
    striped, shares = striped_actions(rewriter, region, mode, bounds, held_at_first(rewriter, region, mode))
    return opening + striped + closing_actions(rewriter, region, {} if mode.fills else shares)


def actions_of(rewriter: Rewriter, cuts: Sequence[Cut], operations: range | None = None) -> list[Action]:
    """The whole model or some of its operations, with these cuts, which are in running order."""
    operations = range(len(rewriter.flow.operations)) if operations is None else operations
    actions: list[Action] = []
    position = operations.start
    for cut in cuts:
        actions += [whole_action(rewriter.flow, index) for index in range(position, cut.region.start)]
        actions += cut_actions(rewriter, cut)
        position = cut.region.stop
    return actions + [whole_action(rewriter.flow, index) for index in range(position, operations.stop)]
