"""Long names, shortened so that they can still be told apart."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import takewhile

from engine.facade import Excerpt
from workbench.dashboard.indexes.plan_index import PlanIndex
from workbench.dashboard.indexes.remembered import remembered
from workbench.present.wording import shortened

LENGTHS = (70, 48, 32, 24, 16, 12, 8)  # few, since names are told apart once for each


class ShortNames(dict[str, str]):
    """By full name. One that was not among those given loses its middle."""

    def __init__(self, names: Iterable[str], letters: int) -> None:
        self._letters = letters
        long = [name for name in dict.fromkeys(names) if len(name) > letters]
        cuts: list[Callable[[str], str]] = [
            lambda name: shortened(name, letters),
            lambda name: f"{name[: letters - 1]}…",
            lambda name: f"…{name[1 - letters :]}",
        ]
        best = max(cuts, key=lambda cut: len(set(map(cut, long))))
        super().__init__({name: best(name) for name in long})
        for group in self._alike(long):
            self._show_differences(group)
        for group in self._alike(long):  # the part that differs within one group may recur in another
            for number, name in enumerate(group, start=1):
                self[name] = f"{self[name][: -len(str(number)) - 2]}…#{number}"

    def __missing__(self, name: str) -> str:
        return shortened(name, self._letters)

    def _alike(self, names: list[str]) -> list[list[str]]:
        groups = defaultdict(list)
        for name in names:
            groups[self[name]].append(name)
        return [group for group in groups.values() if len(group) > 1]

    def _show_differences(self, names: list[str]) -> None:
        """Keep the letters around the first place at which they differ."""
        waiting = [names]
        while waiting:
            group = waiting.pop()
            shared = takewhile(lambda pair: pair[0] == pair[1], zip(min(group), max(group), strict=False))
            start = max(len(list(shared)) - (self._letters - 2) * 2 // 3, 0)
            for name in group:
                kept = name[start : start + self._letters - 2]
                self[name] = ("…" if start else "") + kept + ("…" if start + len(kept) < len(name) else "")
            waiting += self._alike(group)


@remembered(32)
def _short_names(index: PlanIndex, letters: int) -> ShortNames:
    return ShortNames([*index.plan.homes, *index.piece_names.values(), *(step.name for step in index.steps)], letters)


def short_name(index: PlanIndex, name: str, letters: int) -> str:
    return name if len(name) <= letters else _short_names(index, letters)[name]


def _at_most(index: PlanIndex, name: str, letters: int) -> str:
    """For a name that must leave room for other words."""
    if len(name) <= letters:
        return name
    return short_name(index, name, next((length for length in LENGTHS if length <= letters), LENGTHS[-1]))


def drawn_name(index: PlanIndex, name: str, letters: int) -> str:
    """A piece goes by its origin, and what is no tensor by its purpose."""
    if name in index.owners:
        what, owner = index.owners[name]
        return what + _at_most(index, owner, letters - len(what))
    return short_name(index, index.piece_names.get(name, name), letters)


def buffer_title(index: PlanIndex, excerpt: Excerpt, buffer: int, letters: int) -> str:
    """What to write beside a buffer's size or offset: all its tensors, or one and the number of the others."""
    name, others = excerpt.name_of(buffer), excerpt.others_in(buffer)
    if not others:
        return drawn_name(index, name, letters)
    if others < letters and len(names := excerpt.tensors_of(buffer)) > others:
        listed = ", ".join(index.piece_names.get(each, each) for each in names)
        if len(listed) <= letters:
            return listed
    more = f" +{others:,}"
    return _at_most(index, index.piece_names.get(name, name), letters - len(more)) + more
