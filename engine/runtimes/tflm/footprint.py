"""A computed arena in the terms that the rest of the engine uses for every runtime."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from engine.runtimes.runtime import Footprint, NodeCost, Reserved
from engine.runtimes.tflm.arena import Arena
from engine.runtimes.tflm.kernel import PROVISOS

NodeNames = Mapping[tuple[int, int], str]  # by subgraph and position in the file whose arena it is


def footprint_from(arena: Arena, as_given: int, kernels: str, names: NodeNames | None = None) -> Footprint:
    """With `names`, an arena that holds one model also gets its costs by node and the places of its scratch."""
    return Footprint(
        runtime="TFLite Micro",
        parts=arena.parts,
        as_given=as_given,
        kernels=kernels,
        version=arena.layouts[0].model.library.version,
        is_one_array=True,
        unknown=arena.unknown,
        has_unknown_part=bool(arena.unknown),
        failure=arena.failure,
        notes=arena.notes,
        provisos=dict(_provisos(arena)),
        costs=tuple(_costs(arena, names or {})),
        reserved=tuple(_reserved(arena, names or {})),
    )


def calibrated(footprint: Footprint, measured: int | None) -> Footprint:
    """Adds what the user's board needed for the file as it is, beyond the computed figure."""
    if measured is None:
        return footprint
    excess = measured - footprint.as_given
    if excess < 0:
        note = (
            f"The measured {measured:,} bytes are {-excess:,} below the computed figure, which is kept: "
            "arena_used_bytes() leaves out what loading needs, and other releases need other amounts."
        )
        return replace(footprint, notes=(*footprint.notes, note))
    if not excess and not footprint.unknown:
        return replace(footprint, notes=(*footprint.notes, "The measurement agrees with the computed figure."))
    doubt = (
        f"Your board needed {excess:,} bytes more than computed for the file as it is, and they are added here. "
        "Scratch that memplan does not know may fit another plan's gaps differently, so confirm the total on the board."
    )
    return replace(
        footprint,
        parts={**footprint.parts, "measured": excess},
        as_given=measured,
        unknown=(doubt,),
        has_unknown_part=False,
    )


def _provisos(arena: Arena) -> Iterator[tuple[str, str]]:
    for needs in (needs for layout in arena.layouts for needs in layout.model.operators):
        for caveat in needs.caveats:
            yield from ((name, f"{needs.op} {caveat}.") for name, start in PROVISOS.items() if caveat.startswith(start))


def _costs(arena: Arena, names: NodeNames) -> Iterator[NodeCost]:
    for needs in arena.layouts[0].model.operators:
        if name := names.get((needs.subgraph, needs.position)):
            yield NodeCost(name, needs.op, sum(needs.scratch), needs.persistent)


def _reserved(arena: Arena, names: NodeNames) -> Iterator[Reserved]:
    for buffer in arena.layouts[0].scratch:
        if name := names.get((buffer.subgraph, buffer.position)):
            yield Reserved("scratch", buffer.offset, buffer.size, name)
    if gap := arena.total - arena.head - arena.tail:
        yield Reserved("start-up", arena.head, gap)
    yield Reserved("persistent", arena.total - arena.tail, arena.tail)  # the variables lie among the records
