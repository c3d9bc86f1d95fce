"""The engine's errors in the command line's words."""

import shlex

from engine import InputError, UnknownSizeError

MOST_SIZES_ASKED = 8
# The flags that are not spelled like their option.
_FLAGS = {
    "dims": "--dim",
    "shapes": "--shape",
    "bounds": "--bound",
    "pools": "--pool",
    "pins": "--pin",
    "in_place_ops": "--in-place-op",
    "buffers": "--buffer",
    "space_capacities": "--capacity",
    "most": "--sweep-max",
}


def flag_of(option: str) -> str:
    return _FLAGS.get(option, f"--{option.replace('_', '-')}")


def error_text(error: InputError) -> str:
    text = error.worded(flag_of)
    if not isinstance(error, UnknownSizeError):
        return text
    words = [("--dim", f"{name}={error.links.get(name, 'N')}") for name in error.dims]
    words += [("--shape", f"{name}={_template(known)}") for name, known in error.shapes.items()]
    bounds = error.bounds[:MOST_SIZES_ASKED]
    words += [("--bound", f"{name}={_template(error.outlines.get(name, ''))}") for name in bounds]
    # With "=", a name that starts with a dash is not taken for a flag.
    flags = " ".join(f"{flag}{'=' if value[0] == '-' else ' '}{shlex.quote(value)}" for flag, value in words)
    return f"{text}; give {'the largest shape with ' if bounds else ''}{flags}"


def _template(known: str) -> str:
    """What the user has to fill in, such as `2xN` for `2x?`."""
    return known.replace("?", "N") if known and set(known) <= set("0123456789x?") else "SHAPE"
