"""Strategies side by side, as text."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from engine import Plan
from engine.facade import NO_OFFSETS, Saving, common_bound, other_spaces, savings_among
from workbench.cli.errors import error_text
from workbench.cli.plan_text import caveats
from workbench.cli.ram_text import shows_ram
from workbench.cli.text import columns, size_text
from workbench.present.wording import counted

if TYPE_CHECKING:
    from engine import Standings


def comparison_text(plans: Sequence[Plan]) -> str:
    ram, bound = plans[0].ram, common_bound(plans)
    has_ram = shows_ram(plans[0])
    others = other_spaces(plans[0])
    least = {name: max(plan.spaces[name].lower_bound for plan in plans) for name in others}
    has_main = bool(plans[0].peak or not others)
    savings = savings_among(plans)
    has_saving = has_main and any(savings)

    def row(plan: Plan, saving: Saving | None) -> tuple[object, ...]:
        verdict = f"FAILS: {plan.faults[0]}" if plan.faults else plan.judgement.phrase
        total = [plan.ram.total] if has_ram else []
        main = [plan.peak, "" if plan.faults else f"{plan.peak / bound - 1 if bound else 0:.2%}"] if has_main else []
        main += [f"{saving.fraction:.2%}" if saving and not plan.faults else ""] if has_saving else []
        peaks = (plan.spaces[name].peak for name in others)
        is_optimal = (plan.optimal or not has_main) and all(plan.spaces[name].peak == least[name] for name in others)
        said = ", ".join(filter(None, ("optimal" if is_optimal and not plan.faults else "", verdict)))
        figures = *total, *main, *peaks, "" if plan.is_from_elsewhere else f"{plan.seconds:.3f}"
        has_offsets = not plan.faults or plan.faults[0].rule != NO_OFFSETS
        return plan.strategy, *(figures if has_offsets else [""] * len(figures)), said

    bounds = [size_text(bound)] if has_main else []
    bounds += [f"{size_text(least[name])} in {name}" for name in others]
    head = f"{plans[0].model.name}: lower bound {' and '.join(bounds)}, for target {plans[0].target.name}"
    if ram.kernels:
        head += f" with {ram.kernels} kernels"
        if not ram.given_runtime:
            head += f"; as given, the arena is {size_text(ram.as_given)}"
    figures = [*([ram.name] if has_ram else []), *(["peak", "overhead"] if has_main else [])]
    figures += [*(["saving on stored"] if has_saving else []), *others]
    table = columns([("strategy", *figures, "seconds", ""), *map(row, plans, savings)])
    notes = [("cannot run", ram.failure)] if ram.failure else []
    remarks = list(_notes(plans))
    if has_main and plans[0].bound_over_choices is None and plans[0].lower_bound < bound:
        remarks.append(f"A search proved this bound. A plan made without one states {plans[0].lower_bound:,} B.")
    remarks += [each.caveat for plan, each in zip(plans, savings, strict=True) if each and not plan.faults]
    notes += [("note", note) for note in dict.fromkeys(remarks) if note]
    notes += caveats(plans[0])
    if has_ram and plans[0].options.ram is None and plans[0].options.capacity is not None:
        notes.append(("note", f"The capacity is held against the peak alone; --ram judges the whole {ram.name}."))
    return "\n".join([head, table, *(f"{label}: {text}" for label, text in notes)])


def _notes(plans: Sequence[Plan]) -> Iterator[str]:
    """Under levers each row makes its own choices, so a note that holds for only some names them."""
    for note in dict.fromkeys(note for plan in plans for note in plan.notes):
        is_common = all(note in plan.notes for plan in plans if not plan.faults)
        yield note if is_common else f"{', '.join(plan.strategy for plan in plans if note in plan.notes)}: {note}"


def standings_text(folder: str, standings: "Standings") -> str:
    def percent(overhead: float | None) -> str:
        return "" if overhead is None else f"{overhead:.2%}"

    count, rows = len(standings.models), standings.rows
    table: dict[str, list[object]] = {
        "strategy": [row.strategy for row in rows],
        "models": [row.models for row in rows],
        "failed": [row.failures for row in rows],
        "fits": [row.fits for row in rows],
        "mean overhead": [percent(row.mean_overhead) for row in rows],
        "worst": [percent(row.worst_overhead) for row in rows],
        "saving on stored": [percent(row.mean_saving) for row in rows],
        "wins": [row.wins for row in rows],
        "seconds": [f"{row.seconds:.3f}" for row in rows],
        "worst on": [row.worst_model for row in rows],
    }
    for name, silent in (("models", count), ("failed", 0), ("fits", None), ("saving on stored", "")):
        if all(cell == silent for cell in table[name]):
            del table[name]
    notes = ["An overhead is above the lower bound, in all spaces. A win is the lowest peak, and ties count for each."]
    first_faults = {each.strategy: each for each in reversed(standings.results) if each.fault}
    notes += [f"failed: {each.strategy}, first on {each.model}: {each.fault}" for each in first_faults.values()]
    caveated = {each.model: each.caveat for each in standings.results if each.caveat}
    notes += [f"no saving counted: {model}: {caveat}" for model, caveat in caveated.items()]
    notes += [f"not used: no model takes a size for {name!r}" for name in standings.unused_sizes]
    notes += [f"left out: {error_text(error)}" for error in standings.left_out]
    head = f"{folder}: {counted(count, 'model')}"
    if standings.left_out:
        head += f"; {counted(len(standings.left_out), 'file')} left out"
    if standings.not_reached:
        head += f"; interrupted, with {counted(standings.not_reached, 'file')} to go"
    return "\n".join([head, columns([list(table), *zip(*table.values(), strict=True)]), *notes])
