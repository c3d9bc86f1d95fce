"""The commands and their options."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import NoReturn

from engine.facade import LOADER_TABLES, byte_count, named, whole_number
from workbench.cli import commands, compile, shrink
from workbench.cli.errors import BAD_INPUT
from workbench.cli.options import add_options, argument_type
from workbench.cli.text import output
from workbench.present.answers import QUERY_KINDS

FILE_HELP = "an ONNX or TFLite model (or its C array), a graph JSON, a GraphEngine dump or a buffer list (CSV)"
_COUNT = argument_type(whole_number)


class _Parser(ArgumentParser):
    def print_help(self, file: object = None) -> None:
        output(self.format_help().rstrip())

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"memplan: error: {message} (see {self.prog} --help)\n")


def parse(argv: Sequence[str]) -> Namespace:
    if argv and argv[0] == "--version":
        from importlib.metadata import version

        output(f"memplan {version('memplan')}")
        raise SystemExit(0)
    implies_serve = not argv or (argv[0].startswith("-") and argv[0] not in ("-h", "--help"))
    parser = _parser()
    arguments, rest = parser.parse_known_args(["serve", *argv] if implies_serve else argv)
    if rest and "others" in arguments and not any(word.startswith("-") for word in rest):
        arguments.others += map(Path, rest)  # argparse takes no more files once an option has come between them
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return arguments


def _parser() -> ArgumentParser:
    root = _Parser(
        prog="memplan",
        description="Plan where each tensor of a neural network lives. Without a command, opens the dashboard.",
        epilog="Exit status: 0 success; 1 it does not fit, fails the check or cannot run; 2 bad input or usage; "
        "3 it may fit.",
    )
    root.add_argument("--version", action="store_true", help="print the version")
    choices = root.add_subparsers(metavar="COMMAND", required=True)

    def command(
        name: str, run: Callable[[Namespace], int], summary: str, without: Collection[str] = ("extra_work",)
    ) -> ArgumentParser:
        """`without` names the options of the table that it does not take."""
        parser = choices.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        parser.set_defaults(command=run, command_name=name)
        if name != "schema":
            count = "?" if name == "serve" else None
            parser.add_argument(
                "file", metavar="OLD" if name == "diff" else "FILE", type=Path, nargs=count, help=FILE_HELP
            )
            add_options(parser, without)
        if name not in ("schema", "serve"):
            parser.add_argument("--json", action="store_true", help="print the result as JSON")
        return parser

    _add_serve(command("serve", commands.serve, "Open the dashboard."))
    _add_plan(command("plan", commands.plan, "Plan a model, and export the plan."))
    command("compare", commands.compare, "Run every strategy, side by side.", ("extra_work", "strategy"))
    _add_check(
        command(
            "check", commands.check, "Verify a plan, or the offsets stored in the file.", ("extra_work", "strategy")
        )
    )
    _add_embed(command("embed", commands.embed, "Write the model with its plan in it."))
    shrink.add_arguments(command("shrink", shrink.run, "Write a model with the same results that needs less RAM.", ()))
    summary = "Write C that runs a TFLite model without an interpreter, in less RAM."
    compile.add_arguments(command("compile", compile.run, summary))
    _add_diff(command("diff", commands.diff, "Show how the RAM changed from one model to another."))
    _add_patch(command("patch", commands.patch, "Show how tasks are patched with a caller's buffers."))
    _add_query(command("query", commands.query, "Look up a node, subgraph, static part or variable."))
    command("schema", commands.schema, "Print the JSON Schema of graph JSON.")
    return root


def _add_serve(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port",
        metavar="N",
        type=argument_type(partial(whole_number, most=65535)),
        help="default: 8050, or a free one",
    )
    parser.add_argument("--host", metavar="H", default="127.0.0.1", help="default: 127.0.0.1, this machine only")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")


def _add_plan(parser: ArgumentParser) -> None:
    parser.add_argument("others", metavar="FILE", type=Path, nargs="*", help="more models that take turns in one arena")
    add = parser.add_argument_group("results").add_argument
    add("--csv", metavar="OUT", type=Path, help="write a row per buffer")
    add("--nodes-csv", metavar="OUT", type=Path, help="write a row per use by a node")
    add("--header", metavar="OUT", type=Path, help="write a C header of sizes and offsets")
    add("--report", metavar="OUT", type=Path, help="write a self-contained HTML report")
    add(
        "--table",
        metavar="NAME[=OUT]",
        type=argument_type(partial(named, may_be_bare=True)),
        action="append",
        default=[],
        help=f"print one of {', '.join(LOADER_TABLES)}, or write it as CSV; repeatable",
    )
    add("--explain", action="store_true", help="list what is alive at the peak, and what each operator costs")
    add("--step", metavar="N", type=_COUNT, help="explain this step instead")
    add("--advise", action="store_true", help="re-plan with each lever, and list what it saves")
    add("--sweep", metavar="DIM", help="find the largest value of a dimension that fits the budgets")
    add("--sweep-max", metavar="N", type=_COUNT, help="the largest value that the sweep tries")


def _add_check(parser: ArgumentParser) -> None:
    parser.add_argument("plan", metavar="PLAN.csv", type=Path, nargs="?", help="either CSV that `plan` writes")
    parser.add_argument("--run", action="store_true", help="also execute the model at the planned addresses")


def _add_embed(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        type=Path,
        required=True,
        help="the model to write; a .cc or .c name gives a C array and its header",
    )
    parser.add_argument("--force", action="store_true", help="write it even over budget, or over a better plan")


def _add_diff(parser: ArgumentParser) -> None:
    parser.add_argument("new", metavar="NEW", type=Path, help="the model after the change")
    parser.add_argument("--max-growth", metavar="SIZE|N%", help="exit with 1 if the RAM grew by more")
    parser.add_argument("--markdown", action="store_true", help="print Markdown, for a pull request")


def _add_patch(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--base", metavar="ADDRESS", type=argument_type(byte_count), default=0, help="where the arena is loaded"
    )
    parser.add_argument(
        "--buffer",
        metavar="TENSOR=ADDRESS:SIZE",
        action="append",
        default=[],
        help="the caller's buffer; one for each input and output",
    )
    parser.add_argument("--batch", metavar="LABEL", help="the active batch label")


def _add_query(parser: ArgumentParser) -> None:
    for option in ("--device-id", "--model-id"):
        parser.add_argument(option, metavar="N", type=_COUNT, default=0, help="as the loaded model has it")
    parser.add_argument("kind", choices=QUERY_KINDS, help="what to look up")
    parser.add_argument(
        "name", metavar="NAME", nargs="?", default="", help="its name; none for the model or root graph"
    )
