"""Sentences on why a plan takes the memory that it takes."""

from engine.facade import Explanation, format_size


def moment(record: Explanation) -> str:
    """Which step an explanation is about."""
    details = [text for text in (record.node, record.batch and f"batch {record.batch}") if text]
    where = f"step {record.step:,}" + (f" ({', '.join(details)})" if details else "")
    return f"At its fullest, {where}" if record.at_peak else f"At {where}"


def remarks(record: Explanation) -> list[str]:
    """Sentences on what the three figures do not show."""
    said = []
    if concurrent := sum(buffer.size for buffer in record.alive if buffer.concurrent):
        said.append(f"{format_size(concurrent)} is held because other streams may run ahead or behind.")
    if record.is_laid_out and record.holes:
        return [*said, "This space is laid out by rule: its free bytes are guards, or slots of other graphs."]
    if record.holes > 1:
        said.append(f"The free bytes form {record.holes:,} holes; the largest is {format_size(record.largest_hole)}.")
    if record.at_peak and not record.is_filtered and record.fragmentation and record.peak == record.lower_bound:
        said.append("No other offsets avoid this: the peak equals its lower bound.")
    return said
