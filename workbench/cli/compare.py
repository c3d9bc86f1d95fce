"""`memplan compare`: the strategies on one model, or on a folder of them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import engine
from engine import InputError, Options
from engine.facade import ALL_KERNELS, best_of, plans_by_library, savings_among
from workbench.cli.compare_text import comparison_text, standings_text
from workbench.cli.options import options_of, sizes_of
from workbench.cli.plan_text import summary_with_saving
from workbench.cli.ram_text import exit_status, libraries_text
from workbench.cli.text import show
from workbench.cli.watch import watched


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("others", metavar="PLAN.csv", type=Path, nargs="*", help="your own plans, as `check` takes")
    add = parser.add_argument_group("results").add_argument
    add("--csv", metavar="OUT", type=Path, help="write the table: a row per strategy")
    add("--results-csv", metavar="OUT", type=Path, help="write a row per model and strategy")


def run(arguments: Namespace) -> int:
    options = options_of(arguments)
    if arguments.kernels == ALL_KERNELS:
        return _libraries(arguments, options)
    return _folder(arguments, options) if arguments.file.is_dir() else _model(arguments, options)


def _libraries(arguments: Namespace, options: Options) -> int:
    if arguments.file.is_dir() or arguments.others or options.priority or arguments.csv or arguments.results_csv:
        raise InputError(f"{ALL_KERNELS} compares the libraries on one model, and takes nothing else", option="kernels")
    model = engine.load(arguments.file, **sizes_of(arguments))
    with watched() as watch:
        plans = plans_by_library(model, options, watch.stop)
    show(arguments, [each.summary() for each in plans], f"{model.name}\n{libraries_text(plans)}")
    return exit_status(best_of(each.judgement for each in plans).passed)


def _model(arguments: Namespace, options: Options) -> int:
    _require_destinations(arguments, [arguments.file, *arguments.others], options)
    model = engine.load(arguments.file, **sizes_of(arguments))
    with watched() as watch:
        plans = engine.compare(model, options, plans=arguments.others, stop=watch.stop)
    if arguments.csv or arguments.results_csv:
        from engine.facade import results_of

        _write(arguments, results_of(plans), results_of(plans))
    show(arguments, list(map(summary_with_saving, plans, savings_among(plans))), comparison_text(plans))
    return exit_status(best_of(each.judgement for each in plans).passed)


def _folder(arguments: Namespace, options: Options) -> int:
    from engine.facade import about, models_in

    if arguments.others:
        raise InputError(f"{arguments.others[0]}: a plan belongs to one model, and {arguments.file} is a folder")
    with about(str(arguments.file)):
        models = models_in(arguments.file)
    _require_destinations(arguments, models, options)
    with watched() as watch:

        def on_model(done: int, count: int, name: str) -> None:
            watch.say(f"{done + 1} of {count}: {name}. Ctrl-C keeps what is complete.")

        standings = engine.compare_folder(
            arguments.file, options, **sizes_of(arguments), stop=watch.stop, on_model=on_model
        )
    _write(arguments, standings.rows, standings.results)
    show(arguments, standings.summary(), standings_text(str(arguments.file), standings))
    return exit_status(standings.passed)


def _require_destinations(arguments: Namespace, inputs: Sequence[Path], options: Options) -> None:
    if arguments.csv or arguments.results_csv:
        from engine.facade import require_writable

        require_writable([arguments.csv, arguments.results_csv], [*inputs, *filter(None, [options.store])])


def _write(arguments: Namespace, table: Sequence[NamedTuple], results: Sequence[NamedTuple]) -> None:
    from engine.facade import records_csv, write_files

    outputs = ((arguments.csv, table), (arguments.results_csv, results))
    write_files({path: records_csv(rows).encode() for path, rows in outputs if path})
