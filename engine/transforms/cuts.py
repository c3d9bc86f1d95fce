"""Choosing where to cut one region so that no moment needs more than a cap, and what that costs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

from engine.base.limits import MAX_BYTES
from engine.transforms.actions import UNCUT, Action, Piece, Tally, loads, tally, whole_action
from engine.transforms.forecast import StripeLoad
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
_SURE = 0.9  # a longer stripe is not tried where the room left is below this share of what one needed elsewhere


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
    tensors: int  # the peak without scratch, which is in no proportion to the length
    shares: Sequence[Piece]
    after: _State


class StripeCutter:
    """Cuts one region in one mode. `spend` hears of the effort, counted in actions."""

    def __init__(self, rewriter: Rewriter, region: Region, mode: StripeMode, spend: Callable[[int], None]) -> None:
        self.rewriter, self.region, self.mode, self.spend = rewriter, region, mode, spend
        self.length, self.grain = length_and_grain(rewriter, region)
        # A stripe's cost hardly depends on how the positions before it were cut, so its ends identify it.
        self._stripes: dict[tuple[int, int], _Stripe | None] = {}
        self._later_reads: dict[int, Mapping[int, int]] = {}
        self._rises: dict[int, int] = {}  # by a stripe's length in grains, the least that one more added to its peak

    def cut(self, cap: int) -> Cut | None:
        """The fewest stripes that stay within the cap; None if none do."""
        cost, state = self._opening
        if cost.peak > cap:
            return None
        stripes = (self._uneven if self.rewriter.methods.uneven else self._even)(state, cap)
        if stripes is None:
            return None
        cut = self._closed(stripes)
        return cut if cut.added.peak <= cap else None

    def halved(self) -> Cut | None:
        """The cheapest cut to simulate, whatever its peak; None if a kernel refuses it."""
        middle = self.length // self.grain // 2 * self.grain
        first = middle and self._stripe(self._opening[1], middle)
        if not first or not (second := self._stripe(first.after, self.length)):
            return None
        cut = self._closed([first, second])
        return cut if cut.added.peak < MAX_BYTES else None

    def loads_of(self, cut: Cut) -> list[StripeLoad]:
        """Those of the stripes of one of its cuts."""
        found, alive = [], self._opening[1].alive
        for start, stop in pairwise(cut.bounds):
            stripe = self._stripes[start, stop]
            assert stripe
            resting, alive = min(alive, stripe.after.alive), stripe.after.alive
            grains = -((start - stop) // self.grain)
            found.append(StripeLoad(grains, resting, stripe.tensors - resting, stripe.cost.persistent))
        *others, last = found
        # The last stripe is only what was left over, and its halo would not grow if it took in more.
        return [
            *others,
            last._replace(working=min(last.working, others[-1].working * last.grains // others[-1].grains)),
        ]

    def _closed(self, stripes: Sequence[_Stripe]) -> Cut:
        shares = defaultdict(list)
        for stripe in () if self.mode.fills else stripes:
            for piece in stripe.shares:
                shares[piece.tensor].append(piece)
        closing = closing_actions(self.rewriter, self.region, shares)
        last = tally(closing, loads(closing, stripes[-1].after.alive, self._outlives)[0])
        peaks, *others = zip(self._opening[0], *(stripe.cost for stripe in stripes), last, strict=True)
        added = self.region.beyond_whole(Tally(max(peaks), *map(sum, others)))
        return Cut(self.region, self.mode, (0, *(stripe.after.position for stripe in stripes)), added)

    def _uneven(self, state: _State, cap: int) -> list[_Stripe] | None:
        stripes: list[_Stripe] = []
        grains = self._first_guess(cap)
        while state.position < self.length:
            stripe = self._longest(state, cap, grains)
            if stripe is None or len(stripes) == self.rewriter.most_pieces:
                return None
            stripes.append(stripe)
            grains, state = (stripe.after.position - state.position) // self.grain, stripe.after
        return stripes

    def _first_guess(self, cap: int) -> int:
        """The length of the first stripe, from those that earlier caps have tried."""
        tried = [(each.cost.peak, stop) for (start, stop), each in self._stripes.items() if not start and each]
        if not tried:
            return 1  # most hopeless cuts show in this alone
        return min(tried, key=lambda each: abs(each[0] - cap))[1] // self.grain

    def _longest(self, state: _State, cap: int, guess: int) -> _Stripe | None:
        """The peak rises almost evenly with the length, so each try aims where the earlier ones point."""
        position, grain = state.position, self.grain
        left = -((position - self.length) // grain)
        fits, fails = 0, left + (position > 0)  # one stripe alone is no cut
        best, previous = None, None
        while fits + 1 < fails:
            guess = min(max(guess, fits + 1), fails - 1)
            stripe = self._stripe(state, min(position + guess * grain, self.length))
            if stripe is None or stripe.cost.peak >= MAX_BYTES:  # a kernel refuses it, which tells nothing of others
                fails, guess = guess, (fits + guess) // 2
                continue
            peak = stripe.cost.peak
            if previous and position and max(guess, previous[0]) < left and abs(guess - previous[0]) == 1:
                shorter, rise = min(guess, previous[0]), (peak - previous[1]) * (guess - previous[0])
                self._rises[shorter] = min(rise, self._rises.get(shorter, rise))
            if peak > cap:
                fails = guess
            else:
                best, fits = stripe, guess
                if position and cap - peak < _SURE * self._rises.get(guess, 0) and 2 * guess < left:
                    break
            if previous:
                slope = (peak - previous[1]) / (guess - previous[0])
            else:
                slope = self._rises.get(guess) or (peak - state.alive) / guess
            previous = guess, peak
            guess = guess + math.floor((cap - peak) / slope) if slope > 0 else (fits + fails) // 2
        # The last stripe has no halo at its end and keeps nothing, so it may fit where a shorter one does not.
        if position and fits + 1 < left <= 2 * fits + 2:
            last = self._stripe(state, self.length)
            if last and last.cost.peak <= cap:
                return last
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
        demand = demand_of(rewriter, region, mode, state.position, stop, state.done)
        writer = StripeWriter(rewriter, region, mode, state.held, state.position)
        writer.write(demand, state.done, self._later(stop, demand.done))
        self.spend(len(writer.actions))
        held, is_last = state.held, stop == self.length
        kept = set(chain(writer.shares, *writer.held.values()))

        def is_kept(piece: Piece) -> bool:
            if piece.axis != UNCUT or piece.tensor in held:
                return piece in kept
            return not is_last or self._waits(piece)

        during, alive = loads(writer.actions, state.alive, is_kept)
        if dropped := set(chain(*held.values())) - kept:
            alive -= sum(piece.size for piece in dropped.difference(*(action.inputs for action in writer.actions)))
        tensors = max([load - action.cost.scratch for load, action in zip(during, writer.actions, strict=True)])
        after = _State(stop, alive, writer.held, demand.done)
        return _Stripe(tally(writer.actions, during), tensors, writer.shares, after)

    def _later(self, position: int, done: Mapping[int, int]) -> Mapping[int, int]:
        """The shortest stripe from there begins to read where all the rest does, unless it leaves a tensor out."""
        if position == self.length or not (self.mode.trims or self.mode.carries):
            return {}
        if position not in self._later_reads:
            for stop in (min(position + self.grain, self.length), self.length):
                reads = demand_of(self.rewriter, self.region, self.mode, position, stop, done).reads
                if len(reads) == self._tensors_read:
                    break
            self._later_reads[position] = {tensor: start for tensor, (start, _) in reads.items()}
        return self._later_reads[position]

    @cached_property
    def _tensors_read(self) -> int:
        return len({tensor for member in self.region.backwards for _, tensor in member.inputs})


def length_and_grain(rewriter: Rewriter, region: Region) -> tuple[int, int]:
    """Of the axis that is cut: its positions, and the step between the places where it may be cut."""
    flow, last = rewriter.flow, region.stop - 1
    length, grain = flow.tensors[flow.operations[last].outputs[0]].shape[region.axis], rewriter.grain(last, region.axis)
    return length, grain * math.ceil(length / grain / MOST_POSITIONS)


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
