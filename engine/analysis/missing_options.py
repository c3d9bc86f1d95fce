"""The options that a plan was probably made with, where it fails the check without them."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from engine.analysis.integer_io import end_bytes
from engine.base.errors import InputError
from engine.base.limits import MAX_TEXT_FILE_BYTES
from engine.formats.plan_csv import PlanRow, read_plan
from engine.ir.source import read_source
from engine.ir.spaces import MAIN
from engine.planning.options import Options
from engine.planning.result import Plan
from engine.runtimes.table import COMPILED, runtime_class, runtimes_of

Changes = dict[str, Any]  # by option, its new value

_MOST_NAMED = 8  # a plan that leaves out or moves more tensors was hardly told to, one by one


def missing_options(
    failed: Plan, plan_file: str | os.PathLike[str] | None, check: Callable[[Options], Plan]
) -> Changes:
    """Those with which the plan passes; empty if none are found. `check` verifies it again under other options.

    The faults suggest what to try, and each round keeps the change that leaves the fewest.
    """
    found: Changes = {}
    given, rows = failed.options, _rows_of(plan_file)
    while failed.faults:
        best, kept = failed, {}
        for changes in _suggestions(failed, rows):
            try:
                tried = check(replace(given, **(found | changes)))
            except InputError:  # the model or the other options forbid it
                continue
            if len(tried.faults) < len(best.faults):
                best, kept = tried, changes
            if not best.faults:
                break
        if not kept:
            return {}
        failed, found = best, found | kept
    return found


def _rows_of(plan_file: str | os.PathLike[str] | None) -> list[PlanRow]:
    """A pipe cannot be read a second time."""
    if plan_file is None or not os.path.isfile(plan_file):  # noqa: PTH113
        return []
    return read_plan(read_source(plan_file, None, MAX_TEXT_FILE_BYTES))


def _suggestions(failed: Plan, rows: Sequence[PlanRow]) -> Iterator[Changes]:
    options, rules = failed.options, {fault.rule for fault in failed.faults}
    if rows and not options.integer_io and "missing" in rules and end_bytes(failed.model):
        yield {"integer_io": True}
    if options.align is None and rules & {"alignment", "continuous"}:
        yield from ({"align": each} for each in _alignments(failed, rows))
    if rows and "space" in rules:
        yield from _places(failed, rows)
    if rows and "missing" in rules and (names := _external(failed)):
        yield {"external": (*options.external, *names)}
    if failed.program and not options.in_place:
        yield {"in_place": True}
    if "overlap" in rules and not options.state and (state := failed.runtime.likely_state()):
        yield {"state": state}
    if rows and rules >= {"size", "overlap"} and not failed.runtime.makes_schedule:
        yield from _as_compiled(failed)


def _alignments(failed: Plan, rows: Sequence[PlanRow]) -> list[int]:
    """What the misaligned offsets have in common; or all offsets, since alignment also spaces a continuous run."""
    misaligned = [fault.start or 0 for fault in failed.faults if fault.rule == "alignment"]
    common = math.gcd(*(misaligned or [row.offset or 0 for row in rows]))
    return [each for each in dict.fromkeys((common & -common, common)) if each and each != failed.target.alignment]


def _places(failed: Plan, rows: Sequence[PlanRow]) -> Iterator[Changes]:
    moved = {name for fault in failed.faults if fault.rule == "space" for name in fault.tensors}
    spaces: Mapping[str, str] = {row.name: row.space for row in rows if row.name in moved and row.space}
    has_main = any(row.space == MAIN for row in rows)
    if has_main and len(spaces) <= _MOST_NAMED:
        yield {"pins": {**failed.options.pins, **spaces}}
    if not failed.options.pools:
        yield {"pools": dict.fromkeys([MAIN, *spaces.values()] if has_main else spaces.values())}


def _external(failed: Plan) -> list[str]:
    missing = [name for fault in failed.faults if fault.rule == "missing" for name in fault.tensors]
    words = []
    for word in ("inputs", "outputs"):
        ends = set(getattr(failed.model.content, word, ()))
        if ends and ends.issubset(missing):
            words.append(word)
            missing = [name for name in missing if name not in ends]
    return [*words, *missing] if len(missing) <= _MOST_NAMED else []


def _as_compiled(failed: Plan) -> Iterator[Changes]:
    """Rings are smaller than their tensors. If the first input is one, it arrives by rows."""
    if not failed.program or COMPILED not in runtimes_of(failed.model.format):
        return
    too_small = {name for fault in failed.faults if fault.rule == "size" for name in fault.tensors}
    by_rows = {"input_by_rows": True} if too_small.intersection(failed.program.graph.inputs[:1]) else {}
    for place, kernels in enumerate(runtime_class(failed.model.format, COMPILED).libraries):
        yield {"runtime": COMPILED, **({"kernels": kernels} if place else {}), **by_rows}
