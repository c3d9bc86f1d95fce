"""Which buffer gets which colour."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engine.facade import SpaceIndex
from workbench.dashboard.indexes.remembered import remembered
from workbench.dashboard.scene.theme import BY_KIND, BY_SIZE, CATEGORIES, GREY, part_colours
from workbench.present.wording import round_size

SCHEME_TITLES = {"kind": "Kind", "op": "Operator", "stream": "Stream", "block": "Block", "size": "Size"}
_ORDINARY_KINDS = {"activation", "input", "output", "workspace"}


class Colouring(NamedTuple):
    scheme: str
    category: NDArray[np.int64]  # of each buffer
    labels: list[str]
    colours: list[str]


@remembered(8)
def schemes_for(space: SpaceIndex) -> list[str]:
    """The schemes that apply, the most telling first."""
    kinds = {kinds[0] for kinds in space.kinds[: space.planned_count]}
    applies = {
        "kind": len(kinds) > 1,
        "stream": space.buffers["stream"].nunique() > 1,
        "op": space.buffers["op"].nunique() > 1,
        "size": True,
        "block": space.blocks is not None,
    }
    order = ["stream", "op", "kind", "size", "block"] if kinds <= _ORDINARY_KINDS else list(applies)
    return [scheme for scheme in order if applies[scheme]]


@remembered(8)
def colouring(space: SpaceIndex, scheme: str) -> Colouring:
    """By the most telling scheme, if this one does not apply. The runtime's own bytes keep their colours in all."""
    scheme = scheme if scheme in schemes_for(space) else schemes_for(space)[0]
    _, category, labels, colours = _of_tensors(space, scheme)
    number, parts = pd.factorize(space.buffers["kind"][space.planned_count :])
    own = part_colours(parts)
    return Colouring(scheme, np.append(category, number + len(labels)), [*labels, *own], [*colours, *own.values()])


def _of_tensors(space: SpaceIndex, scheme: str) -> Colouring:
    buffers, sizes = space.buffers[: space.planned_count], space.size[: space.planned_count]
    if scheme == "size":
        return _by_size(sizes)
    if scheme == "kind":
        category, kinds = pd.factorize(pd.Series([kinds[0] for kinds in space.kinds[: space.planned_count]]))
        if space.plan.program and space.plan.program.regions:  # as the same bytes are called under an interpreter
            kinds = pd.Index(["scratch" if kind == "workspace" else kind for kind in kinds])
        return Colouring(scheme, category, list(kinds), [BY_KIND.get(kind, GREY) for kind in kinds])
    if scheme == "op":
        is_result = (buffers["op"] != "") & (buffers["kind"] != "scratch")
        return _by_weight(scheme, buffers["op"].where(is_result, buffers["kind"]), sizes)
    numbers = buffers[scheme].astype("Int64")
    return _by_weight(scheme, (f"{scheme} " + numbers.astype(str)).where(numbers.notna()), sizes)


def _by_size(sizes: NDArray[np.int64]) -> Colouring:
    """Steps of four, downwards from the largest buffer, since the large ones are what shows."""
    top = (int(sizes.max(initial=1)) - 1).bit_length()
    limits = [2 ** max(top - 2 * rank, 0) for rank in reversed(range(len(BY_SIZE)))]
    used, category = np.unique(np.searchsorted(limits, sizes), return_inverse=True)
    labels = [f"up to {round_size(limits[rank])}" for rank in used]
    return Colouring("size", category, labels, [BY_SIZE[rank] for rank in used])


def _by_weight(scheme: str, names: pd.Series, sizes: NDArray[np.int64]) -> Colouring:
    """The names that cover most bytes get a colour each, and the rest, with the nameless, share grey."""
    ranked = pd.Series(sizes).groupby(names).sum().sort_values(ascending=False, kind="stable").index
    named = ranked[: len(CATEGORIES)] if scheme == "op" else ranked[: len(CATEGORIES)].sort_values()
    category = named.get_indexer(pd.Index(names)).astype(np.int64)
    labels, colours = list(named), list(CATEGORIES[: len(named)])
    if (category < 0).any():
        category[category < 0] = len(named)
        labels, colours = [*labels, "other" if len(ranked) > len(named) else f"no {scheme}"], [*colours, GREY]
    return Colouring(scheme, category, labels, colours)
