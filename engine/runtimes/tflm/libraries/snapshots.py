"""TFLite Micro has no version numbers, so its releases go by date. A month stands for its first day."""

from collections.abc import Callable, Iterable
from datetime import date, timedelta

from engine.runtimes.tflm.library import Library, Release, Releases

FIRST_DAY = "2025-07-01"
LAST_DAY = "2026-08-20"  # of the newest sources that were read


def by_date(library_on: Callable[[str], Library], changes: Iterable[str]) -> Releases:
    """A release for each stretch between the days on which the library changed. A later date stands for the newest."""
    starts = sorted({FIRST_DAY, *(day for day in changes if day > FIRST_DAY)}, reverse=True)
    ends = [LAST_DAY, *(str(date.fromisoformat(day) - timedelta(days=1)) for day in starts[:-1])]
    known = tuple(
        Release(_name(start, end), f"TFLite Micro of {start} to {end}", library_on(end))
        for start, end in zip(starts, ends, strict=True)
    )

    def on_date(name: str) -> Release | None:
        day = _day(name)
        return next((each for each, start in zip(known, starts, strict=True) if start <= day), None)

    return Releases(known, on_date)


def _name(start: str, end: str) -> str:
    """The first month that begins within these days, if one does."""
    first = (date.fromisoformat(start) - timedelta(days=1)).replace(day=1) + timedelta(days=31)
    return f"{first:%Y-%m}" if str(first.replace(day=1)) <= end else start


def _day(name: str) -> str:
    """Empty for what is neither a month nor a day."""
    day = f"{name}-01" if len(name) == len("2025-07") else name
    try:
        return day if str(date.fromisoformat(day)) == day else ""
    except ValueError:
        return ""
