"""The files that a command writes."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import engine
from engine import InputError, Plan
from engine.facade import LOADER_TABLES, loader_table, suggestion


def require_destinations(arguments: Namespace, store: Path | None, inputs: Sequence[Path | None]) -> None:
    """Before any work is done, that each can be written. `inputs` are those beside the model."""
    for name, _ in arguments.table:
        if name not in LOADER_TABLES:
            raise InputError(f"--table {name}: not one of {', '.join(LOADER_TABLES)}{suggestion(name, LOADER_TABLES)}")
    tables = [Path(path) for _, path in arguments.table if path is not None]
    csvs = arguments.csv, arguments.nodes_csv, arguments.conflicts_csv
    if any(paths := [*csvs, arguments.header, arguments.report, store, *tables]):
        from engine.facade import require_writable

        require_writable(paths, [arguments.file, *filter(None, inputs)])


def plan_files(plan: Plan, arguments: Namespace) -> dict[Path, bytes]:
    """The store comes first, so that no plan is on disk before the slots that it relies on."""
    texts = {}
    if plan.options.store and plan.store:
        from engine.facade import store_json

        texts[plan.options.store] = store_json(plan)
    for name, path in arguments.table:
        if path:
            from engine.facade import to_csv

            texts[Path(path)] = to_csv(loader_table(name, plan))
    if arguments.csv:
        texts[arguments.csv] = engine.buffers_csv(plan)
    if arguments.nodes_csv:
        texts[arguments.nodes_csv] = engine.nodes_csv(plan)
    if arguments.conflicts_csv:
        texts[arguments.conflicts_csv] = engine.conflicts_csv(plan)
    if arguments.header:
        from engine.facade import c_header

        texts[arguments.header] = c_header(plan)
    if arguments.report:
        from workbench.dashboard.report import html_report

        texts[arguments.report] = html_report(plan)
    return {path: text.encode() for path, text in texts.items()}
