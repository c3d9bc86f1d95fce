"""The engine's errors in the command line's words."""

from engine import InputError, UnknownSizeError
from workbench.present.options import OPTIONS, flags_of

BAD_INPUT = 2  # the exit status
MOST_SIZES_ASKED = 8
# Those of single commands that are not spelled like their names in Python.
_OTHER_FLAGS = {"buffers": "--buffer", "most": "--sweep-max"}


def flag_of(option: str) -> str:
    return OPTIONS[option].flag if option in OPTIONS else _OTHER_FLAGS.get(option, f"--{option.replace('_', '-')}")


def error_text(error: InputError) -> str:
    text = error.worded(flag_of)
    if not isinstance(error, UnknownSizeError):
        return text
    asked = {
        "dims": {name: error.links.get(name, "N") for name in error.dims},
        "shapes": {name: _template(known) for name, known in error.shapes.items()},
        "bounds": {name: _template(error.outlines.get(name, "")) for name in error.bounds[:MOST_SIZES_ASKED]},
    }
    return f"{text}; give {'the largest shape with ' if error.bounds else ''}{flags_of(asked)}"


def _template(known: str) -> str:
    """What the user has to fill in, such as `2xN` for `2x?`."""
    return known.replace("?", "N") if known and set(known) <= set("0123456789x?") else "SHAPE"
