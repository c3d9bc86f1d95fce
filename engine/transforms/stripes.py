"""The actions that compute a region one stripe at a time. A stripe is all that one piece of its output takes."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from sys import maxsize
from typing import NamedTuple

from engine.ops.reach import Extent
from engine.transforms.actions import UNCUT, Action, ActionKind, Piece
from engine.transforms.dataflow import NO_TENSOR, Part, Passage
from engine.transforms.regions import Region
from engine.transforms.rewriter import Rewriter

HeldPieces = Mapping[int, tuple[Piece, ...]]  # by tensor, the pieces that are kept for later stripes, in order
_SERIALS_PER_STRIPE = 2**16
_FILLING = -1  # the serial of an output that has its whole shape, but not yet all its values
_SPREAD = -2  # and of one share that has been padded to that shape
_new = tuple.__new__  # twice as fast as the constructor of a named tuple, which the search calls most


class StripeMode(NamedTuple):
    """How a region's stripes are computed."""

    trims: bool = False  # after each stripe, the inputs are cut down to what later stripes need
    carries: bool = False  # halos are kept for the next stripe
    style: int = 0  # see `Rewriter.styles`
    fills: bool = False  # each stripe writes its share into the outputs, which are not joined at the end

    @property
    def phrases(self) -> tuple[str, ...]:
        uses = {
            "input freed piece by piece": self.trims,
            "halo carried over": self.carries,
            "output filled in place": self.fills,
        }
        return tuple(phrase for phrase, is_used in uses.items() if is_used)


class Demand(NamedTuple):
    """What one stripe computes and reads. The search makes a great many, so positions are plain pairs."""

    parts: Mapping[int, tuple[int, int, Part]]  # by member that has something to do, with the positions to give
    reads: Mapping[int, tuple[int, int]]  # by tensor, all that the stripe's members read of it
    done: Mapping[int, int]  # by member, how far its outputs have been computed once this stripe has run


class MissingPieceError(Exception):
    """A stripe reads positions that an earlier one has dropped."""


def demand_of(
    rewriter: Rewriter, region: Region, mode: StripeMode, first: int, end: int, done: Mapping[int, int]
) -> Demand:
    """Walk backwards from the positions `[first, end)` of the region's output to what each member must supply."""
    tensors, operations, part_of = rewriter.flow.tensors, rewriter.flow.operations, rewriter.part
    needed_outside, carries, style = region.outputs, mode.carries, mode.style
    seed = operations[region.stop - 1].outputs[0]
    is_final = end == tensors[seed].shape[region.axis]
    parts, done = {}, dict(done)
    reads = {seed: (first, end)}
    for index, axis, inputs, outputs in region.backwards:
        so_far = start = stop = done.get(index, 0)
        is_read = is_output = False
        for tensor in outputs:
            if tensor in reads:
                low, high = reads[tensor]
                start, stop = (min(start, low), max(stop, high)) if is_read else (low, high)
                is_read = True
            if tensor in needed_outside:
                is_output = True
        if is_output:  # none of its positions may be skipped
            start, stop = min(start, so_far), tensors[outputs[0]].shape[axis] if is_final else stop
        if carries:  # no gaps, so that a later stripe finds whatever it reads
            start = so_far
        if start >= stop:
            continue
        part = part_of(index, axis, start, stop, style)
        parts[index] = start, stop, part
        if stop > so_far:
            done[index] = stop
        for position, tensor in inputs:
            if need := part.needs[position]:
                other = reads.get(tensor)
                reads[tensor] = (min(need[0], other[0]), max(need[1], other[1])) if other else need
    del reads[seed]
    return Demand(parts, reads, done)


def held_at_first(rewriter: Rewriter, region: Region, mode: StripeMode) -> HeldPieces:
    return {tensor: (rewriter.uncut(tensor),) for tensor in region.freeable if mode.trims}


class StripeWriter:
    """Lists the actions of one stripe, and keeps in `held` what later ones need."""

    def __init__(self, rewriter: Rewriter, region: Region, mode: StripeMode, held: HeldPieces, position: int) -> None:
        self.rewriter, self.region, self.mode = rewriter, region, mode
        self.held = dict(held)
        self.actions: list[Action] = []
        self.shares: list[Piece] = []  # what this stripe adds to the outputs
        self._tensors = rewriter.flow.tensors
        self._serial = (position * len(rewriter.flow.operations) + region.start) * _SERIALS_PER_STRIPE
        self._at_hand: dict[int, Piece] = {}  # by tensor, the piece that holds all that this stripe reads of it
        self._slices: dict[tuple[Piece, int, int, int], Piece] = {}

    def write(self, demand: Demand, done: Mapping[int, int], later: Mapping[int, int]) -> None:
        """`later` gives, by tensor, the first position that a later stripe reads."""
        (parts, reads, _), members, at_hand, held = demand, self.region.members, self._at_hand, self.held
        whole_inputs, needed_outside, carries = self.rewriter.whole_inputs, self.region.outputs, self.mode.carries
        for index, axis, cut_inputs, made in reversed(self.region.backwards):
            if index not in parts:
                continue
            start, stop, part = parts[index]
            inputs = list(whole_inputs(index))
            for position, tensor in cut_inputs:
                need, piece = part.needs[position], at_hand.get(tensor)
                if need is None or piece is None or piece[3:5] != need:
                    piece = need and self._read(tensor, members[index], position, need, reads, later)
                inputs[position] = piece
            if part.padded and inputs[0]:
                inputs[0] = self._padded(inputs[0], index, part)
            first, end = part.makes
            outputs = [None if tensor == NO_TENSOR else self._piece(tensor, axis, first, end) for tensor in made]
            self.actions.append(_new(Action, ("part", tuple(inputs), tuple(outputs), part.cost, index, part)))
            for piece in filter(None, outputs):
                wanted = piece if start == first and stop == end else self._slice(piece, axis, start, stop)
                tensor = piece.tensor
                if tensor in needed_outside and stop > (so_far := done.get(index, 0)):
                    share = self._slice(wanted, axis, so_far, stop)
                    self.shares.append(self._filled(share) if self.mode.fills else share)
                if carries and (tensor in later or tensor in held):
                    held[tensor] = (*held.get(tensor, ()), wanted)
                else:
                    at_hand[tensor] = wanted
        self.held = {tensor: pieces for tensor, pieces in held.items() if tensor in later}

    def join(self, tensor: int, pieces: Sequence[Piece]) -> None:
        """Put an output together again."""
        self._join(pieces, self.rewriter.uncut(tensor))

    def _padded(self, source: Piece, index: int, part: Part) -> Piece:
        need, reach = part.needs[0], self.region.members[index].reaches[0]
        assert need
        assert reach
        self._serial += 1
        padded = _new(Piece, (source.tensor, part.padded, reach.axis, *need, self._serial))
        cost = self.rewriter.copy_cost("pad", source.tensor)
        self.actions.append(_new(Action, ("pad", (source,), (padded,), cost, index, part)))
        return padded

    def _filled(self, share: Piece) -> Piece:
        """The output, once it holds this share too."""
        whole = self.rewriter.uncut(share.tensor)
        so_far = whole._replace(axis=share.axis, stop=share.start, serial=_FILLING)
        is_last = share.stop == self._tensors[share.tensor].shape[share.axis]
        filled = whole if is_last else so_far._replace(stop=share.stop)
        if share.start and self.rewriter.fills_by_adding:
            share = self._copy("spread", (share,), share._replace(size=whole.size, serial=_SPREAD))
        if share.start:
            return self._copy("fill", (so_far, share), filled)
        return self._copy("join" if is_last else "spread", (share,), filled)

    def _read(
        self,
        tensor: int,
        passage: Passage,
        position: int,
        need: Extent,
        reads: Mapping[int, tuple[int, int]],
        later: Mapping[int, int],
    ) -> Piece:
        reach, (start, stop) = passage.reaches[position], need
        assert reach
        axis = reach.axis
        if self._tensors[tensor].is_constant:
            return _new(Piece, (tensor, 0, axis, start, stop, 0))
        if tensor not in self._at_hand and tensor in self.held:
            pieces = self.held[tensor]
            self._at_hand[tensor] = self._gather(pieces, axis, *reads[tensor])
            self.held[tensor] = tuple(self._within(pieces, axis, later[tensor], maxsize)) if tensor in later else ()
        return self._slice(self._at_hand.get(tensor) or self.rewriter.uncut(tensor), axis, start, stop)

    def _within(self, pieces: Sequence[Piece], axis: int, start: int, stop: int) -> list[Piece]:
        """What these pieces hold of those positions."""
        found = []
        for piece in pieces:
            tensor, _, along, low, high, _ = piece
            if along == UNCUT:
                high = self._tensors[tensor].shape[axis]
            if start <= low and high <= stop:
                found.append(piece)
            elif start < high and low < stop:
                found.append(self._slice(piece, axis, max(low, start), min(high, stop)))
        return found

    def _gather(self, pieces: Sequence[Piece], axis: int, start: int, stop: int) -> Piece:
        found = self._within(pieces, axis, start, stop)
        if len(found) == 1 and found[0].axis == UNCUT:
            return found[0]
        if sum([piece.stop - piece.start for piece in found]) != stop - start:
            raise MissingPieceError
        return found[0] if len(found) == 1 else self._join(found, self._piece(found[0].tensor, axis, start, stop))

    def _slice(self, piece: Piece, axis: int, start: int, stop: int) -> Piece:
        tensor, _, along, low, high, _ = piece
        if low == start and stop == (self._tensors[tensor].shape[axis] if along == UNCUT else high):
            return piece
        key = piece, axis, start, stop
        found = self._slices.get(key)
        if found is None:
            found = self._slices[key] = self._copy("slice", (piece,), self._piece(tensor, axis, start, stop))
        return found

    def _join(self, pieces: Sequence[Piece], joined: Piece) -> Piece:
        most, waiting = self.rewriter.most_joined, list(pieces)
        position = 0
        while len(waiting) > most:  # copy no more pieces twice than it takes
            position = position if position + 1 < len(waiting) else 0
            end = position + min(most, len(waiting) - most + 1)
            group = waiting[position:end]
            both = self._piece(joined.tensor, group[0].axis, group[0].start, group[-1].stop)
            waiting[position:end] = [self._copy("join", tuple(group), both)]
            position += 1
        return self._copy("join", tuple(waiting), joined)

    def _copy(self, kind: ActionKind, inputs: tuple[Piece, ...], output: Piece) -> Piece:
        cost = self.rewriter.copy_cost(kind, output.tensor)
        self.actions.append(_new(Action, (kind, inputs, (output,), cost, -1, None)))
        return output

    def _piece(self, tensor: int, axis: int, start: int, stop: int) -> Piece:
        self._serial += 1
        return _new(Piece, (tensor, self.rewriter.size(tensor, axis, stop - start), axis, start, stop, self._serial))


def striped_actions(
    rewriter: Rewriter, region: Region, mode: StripeMode, bounds: Sequence[int], held: HeldPieces
) -> tuple[list[Action], dict[int, list[Piece]]]:
    """The actions of the stripes between `bounds`, and the pieces of each output, which are still to be joined."""
    demands = [Demand({}, {}, {})]
    for start, stop in pairwise(bounds):
        demands.append(demand_of(rewriter, region, mode, start, stop, demands[-1].done))
    later_reads = [dict[int, int]()]
    for demand in reversed(demands[2:]):
        starts = {tensor: min(start, later_reads[-1].get(tensor, start)) for tensor, (start, _) in demand.reads.items()}
        later_reads.append(later_reads[-1] | starts)
    actions: list[Action] = []
    shares: dict[int, list[Piece]] = {tensor: [] for tensor in region.outputs}
    for position, (previous, demand), later in zip(bounds, pairwise(demands), reversed(later_reads), strict=False):
        writer = StripeWriter(rewriter, region, mode, held, position)
        writer.write(demand, previous.done, later)
        actions += writer.actions
        held = writer.held
        for piece in writer.shares:
            shares[piece.tensor].append(piece)
    return actions, shares
