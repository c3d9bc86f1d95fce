"""What is alive at a step, as text."""

from engine.facade import Alive, Explanation, format_size
from workbench.present.explanation import moment, remarks


def explanation_text(record: Explanation, rows: int = 20) -> str:
    """The explanation for a terminal, with the `rows` largest buffers."""
    parts = (("live data", record.live), ("padding", record.padding), ("fragmentation", record.fragmentation))
    lines = [f"Space {record.space} takes {format_size(record.peak)} ({record.peak:,} bytes). {moment(record)}:"]
    lines += [f"  {name:<14}{size:>15,}  {size / max(record.peak, 1):6.1%}" for name, size in parts]
    lines += [*remarks(record), "", f"Buffers alive: {len(record.alive):,}"]
    if record.alive:
        lines.append(_alive_text(record.alive[:rows], with_nodes=bool(record.node)))
    if rest := record.alive[rows:]:
        lines.append(f"and {len(rest):,} smaller ones, {sum(buffer.size for buffer in rest):,} bytes in all")
    return "\n".join(lines)


def _title(buffer: Alive) -> str:
    title = f"{buffer.id}, shared with {buffer.others:,} more" if buffer.others else buffer.id
    return f"{title} *" if buffer.concurrent else title


def _alive_text(alive: tuple[Alive, ...], with_nodes: bool) -> str:
    """The buffer's name comes last, because it can be hundreds of letters long."""
    columns = [
        (">", ["bytes", *(f"{buffer.size:,}" for buffer in alive)]),
        (">", ["offset", *(f"{buffer.offset:#x}" for buffer in alive)]),
        (">", ["steps", *(f"{buffer.lower}..{buffer.upper - 1}" for buffer in alive)]),
    ]
    if with_nodes:
        columns.append(("<", ["producer", *(buffer.producer for buffer in alive)]))
        columns.append(("<", ["last reader", *(buffer.last_reader for buffer in alive)]))
    columns.append(("<", ["buffer", *map(_title, alive)]))
    padded = [[f"{cell:{side}{max(map(len, cells))}}" for cell in cells] for side, cells in columns]
    lines = ["  ".join(row) for row in zip(*padded, strict=True)]
    if any(buffer.concurrent for buffer in alive):
        lines.append("* held for another stream")
    return "\n".join(f"  {line}".rstrip() for line in lines)
