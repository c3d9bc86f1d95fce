"""ONNX Runtime's CPU provider with its default settings, as the rest of the engine sees it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from msgspec.structs import replace as changed

from engine.formats.onnx.attention import ATTENTIONS, scores_of
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.reader import inference_of, reading_of
from engine.ir.graph import WEIGHTS, Graph, walk
from engine.ir.in_place import ELEMENTWISE, InPlaceRule
from engine.ir.model import Model, StoredPlan
from engine.runtimes.in_place import OPERATORS
from engine.runtimes.onnxruntime.fusion import as_executed
from engine.runtimes.onnxruntime.memory import parts_of
from engine.runtimes.onnxruntime.settings import DEFAULTS, Settings
from engine.runtimes.onnxruntime.state import likely_pairs, require_room_for_new_rows, updated_in_place
from engine.runtimes.runtime import Footprint, NodeCost, Placed, Runtime, Setup

NAME, VERSION = "ONNX Runtime", "1.32"

_OBJECTIONS = {
    "in_place": "an ONNX file cannot say which operators run in place, so a runtime would corrupt this plan",
    "pools": "an ONNX file cannot describe memory pools",
}
_UNKNOWN = (
    "Loading the model adds what the file does not show: the runtime itself, its copy of the graph, weights rearranged "
    "for its kernels, and for a moment a second copy of the weights.",
    "The activations are an estimate, and usually a low one, as most kernels' scratch memory is not known.",
)
_OWN_PLAN = "ONNX Runtime chooses its own order and addresses, so it needs the same with any plan."
_PATTERN = (
    "The memory pattern is a block that the runtime adds at the second run, beside what the first run took. "
    "The session option enable_mem_pattern=False avoids it."
)
_ONE_ARENA = (
    "Sessions take turns in one arena only if they share an allocator (the session setting "
    "session.use_env_allocators). Otherwise each keeps its own, and their figures add up."
)
_IN_ARENA = ("activations", "memory pattern")


def _is_made_for(stored: StoredPlan, graph: Graph) -> bool:
    """Where nothing is fused, the two graphs differ only in which tensors are weights."""
    return all(
        name in graph.tensors and (graph.tensors[name].kind == "constant" or address.space != WEIGHTS)
        for name, address in stored.addresses.items()
    )


class OnnxRuntime(Runtime):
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

    def objection(self, option: str) -> str | None:
        return _OBJECTIONS.get(option)

    def footprint(self, placed: Placed) -> Footprint:
        assert placed.program
        return self.footprint_with(DEFAULTS, placed.program.graph.state)

    def footprint_with(self, settings: Settings, state: Mapping[str, str] | None = None) -> Footprint:
        """The computed figure for a session with these settings. It needs no plan, as the runtime follows none."""
        graph, inference = self.model.content, self._inference
        assert isinstance(graph, Graph)
        if self.model.as_written is None or self.model.as_written is graph:
            graph, _ = as_executed(graph, inference)
        running = {node.name for node in walk(graph.nodes)}
        costs = tuple(
            NodeCost(op.name, op.type, scores_of(op, inference.facts), 0)
            for op in inference.network.main.walk()
            if op.type in ATTENTIONS and op.name in running
        )
        parts = parts_of(graph, inference, state or {}, {cost.node: cost.scratch for cost in costs})
        if not settings.memory_pattern:
            parts.pop("memory pattern", None)
        notes = (_OWN_PLAN, _PATTERN) if "memory pattern" in parts else (_OWN_PLAN,)
        unknown = (*_UNKNOWN, *self.model.not_counted)
        return Footprint(
            NAME,
            parts,
            sum(parts.values()),
            version=f"{NAME} {VERSION} on a CPU",
            unknown=unknown,
            notes=notes,
            costs=costs,
            is_ceiling=True,
        )

    def shared_footprint(self, models: Sequence[tuple[Runtime, Placed]]) -> Footprint:
        """Each model keeps its weights, inputs and state. They take turns in one arena."""
        each = [runtime.footprint(placed) for runtime, placed in models]
        parts: Counter[str] = Counter()
        for footprint in each:
            parts.update({name: size for name, size in footprint.parts.items() if name not in _IN_ARENA})
        largest = max(each, key=lambda footprint: sum(footprint.parts.get(name, 0) for name in _IN_ARENA))
        parts.update({name: size for name, size in largest.parts.items() if name in _IN_ARENA})
        unknown = tuple(dict.fromkeys(sentence for footprint in each for sentence in footprint.unknown))
        notes = (*largest.notes, _ONE_ARENA)
        return replace(largest, parts=dict(parts), as_given=parts.total(), unknown=unknown, notes=notes, costs=())


def footprint_of(model: Model, settings: Settings = DEFAULTS) -> Footprint:
    return OnnxRuntime(model, Setup()).footprint_with(settings)
