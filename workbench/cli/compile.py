"""`memplan compile`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

import engine
from engine import Compiled, Plan
from engine.facade import CodeOutput, NotWrittenError
from workbench.cli.options import options_of
from workbench.cli.plan_text import plan_text
from workbench.cli.ram_text import exit_status, judgement_facts
from workbench.cli.sections import advice_section
from workbench.cli.text import Fact, facts_text, show, size_text
from workbench.cli.watch import watched
from workbench.present.prices import rounded


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="OUT.c", type=Path, required=True, help="the source to write; OUT.h lies beside it")
    add("--no-verify", action="store_true", help="do not build the code and compare it with an interpreter")


def run(arguments: Namespace) -> int:
    options = options_of(arguments)
    model = engine.load(arguments.file)
    destination = CodeOutput(model, arguments.output)
    try:
        with watched() as watch:
            watch.say("Compiling.")
            code = engine.compile(model, options, destination.name, verify=not arguments.no_verify, stop=watch.stop)
    except NotWrittenError as refusal:
        return _refuse(arguments, refusal.plan)
    written = list(map(str, destination.write(code)))
    text = plan_text(code.plan, list(_code_facts(code)))
    show(arguments, code.summary() | {"written": written}, f"{text}\n\nWrote {' and '.join(written)}.")
    return exit_status(code.plan.judgement.passed)


def _code_facts(code: Compiled) -> Iterator[Fact]:
    flash = code.flash
    yield "verified" if code.verified else "NOT VERIFIED", code.verification
    yield "flash", f"about {size_text(flash.total)}: {flash.constants:,} of constants, and about {flash.code:,} of code"
    if flash.total > flash.limit:
        yield "note", "That is over 64 KiB more than the file: weights are unpacked, and each layer has its own code."
    count = rounded(code.instructions)
    yield "instructions", f"about {count:,} in a run on {code.core}, with GCC at -O2; a chip takes more cycles"
    if code.dropped.sentence:
        yield "dropped", code.dropped.sentence


def _refuse(arguments: Namespace, plan: Plan) -> int:
    with watched() as watch:
        sections = [advice_section(plan, watch.stop)] if plan.judgement.is_too_large else []
    texts = [facts_text(plan.model.name, judgement_facts(plan.judgement)), *(each.text for each in sections)]
    unwritten = {"verified": False, "verification": "", "written": []}
    data = plan.summary() | {each.key: each.data for each in sections} | unwritten
    show(arguments, data, "\n\n".join([*texts, "Nothing was written."]))
    return exit_status(plan.judgement.passed)
