"""What a shrunk or compiled model costs, in the words of both front ends."""

from typing import TYPE_CHECKING

from workbench.present.wording import percent

if TYPE_CHECKING:
    from engine.facade import Costs, ShrinkChoice


def price_of(choice: "ShrinkChoice") -> str:
    """In a few words, with what it does besides cutting."""
    if choice.extra_instructions is not None:
        flash = choice.added_flash + choice.kernel_flash
        return f"{instructions_text(choice.extra_instructions)} and {_more_or_less(flash)} flash"
    work = f"{percent(choice.extra_work)} more multiplications" if choice.extra_work else "no more multiplications"
    return f"{work} ({', '.join(choice.usage.means)})" if choice.usage.means else work


def instructions_text(extra: float) -> str:
    """An estimate, so without decimals."""
    if not round(100 * extra):
        return "about as many instructions"
    return f"about {abs(extra):.0%} {'more' if extra > 0 else 'fewer'} instructions"


def instructions_cell(extra: float) -> str:
    return f"{round(100 * extra):+}%" if round(100 * extra) else "0%"


def run_time_text(choice: "ShrinkChoice") -> str | None:
    """None if there is no estimate."""
    if choice.extra_instructions is None:
        return None
    return f"{instructions_text(choice.extra_instructions)} in each run, with the copies and the calls, given -DNDEBUG"


def growth_text(choice: "ShrinkChoice") -> str:
    """Of the file, and of the firmware's code."""
    growth = _more_or_less(choice.added_flash)
    if not choice.kernel_flash:
        return growth
    return f"{growth} for the file, and about {choice.kernel_flash:,} B for the new kernels"


def rounded(estimate: int) -> int:
    return int(float(f"{estimate:.3g}"))


def count_text(estimate: int) -> str:
    """Such as `12.1 million`."""
    count = rounded(estimate)
    for unit, word in ((10**9, "billion"), (10**6, "million")):
        if count >= unit:
            return f"{count / unit:,g} {word}"
    return f"{count:,}"


def costs_text(costs: "Costs") -> str:
    """Of compiled code, for which both are known."""
    run = f"{count_text(costs.instructions or 0)} instructions in a run on {costs.core.title()}"
    return f"about {costs.flash:,} B of flash, and about {run}"


def _more_or_less(size: int) -> str:
    return f"{abs(size):,} B {'less' if size < 0 else 'more'}"
