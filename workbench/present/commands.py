"""The commands that make, and check, what the dashboard gives as a download."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from engine import Model, Options
from workbench.present.options import GROUPS, OPTIONS, SIZES, flags_of

_SHRINKING = tuple(GROUPS["shrinking"])
# By command, the options that it does not take, or that say nothing to it.
_LEFT_OUT: Mapping[str, Collection[str]] = {
    "plan": _SHRINKING,
    "embed": _SHRINKING,
    "check": (*_SHRINKING, *GROUPS["search"]),
    "shrink": (),
    "compile": (*_SHRINKING, *SIZES, "runtime", "arena_limit"),
}


def command_line(
    verb: str, model: Model, options: Options, *words: str, files: Sequence[str] = (), store: str = ""
) -> str:
    """For a POSIX shell in the model's folder. `files` follow the model's, and `words` are the command's own flags.

    `store` is what the user calls the variable store in `options`.
    """
    given = model.given or model
    sizes = {"dims": given.formulas or given.sizes.dims, "shapes": given.sizes.shapes, "bounds": given.sizes.bounds}
    changed: dict[str, Any] = {name: getattr(options, name) for name in OPTIONS if name in options.changed}
    if store:
        changed["store"] = store
    values = {name: value for name, value in (sizes | changed).items() if name not in _LEFT_OUT[verb]}
    paths = map(file_word, (given.name, *files))
    return " ".join(filter(None, ["memplan", verb, shlex.join(paths), flags_of(values), shlex.join(words)]))


def file_word(name: str) -> str:
    """A file's name that no command takes for a flag."""
    return f"./{name}" if name.startswith("-") else name
