"""The files that a page can download."""

import io
import zipfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

import engine
from engine import Footprint, InputError
from engine.facade import c_header, embedding_objection, model_files, require_passing, store_json, to_csv
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.tables import TABLES


class Download(NamedTuple):
    content: str | bytes
    notes: Sequence[str] = ()


class Export(NamedTuple):
    title: str
    ending: str  # of the file's name
    make: Callable[[], Download]


def exports_of(current: CurrentPlan, report: Callable[[], str] = str) -> dict[str, Export]:
    """What this plan can be saved as. A plan with faults is never put into a form that a runtime would follow.

    `report` comes from the caller, because it is built from the views, which in turn list the exports.
    """
    plan, index = current.plan, current.index

    def table_export(name: str) -> Export:
        return Export(f"{TABLES[name].title} (CSV)", f".{name}.csv", lambda: Download(to_csv(index.table(name))))

    exports = {"buffers": Export("Plan by buffer (CSV)", ".plan.csv", lambda: Download(engine.buffers_csv(plan)))}
    if "nodes" in index.table_names:
        exports["nodes"] = Export("Per-node offsets (CSV)", ".nodes.csv", lambda: Download(engine.nodes_csv(plan)))
    exports |= {name: table_export(name) for name in index.table_names if name not in exports}
    if not plan.faults:
        if "variables" in index.table_names:
            exports["store"] = Export("Variable store (JSON)", ".store.json", lambda: Download(store_json(plan)))
        exports["header"] = Export("C header", ".h", lambda: Download(c_header(plan)))
    if _is_in_its_file(current) or not embedding_objection(plan):
        exports |= _model_exports(current)
    exports["report"] = Export("Report (HTML)", ".report.html", lambda: Download(report()))
    return exports


def _is_in_its_file(current: CurrentPlan) -> bool:
    """Whether it is a shrunk model's own plan, so that the file needs no embedding."""
    plan, shrinkage = current.plan, current.shrinkage
    return shrinkage is not None and not plan.faults and (plan.is_stored or plan is shrinkage.shrunk.plan)


def _model_exports(current: CurrentPlan) -> dict[str, Export]:
    """A kind that ends in `forced` writes the model even where the engine advises against it."""
    model = current.plan.model
    ending = ".zip" if _new_weights(current) else f"{'' if current.shrinkage else '.planned'}.{model.format}"
    exports = {
        "model": Export("Model with this plan", ending, partial(_model, current, force=False)),
        "forced": Export("", ending, partial(_model, current, force=True)),
    }
    if current.plan.ram.is_one_array:
        exports["firmware"] = Export(
            "Model as .cc and .h (ZIP)", ".firmware.zip", partial(_firmware, current, force=False)
        )
        exports["firmware-forced"] = Export("", ".firmware.zip", partial(_firmware, current, force=True))
    return exports


def _written(current: CurrentPlan, force: bool) -> tuple[bytes, Footprint, list[str]]:
    """The model's file with the plan in it, the RAM that this file needs, and what to tell the user."""
    plan, shrunk = current.plan, current.shrinkage and current.shrinkage.shrunk
    notes = [f"{'Verified' if shrunk.verified else 'Not verified'}: {shrunk.verification}"] if shrunk else []
    if shrunk and shrunk.usage.session_options:
        notes.append(f"Its figure holds only with: {'; '.join(shrunk.usage.session_options)}")
    if ends := (shrunk and shrunk.ends) or plan.model.ends:
        notes += (f"{label.capitalize()}: {text}." for label, text in ends.instructions())
    if shrunk and _is_in_its_file(current):
        require_passing(plan, force)
        return shrunk.model_file, plan.ram, notes
    embedded = engine.embed(plan, force=force)
    ram = embedded.plan.ram
    if ram.arena != plan.ram.arena:
        notes.append(f"The file needs {ram.total:,} bytes, and not the {plan.ram.arena:,} of the plan shown.")
    return embedded.content, ram, [*notes, *embedded.notes]


def _model(current: CurrentPlan, *, force: bool) -> Download:
    content, _, notes = _written(current, force)
    if weights := _new_weights(current):
        content = _zipped({f"{_stem(current)}.{current.plan.model.format}": content, **weights})
    return Download(content, notes)


def _new_weights(current: CurrentPlan) -> dict[str, bytes]:
    return current.shrinkage.shrunk.new_weights if current.shrinkage else {}


def _firmware(current: CurrentPlan, *, force: bool) -> Download:
    content, ram, notes = _written(current, force)
    files = model_files(current.plan.model.format, content, ram, Path(f"{_stem(current)}.cc"))
    return Download(_zipped({path.name: text for path, text in files.items()}), notes)


def _zipped(files: Mapping[str, bytes]) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return archive.getvalue()


def _stem(current: CurrentPlan) -> str:
    return PurePath(current.shrinkage.name if current.shrinkage else current.plan.model.name).stem


def export(current: CurrentPlan, kind: str, report: Callable[[], str] = str) -> tuple[str, Download]:
    """The file's name and content."""
    chosen = exports_of(current, report).get(kind)
    if chosen is None:
        raise InputError(f"This plan cannot be saved as {kind!r}.")
    strategy = "" if _is_in_its_file(current) else f".{current.plan.strategy}"
    return f"{_stem(current)}{strategy}{chosen.ending}", chosen.make()
