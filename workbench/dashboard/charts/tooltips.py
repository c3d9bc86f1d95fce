"""What a tooltip says of a buffer, as lines of plain text."""

from engine.facade import exact_size, format_size
from workbench.dashboard.scene.scene import Scene
from workbench.present.wording import address_range, shortened, steps_text

_LISTED = 4


def describe(scene: Scene, buffers: list[int]) -> list[list[str]]:
    rows = scene.space.buffers.iloc[buffers]
    described = []
    for buffer, stored, size, offset, kind, op, producer in zip(
        buffers, *(rows[name].tolist() for name in ("stored", "size", "offset", "kind", "op", "producer")), strict=True
    ):
        name, others = scene.excerpt.name_of(buffer), scene.excerpt.others_in(buffer)
        life = scene.index.area_of(name) if name in scene.index.overwritten else scene.space.extent(buffer)
        steps = steps_text(life.lower, life.upper)
        lines = [
            scene.title(buffer, 70),
            exact_size(stored) + (f", {size:,} with padding" if size != stored else ""),
            address_range(offset, size),
            scene.origin_of(name) if not others else "",
            f"{steps} · {kind}" if scene.index.steps else steps,
        ]
        if others:
            lines += [f"One buffer for {others + 1:,} tensors:", *_tensor_lines(scene, buffer)]
        elif producer and name not in scene.index.owners:
            lines.append(f"from {scene.short(producer, 48)}" + (f" ({shortened(op, 24)})" if op else ""))
        described.append([*filter(None, lines), *_compiled_lines(scene, name)])
    return described


def _tensor_lines(scene: Scene, buffer: int) -> list[str]:
    names = scene.excerpt.tensors_of(buffer)
    areas = {name: scene.index.area_of(name) for name in names[:_LISTED]}
    lines = [
        f"{scene.short(name, 32)} · {format_size(at.stop - at.start)} at {at.start:#x}" for name, at in areas.items()
    ]
    more = len(scene.space.tensors[buffer]) - len(lines)
    return [*lines, f"and {more:,} more"] if more else lines


def _compiled_lines(scene: Scene, name: str) -> list[str]:
    by_rows, lines = scene.index.by_rows, []
    if ring := by_rows.rings.get(name):
        lines.append(f"A ring: only the latest {ring.share} of a tensor of {format_size(ring.whole_size)}")
    if name in by_rows.scratch:
        lines.append("The kernels’ working memory, which holds no tensor")
    for each in by_rows.overwrites:
        if name == each.output:
            lines.append(f"On purpose, it overwrites the read rows of {scene.short(each.input, 32)}")
        elif name == each.input:
            lines.append(f"Once read, its rows are overwritten by {scene.short(each.output, 32)}")
        elif name == each.rest:
            lines.append(f"The part of that input which {scene.short(each.output, 32)} does not reach")
    return lines
