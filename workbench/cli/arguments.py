"""The commands and their options."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple, NoReturn

from engine.facade import LOADER_TABLES, RUNTIMES, byte_count, named, whole_number
from workbench.cli.errors import BAD_INPUT
from workbench.cli.options import add_options, argument_type
from workbench.cli.text import output
from workbench.present.answers import QUERY_KINDS
from workbench.present.options import GROUPS, OPTIONS, RUNTIME_OPTIONS

FILE_HELP = "an ONNX, TFLite (also as a C array) or Ascend model, a GraphEngine dump, graph JSON or a buffer list (CSV)"
_COUNT = argument_type(whole_number)
_SHRINKING = tuple(GROUPS["shrinking"])


class Command(NamedTuple):
    """Its functions are given as module:name within this package, and imported when it is chosen."""

    summary: str
    run: str  # it returns the exit status
    add_arguments: str = ""  # those of its own
    without: Collection[str] = _SHRINKING  # the options of the table that it does not take
    file_help: str = FILE_HELP


_NO_STRATEGY = (*_SHRINKING, "strategy")
_NOT_FOR_COMPILING = (
    *("target", "dims", "shapes", "bounds", "state", "replan", "store", "arena_limit", *_SHRINKING),
    *(name for name in RUNTIME_OPTIONS if name not in RUNTIMES["compiled"].options),
    *("in_place_ops", "pools", "keep", "pins", "external"),
)
COMMANDS = {
    "serve": Command("Open the dashboard.", "commands:serve", "arguments:for_serve"),
    "plan": Command("Plan a model, and export the plan.", "commands:plan", "arguments:for_plan"),
    "compare": Command(
        "Run every strategy, beside your own plans and priorities.",
        "compare:run",
        "compare:add_arguments",
        _NO_STRATEGY,
        f"{FILE_HELP}; or a folder of them",
    ),
    "check": Command(
        "Verify a plan, or the offsets stored in the file.",
        "commands:check",
        "arguments:for_check",
        (*_NO_STRATEGY, "priority"),
    ),
    "embed": Command("Write the model with its plan in it.", "commands:embed", "arguments:for_embed"),
    "shrink": Command(
        "Write a model with the same results that needs less RAM.", "shrink:run", "shrink:add_arguments", ()
    ),
    "compile": Command(
        "Write C that runs a TFLite model without an interpreter, in less RAM.",
        "compile:run",
        "compile:add_arguments",
        _NOT_FOR_COMPILING,
        "a TFLite model, or its C array",
    ),
    "diff": Command("Show how the RAM changed from one model to another.", "commands:diff", "arguments:for_diff"),
    "patch": Command("Show how tasks are patched with a caller's buffers.", "commands:patch", "arguments:for_patch"),
    "query": Command("Look up a node, subgraph, static part or variable.", "commands:query", "arguments:for_query"),
    "schema": Command("Print the JSON Schema of graph JSON.", "commands:schema"),
}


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
    words = _with_signs_kept(["serve", *argv] if implies_serve else argv)
    parser = _parser(words[0])
    arguments, rest = parser.parse_known_args(words)
    if rest and "others" in arguments and not any(word.startswith("-") for word in rest):
        arguments.others += map(Path, rest)  # argparse takes no more files once an option has come between them
    elif len(rest) == 1 and getattr(arguments, "plan", "") is None and not rest[0].startswith("-"):
        arguments.plan = Path(rest[0])
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return arguments


def _with_signs_kept(words: Sequence[str]) -> list[str]:
    """argparse would take the priority `-size` for a flag."""
    joined: list[str] = []
    for word in words:
        if joined[-1:] == [OPTIONS["priority"].flag] and not word.startswith("--"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _parser(chosen: str) -> ArgumentParser:
    """Only the chosen command is set up, since setting up all takes longer than a small plan."""
    root = _Parser(
        prog="memplan",
        description="Plan where each tensor of a neural network lives. Without a command, opens the dashboard.",
        epilog="Exit status: 0 success; 1 it does not fit, fails the check or cannot run; 2 bad input or usage; "
        "3 it may fit.",
    )
    root.add_argument("--version", action="store_true", help="print the version")
    choices = root.add_subparsers(metavar="COMMAND", required=True)
    for name, command in ({chosen: COMMANDS[chosen]} if chosen in COMMANDS else COMMANDS).items():
        parser = choices.add_parser(name, help=command.summary, description=command.summary, allow_abbrev=False)
        if name == chosen:
            _add_arguments(parser, name, command)
    return root


def _add_arguments(parser: ArgumentParser, name: str, command: Command) -> None:
    parser.set_defaults(command=resolve_name(f"{__package__}.{command.run}"), command_name=name)
    if name != "schema":
        count = "?" if name == "serve" else None
        metavar = "OLD" if name == "diff" else "FILE"
        parser.add_argument("file", metavar=metavar, type=Path, nargs=count, help=command.file_help)
        add_options(parser, command.without)
    if name not in ("schema", "serve"):
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
    if command.add_arguments:
        resolve_name(f"{__package__}.{command.add_arguments}")(parser)


def for_serve(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port",
        metavar="N",
        type=argument_type(partial(whole_number, most=65535)),
        help="default: 8050, or a free one",
    )
    parser.add_argument("--host", metavar="H", default="127.0.0.1", help="default: 127.0.0.1, this machine only")
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")


def _for_exports(add: Callable[..., object]) -> None:
    add("--csv", metavar="OUT", type=Path, help="write a row per buffer")
    add("--nodes-csv", metavar="OUT", type=Path, help="write a row per use by a node")
    add("--conflicts-csv", metavar="OUT", type=Path, help="write each buffer's rules, for an allocator of your own")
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


def for_plan(parser: ArgumentParser) -> None:
    parser.add_argument("others", metavar="FILE", type=Path, nargs="*", help="more models that take turns in one arena")
    add = parser.add_argument_group("results").add_argument
    _for_exports(add)
    add("--explain", action="store_true", help="list what is alive at the peak, and what each operator costs")
    add("--step", metavar="N", type=_COUNT, help="explain this step instead")
    add("--advise", action="store_true", help="re-plan with each lever, and list what it saves")
    add("--sweep", metavar="DIM", help="find the largest value of a dimension that fits the budgets")
    add("--sweep-max", metavar="N", type=_COUNT, help="the largest value that the sweep tries")


def for_check(parser: ArgumentParser) -> None:
    parser.add_argument("plan", metavar="PLAN.csv", type=Path, nargs="?", help="either CSV that `plan` writes")
    parser.add_argument("--run", action="store_true", help="also execute the model at the planned addresses")
    _for_exports(parser.add_argument_group("results").add_argument)


def for_embed(parser: ArgumentParser) -> None:
    parser.add_argument("plan", metavar="PLAN.csv", type=Path, nargs="?", help="a plan to embed in place of a new one")
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        type=Path,
        required=True,
        help="the model to write; a .cc or .c name gives a C array and its header",
    )
    parser.add_argument("--force", action="store_true", help="write it even over budget, or over a better plan")


def for_diff(parser: ArgumentParser) -> None:
    parser.add_argument("new", metavar="NEW", type=Path, help="the model after the change")
    parser.add_argument("--max-growth", metavar="SIZE|N%", help="exit with 1 if the RAM grew by more")
    parser.add_argument("--markdown", action="store_true", help="print Markdown, for a pull request")


def for_patch(parser: ArgumentParser) -> None:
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


def for_query(parser: ArgumentParser) -> None:
    for option in ("--device-id", "--model-id"):
        parser.add_argument(option, metavar="N", type=_COUNT, default=0, help="as the loaded model has it")
    parser.add_argument("kind", choices=QUERY_KINDS, help="what to look up")
    parser.add_argument(
        "name", metavar="NAME", nargs="?", default="", help="its name; none for the model or root graph"
    )
