"""The actions that compute a region one stripe at a time. A stripe is all that one piece of its output takes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from engine.ops.reach import Extent
from engine.transforms.actions import UNCUT, Action, ActionKind, Piece
from engine.transforms.dataflow import NO_TENSOR, Part, Passage
from engine.transforms.regions import Region
from engine.transforms.rewriter import Rewriter

HeldPieces = Mapping[int, tuple[Piece, ...]]  # by tensor, the pieces that are kept for later stripes, in order
_SERIALS_PER_STRIPE = 2**16
_FILLING = -1  # the serial of an output that has its whole shape, but not yet all its values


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
    """What one stripe computes and reads."""

    parts: Mapping[int, tuple[Extent, Part]]  # by member that has something to do, with the extent that it must give
    reads: Mapping[int, Extent]  # by tensor, all that the stripe's members read of it
    done: Mapping[int, int]  # by member, how far its outputs have been computed once this stripe has run


class MissingPieceError(Exception):
    """A stripe reads positions that an earlier one has dropped."""


def demand_of(rewriter: Rewriter, region: Region, mode: StripeMode, extent: Extent, done: Mapping[int, int]) -> Demand:
    """Walk backwards from an extent of the region's output to what each member must supply."""
    tensors, operations = rewriter.flow.tensors, rewriter.flow.operations
    last = region.stop - 1
    is_final = extent.stop == tensors[operations[last].outputs[0]].shape[region.axis]
    parts, reads, done = {}, dict[int, Extent](), dict(done)
    for index, passage in reversed(list(region.members.items())):
        _, _, inputs, outputs, _, _ = operations[index]
        wanted = extent if index == last else None
        is_output, so_far = False, done.get(index, 0)
        for tensor in outputs:
            wanted = _hull(wanted, reads.get(tensor))
            is_output = is_output or tensor in region.outputs
        start, stop = wanted or (so_far, so_far)
        if is_output:  # none of its positions may be skipped
            start, stop = min(start, so_far), tensors[outputs[0]].shape[passage.axis] if is_final else stop
        if mode.carries:  # no gaps, so that a later stripe finds whatever it reads
            start = so_far
        if start >= stop:
            continue
        wanted = Extent(start, stop)
        part = rewriter.part(index, passage.axis, wanted, mode.style)
        parts[index], done[index] = (wanted, part), max(so_far, stop)
        for tensor, need in zip(inputs, part.needs, strict=True):
            if need and (both := _hull(need, reads.get(tensor))):
                reads[tensor] = both
    return Demand(parts, reads, done)


def _hull(first: Extent | None, second: Extent | None) -> Extent | None:
    if first and second:
        return Extent(min(first.start, second.start), max(first.stop, second.stop))
    return first or second


def held_at_first(rewriter: Rewriter, region: Region, mode: StripeMode) -> HeldPieces:
    return {tensor: (rewriter.uncut(tensor),) for tensor in region.freeable if mode.trims}


class StripeWriter:
    """Lists the actions of one stripe, and keeps in `held` what later ones need."""

    def __init__(self, rewriter: Rewriter, region: Region, mode: StripeMode, held: HeldPieces, position: int) -> None:
        self.rewriter, self.region, self.mode = rewriter, region, mode
        self.held = dict(held)
        self.actions: list[Action] = []
        self.shares: list[Piece] = []  # what this stripe adds to the outputs
        self._serial = (position * len(rewriter.flow.operations) + region.start) * _SERIALS_PER_STRIPE
        self._at_hand: dict[int, Piece] = {}  # by tensor, the piece that holds all that this stripe reads of it
        self._slices: dict[tuple[Piece, int, Extent], Piece] = {}

    def write(self, demand: Demand, done: Mapping[int, int], later: Mapping[int, int]) -> None:
        """`later` gives, by tensor, the first position that a later stripe reads."""
        operations = self.rewriter.flow.operations
        for index, passage in self.region.members.items():
            if index not in demand.parts:
                continue
            wanted, part = demand.parts[index]
            inputs: list[Piece | None] = []
            for tensor, reach, need in zip(operations[index].inputs, passage.reaches, part.needs, strict=True):
                if reach is None:
                    inputs.append(None if tensor == NO_TENSOR else self.rewriter.uncut(tensor))
                else:
                    inputs.append(need and self._read(tensor, reach.axis, need, demand.reads[tensor], later))
            for piece in self._apply(index, passage, part, inputs):
                self._deliver(self._slice(piece, piece.axis, wanted), done.get(index, 0))
        self.held = {tensor: pieces for tensor, pieces in self.held.items() if tensor in later}

    def join(self, tensor: int, pieces: Sequence[Piece]) -> None:
        """Put an output together again."""
        self._join(pieces, self.rewriter.uncut(tensor))

    def _apply(self, index: int, passage: Passage, part: Part, inputs: list[Piece | None]) -> Iterator[Piece]:
        if part.padded and (source := inputs[0]) and (need := part.needs[0]) and (reach := passage.reaches[0]):
            inputs[0] = self._piece(source.tensor, reach.axis, need)._replace(size=part.padded)
            cost = self.rewriter.copy_cost("pad", source.tensor)
            self.actions.append(Action("pad", (source,), (inputs[0],), cost, index, part))
        outputs = tuple(
            None if tensor == NO_TENSOR else self._piece(tensor, passage.axis, part.makes)
            for tensor in self.rewriter.flow.operations[index].outputs
        )
        self.actions.append(Action("part", tuple(inputs), outputs, part.cost, index, part))
        return filter(None, outputs)

    def _deliver(self, piece: Piece, done: int) -> None:
        if piece.tensor in self.region.outputs and piece.stop > done:
            share = self._slice(piece, piece.axis, Extent(done, piece.stop))
            self.shares.append(self._filled(share) if self.mode.fills else share)
        if self.mode.carries:
            self.held[piece.tensor] = (*self.held.get(piece.tensor, ()), piece)
        else:
            self._at_hand[piece.tensor] = piece

    def _filled(self, share: Piece) -> Piece:
        """The output, once it holds this share too."""
        whole = self.rewriter.uncut(share.tensor)
        so_far = whole._replace(axis=share.axis, stop=share.start, serial=_FILLING)
        is_last = share.stop == self._extent(whole, share.axis).stop
        filled = whole if is_last else so_far._replace(stop=share.stop)
        if share.start:
            return self._copy("fill", (so_far, share), filled)
        return self._copy("join" if is_last else "spread", (share,), filled)

    def _read(self, tensor: int, axis: int, need: Extent, all_read: Extent, later: Mapping[int, int]) -> Piece:
        if self.rewriter.flow.tensors[tensor].is_constant:
            return Piece(tensor, 0, axis, *need)
        if tensor not in self._at_hand and tensor in self.held:
            pieces = self.held[tensor]
            self._at_hand[tensor] = self._gather(pieces, axis, all_read)
            self.held[tensor] = self._from(pieces, axis, later[tensor]) if tensor in later else ()
        return self._slice(self._at_hand.get(tensor) or self.rewriter.uncut(tensor), axis, need)

    def _extent(self, piece: Piece, axis: int) -> Extent:
        if piece.axis == UNCUT:
            return Extent(0, self.rewriter.flow.tensors[piece.tensor].shape[axis])
        return Extent(piece.start, piece.stop)

    def _within(self, pieces: Sequence[Piece], axis: int, extent: Extent) -> Iterator[tuple[Piece, Extent]]:
        for piece in pieces:
            start, stop = self._extent(piece, axis)
            if (common := Extent(max(start, extent.start), min(stop, extent.stop))).length > 0:
                yield piece, common

    def _gather(self, pieces: Sequence[Piece], axis: int, extent: Extent) -> Piece:
        found = list(self._within(pieces, axis, extent))
        if sum(common.length for _, common in found) != extent.length:
            raise MissingPieceError
        slices = [self._slice(piece, axis, common) for piece, common in found]
        return slices[0] if len(slices) == 1 else self._join(slices, self._piece(slices[0].tensor, axis, extent))

    def _from(self, pieces: Sequence[Piece], axis: int, start: int) -> tuple[Piece, ...]:
        rest = Extent(start, self._extent(pieces[-1], axis).stop)
        return tuple(self._slice(piece, axis, common) for piece, common in self._within(pieces, axis, rest))

    def _slice(self, piece: Piece, axis: int, extent: Extent) -> Piece:
        if self._extent(piece, axis) == extent:
            return piece
        key = piece, axis, extent
        if key not in self._slices:
            self._slices[key] = self._copy("slice", (piece,), self._piece(piece.tensor, axis, extent))
        return self._slices[key]

    def _join(self, pieces: Sequence[Piece], joined: Piece) -> Piece:
        most, waiting = self.rewriter.most_joined, list(pieces)
        position = 0
        while len(waiting) > most:  # copy no more pieces twice than it takes
            position = position if position + 1 < len(waiting) else 0
            end = position + min(most, len(waiting) - most + 1)
            group = waiting[position:end]
            extent = Extent(group[0].start, group[-1].stop)
            waiting[position:end] = [
                self._copy("join", tuple(group), self._piece(joined.tensor, group[0].axis, extent))
            ]
            position += 1
        return self._copy("join", tuple(waiting), joined)

    def _copy(self, kind: ActionKind, inputs: tuple[Piece, ...], output: Piece) -> Piece:
        self.actions.append(Action(kind, inputs, (output,), self.rewriter.copy_cost(kind, output.tensor)))
        return output

    def _piece(self, tensor: int, axis: int, extent: Extent) -> Piece:
        self._serial += 1
        start, stop = extent
        return Piece(tensor, self.rewriter.size(tensor, axis, stop - start), axis, start, stop, self._serial)


def striped_actions(
    rewriter: Rewriter, region: Region, mode: StripeMode, bounds: Sequence[int], held: HeldPieces
) -> tuple[list[Action], dict[int, list[Piece]]]:
    """The actions of the stripes between `bounds`, and the pieces of each output, which are still to be joined."""
    demands = [Demand({}, {}, {})]
    for start, stop in pairwise(bounds):
        demands.append(demand_of(rewriter, region, mode, Extent(start, stop), demands[-1].done))
    later_reads = [dict[int, int]()]
    for demand in reversed(demands[2:]):
        starts = {
            tensor: min(extent.start, later_reads[-1].get(tensor, extent.start))
            for tensor, extent in demand.reads.items()
        }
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
