"""The whole RAM and the budgets, as text."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from engine import Footprint, Judgement, Plan
from engine.facade import notable_end_bytes
from workbench.cli.errors import flag_of
from workbench.cli.text import Fact, columns, size_text
from workbench.present.answers import in_the_other_runtime, remedy_hint

if TYPE_CHECKING:
    from engine import SharedPlan

_STATUSES = {True: 0, False: 1, None: 3}


def exit_status(passed: bool | None) -> int:
    return _STATUSES[passed]


def shows_ram(plan: Plan) -> bool:
    """The whole RAM is given wherever a runtime is known, or the user asks about it."""
    return not plan.ram.is_plan_alone or plan.options.ram is not None


def total_text(ram: Footprint) -> str:
    return f"{ram.qualifier}{size_text(ram.total)}"


def ram_facts(ram: Footprint) -> Iterator[Fact]:
    where = "" if ram.is_plan_alone else f" in {ram.runtime}"
    yield ram.name, total_text(ram) + where + (f" with {ram.kernels} kernels" if ram.kernels else "")
    yield "parts", " + ".join(f"{name} {size:,}" for name, size in ram.parts.items() if size) or "none"
    if ram.as_given != ram.total and ram.given_runtime:
        yield "as given", f"{size_text(ram.as_given)} {in_the_other_runtime(ram)}"
    elif ram.as_given != ram.total:
        change = f"{abs(ram.as_given - ram.total):,} B {'less' if ram.total < ram.as_given else 'more'}"
        yield "as given", f"{size_text(ram.as_given)}; this plan needs {change} once it is embedded"


def ends_facts(plan: Plan) -> Iterator[Fact]:
    """How to scale the inputs and outputs, or else what asking for integers there would save."""
    if plan.model.ends:
        yield from plan.model.ends.instructions()
    elif found := notable_end_bytes(plan):
        now, less = map(size_text, found)
        yield "hint", f"The inputs and outputs take {now}; as integers, with {flag_of('integer_io')}, they take {less}."


def ram_caveats(ram: Footprint) -> Iterator[Fact]:
    yield from (("unknown", sentence) for sentence in ram.unknown)
    yield from (("note", sentence) for sentence in ram.notes)
    if ram.version:
        yield "follows", ram.version
    if ram.releases:
        yield "releases", ram.other_releases


def judgement_facts(judgement: Judgement) -> Iterator[Fact]:
    if judgement.outcome != "no budget":
        yield "verdict", f"{judgement.headline}."
        yield "", judgement.reason
    if hint := remedy_hint(judgement, flag_of):
        yield "hint", hint


def budget_facts(result: "Plan | SharedPlan") -> Iterator[Fact]:
    """The verdict, and then the budgets that do not decide it."""
    yield from judgement_facts(result.judgement)
    for check in result.budgets:
        if check != result.judgement.check and check.option != "pools":
            yield "also", f"{size_text(check.needed)} of {size_text(check.budget)} for {check.subject}"


def libraries_text(plans: Sequence[Plan]) -> str:
    parts = list(dict.fromkeys(name for plan in plans for name, size in plan.ram.parts.items() if size))

    def remark(plan: Plan) -> str:
        return plan.judgement.phrase or plan.ram.qualifier.strip()

    rows = [
        (p.ram.kernels, p.ram.total, p.ram.as_given, *(p.ram.parts.get(name, 0) for name in parts), remark(p))
        for p in plans
    ]
    caveats = dict.fromkeys(each for p in plans for each in (p.ram.failure, *p.ram.unknown, *p.ram.notes) if each)
    return "\n".join(
        [
            columns([("kernels", "arena", plans[0].ram.given_runtime or "as given", *parts, ""), *rows]),
            *(f"note: {each}" for each in caveats),
        ]
    )
