"""The whole RAM and the budgets, as text."""

from collections.abc import Iterator, Sequence

from engine import Footprint, Plan, SharedPlan
from engine.analysis.verdicts import BudgetCheck
from workbench.cli.text import Fact, columns, size_text


def ram_label(ram: Footprint) -> str:
    """A runtime with kernel libraries takes all its RAM as one array, which its users know as the arena."""
    return "arena" if ram.kernels else "RAM"


def total_text(ram: Footprint) -> str:
    return f"{'at least ' if ram.is_floor or ram.failure else '' if ram.exact else 'about '}{size_text(ram.total)}"


def ram_facts(ram: Footprint) -> Iterator[Fact]:
    where = "" if ram.runtime == "generic" else f" in {ram.runtime}"
    yield ram_label(ram), total_text(ram) + where + (f" with {ram.kernels} kernels" if ram.kernels else "")
    if ram.failure:
        yield "CANNOT RUN", ram.failure
    yield "parts", " + ".join(f"{name} {size:,}" for name, size in ram.parts.items() if size) or "none"
    if ram.as_given != ram.total:
        change = f"{abs(ram.as_given - ram.total):,} B {'less' if ram.total < ram.as_given else 'more'}"
        yield "as given", f"{size_text(ram.as_given)}; this plan needs {change} once it is embedded"


def ram_caveats(ram: Footprint) -> Iterator[Fact]:
    yield from (("unknown", sentence) for sentence in ram.unknown)
    if ram.is_floor and ram.kernels:
        yield "hint", "--operator-bytes OP=PERSISTENT+SCRATCH or --measured-ram SIZE supplies what is unknown."
    yield from (("note", sentence) for sentence in ram.notes)
    if ram.version:
        yield "follows", ram.version


def budget_facts(result: Plan | SharedPlan) -> Iterator[Fact]:
    for check in result.budgets:
        text = f"{size_text(check.budget)}; {verdict_text(check)}"
        if check.option == "ram":
            is_ceiling = check.verdict == "fits" and not result.ram.exact
            yield "RAM budget", text + ", before what is unknown" * is_ceiling
        elif check.option == "capacity":
            yield "capacity", _capacity_text(result, check) or text
        elif check.option == "space_capacities":
            yield "capacity", f"{check.space}: {text}"


def _capacity_text(result: Plan | SharedPlan, check: BudgetCheck) -> str:
    """Where the tensors fit and the whole does not, a plain "fits" would mislead."""
    ram = result.ram
    if check.excess or result.options.ram is not None:
        return ""
    start = f"{size_text(check.budget)}; the tensors fit, with {check.budget - check.needed:,} B to spare"
    if ram.failure:
        return f"{start}, but the model cannot run"
    if ram.total > check.budget and (ram.runtime != "generic" or ram.is_floor):
        return f"{start}, but the whole {ram_label(ram)} of {ram.total:,} B does not; --ram judges that"
    return f"{start}, before memory of unknown size" if ram.is_floor else ""


def verdict_text(check: BudgetCheck) -> str:
    spare = f"{check.budget - check.needed:,} B"
    if not check.can_run:
        return "does not fit, because the model cannot run in any amount"
    if check.is_ceiling and check.excess:
        certain = f"; what outlives a run takes {check.least:,} B alone" * (check.verdict == "impossible")
        return f"does not fit, by an estimated {check.excess:,} B{certain}"
    return {
        "fits": f"fits, with {spare} to spare",
        "may fit": f"not known: what is counted leaves {spare}, and memory of unknown size comes on top",
        "not found": f"does not fit by {check.excess:,} B; no fit was found, but one may exist",
        "impossible": "does not fit, and is proved impossible: "
        f"any plan with these options needs {check.least - check.budget:,} B more",
    }[check.verdict]


def verdict_word(plan: Plan) -> str:
    """For a table. A capacity says nothing about what the runtime adds."""
    if plan.verdict == "fits":
        return "tensors fit" if plan.options.ram is None and plan.ram.runtime != "generic" else "fits"
    return "" if plan.verdict is None else "may fit" if plan.verdict == "may fit" else "does not fit"


def libraries_text(plans: Sequence[Plan]) -> str:
    parts = list(dict.fromkeys(name for plan in plans for name, size in plan.ram.parts.items() if size))

    def remark(plan: Plan) -> str:
        standing = "cannot run" if plan.ram.failure else "at least" * plan.ram.is_floor
        return ", ".join(filter(None, [standing, verdict_word(plan)]))

    rows = [
        (p.ram.kernels, p.ram.total, p.ram.as_given, *(p.ram.parts.get(name, 0) for name in parts), remark(p))
        for p in plans
    ]
    caveats = dict.fromkeys(each for p in plans for each in (p.ram.failure, *p.ram.unknown, *p.ram.notes) if each)
    return "\n".join(
        [columns([("kernels", "arena", "as given", *parts, ""), *rows]), *(f"note: {each}" for each in caveats)]
    )
