"""Covering the layers with regions: a shortest path, which costs as much as its largest region.

An output that overlaps an input starts below it. If that input overlapped another, the distances add up, so a path also
remembers how far the tensors that are tied together in this way reach.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from engine.runtimes.compiled.schedule.regions import Candidate

_MOST_KEPT = 4  # paths that end at one layer
_LAYERS_PER_OVERLAP = 1  # an overlap complicates a schedule about as much as one more layer in a region


class Path(NamedTuple):
    peak: int  # or the size that is allowed, if that is more
    crowding: int  # by how much its regions exceed the comfortable size, all together
    complexity: int
    reach: int  # from the start of the last overlapping output to the highest end of what is tied to it
    tied: str  # that output
    region: Candidate | None = None
    before: "Path | None" = None

    @property
    def regions(self) -> list[Candidate]:
        found, path = [], self
        while path.region and path.before:
            found.append(path.region)
            path = path.before
        return found[::-1]


def shortest(
    candidates: Sequence[Sequence[Candidate]], sizes: Mapping[str, int], allowed: int = 0, comfortable: int = 2**62
) -> Path:
    """The smallest path. Of those within `allowed`, the least crowded, and then the simplest."""
    ending = [[Path(allowed, 0, 0, 0, "")]]
    for regions in candidates:
        regions = [region for region in regions if region.size <= allowed or region.first == region.last or not allowed]
        paths = [_extended(path, region, sizes, comfortable) for region in regions for path in ending[region.first]]
        kept: list[Path] = []
        for path in sorted(paths, key=lambda each: each[:4]):
            if not kept or path.reach < kept[-1].reach:
                kept.append(path)
        ending.append(kept if len(kept) <= _MOST_KEPT else [*kept[: _MOST_KEPT - 1], kept[-1]])
    return ending[-1][0]


def _extended(path: Path, region: Candidate, sizes: Mapping[str, int], comfortable: int) -> Path:
    reach, tied, complexity = 0, "", path.complexity + region.last - region.first
    if region.overlap:
        source, tied, distance = region.overlap
        reach = max(sizes[tied], distance + (path.reach if path.tied == source else sizes[source]))
        complexity += _LAYERS_PER_OVERLAP
    size = max(region.size, reach)
    return Path(max(path.peak, size), path.crowding + max(0, size - comfortable), complexity, reach, tied, region, path)
