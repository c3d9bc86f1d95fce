"""What `plan` prints below its summary when asked."""

import json
import shlex
import threading
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NamedTuple

import engine
from engine import Model, Options, Plan
from workbench.cli.errors import error_text
from workbench.cli.ram_text import libraries_text, shows_ram
from workbench.cli.text import columns
from workbench.cli.watch import Watch
from workbench.present.options import flags_of
from workbench.present.prices import costs_text, price_of

if TYPE_CHECKING:
    from engine import Advice, Sweep
    from engine.facade import Offer

MOST_COSTS = 10
# Advice that nobody asked for must not hold up the answer.
UNASKED_ADVICE_SECONDS = 3
UNASKED_ADVICE_STEPS = 5000


class Section(NamedTuple):
    key: str  # in the JSON
    data: Any
    text: str
    offer: "Offer | None" = None  # if it is about another way to run the model


def table_sections(plan: Plan, arguments: Namespace) -> list[Section]:
    return [_table(name, plan) for name, path in arguments.table if path is None]


def plan_sections(plan: Plan, arguments: Namespace, watch: Watch) -> list[Section]:
    sections = table_sections(plan, arguments)
    if arguments.explain or arguments.step is not None:
        sections.append(_explanation(plan, arguments.step))
        sections += [_costs(plan)] if plan.ram.costs else []
    if arguments.advise:
        watch.say("Planning again with each lever. Ctrl-C keeps what is complete.")
        sections.append(advice_section(plan, watch.stop))
        watch.say("Looking for a smaller model with the same results. Ctrl-C keeps the best so far.")
        sections += _shrinking(plan, watch.stop)
        sections += integer_shrinking_sections(plan.model, plan.options, watch.stop)
        sections += compiling_sections(plan.model, plan, watch.stop, is_asked_for=True)
        sections += _recommendation(plan, sections)
    elif (
        plan.judgement.passed is False and plan.program and not (watch.stop.is_set() or plan.model.overlaps_on_purpose)
    ):
        steps = len(plan.program.steps)
        compiling = compiling_sections(plan.model, plan, watch.stop)
        if plan.judgement.is_too_large and not arguments.json:
            sections += [_unasked_advice(plan, steps, watch.stop), *_shrinking_hint(plan)]
        elif plan.judgement.is_too_large:
            sections += _integer_io_advice(plan, watch.stop)
        sections += compiling
    return sections


def sweep_section(sweep: "Sweep", shown: Plan) -> Section:
    """`shown` is the plan that stands above it."""
    dim, has_ram = sweep.dim, shows_ram(shown)
    names = list(dict.fromkeys(name for _, parts in sweep.ram for name in parts if parts[name])) if has_ram else []
    rows = [
        (value, peak, *(parts.get(name, 0) for name in names), *([sum(parts.values())] if has_ram else []))
        for (value, peak), (_, parts) in zip(sweep.points, sweep.ram, strict=True)
    ]
    lines = [f"memory against {dim}:", columns([(dim, "peak", *names, *(["RAM"] if has_ram else [])), *rows])]
    if sweep.largest is not None and sweep.is_bounded:
        lines.append(f"The largest that {sweep.verdict} is {dim}={sweep.largest}.")
    elif sweep.largest is not None:
        lines.append(f"{dim}={sweep.largest} {sweep.verdict}, and the search ended before any value was too large.")
    elif shown.options.has_budget:
        lines.append("No value fits.")
    else:
        lines.append("With --ram or --capacity, this finds the largest value that fits.")
    if sweep.limit:
        lines.append(f"What ends it: {sweep.limit}.")
    if sweep.refused:
        lines.append(f"The model cannot be planned at {sweep.refused:,} other values that were tried.")
    lines.append(f"The plan above is for {dim}={shown.model.formulas[dim]}.")
    return Section("sweep", sweep.summary(), "\n".join(lines))


def libraries_section(plans: Sequence[Plan]) -> Section:
    data = [plan.ram.summary() | plan.judgement.summary() for plan in plans]
    return Section("libraries", data, libraries_text(plans))


def _costs(plan: Plan) -> Section:
    from engine.facade import costliest_nodes

    blocks = []
    for part, remark in (("scratch", "held only while its node runs"), ("persistent", "held all the time")):
        if costs := costliest_nodes(plan, part):
            rows = [(getattr(cost, part), cost.op, cost.node) for cost in costs]
            blocks.append(f"{part} bytes, {remark}:\n{columns([('bytes', 'operator', 'node'), *rows[:MOST_COSTS]])}")
            if rest := [size for size, *_ in rows[MOST_COSTS:]]:
                blocks[-1] += f"\nand {len(rest):,} more nodes, with {sum(rest):,} bytes in all"
    return Section("costs", [cost._asdict() for cost in plan.ram.costs], "\n\n".join(blocks))


def _explanation(plan: Plan, step: int | None) -> Section:
    from engine.facade import explain
    from workbench.cli.explanation_text import explanation_text

    space = next((name for name in plan.options.pools if name in plan.spaces), "main")
    record = explain(plan, space, step)
    return Section("explanation", asdict(record), explanation_text(record))


def advice_section(plan: Plan, stop: threading.Event) -> Section:
    return _advice(plan, engine.advise(plan.model, plan.options, stop, plan=plan), stop)


def _integer_io_advice(plan: Plan, stop: threading.Event) -> list[Section]:
    from engine.facade import end_bytes

    if end_bytes(plan.model) is None:
        return []
    from engine.facade import integer_io_advice

    return [_advice(plan, integer_io_advice(plan, stop), stop)]


def _advice(plan: Plan, found: "Sequence[Advice]", stop: threading.Event) -> Section:
    from workbench.cli.advice_text import advice_data, advice_lines

    lines = advice_lines(plan, found, is_cut_short=stop.is_set())
    return Section("advice", [advice_data(plan, each) for each in found], "\n".join(lines))


def _shrinking(plan: Plan, stop: threading.Event) -> list[Section]:
    from engine.facade import Offer, is_shrinkable, shrinking_gain

    if not is_shrinkable(plan) or stop.is_set():
        return []
    try:
        choice = shrinking_gain(plan, stop)
    except engine.InputError as error:
        cause = plan.ram.failure or error_text(error)
        return [Section("shrinking", None, f"memplan shrink cannot take this model: {cause}")]
    if choice is None:
        return [Section("shrinking", None, "memplan shrink finds no smaller model.")]
    saving, fits = plan.ram.total - choice.ram, ", and fits" if choice.fits else ""
    budget = "but no budget" if choice.is_bargain else f"and --ram {choice.ram}, as it is a bad bargain"
    text = (
        f"shrinking saves {saving:,} B, for {choice.ram:,} B of {plan.ram.name}{fits}\n"
        f"    Rewrite the model, with the same results and {price_of(choice)}:\n"
        f"    memplan shrink {shlex.quote(plan.model.name)} -o OUT, with the same options {budget}"
    )
    return [Section("shrinking", choice.summary() | {"saving": saving}, text, Offer(choice.plan, choice))]


def _recommendation(plan: Plan, sections: Sequence[Section]) -> list[Section]:
    from engine.facade import Offer, recommended

    others = [section.offer for section in sections if section.offer]
    best = recommended([Offer(plan), *others]) if others and plan.judgement.passed is False else None
    if best is None:
        return []
    return [
        Section("recommended", best.way.value, f"The least change that {best.judgement.word or 'runs'}: {best.way}.")
    ]


def _shrinking_hint(plan: Plan) -> list[Section]:
    from engine.facade import may_shrink_to_fit

    text = "memplan shrink may make it fit, by rewriting the model; --advise gives the figure."
    return [Section("shrinking", None, text)] if may_shrink_to_fit(plan) else []


def integer_shrinking_sections(model: Model, options: Options, stop: threading.Event) -> list[Section]:
    from engine.facade import shrunk_with_integer_io

    choice = None if stop.is_set() else shrunk_with_integer_io(model, options, stop)
    if choice is None:
        return []
    verdict = {True: ", and fits", False: ", which is still too much", None: ""}[choice.fits]
    text = (
        f"shrinking with integer inputs and outputs needs {choice.ram:,} B of {choice.plan.ram.name}{verdict}\n"
        "    Drop the conversions at the inputs and outputs too, and scale in your own code:\n"
        f"    memplan shrink {shlex.quote(model.name)} -o OUT {flags_of({'integer_io': True})}, with the same options"
    )
    return [Section("with_integer_io", choice.summary(), text)]


def compiling_sections(model: Model, plan: Plan, stop: threading.Event, *, is_asked_for: bool = False) -> list[Section]:
    """`plan` is for an interpreter, and may be that of a rewrite of the model."""
    from engine.facade import Offer, Way, compiled_instead, is_long_work, may_compile, preferred_among

    if stop.is_set() or not may_compile(plan):
        return []
    if not is_asked_for and is_long_work(Way.COMPILED, plan):
        says = "tells whether the model can run" if plan.ram.failure else "gives what the model needs"
        return [Section("compiling", None, f"--runtime compiled {says} as generated C.")]
    found = compiled_instead(model, plan.options, stop)
    is_way_out = plan.ram.failure and found and not found[0].ram.failure
    lines, data = [f"memplan compile can run it, unlike {plan.ram.runtime}."] if is_way_out else [], []
    for each in found:
        ram, by_rows = each.ram, each.options.input_by_rows
        setup = each.runtime.setup
        changes = {"input_by_rows": by_rows, "integer_io": each.options.integer_io}
        costs = Offer(each).costs
        leaner = {"kernel_scratch": setup.kernel_scratch, "keep_channels": setup.keep_channels}
        data.append({"ram": ram.total, **changes, **leaner, "fits": each.fits, "failure": ram.failure})
        if costs is None:
            lines.append(f"memplan compile cannot take this model: {ram.failure}")
            data[-1]["ram"] = None
            continue
        verdict = {True: ", and fits", False: ", which is still too much", None: ""}[each.fits]
        how = "Have the code ask for its input row by row" if by_rows else "Generate C that needs no interpreter"
        how += ", with integer inputs and outputs" if each.options.integer_io else ""
        how += ", with slower kernels" if setup.kernel_scratch is not None else ""
        data[-1] |= {"kernels": ram.kernels, **costs.summary()}
        given = {
            name: value for name, value in ({"kernels": setup.kernels} | changes | leaner).items() if value is not None
        }
        command = f"memplan compile {shlex.quote(model.name)} -o OUT.c {flags_of(given)}"
        lines.append(f"compiling needs {ram.total:,} B of RAM{verdict}\n    {how}:\n    {command.rstrip()}")
        lines.append(f"    It takes {costs_text(costs)}.")
    if not found:
        return []
    return [Section("compiling", data, "\n".join(lines), Offer(preferred_among(found)))]


def _unasked_advice(plan: Plan, steps: int, stop: threading.Event) -> Section:
    if steps > UNASKED_ADVICE_STEPS:
        return Section("advice", [], "--advise lists what would help.")
    timer = threading.Timer(UNASKED_ADVICE_SECONDS, stop.set)
    timer.start()
    try:
        return advice_section(plan, stop)
    finally:
        timer.cancel()


def _table(name: str, plan: Plan) -> Section:
    from engine.facade import loader_table

    table = loader_table(name, plan)
    rows = json.loads(table.to_json(orient="records"))
    text = columns([list(table), *(list(row.values()) for row in rows)]) if rows else "none in this plan"
    return Section(name, rows, f"{name}:\n{text}")
