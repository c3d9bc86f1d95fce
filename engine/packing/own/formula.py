"""The text of a priority: arithmetic on a buffer's figures, such as `size * life`."""

from engine.base.arithmetic import LONGEST_FORMULA, names_in
from engine.base.errors import InputError, suggestion

FIGURES = ("size", "lower", "upper", "life", "conflicts")
PRIORITY_EXAMPLES = {
    "size * life": "The largest area first",
    "life": "The longest life first",
    "size * conflicts": "Large buffers with many conflicts first",
    "-lower": "In the order of their first use",
}


def priority_text(typed: str) -> str:
    """Without the spaces around it. It names a row and a file, so it is one line with nothing but the arithmetic."""
    text = typed.strip()
    if len(text) > LONGEST_FORMULA:
        raise InputError(f"has {len(text):,} characters, and at most {LONGEST_FORMULA} are read")
    names = names_in(text) if text.isascii() and text.isprintable() and "#" not in text else None
    if names is None:
        raise InputError(f"{text!r} is not arithmetic with + - * / // % on whole numbers and {', '.join(FIGURES)}")
    for name in names:
        if name not in FIGURES:
            known = ", ".join(FIGURES)
            raise InputError(f"{text!r} uses {name!r}, which is not one of {known}{suggestion(name, FIGURES)}")
    return text


def is_priority(text: str) -> bool:
    try:
        priority_text(text)
    except InputError:
        return False
    return True
