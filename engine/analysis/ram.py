"""The whole RAM of a plan, looked at more closely."""

from engine.planning.result import Plan
from engine.runtimes.runtime import NodeCost


def costliest_nodes(plan: Plan, part: str) -> list[NodeCost]:
    """The nodes for which the runtime takes `scratch` or `persistent` bytes, the most first."""
    return sorted((cost for cost in plan.ram.costs if getattr(cost, part)), key=lambda cost: -getattr(cost, part))
