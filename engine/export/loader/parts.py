"""A planned model as its executor sees it: static parts, dynamic nodes and variables, looked up by name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from engine.analysis.tables import frame, from_rows
from engine.base.errors import InputError
from engine.ir.graph import VARIABLES, Graph, Node, Subgraph, walk
from engine.planning.result import Plan

if TYPE_CHECKING:
    import pandas as pd

Answer = dict[str, Any] | None


@dataclass
class LoadedModel:
    """Each query answers None for a name that it does not know."""

    plan: Plan
    device_id: int = 0
    model_id: int = 0

    def __post_init__(self) -> None:
        if self.plan.program is None:
            raise InputError("a buffer list has no nodes to look up")
        self.program = self.plan.program
        root = self.program.graph
        self.graphs: dict[str, Graph | Subgraph] = {"": root}
        self.graphs |= {subgraph.name: subgraph for node in walk(root.nodes) for subgraph in node.subgraphs}
        self.nodes = {name: item for graph in self.graphs.values() for name, item in self._items(graph).items()}

    def query(self, kind: str, name: str) -> Answer:
        if kind == "model":
            return self.model()
        queries: dict[str, Callable[[str], Answer]] = {
            "graph": self.graph,
            "node": self.nodes.get,
            "part": self.part,
            "tasks": self.tasks,
            "variable": self.variable,
        }
        return queries[kind](name)

    def model(self) -> Answer:
        arenas = {
            part: self.plan.spaces[f"main/{part}"].peak
            for part in self.program.parts
            if f"main/{part}" in self.plan.spaces
        }
        return {
            "name": self.program.graph.name,
            "session": self.program.graph.session,
            "device_id": self.device_id,
            "model_id": self.model_id,
            "variable_base": self.plan.target.variable_base,
            "variable_bytes": self.plan.store.used if self.plan.store else 0,
            "arenas": arenas,
            "largest_arena": self.plan.peak,
            "all_arenas": sum(arenas.values()) or self.plan.peak,
            "run_time_tensors": [name for name in self.program.values if name not in self.plan.homes],
        }

    def graph(self, name: str) -> Answer:
        graph = self.graphs.get(name)
        if graph is None:
            return None
        nodes = [node.name for node in graph.nodes]
        sources = {output: [node.name, index] for node in graph.nodes for index, output in enumerate(node.outputs)}
        outputs = [{"tensor": output, "from": sources.get(output)} for output in graph.outputs]
        return {"name": graph.name, "nodes": nodes, "inputs": list(graph.inputs), "outputs": outputs}

    def part(self, name: str) -> Answer:
        """The static plan behind a part's call, or behind any node in it."""
        if name not in self.program.parts and name in self.program.step_of:
            name = self.program.steps[self.program.step_of[name]].scope
        if name not in self.program.parts:
            return None
        spaces = {key: space for key, space in self.plan.spaces.items() if key.partition("/")[2] == name}
        return {
            **(self.graph(name) or {}),
            "spaces": {key: {"peak": space.peak, "lower_bound": space.lower_bound} for key, space in spaces.items()},
            "addresses": {
                t: self.plan.address(t) for space in spaces.values() for ts in space.space.tensors for t in ts
            },
        }

    def tasks(self, name: str) -> Answer:
        """A graph holds no compiled tasks, so a dynamic node has one per fused sub-node, or else its own."""
        if name not in self.nodes or not self.nodes[name]["dynamic"]:
            return None
        node = self.program.steps[self.program.step_of[name]].node
        return {"node": name, "tasks": [] if node.subgraphs else list(node.launch.fused or [name])}

    def variable(self, name: str) -> Answer:
        value, address = self.program.values.get(name), self.plan.address(name)
        if value is None or address is None or address.space != VARIABLES or value.spec.kind == "activation":
            return None
        return {
            "name": name,
            "kind": value.spec.kind,
            "offset": address.offset,
            "address": self.plan.target.variable_base + address.offset,
            "size": value.size,
        }

    def _items(self, graph: Graph | Subgraph) -> dict[str, dict[str, Any]]:
        readers: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
        for node in graph.nodes:
            for index, name in enumerate(node.inputs):
                readers[name].append((node.name, index))
        items = {}
        input_start = output_start = 0
        for number, node in enumerate(graph.nodes):
            items[node.name] = {
                "name": node.name,
                "op": node.op,
                "id": number,
                "dynamic": node.dynamic,
                "inputs": len(node.inputs),
                "input_start": input_start,
                "outputs": len(node.outputs),
                "output_start": output_start,
                "readers": [readers[name] if name else [] for name in node.outputs],
                "bound_outputs": self._bindings(node),
            }
            input_start, output_start = input_start + len(node.inputs), output_start + len(node.outputs)
        return items

    def _bindings(self, node: Node) -> dict[str, str]:
        """The outputs that need no allocation, each with the variable or input whose memory it takes."""
        variables = {name: self.program.values[name].spec.variable for name in node.outputs if name}
        return node.alias | {name: variable for name, variable in variables.items() if variable}


def part_table(plan: Plan) -> pd.DataFrame:
    """A row per static part and dynamic node of a hybrid model, in execution order."""
    rows: list[tuple[Any, ...]] = []
    for number, step in enumerate(plan.program.steps if plan.program else ()):
        if plan.program and step.name in plan.program.parts:
            space = plan.spaces.get(f"main/{step.name}")
            nodes = " ".join(node.name for node in step.node.flow.calls[0].nodes)
            rows.append(
                (step.name, "static", number, space.peak if space else 0, space.lower_bound if space else 0, nodes)
            )
        elif step.node.dynamic and step.name == step.node.name:
            rows.append((step.name, "dynamic", number, None, None, step.name))
    return frame(from_rows(("part", "kind", "step", "arena", "lower_bound", "nodes"), rows))
