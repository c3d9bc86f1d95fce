"""Plans as text."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from engine import Plan
from engine.facade import MAIN, Saving, safety_of
from workbench.cli.ram_text import budget_facts, ends_facts, ram_caveats, ram_facts, shows_ram
from workbench.cli.text import Fact, columns, facts_text, size_text
from workbench.present.options import flags_of

if TYPE_CHECKING:
    from engine import SharedPlan

MOST_FAULTS = 20
_ALL_PINNED = "every buffer has a given offset, so nothing was planned; --replan ignores those of the file"


def plan_text(plan: Plan, proofs: Sequence[Fact] = (), saving: Saving | None = None) -> str:
    if plan.ram.failure and plan.runtime.makes_schedule:  # there is no schedule, and so no figure
        return facts_text(plan.model.name, budget_facts(plan))
    facts = [
        *([("pinned", _ALL_PINNED)] if plan.is_all_pinned else []),
        *(ram_facts(plan.ram) if shows_ram(plan) else ()),
        *_packing_facts(plan),
        *_saving_facts(plan, saving),
        *_pool_facts(plan),
        *budget_facts(plan),
    ]
    others = [name for name in plan.spaces if name != MAIN and name not in plan.options.pools]
    facts += [("other space", f"{name}: {size_text(plan.spaces[name].peak)}") for name in others]
    facts += [("check", _check_text(plan)), *proofs, *ends_facts(plan)]
    facts += [("fault", fault.message) for fault in plan.faults[:MOST_FAULTS]]
    facts += [("fault", "more are listed with --json")] if len(plan.faults) > MOST_FAULTS else []
    facts += [("note", note) for note in plan.notes]
    return facts_text(plan.model.name, [*facts, *caveats(plan), *_state_hint(plan)])


def caveats(plan: Plan) -> Iterator[Fact]:
    yield from (("not counted", note) for note in plan.not_counted)
    yield from (fact for fact in ram_caveats(plan.ram) if shows_ram(plan) and fact[1] not in plan.not_counted)


def _packing_facts(plan: Plan) -> Iterator[Fact]:
    count = sum(len(space.offsets) for space in plan.spaces.values() if space.space.laid_out is None)
    seconds = f" in {plan.seconds:.3f} s" if plan.seconds else ""
    yield "strategy", f"{plan.strategy}, for target {plan.target.name}: {count:,} buffers{seconds}"
    if not plan.peak and not plan.optimal and not plan.faults:
        yield "peak", f"0 B: nothing lies in space {MAIN}"
        return
    standing = f"the peak is {plan.overhead:+.2%} from it"
    if plan.peak == plan.lower_bound:
        standing = "the peak is optimal" if plan.optimal else "the peak meets it"
    if plan.runtime.makes_schedule and not plan.optimal:
        standing = f"that is for this schedule, and {standing}"
    yield "peak", size_text(plan.peak)
    yield "lower bound", f"{size_text(plan.lower_bound)}; {standing}"


def _saving_facts(plan: Plan, saving: Saving | None) -> Iterator[Fact]:
    """Where a runtime is known, the whole RAM is held against the file as given instead."""
    if saving is None or not plan.ram.is_plan_alone:
        return
    change = "the same"
    if saving.size:
        change = f"{abs(saving.size):,} B ({abs(saving.fraction):.2%}) {'less' if saving.size > 0 else 'more'}"
    yield "stored plan", f"{size_text(saving.stored_peak)}; this plan needs {change}"
    if saving.caveat:
        yield "", saving.caveat


def summary_with_saving(plan: Plan, saving: Saving | None) -> dict[str, Any]:
    return plan.summary() | ({"saving": saving.summary()} if saving else {})


def _state_hint(plan: Plan) -> Iterator[Fact]:
    if plan.runtime.likely_state():
        from engine.facade import suggested_state

        if flags := flags_of({"state": suggested_state(plan)}):
            yield "hint", f"If these outputs are the next run's inputs, keep them in one place: {flags}"


def _check_text(plan: Plan) -> str:
    safety = safety_of(plan)
    if safety.passed is False:
        return f"FAILED, {safety.finding}"
    return "passed" if safety.passed else f"passed, but {safety.finding}"


def _pool_facts(plan: Plan) -> list[Fact]:
    facts = []
    for name, size in plan.options.pools.items():
        room = "" if size is None else f" of {size_text(size)}"
        share = f"{plan.traffic_shares[name]:.1%} of the traffic"
        facts.append(("pool", f"{name}: {size_text(plan.pool_peaks[name])}{room}, with {share}"))
    return facts


def shared_text(shared: "SharedPlan") -> str:
    from engine.facade import may_compile

    facts = [*ram_facts(shared.ram), ("peak", size_text(shared.peak)), *budget_facts(shared), *ram_caveats(shared.ram)]
    rows = [(p.model.name, p.ram.total, adds, p.peak) for p, adds in zip(shared.plans, shared.adds, strict=True)]
    table = columns([("model", "alone", "adds", "peak"), *rows])
    title = f"{len(rows)} models that take turns in one arena"
    caution = "A run destroys the other models' inputs and outputs, so copy out what you need first."
    for plan in shared.plans:
        facts += [(label, f"{plan.model.name}: {text}") for label, text in ends_facts(plan)]
    if shared.judgement.is_too_large and may_compile(shared.plans[0]):
        facts.append(("hint", "--runtime compiled gives what they need as generated C."))
    return f"{facts_text(title, facts)}\n\n{table}\n{caution}"
