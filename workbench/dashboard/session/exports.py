"""The files that a page can download."""

import io
import re
import zipfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

import engine
from engine import Footprint, InputError, Plan
from engine.facade import (
    PlanOrigin,
    c_header,
    calling_lines,
    code_for,
    embedding_objection,
    header_objection,
    model_files,
    require_passing,
    store_json,
    to_csv,
    usable_name,
)
from workbench.dashboard.session import export_commands as commands
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.tables import TABLES
from workbench.present.commands import file_word

_LONGEST_LABEL = 40
_C_SUFFIXES = (".c", ".cc", ".h")  # of the files that are written


class Download(NamedTuple):
    content: str | bytes
    notes: Sequence[str] = ()
    commands: Sequence[tuple[str, str]] = ()  # each line for the shell, after a few words on what it does


class Export(NamedTuple):
    title: str
    ending: str  # of the file's name
    make: Callable[[str], Download]  # it takes that name


def exports_of(current: CurrentPlan, report: Callable[[], str] = str) -> dict[str, Export]:
    """What this plan can be saved as. A plan that cannot run is never put into a form that a runtime would follow.

    `report` comes from the caller, because it is built from the views, which in turn list the exports. A kind that
    ends in `forced` is written even where the engine advises against it.
    """
    plan, index = current.plan, current.index

    def written_by(flag: str, text: Callable[[Plan], str], name: str, is_plan: bool = False) -> Download:
        checking = commands.checking(current, name) if is_plan else []
        return Download(text(plan), (), [*commands.writing(current, flag, file_word(name)), *checking])

    def table(table_name: str, name: str) -> Download:
        return Download(
            to_csv(index.table(table_name)), (), commands.writing(current, "--table", f"{table_name}={name}")
        )

    def whole_report(name: str) -> Download:
        note = "The command's report lacks what was worked out on the other pages."
        return Download(report(), [note], commands.writing(current, "--report", file_word(name), is_judged=True))

    can_run = not (plan.faults or plan.ram.failure or header_objection(plan))
    exports = _code_exports(current) if can_run and plan.runtime.makes_schedule else {}
    buffers = partial(written_by, "--csv", engine.buffers_csv, is_plan=True)
    exports["buffers"] = Export("Plan by buffer (CSV)", ".plan.csv", buffers)
    if "nodes" in index.table_names:
        nodes = partial(written_by, "--nodes-csv", engine.nodes_csv, is_plan=True)
        exports["nodes"] = Export("Per-node offsets (CSV)", ".nodes.csv", nodes)
    for name in (name for name in index.table_names if name not in exports):
        exports[name] = Export(f"{TABLES[name].title} (CSV)", f".{name}.csv", partial(table, name))
    conflicts = partial(written_by, "--conflicts-csv", engine.conflicts_csv)
    exports["conflicts"] = Export("Conflicts, for your allocator (CSV)", ".conflicts.csv", conflicts)
    if can_run and not plan.runtime.makes_schedule:
        if "variables" in index.table_names:
            exports["store"] = Export("Variable store (JSON)", ".store.json", partial(_store, current))
        exports["header"] = Export("C header", ".h", partial(written_by, "--header", c_header))
    if can_run and (_is_in_its_file(current) or not embedding_objection(plan)):
        exports |= _model_exports(current)
    exports["report"] = Export("Report (HTML)", ".report.html", whole_report)
    return exports


def _store(current: CurrentPlan, name: str) -> Download:
    text = store_json(current.plan)
    if current.plan.is_from_elsewhere:
        return Download(text, ["It has the slots of a plan from elsewhere, which no command writes into a store."])
    if current.store_file:
        return Download(text, [f"The command updates {current.store_file} itself."], commands.writing(current))
    return Download(text, (), commands.writing(current, "--store", file_word(name)))


def _code_exports(current: CurrentPlan) -> dict[str, Export]:
    return {
        "code": Export("Compiled .c and .h (ZIP)", ".zip", lambda _: _code(current, force=False)),
        "code-forced": Export("", ".zip", lambda _: _code(current, force=True)),
    }


def code_name(current: CurrentPlan) -> str:
    return usable_name(_c_stem(current, "compiled"))


def _code(current: CurrentPlan, *, force: bool) -> Download:
    """The same plan gives the same code, so it is compared with the interpreter until that has once succeeded."""
    plan, name = current.plan, code_name(current)
    require_passing(plan, force)
    is_verified, verification = current.answers.get("verification", (False, ""))
    code = code_for(plan, name, verify=not is_verified)
    if not is_verified:
        is_verified, verification = current.answers["verification"] = code.verified, code.verification
    files = {f"{name}.c": code.source, f"{name}.h": code.header, f"{name}_example.c": calling_lines(plan, name)}
    notes = [_verdict_on(is_verified, verification), *_scaling(current)]
    return Download(_zipped(files), notes, commands.compiling(current, f"{name}.c"))


def _verdict_on(is_verified: bool, verification: str) -> str:
    return f"{'Verified' if is_verified else 'Not verified'}: {verification}"


def _scaling(current: CurrentPlan) -> list[str]:
    return [f"{label.capitalize()}: {text}." for label, text in current.ends.instructions()] if current.ends else []


def _is_in_its_file(current: CurrentPlan) -> bool:
    """Whether it is a shrunk model's own plan, so that the file needs no embedding."""
    plan, shrinkage = current.plan, current.shrinkage
    return shrinkage is not None and not plan.faults and (plan.is_stored or plan is shrinkage.shrunk.plan)


def _model_exports(current: CurrentPlan) -> dict[str, Export]:
    model = current.plan.model
    ending = ".zip" if _new_weights(current) else f"{'' if current.shrinkage else '.planned'}.{model.format}"
    exports = {
        "model": Export("Model with this plan", ending, partial(_model, current, force=False)),
        "model-forced": Export("", ending, partial(_model, current, force=True)),
    }
    if current.plan.ram.is_one_array:
        title = "Model as .cc and .h (ZIP)"
        exports["firmware"] = Export(title, ".firmware.zip", lambda _: _firmware(current, force=False))
        exports["firmware-forced"] = Export("", ".firmware.zip", lambda _: _firmware(current, force=True))
    return exports


def _written(current: CurrentPlan, name: str, force: bool) -> tuple[Download, bytes, Footprint]:
    """What to tell the user of the file of that name, the model with the plan in it, and the RAM that this needs."""
    plan, shrunk = current.plan, current.shrinkage and current.shrinkage.shrunk
    notes = [_verdict_on(shrunk.verified, shrunk.verification)] if shrunk else []
    if shrunk and shrunk.usage.session_options:
        notes.append(f"Its figure holds only with: {'; '.join(shrunk.usage.session_options)}")
    notes += _scaling(current)
    if shrunk and _is_in_its_file(current):
        require_passing(plan, force)
        return Download(b"", notes, commands.shrinking(current, name)), shrunk.model_file, plan.ram
    if plan.model.overlaps_on_purpose:  # force would replace the NPU's plan, where it should only waive the budget
        require_passing(plan, force)
        plan, force = current.index.plan, False
    embedded = engine.embed(plan, force=force)
    ram = embedded.plan.ram
    if ram.arena != plan.ram.arena:
        notes.append(f"The file needs {ram.total:,} bytes, and not the {plan.ram.arena:,} of the plan shown.")
    made = commands.embedding(current, name, force=force)
    return Download(b"", [*notes, *embedded.notes], made), embedded.content, ram


def _model(current: CurrentPlan, name: str, *, force: bool) -> Download:
    weights = _new_weights(current)
    if weights:
        name = f"{PurePath(name).stem}.{current.plan.model.format}"
    told, content, _ = _written(current, name, force)
    return told._replace(content=_zipped({name: content, **weights}) if weights else content)


def _new_weights(current: CurrentPlan) -> dict[str, bytes]:
    return current.shrinkage.shrunk.new_weights if current.shrinkage else {}


def _firmware(current: CurrentPlan, *, force: bool) -> Download:
    name = f"{_c_stem(current, 'planned')}.cc"
    told, content, ram = _written(current, name, force)
    files = model_files(current.plan.model.format, content, ram, Path(name))
    return told._replace(content=_zipped({path.name: text for path, text in files.items()}))


def _zipped(files: Mapping[str, bytes | str]) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return archive.getvalue()


def _stem(current: CurrentPlan) -> str:
    return PurePath(current.shrinkage.name if current.shrinkage else current.plan.model.name).stem


def _c_stem(current: CurrentPlan, word: str) -> str:
    """A model that came as a C array must not be replaced by the new files."""
    is_c = not current.shrinkage and PurePath(current.plan.model.name).suffix.lower() in _C_SUFFIXES
    return f"{_stem(current)}_{word}" if is_c else _stem(current)


def export(current: CurrentPlan, kind: str, report: Callable[[], str] = str) -> tuple[str, Download]:
    """The file's name and content."""
    chosen = exports_of(current, report).get(kind)
    if chosen is None:
        raise InputError(f"This plan cannot be saved as {kind!r}.")
    label = PurePath(current.plan_file).stem if current.plan.origin is PlanOrigin.SUPPLIED else current.plan.strategy
    label = "_".join(re.findall(r"\w+(?:-\w+)*", label))[:_LONGEST_LABEL] or "own"
    if current.plan.runtime.makes_schedule:
        label = "compiled" if kind.startswith("code") else f"compiled.{label}"
    name = f"{_stem(current)}{'' if _is_in_its_file(current) else f'.{label}'}{chosen.ending}"
    download = chosen.make(name)
    return name, download._replace(notes=[*download.notes, *commands.caveats(current)])
