"""The commands and their options."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from engine.facade import LOADER_TABLES, STRATEGIES, TARGETS
from workbench.cli import BAD_INPUT, commands, shrink
from workbench.cli.text import output
from workbench.present import values

FILE_HELP = "an ONNX or TFLite model (or its C array), a graph JSON, a GraphEngine dump or a buffer list (CSV)"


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

    def command(name: str, run: Callable[[Namespace], int], summary: str) -> ArgumentParser:
        parser = choices.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        parser.set_defaults(command=run, command_name=name)
        if name != "schema":
            count = "?" if name == "serve" else None
            parser.add_argument(
                "file", metavar="OLD" if name == "diff" else "FILE", type=Path, nargs=count, help=FILE_HELP
            )
            _add_model_options(parser)
            _add_device_options(parser)
            _add_search_options(parser, with_strategy=name not in ("compare", "check"))
            _add_levers(parser)
        if name not in ("schema", "serve"):
            parser.add_argument("--json", action="store_true", help="print the result as JSON")
        return parser

    _add_serve(command("serve", commands.serve, "Open the dashboard."))
    _add_plan(command("plan", commands.plan, "Plan a model, and export the plan."))
    command("compare", commands.compare, "Run every strategy, side by side.")
    _add_check(command("check", commands.check, "Verify a plan, or the offsets stored in the file."))
    _add_embed(command("embed", commands.embed, "Write the model with its plan in it."))
    shrink.add_arguments(command("shrink", shrink.run, "Write a model with the same results that needs less RAM."))
    _add_diff(command("diff", commands.diff, "Show how the RAM changed from one model to another."))
    _add_patch(command("patch", commands.patch, "Show how tasks are patched with a caller's buffers."))
    _add_query(command("query", commands.query, "Look up a node, subgraph, static part or variable."))
    command("schema", commands.schema, "Print the JSON Schema of graph JSON.")
    return root


def _add_model_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--target", choices=TARGETS, help="the runtime's rules; the default follows the file")
    add("--align", metavar="N", type=values.size, help="override the target's alignment")
    for option, metavar, convert, summary in (
        ("--dim", "NAME=N", values.length, "fix a symbolic dimension; N may be arithmetic, as in total=past+new"),
        ("--shape", "INPUT=1x576", values.shape, "give a whole input's shape"),
        ("--bound", "TENSOR=2x100", values.shape, "the largest shape of a tensor whose size depends on the data"),
    ):
        add(
            option,
            dest=f"{option[2:]}s",
            metavar=metavar,
            type=values.named(convert),
            action="append",
            default=[],
            help=f"{summary}; repeatable",
        )
    summary = "this output is the next run's input, in the same bytes; * matches any text; repeatable"
    add("--state", metavar="OUT=IN", type=values.named(str), action="append", default=[], help=summary)
    add("--store", metavar="FILE", type=Path, help="the variable store shared by several graphs; `plan` updates it")
    add("--arena-limit", metavar="SIZE", type=values.size, help="override the target's limit on all arenas together")


def _add_device_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("device").add_argument
    add("--ram", metavar="SIZE", type=values.size, help="the budget for all that the runtime needs, such as 256KiB")
    summary = "the budget for the tensors alone; with SPACE=, for that memory space, and repeatable"
    add("--capacity", metavar="[SPACE=]SIZE", type=values.space_budget, action="append", default=[], help=summary)
    summary = "TFLite Micro's kernel library: reference (default), cmsis-nn, cmsis-nn-mve or esp32s3; all shows each"
    add("--kernels", metavar="K", help=summary)
    add("--release", metavar="V", help="that library's release; without it, a fit must hold for each that is known")
    summary = "a kernel's proviso that your firmware allows for: ndebug, zero-state or rounding; repeatable"
    add("--accept", metavar="PROVISO", action="append", default=[], help=summary)
    add("--runtime", metavar="R", help="tflm or onnxruntime; the default follows the file")
    summary = "ONNX Runtime's settings that differ from its defaults, such as no-memory-pattern; repeatable"
    add("--session", metavar="NAME", action="append", default=[], help=summary)
    add("--measure", action="store_true", help="ONNX: run the model in a fresh process, and judge by what that took")
    add(
        "--operator-bytes",
        metavar="OP=PERSISTENT[+SCRATCH]",
        type=values.named(values.operator_bytes),
        action="append",
        default=[],
        help="what an operator that memplan does not know takes from the arena; repeatable",
    )
    add("--measured-ram", metavar="SIZE", type=values.size, help="the arena that this file needed on your own board")


def _add_search_options(parser: ArgumentParser, with_strategy: bool) -> None:
    add = parser.add_argument_group("search").add_argument
    if with_strategy:
        add("--strategy", metavar="S", choices=STRATEGIES, default="best", help=f"{', '.join(STRATEGIES)} (default)")
    add("--time-limit", metavar="S", type=float, help="search for this many seconds, not for a fixed amount of work")
    add("--effort", metavar="X", type=float, default=1.0, help="scale that fixed amount of work")
    add("--seed", metavar="N", type=values.count, default=0, help="the same seed gives the same plan")


def _add_levers(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("levers, which the runtime must support").add_argument
    add("--reorder", action="store_true", help="allow another node order")
    add("--in-place", action="store_true", help="allow views and in-place operators")
    for option, dest, metavar, convert, summary in (
        ("--in-place-op", "in_place_ops", "OP=KIND", values.named(str), "KIND is view, elementwise, concat or none"),
        ("--pool", "pools", "NAME[=SIZE]", values.named(values.size, optional=True), "a memory, fastest first"),
        ("--keep", "keep", "TENSOR", str, "let a tensor share its bytes with nothing"),
        ("--pin", "pins", "TENSOR=WHERE", values.named(values.offset_or_pool), "pin a tensor to an offset or a pool"),
        ("--external", "external", "TENSOR", str, "leave a tensor, or all `inputs` or `outputs`, with the caller"),
    ):
        add(
            option, dest=dest, metavar=metavar, type=convert, action="append", default=[], help=f"{summary}; repeatable"
        )


def _add_serve(parser: ArgumentParser) -> None:
    parser.add_argument("--port", metavar="N", type=values.port, help="default: 8050, or a free one")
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
        type=values.named(Path, optional=True),
        action="append",
        default=[],
        help=f"print one of {', '.join(LOADER_TABLES)}, or write it as CSV; repeatable",
    )
    add("--explain", action="store_true", help="list what is alive at the peak, and what each operator costs")
    add("--step", metavar="N", type=values.count, help="explain this step instead")
    add("--advise", action="store_true", help="re-plan with each lever, and list what it saves")
    add("--sweep", metavar="DIM", help="find the largest value of a dimension that fits the budgets")
    add("--sweep-max", metavar="N", type=values.count, help="the largest value that the sweep tries")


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
    parser.add_argument("--base", metavar="ADDRESS", type=values.size, default=0, help="where the arena is loaded")
    parser.add_argument(
        "--buffer",
        metavar="TENSOR=ADDRESS:SIZE",
        type=values.named(values.caller_buffer),
        action="append",
        default=[],
        help="the caller's buffer; one for each input and output",
    )
    parser.add_argument("--batch", metavar="LABEL", help="the active batch label")


def _add_query(parser: ArgumentParser) -> None:
    for option in ("--device-id", "--model-id"):
        parser.add_argument(option, metavar="N", type=values.count, default=0, help="as the loaded model has it")
    parser.add_argument("kind", choices=("model", "graph", "node", "part", "tasks", "variable"), help="what to look up")
    parser.add_argument(
        "name", metavar="NAME", nargs="?", default="", help="its name; none for the model or root graph"
    )
