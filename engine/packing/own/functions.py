"""Running a user's function as a strategy. Its answer is held to its form here, and then judged by the checker."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping, Set
from numbers import Real
from pathlib import Path
from traceback import extract_tb
from typing import Any

import numpy as np

from engine.base.arrays import UNSET, Ints
from engine.base.errors import InputError, StrategyError
from engine.base.limits import MAX_BYTES
from engine.packing import problem as inner
from engine.packing.groups import group_offsets
from engine.packing.own.problem import OwnStrategy, Problem


def by_function(name: str, function: OwnStrategy, problem: inner.Problem, limits: inner.SearchLimits) -> inner.Solution:
    if not len(problem):
        return inner.Solution(problem.size)
    try:
        answer = function(Problem(problem))
        if isinstance(answer, Iterator):  # a generator runs, and can fail, only now
            answer = list(answer)
    except InputError as error:
        raise StrategyError(name, f"cannot run: {error}") from error
    except (Exception, SystemExit) as error:
        raise StrategyError(name, f"raised {described(error)}") from error
    try:
        offsets = _offsets(problem, answer)
        _require_rigid(problem, offsets)
    except InputError as error:
        raise StrategyError(name, str(error)) from None
    return inner.Solution(offsets)


def described(error: BaseException) -> str:
    """With the last line that ran in the file where the user's own code begins."""
    frames = extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" at line {own[-1].lineno} of {Path(own[-1].filename).name}" if own else ""
    return f"{type(error).__name__}{place}: {error}".removesuffix(": ")


def _offsets(problem: inner.Problem, answer: Any) -> Ints:
    """From a sequence, or a mapping by each buffer's number or id."""
    if hasattr(answer, "to_dict") and getattr(answer, "ndim", 0) == 1:  # a Series may be in any order
        answer = answer.to_dict()
    if isinstance(answer, str | bytes | Set) or not isinstance(answer, Iterable) or getattr(answer, "ndim", 1) != 1:
        raise InputError(f"returned {_short(answer)}, and not an offset for each buffer")
    offsets: list[Any] = list(answer)
    if len(offsets) != len(problem):
        raise InputError(f"returned {len(offsets):,} offsets for {len(problem):,} buffers")
    if isinstance(answer, Mapping):
        names = list(map(str, range(len(problem))))
        if 0 in answer and list(problem.ids) != names and sorted(problem.ids) == sorted(names):
            raise InputError("returned a dict whose keys may be the buffers' numbers or their ids; return a list")
        answer = {str(key): offset for key, offset in answer.items()}
        keys = problem.ids if answer.keys() >= set(problem.ids) or "0" not in answer else names
        offsets = [answer.get(key) for key in keys]
    for name, offset, size in zip(problem.ids, offsets, problem.size.tolist(), strict=True):
        if not _is_whole(offset):
            raise InputError(f"gave buffer {name!r} {_short(offset)}, which is no whole number")
        if not 0 <= int(offset) <= MAX_BYTES - size:
            raise InputError(
                f"put buffer {name!r} at {_short(int(offset))}, outside the addresses from 0 to {MAX_BYTES:,}"
            )
    return np.array(list(map(int, offsets)), dtype=np.int64)


def _is_whole(value: object) -> bool:
    return type(value) is int or (isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0)


def _require_rigid(problem: inner.Problem, offsets: Ints) -> None:
    """The checker sees only tensors. A guard has none, and yet it counts towards the peak."""
    expected = np.where(
        problem.pin != UNSET, problem.pin, group_offsets(problem, offsets)[problem.group] + problem.shift
    )
    for buffer in np.flatnonzero(offsets != expected)[:1].tolist():
        rule = "it is pinned to" if problem.pin[buffer] != UNSET else "another member of its group demands"
        raise InputError(f"put buffer {problem.ids[buffer]!r} at {offsets[buffer]:,}, but {rule} {expected[buffer]:,}")


def _short(value: object) -> str:
    return " ".join(reprlib.repr(value).split())
