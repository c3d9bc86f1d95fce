"""Numbers and names as the front ends word them."""

from engine.facade import format_size


def round_size(size: int) -> str:
    """Without needless zeros, such as `2 MiB`."""
    number, unit = format_size(size).split()
    return f"{float(number):g} {unit}"


def percent(fraction: float) -> str:
    """Never rounds something down to nothing."""
    if 0 < fraction < 0.0005:
        return "<0.1%"
    return f"{fraction:,.0%}" if fraction in (0, 1) else f"{fraction:,.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def steps_text(lower: int, upper: int) -> str:
    return f"step {lower:,}" if upper == lower + 1 else f"steps {lower:,} to {upper - 1:,}"


def address_range(offset: int, size: int) -> str:
    return f"{offset:#x} to {offset + size:#x}"


def shortened(text: str, length: int) -> str:
    """Without its middle. For the names in a plan, `Scene.short` keeps them apart."""
    tail = length // 2
    return text if len(text) <= length else f"{text[: length - tail - 1]}…{text[-tail:]}"


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.1f} ms"
