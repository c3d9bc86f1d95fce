"""ONNX Runtime's CPU provider, as the rest of the engine sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from msgspec.structs import replace as changed

from engine.formats.onnx.inference import Inference
from engine.formats.onnx.reader import inference_of, reading_of
from engine.ir.graph import WEIGHTS, Graph
from engine.ir.in_place import ELEMENTWISE, InPlaceRule
from engine.ir.model import Model, StoredPlan
from engine.runtimes.in_place import OPERATORS
from engine.runtimes.onnxruntime.footprint import computed, measured, together
from engine.runtimes.onnxruntime.fusion import as_executed
from engine.runtimes.onnxruntime.settings import Settings
from engine.runtimes.onnxruntime.state import likely_pairs, require_room_for_new_rows, updated_in_place
from engine.runtimes.runtime import Footprint, Placed, Runtime
from engine.runtimes.setup import Setup

_OBJECTIONS = {
    "in_place": "an ONNX file cannot say which operators run in place, so a runtime would corrupt this plan",
    "pools": "an ONNX file cannot describe memory pools",
}
_LEANER_SESSIONS = {
    "Turn off the memory pattern, which may cost speed": ("no-memory-pattern",),
    "Turn off the prepacking of weights, which costs speed": ("no-prepacking",),
    "Turn off the memory pattern and prepacking": ("no-memory-pattern", "no-prepacking"),
}


def _is_made_for(stored: StoredPlan, graph: Graph) -> bool:
    """Where nothing is fused, the two graphs differ only in which tensors are weights."""
    return all(
        name in graph.tensors and (graph.tensors[name].kind == "constant" or address.space != WEIGHTS)
        for name, address in stored.addresses.items()
    )


class OnnxRuntime(Runtime):
    can_measure = True

    def __init__(self, model: Model, setup: Setup) -> None:
        super().__init__(model, setup)
        self._settings = Settings.named(setup.session)

    @cached_property
    def _inference(self) -> Inference:
        return inference_of(self.model.source, self.model.sizes)

    def as_loaded(self) -> Model:
        written = self.model.content
        assert isinstance(written, Graph)
        graph, notes = as_executed(written, self._inference)
        if graph is written:
            return self.model
        if self.model.stored and not _is_made_for(self.model.stored, graph):
            note = "The plan in the file is for the nodes as written, so the runtime's fusion is not counted."
            return replace(self.model, notes=(*self.model.notes, note))
        reading = reading_of(self._inference, graph)
        return replace(self.model, as_written=written, **reading._replace(notes=notes + reading.notes)._asdict())

    def in_place_rules(self) -> Mapping[str, InPlaceRule]:
        """Before operator set 8, Max, Min and Sum write the result from the first input, and then read the others."""
        rules = dict(OPERATORS)
        if self._inference.network.opsets.get("", 8) < 8:
            rules |= dict.fromkeys(("Max", "Min", "Sum"), InPlaceRule(ELEMENTWISE))
            for op in self._inference.network.main.walk():
                if op.type == "Sum" and len(op.inputs) > 2:  # a later input may be the first one again
                    rules.pop(op.type, None)
        return rules

    def likely_state(self) -> Mapping[str, str]:
        return likely_pairs(self._inference)

    def with_state(self, graph: Graph) -> Graph:
        ops = self._inference.network.main.ops
        for op in ops:
            require_room_for_new_rows(op, self._inference, graph.state)
        if not graph.state:
            return graph
        updates = {op.name: pairs for op in ops if (pairs := updated_in_place(op))}
        nodes = (changed(node, may_alias=updates[node.name]) if node.name in updates else node for node in graph.nodes)
        return changed(graph, nodes=tuple(nodes))

    def leaner_settings(self) -> Mapping[str, Mapping[str, Any]]:
        unused = ((title, names) for title, names in _LEANER_SESSIONS.items() if not {*names} & {*self.setup.session})
        return {title: {"session": names} for title, names in unused}

    def objection(self, option: str) -> str | None:
        return _OBJECTIONS.get(option)

    def footprint(self, placed: Placed) -> Footprint:
        assert placed.program
        settings, state = self._settings, placed.program.graph.state
        if self.setup.measure:
            return measured(self.model, self._inference, settings, state, self.stop)
        return computed(self.model, self._inference, settings, state)

    def shared_footprint(self, models: Sequence[tuple[Runtime, Placed]]) -> Footprint:
        return together([runtime.footprint(placed) for runtime, placed in models])
