"""`memplan shrink`."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event

import engine
from engine import InputError, Model, Options, Plan, Shrunk
from engine.facade import CutRegion, ModelOutput, NotWrittenError, ShrinkChoice, ShrinkProgress, byte_count
from workbench.cli.options import argument_type, options_of, sizes_of
from workbench.cli.ram_text import ends_facts, exit_status, judgement_facts, ram_caveats, ram_facts, total_text
from workbench.cli.sections import Section, compiling_sections, integer_shrinking_sections
from workbench.cli.text import Fact, columns, facts_text, show, size_text
from workbench.cli.watch import Watch, watched
from workbench.present.answers import region_ends
from workbench.present.prices import growth_text, instructions_cell, price_of, run_time_text
from workbench.present.wording import milliseconds

_MOST_REGIONS = 12
_FOR_OTHER_WAYS = 3  # seconds


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="OUT", type=Path, required=True, help="the model to write; OUT.cc gives a C array")
    add("--inputs", metavar="FILE.npz", type=Path, help="ONNX: an array for each input, to compare and measure on")
    add("--pick", metavar="RAM", type=argument_type(byte_count), help="take the listed trade-off with this RAM")
    add("--force", action="store_true", help="write it even over budget")


def run(arguments: Namespace) -> int:
    options = options_of(arguments)
    model = engine.load(arguments.file, **sizes_of(arguments))
    destination = ModelOutput(model, arguments.output, [options.store, arguments.inputs])
    deadline = options.time_limit and time.monotonic() + options.time_limit
    try:
        with watched() as watch:
            watch.say("Planning the model as it is.")
            tell = partial(_tell, watch)
            result = engine.shrink(model, options, inputs=arguments.inputs, stop=watch.stop, on_progress=tell)
            if arguments.pick not in (None, result.after):
                result = _picked(result, arguments.pick)
            instead = _other_ways(model, options, result, watch.stop, deadline) if result.judgement.is_too_large else []
    except NotWrittenError as refusal:
        _refuse(arguments, model, refusal.plan)
        return exit_status(refusal.plan.judgement.passed)
    written: list[Path] = []
    if result.judgement.passed is not False or (arguments.force and result.judgement.is_too_large):
        written = destination.write(result.model_file, result.plan.ram, result.new_weights)
    last_line = f"Wrote {' and '.join(map(str, written))}." if written else "Nothing was written."
    texts = [facts_text(model.name, _facts(result)), *_tables(result), *_code(result), *(each.text for each in instead)]
    data = result.summary() | {each.key: each.data for each in instead} | {"written": list(map(str, written))}
    show(arguments, data, "\n\n".join([*texts, last_line]))
    return exit_status(result.judgement.passed)


def _picked(result: Shrunk, ram: int) -> Shrunk:
    choices = {each.ram: each for each in (result.choice, *result.choices)}
    if ram not in choices:
        raise InputError(f"must be the RAM of a trade-off: {', '.join(map(str, sorted(choices)))}", option="pick")
    return choices[ram].build()


def _other_ways(model: Model, options: Options, result: Shrunk, stop: Event, deadline: float | None) -> list[Section]:
    if deadline and (left := deadline - time.monotonic()) < _FOR_OTHER_WAYS:
        return [Section("compiling", None, "The time limit leaves no room to try other ways; plan --advise does.")]
    options = replace(options, time_limit=left) if deadline else options
    original = replace(result.original, options=replace(result.original.options, integer_io=options.integer_io))
    return [*integer_shrinking_sections(model, options, stop), *compiling_sections(model, original, stop)]


def _refuse(arguments: Namespace, model: Model, plan: Plan) -> None:
    with watched() as watch:
        instead = compiling_sections(model, plan, watch.stop) if plan.ram.failure else []
    texts = [facts_text(plan.model.name, judgement_facts(plan.judgement)), *(each.text for each in instead)]
    figures = {"before": plan.ram.as_given, "after": plan.ram.as_given, "extra_work": 0.0, "verified": False}
    rest = {"choices": [], "ram": plan.ram.summary(), "written": [], **{each.key: each.data for each in instead}}
    show(arguments, figures | plan.judgement.summary() | rest, "\n\n".join([*texts, "Nothing was written."]))


def _tell(watch: Watch, progress: ShrinkProgress) -> None:
    best = progress.best
    watch.say(f"{progress.before:,} B down to {best.ram:,} B for {price_of(best)}. Ctrl-C keeps it.")


def _facts(result: Shrunk) -> Iterator[Fact]:
    ram = result.plan.ram
    yield "before", total_text(replace(ram, parts={"as given": result.before}))
    for label, text in ram_facts(ram):
        if label != "as given":
            yield "after" if label == ram.name else label, text
    yield "saving", _saving(result.before, result.after)
    if (old := result.measured_before) and (new := result.measured):
        yield "measured", f"a fresh process grew by {size_text(old.peak)} before, {size_text(new.peak)} after"
        yield (
            "time",
            f"a run took {milliseconds(old.seconds)} of processor time before, {milliseconds(new.seconds)} after",
        )
    if not ram.follows_plan:
        yield "tensors", f"peak {size_text(result.original.peak)} before, {size_text(result.plan.peak)} after"
    if result.judgement.check:
        yield from judgement_facts(result.judgement)
    if result.usage.means:
        yield "means", ", ".join(result.usage.means)
    if result.usage.tied_to:
        yield "TIED TO", result.usage.tied_to
    if result.reason:
        yield _reason_label(result), result.reason
    if result.regions:
        yield "extra work", f"{result.extra_work:.1%} more multiplications"
        yield "copies", f"{size_text(result.copied)} moved by the added operators in each run"
    if result.choice.is_shrunk and (run_time := run_time_text(result.choice)):
        yield "run time", run_time
    yield "flash" if ram.is_one_array else "on disk", growth_text(result.choice)
    if result.new_operators:
        yield "register", f"{', '.join(result.new_operators)}, which the original does not use"
    yield "verified" if result.verified else "NOT VERIFIED", result.verification
    yield from result.ends.instructions() if result.ends else ends_facts(result.plan)
    yield from (("note", note) for note in result.notes)
    yield from ram_caveats(ram)


def _reason_label(result: Shrunk) -> str:
    if not result.plan.budgets and any(each.ram < result.after for each in result.choices):
        return "not taken"
    return "in the way" if result.regions or result.fits is False else "not cut"


def _saving(before: int, after: int) -> str:
    if after >= before:
        return "none"
    return f"{before - after:,} B, {1 - after / before:.1%}" + (
        f" ({before / after:.1f} times less)" if before >= 2 * after > 0 else ""
    )


def _tables(result: Shrunk) -> Iterator[str]:
    if result.regions:
        rows = [_region_row(region) for region in result.regions[:_MOST_REGIONS]]
        table = columns([("region", "operators", "pieces", "cut into", ""), *rows])
        left_out = len(result.regions) - len(rows)
        yield f"{table}\nand {left_out:,} more, which --json lists" if left_out else table
    if result.choices:
        choices = sorted((result.choice, *result.choices), key=lambda choice: -choice.ram)
        cells = [_choice_cells(each) | {"": "this one" if each is result.choice else None} for each in choices]
        titles = [title for title in cells[0] if any(row[title] is not None for row in cells)]
        table = columns([titles, *([row[title] for title in titles] for row in cells)])
        yield f"Trade-offs; --ram SIZE takes the cheapest that fits\n{table}"


def _choice_cells(choice: ShrinkChoice) -> dict[str, object]:
    """None is an empty cell."""
    is_unpriced = choice.extra_instructions is None
    return {
        "RAM": choice.ram,
        "measured": choice.measured and choice.measured.peak,
        "time": choice.measured and milliseconds(choice.measured.seconds),
        "extra work": f"{choice.extra_work:.1%}",
        "instructions": None if is_unpriced else instructions_cell(choice.extra_instructions or 0),
        "flash": None if is_unpriced else f"{choice.added_flash + choice.kernel_flash:+,}",
        "bytes copied": choice.copied,
        "regions": len(choice.regions),
        "verdict": choice.judgement.word or None,
        "means": ", ".join(choice.usage.means) or None,
    }


def _region_row(region: CutRegion) -> tuple[object, ...]:
    return region_ends(region), len(region.nodes), region.pieces, region.axis_name, ", ".join(region.methods)


def _code(result: Shrunk) -> Iterator[str]:
    if lines := result.usage.session_options:
        title = "The figure holds only with these options, in onnxruntime.InferenceSession(path, options):"
        yield "\n    ".join([title, *lines])
