"""What the same files need in a library's older releases."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from engine.runtimes.runtime import ReleaseNeed
from engine.runtimes.tflm.arena import Arena, shared_arena
from engine.runtimes.tflm.library import Release
from engine.runtimes.tflm.preparation import with_library


def older_needs(
    releases: Iterable[Release], planned: Arena, as_given: Arena, measured: int | None
) -> Iterator[ReleaseNeed]:
    """Of the releases that differ from the one that both arenas are for.

    Nothing tells which release a measurement was made with, so each gets what it leaves unexplained.
    """

    def need(planned: Arena, as_given: Arena) -> tuple[int, int, str]:
        unexplained = max(0, (measured or 0) - as_given.total)
        return planned.total + unexplained, as_given.total + unexplained, planned.failure

    newest = found = need(planned, as_given)
    models = {id(layout.model): layout.model for layout in (*planned.layouts, *as_given.layouts)}
    for release in releases:  # neighbours differ least, so each starts from the last
        last, models = models, {key: with_library(model, release.library) for key, model in models.items()}
        if any(models[key].operators is not model.operators for key, model in last.items()):
            loads = ([(models[id(each.model)], each.stored) for each in arena.layouts] for arena in (planned, as_given))
            found = need(*map(shared_arena, loads))
        if found != newest:
            yield ReleaseNeed(release.name, release.title, *found)


class LazyNeeds(Sequence[ReleaseNeed]):
    """Searches compare many footprints by their totals alone, so the releases wait until somebody looks."""

    def __init__(self, find: Callable[[], Iterable[ReleaseNeed]]) -> None:
        self._find = find

    @cached_property
    def _needs(self) -> tuple[ReleaseNeed, ...]:
        return tuple(self._find())

    def __getitem__(self, index: Any) -> Any:
        return self._needs[index]

    def __len__(self) -> int:
        return len(self._needs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._needs == tuple(other)

    def __hash__(self) -> int:
        return hash(self._needs)

    def __repr__(self) -> str:
        return repr(self._needs)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._needs,)
