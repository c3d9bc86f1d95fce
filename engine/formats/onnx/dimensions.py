"""The named dimensions of a model's inputs: how they are linked, and how large the graph lets them be.

The model is read with a different odd number for each dimension. The lengths that its operators then demand to be
equal, or to stay within a table, show which dimensions they come from.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations

from engine.base.errors import InputError, UnknownSizeError
from engine.formats.onnx.demands import Requirement
from engine.formats.onnx.facts import Inputs, outline_of
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Network, Op
from engine.formats.onnx.user_sizes import dim_names, parts_of
from engine.formats.onnx.wire import network_of
from engine.ir.model import Dimension, Sizes
from engine.ir.source import Source

_MARKERS = (37, 41, 53, 71, 97, 131, 179, 239, 313, 397, 499, 617)


class _Probe(Inference):
    """Collects the operators' demands, and reads as much of the model as it can at sizes that may not suit it."""

    def __init__(self, network: Network, dims: Mapping[str, int]) -> None:
        self.demands: list[Requirement] = []
        shapes = {}
        for name in network.main.inputs:
            if "" in _open_dims(network, name):
                shape = outline_of(name, network.declared[name], dims).shape or ()
                shapes[name] = tuple(1 if length is None else length for length in shape)
        with suppress(InputError):
            super().__init__(network, Sizes(dims, shapes))

    def require(self, op: Op, inputs: Inputs, demand: Requirement) -> None:
        self.demands.append(demand)

    def _visit_op(self, op: Op) -> None:
        try:
            super()._visit_op(op)
        except InputError as error:
            raise UnknownSizeError(str(error)) from error  # the nodes that do not depend on it are still visited


def dimensions(source: Source) -> tuple[Dimension, ...]:
    return network_of(source).once(_dimensions)


def _open_dims(network: Network, name: str) -> list[str]:
    kind = network.declared.get(name)
    lengths = zip(dim_names(kind), outline_of(name, kind, {}).shape or (), strict=True)
    return [dim for dim, length in lengths if length is None]


def _dimensions(network: Network) -> tuple[Dimension, ...]:
    declared = (dim for name in network.main.inputs for dim in _open_dims(network, name) if dim)
    names = list(dict.fromkeys(part for dim in declared for part in parts_of(dim, network)))
    sums = _sums_by_name(names)
    markers = dict(zip(names, _MARKERS, strict=False))
    markers |= {total: sum(markers.get(term, 1) for term in terms) for total, terms in sums.items()}
    demands = _Probe(network, dict.fromkeys(names, 1) | markers).demands if names else []

    for demand in demands:
        found = _summands(demand.length, markers)
        if len(found) == 1 and demand.terms and found[0] not in sums:
            terms = [name for term in demand.terms for name in _summands(term, markers) or (str(term),)]
            if found[0] not in terms:
                sums[found[0]] = tuple(terms)
    links = {total: "+".join(terms) for total, terms in sums.items()}

    limits: dict[str, tuple[int, str]] = {}
    for demand in demands:
        if demand.limit is not None:
            for name in _with_related(_summands(demand.length, markers), sums):
                limits[name] = min(limits.get(name, (demand.limit + 1, "")), (demand.limit, demand.cause))
    return tuple(Dimension(name, links.get(name), *limits.get(name, (None, ""))) for name in names)


def _sums_by_name(names: list[str]) -> dict[str, tuple[str, ...]]:
    """Exporters call the lengths of a language model `total...`, `past...` and `seq...`."""
    found = [[name for name in names if re.match(start, name)] for start in ("total", "past", "seq")]
    return {found[0][0]: (found[1][0], found[2][0])} if all(len(among) == 1 for among in found) else {}


def _summands(length: int | None, markers: Mapping[str, int]) -> tuple[str, ...]:
    """The one or two dimensions that give this length."""
    choices = (*combinations(markers, 1), *combinations(markers, 2))
    return next((names for names in choices if sum(markers[name] for name in names) == length), ())


def _with_related(names: tuple[str, ...], sums: Mapping[str, tuple[str, ...]]) -> set[str]:
    """Positions count from the start of the cache, so a table of them limits the total length and both its parts."""
    groups = [{total, *terms} for total, terms in sums.items()]
    return set(names).union(*(group for group in groups if not group.isdisjoint(names)))
