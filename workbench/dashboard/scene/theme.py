"""The colours of the charts. The page's own colours are in assets/base.css."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle

FONT = 'Inter, -apple-system, "Segoe UI", Roboto, "Noto Sans", "Liberation Sans", system-ui, sans-serif'

# After Okabe and Ito's and Paul Tol's sets, which stay apart under the common kinds of colour blindness. Each is light
# enough to carry dark text, and shows on both backgrounds.
BLUE, ORANGE, GREEN, PINK, SAND = "#6aa9e0", "#f0a93b", "#3fb594", "#d98cb8", "#e3d56b"
RUST, CYAN, VIOLET, OLIVE, GREY = "#e57a4d", "#a5e0f2", "#9d92e0", "#a9b43f", "#aab2bd"
CATEGORIES = (BLUE, ORANGE, GREEN, PINK, SAND, CYAN, VIOLET, OLIVE)
BY_SIZE = (VIOLET, BLUE, CYAN, GREEN, SAND, ORANGE)
BY_KIND = {
    "activation": BLUE,
    "input": GREEN,
    "output": ORANGE,
    "workspace": SAND,
    "scratch": RUST,
    "continuous": VIOLET,
    "virtual": CYAN,
    "atomic": RUST,
    "zero-copy": PINK,
    "variable": OLIVE,
    "constant": "#c9b79c",
    "guard": GREY,
    "state": ORANGE,
    "ring": VIOLET,
    "overlapping": CYAN,
    "rest": SAND,
}
BY_PART = {  # of the RAM
    "tensors": BLUE,
    "activations": BLUE,
    "scratch": RUST,
    "persistent": GREY,
    "start-up": "#d5dae1",
    "session": "#8793a3",
    "margin": "#e8e2d0",
    "variables": OLIVE,
    "state": ORANGE,
    "inputs": GREEN,
    "weights": BY_KIND["constant"],
}
ON_COLOUR = "#14202e"


@dataclass(frozen=True)
class Theme:
    surface: str
    text: str
    muted: str
    grid: str
    accent: str
    wash: str  # the accent, seen through
    danger: str
    heat: tuple[str, ...]  # from idle to full


LIGHT = Theme(
    surface="#ffffff",
    text="#17212e",
    muted="#5d6979",
    grid="#e9edf2",
    accent="#1f66c1",
    wash="rgba(31, 102, 193, 0.13)",
    danger="#c2321f",
    heat=("#f3f6fa", "#c9e0f4", "#76b0e2", "#2b6cb5"),
)
DARK = Theme(
    surface="#171c24",
    text="#e7ecf3",
    muted="#98a4b5",
    grid="#262e3a",
    accent="#7db7f5",
    wash="rgba(125, 183, 245, 0.16)",
    danger="#ff8571",
    heat=("#1d242e", "#22456b", "#3f86c9", "#8fc6f7"),
)


def part_colours(parts: Iterable[str]) -> dict[str, str]:
    spare = cycle((VIOLET, PINK, CYAN, SAND))
    return {part: BY_PART.get(part) or next(spare) for part in parts}


def find_theme(name: str) -> Theme:
    return DARK if name == "dark" else LIGHT
