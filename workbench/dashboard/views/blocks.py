"""How binary and max see the arena: size classes, blocks with their tenants and nesting, and priority's choice."""

from collections.abc import Sequence

from dash import html
from dash.development.base_component import Component

from workbench.dashboard.indexes.blocks import BlockUse, block_report
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.views.side_by_side import scene_for
from workbench.dashboard.views.widgets import Child, action, card, link, size, table
from workbench.present.wording import counted

_LISTED_BLOCKS, _LISTED_TENANTS = 60, 4


def blocks_cards(scene: Scene, drawn: Sequence[CurrentPlan]) -> list[Component]:
    """Of the plans in the two maps that have blocks, and else of the plan shown."""
    scenes = (scene_for(scene, current) for current in drawn)
    by_method = {each.space.blocks.strategy: each for each in scenes if each.space.blocks}
    return list(map(blocks_card, by_method.values() or [scene]))


def blocks_card(scene: Scene) -> Component:
    report = block_report(scene.excerpt, _LISTED_BLOCKS)
    if report is None:
        about = "binary, max and priority share whole blocks by size class. Put one in a map to see its blocks."
        return card("Blocks", about=about, tools=action("Draw priority", {"right": "priority"}))
    nested = f", {report.nested:,} of them nested" if report.nested else ""
    classes = [[size(each.size), f"{each.blocks:,}", f"{each.tenants:,}"] for each in report.classes]
    blocks = [_block_row(scene, block) for block in report.blocks]
    tables = [
        table(["Size class", "Blocks", "Tenants"], classes, numbers=(0, 1, 2)),
        table(["Block", "Offset", "Size", "Class", "Tenants, in turn"], blocks, numbers=(1, 2, 3)),
    ]
    rest = "Only the largest are listed; the buffer table gives every buffer’s block."
    note = html.P(rest, className="about") if report.total > _LISTED_BLOCKS else None
    title = f"{counted(report.total, 'block')} by {report.strategy}{nested}"
    return card(title, html.Div(tables, className="blocks"), note, about=report.choice)


def _block_row(scene: Scene, block: BlockUse) -> list[Child]:
    names = [scene.excerpt.name_of(buffer) for buffer in block.tenants[:_LISTED_TENANTS]]
    tenants: list[Child] = [link(scene, name, scene.select(name) | {"page": None}) for name in names]
    if len(block.tenants) > len(names):
        tenants.append(html.Small(f"and {len(block.tenants) - len(names):,} more"))
    indent = {"paddingLeft": f"{14 * min(block.depth, 8)}px"}
    name = html.Span(f"{'↳ ' if block.depth else ''}block {block.number}", style=indent)
    place = html.Code(f"{block.offset:#x}")
    return [name, place, size(block.size), size(block.size_class), html.Div(tenants, className="tenants")]
