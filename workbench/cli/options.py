"""The table of options as flags, and back."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from engine import InputError, Options
from engine.facade import ALL_KERNELS, dims_of, shapes_of
from workbench.present.options import GROUPS, OPTIONS, SIZES

T = TypeVar("T")


def add_options(parser: ArgumentParser, without: Collection[str]) -> None:
    for title, options in GROUPS.items():
        add = parser.add_argument_group(title).add_argument
        for name, option in options.items():
            if name in without or name == "space_capacities":  # `capacity` takes these too, under the same flag
                continue
            how: dict[str, Any] = {"action": "store_true"}
            if option.metavar:
                how = {"action": "append" if option.repeats else "store", "metavar": option.metavar}
                how["choices"] = option.choices
            summary = f"{option.help}; repeatable" if option.repeats else option.help
            listed = "%(choices)s; " if name == "strategy" else ""  # argparse fills it in only for --help
            add(option.flag, dest=name, default=None, help=listed + summary.replace("%", "%%"), **how)


def sizes_of(arguments: Namespace) -> dict[str, Any]:
    """The keywords of `load`."""
    shapes = {name: shapes_of(name, getattr(arguments, name)) for name in ("shapes", "bounds")}
    return {"dims": dims_of(arguments.dims), **shapes}


def options_of(arguments: Namespace) -> Options:
    texts = {name: text for name, text in vars(arguments).items() if name in OPTIONS and name not in SIZES}
    if texts.get("kernels") == ALL_KERNELS:
        if arguments.command_name not in ("plan", "compare"):
            raise InputError(f"{ALL_KERNELS} works with plan and compare; here, name one library", option="kernels")
        del texts["kernels"]
    return Options(**{name: text for name, text in texts.items() if text is not None})


def argument_type(read: Callable[[str], T]) -> Callable[[str], T]:
    """One of the engine's readers, for a flag of a single command."""

    def convert(text: str) -> T:
        try:
            return read(text)
        except InputError as error:
            raise ArgumentTypeError(str(error)) from None

    return convert
