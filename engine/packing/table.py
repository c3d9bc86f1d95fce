"""Every strategy, by name: memplan's own, those that packages register, and a priority under its text."""

import re
from collections.abc import Callable
from functools import cache, partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from engine.base.errors import InputError, StrategyError, suggestion
from engine.packing.own.formula import PRIORITY_EXAMPLES, is_priority, priority_text
from engine.packing.problem import Strategy

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "memplan.strategies"
Choice = str | Callable[[Any], Any]  # a name, a priority, or a function of the user's own


class Entry(NamedTuple):
    function: str  # module:name within this package, imported when first used
    summary: str
    fills_gaps: bool = True  # false where a buffer takes a block whole, or bytes of its own


STRATEGIES = {
    "naive": Entry("quick.naive:naive", "No reuse: every buffer has bytes of its own", False),
    "binary": Entry("blocks.strategies:binary", "Reuses whole blocks, in size classes that double", False),
    "max": Entry("blocks.strategies:max_size", "Reuses whole blocks, all in one size class", False),
    "priority": Entry(
        "blocks.strategies:priority", "GraphEngine's planner of 2020: the smaller of binary and max", False
    ),
    "greedy": Entry("quick.greedy:greedy", "Largest first, each at the lowest offset that fits"),
    "skyline": Entry("quick.skyline:skyline", "Fills the lowest gap first, and learns from each try"),
    "search": Entry("search.strategy:search", "Backtracks to meet a capacity, or proves it impossible"),
    "best": Entry("best:best", "All methods on two cores; keeps the best result"),
}
_TAKEN = (*STRATEGIES, "stored", "given", "made")  # the last three say where a plan comes from


@cache
def _installed() -> dict[str, "EntryPoint"]:
    """No package is imported until its strategy runs. One whose name is taken goes by its package's name too."""
    from importlib.metadata import entry_points

    found: dict[str, EntryPoint] = {}
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda each: (each.name, each.value)):
        is_taken = entry.name in (*_TAKEN, *found) or is_priority(entry.name)
        found[f"{entry.module}.{entry.name}" if is_taken else entry.name] = entry
    return found


def strategy_names() -> list[str]:
    return [*STRATEGIES, *_installed()]


def is_own(strategy: Choice) -> bool:
    """Whether it is the user's. Its offsets are then used just as it gives them, and its faults are not memplan's."""
    return not isinstance(strategy, str) or strategy not in STRATEGIES


def fills_gaps(strategy: Choice) -> bool:
    """Whether the planner may add to its work by putting buffers into the gaps that it leaves."""
    return not is_own(strategy) and STRATEGIES[str(strategy)].fills_gaps


def name_of(strategy: Choice) -> str:
    if isinstance(strategy, str):
        return strategy
    function = strategy.func if isinstance(strategy, partial) else strategy
    name = str(getattr(function, "__name__", type(function).__name__))
    return f"{name}()" if name in _TAKEN or is_priority(name) else name


def strategy_summary(name: str) -> str:
    if name in STRATEGIES:
        return STRATEGIES[name].summary
    if is_priority(name):
        return PRIORITY_EXAMPLES.get(name, "Your priority: first fit, the highest value first")
    entry = _installed().get(name)
    return f"Installed by {entry.dist.name if entry.dist else entry.module}" if entry else "Your own function"


def load_strategy(strategy: Choice) -> Strategy:
    """Imports the strategy, so that a timing of it leaves that out."""
    if not is_own(strategy):
        return resolve_name(f"{__package__}.{STRATEGIES[str(strategy)].function}")
    if isinstance(strategy, str) and is_priority(strategy):
        from engine.packing.own.priority import by_priority

        return partial(by_priority, strategy)
    from engine.packing.own.functions import by_function

    return partial(by_function, name_of(strategy), _imported(strategy) if isinstance(strategy, str) else strategy)


def _imported(name: str) -> Callable[[Any], Any]:
    if name not in _installed():
        if not re.fullmatch(r"[\w.-]*", name):
            priority_text(name)
        known = strategy_names()
        raise InputError(f"unknown strategy {name!r}, not one of {', '.join(known)}{suggestion(name, known)}")
    try:
        return _installed()[name].load()
    except (Exception, SystemExit) as error:
        raise StrategyError(name, f"cannot be loaded: {type(error).__name__}: {error}") from error
