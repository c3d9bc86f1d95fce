"""A model whose tensors have unique names, indexed for shape inference: nodes have names, and producers come first."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from onnx import GraphProto, ModelProto, NodeProto, SparseTensorProto, TensorProto, TypeProto, helper

from engine.base.errors import InputError
from engine.base.limits import MAX_NODES, require_at_most
from engine.base.names import Names
from engine.formats.onnx.protos import NodeNames, defined_in, domain_of, graphs_in, require_shallow, text
from engine.program.topology import topological_order

Weight = TensorProto | SparseTensorProto
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Op:
    """A node. An empty input or output name is an omitted one."""

    name: str
    type: str  # with its domain, unless that is the default one: `Conv`, `com.microsoft.Attention`
    version: int  # of its domain's operator set
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    proto: NodeProto
    bodies: Mapping[str, "Body"] = field(default_factory=dict)  # by attribute

    def __str__(self) -> str:
        return f"node {self.name!r} ({self.type})"

    @cached_property
    def domain(self) -> str:
        return domain_of(self.proto.domain)

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """Its inputs, and the outer tensors that its bodies use."""
        captured = (name for body in self.bodies.values() for name in body.captured)
        return (*filter(None, self.inputs), *captured)

    @cached_property
    def form(self) -> tuple[object, ...]:
        """Equal for nodes that differ only in their names, as in the repeated layers of a model."""
        attributes = tuple(entry.SerializeToString() for entry in self.proto.attribute)
        return self.type, attributes, tuple(map(bool, self.outputs))

    def input(self, index: int) -> str:
        return self.inputs[index] if index < len(self.inputs) else ""

    def attribute(self, name: str, kind: int, default: Any = None) -> Any:
        for attribute in self.proto.attribute:
            if attribute.name == name:
                if attribute.type != kind:
                    raise InputError(f"{self}: attribute {name!r} has the wrong type")
                return helper.get_attribute_value(attribute)
        return default

    def detached(self) -> NodeProto:
        """A copy that stands alone, with inputs `in0`, `in1`, ... and outputs `out0`, `out1`, ..."""
        return NodeProto(
            op_type=self.proto.op_type,
            domain=self.domain,
            input=[name and f"in{index}" for index, name in enumerate(self.inputs)],
            output=[name and f"out{index}" for index, name in enumerate(self.outputs)],
            attribute=self.proto.attribute,
        )


@dataclass(frozen=True, eq=False)
class Body:
    """The main graph or a subgraph."""

    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    weights: Mapping[str, Weight]
    ops: tuple[Op, ...]
    proto: GraphProto

    @cached_property
    def captured(self) -> tuple[str, ...]:
        """The tensors of enclosing graphs that it uses."""
        own = {*self.inputs, *self.weights, *(name for op in self.ops for name in op.outputs)}
        used = dict.fromkeys((*(name for op in self.ops for name in op.reads), *self.outputs))
        return tuple(name for name in used if name not in own)

    def walk(self) -> Iterator[Op]:
        """Every node, each followed by the nodes of its bodies."""
        for op in self.ops:
            yield op
            for body in op.bodies.values():
                yield from body.walk()

    def with_nested(self) -> list["Body"]:
        return [self, *(body for op in self.walk() for body in op.bodies.values())]

    def write_order(self, ops: Iterable[Op]) -> None:
        """Rewrites the file's list of nodes. It copies them, so inner bodies must be written first."""
        self.proto.ClearField("node")
        self.proto.node.extend(op.proto for op in ops)


class Network:
    def __init__(self, model: ModelProto) -> None:
        graphs = list(graphs_in(model.graph))
        require_at_most(sum(len(graph.node) for graph in graphs), MAX_NODES, "nodes")
        defined = [name for graph in graphs for name in defined_in(graph)]
        self.inlined = bool(model.functions)
        if self.inlined or len(set(defined)) < len(defined):
            from engine.formats.onnx.scopes import flattened  # onnx-ir takes longer to import than most plans take

            model = flattened(model)
            defined = [name for graph in graphs_in(model.graph) for name in defined_in(graph)]
        self.model = model
        self.opsets = {domain_of(text(entry.domain)): entry.version for entry in model.opset_import}
        self.declared: dict[str, TypeProto] = {}  # what the file claims about its tensors, which may be wrong
        self._results: dict[object, Any] = {}
        self._node_names = NodeNames(model.graph)
        self._tensor_names = Names(taken=defined)
        self.main = self._body(model.graph, "", depth=0)
        for name in self.main.captured:
            reader = next((f"{op} reads" for op in self.main.walk() if name in op.inputs), "a graph output is")
            raise InputError(f"{reader} {name!r}, which nothing defines")

    def once(self, work: Callable[["Network"], Result]) -> Result:
        """For work that is the same at all sizes."""
        if work not in self._results:
            self._results[work] = work(self)
        return self._results[work]

    def _body(self, graph: GraphProto, name: str, depth: int) -> Body:
        require_shallow(depth)
        own = set(defined_in(graph))
        for value in (*graph.value_info, *graph.output, *graph.input):
            if value.name in own and value.type.WhichOneof("value"):
                self.declared[value.name] = value.type
        weights = {weight_name(weight): weight for weight in weights_of(graph)}
        inputs = tuple(value.name for value in graph.input if value.name not in weights)
        outputs = tuple(value.name for value in graph.output)
        if not all((*weights, *inputs, *outputs)):
            raise InputError("a weight, input or output of a graph has no name")
        return Body(name, inputs, outputs, weights, _producers_first([self._op(n, depth) for n in graph.node]), graph)

    def _op(self, node: NodeProto, depth: int) -> Op:
        outputs, domain, op_type = tuple(node.output), domain_of(text(node.domain)), text(node.op_type)
        name = self._node_names.of(node.name, op_type, outputs)
        if domain not in self.opsets:
            raise InputError(f"node {name!r} is of domain {domain or 'ai.onnx'!r}, which the model does not import")
        bodies = {
            entry.name: self._body(entry.g, f"{name}/{text(entry.name)}", depth + 1)
            for entry in node.attribute
            if entry.HasField("g")
        }
        if bodies:  # loop state needs a place even where nothing reads its last value
            outputs = tuple(target or self._tensor_names.claim(f"{name}/unused") for target in outputs)
        kind = f"{domain}.{op_type}" if domain else op_type
        return Op(name, kind, self.opsets[domain], tuple(node.input), outputs, node, bodies)


def _producers_first(ops: list[Op]) -> tuple[Op, ...]:
    """The format demands this order, but runtimes do not, so some tools write another."""
    producer = {name: index for index, op in enumerate(ops) for name in op.outputs}
    order = topological_order([[producer[name] for name in op.reads if name in producer] for op in ops])
    if len(order) < len(ops):
        raise InputError(f"{ops[min(set(range(len(ops))) - set(order))]} can never run: its inputs come from a cycle")
    return tuple(ops[index] for index in order)


def weight_name(weight: Weight) -> str:
    return weight.name if isinstance(weight, TensorProto) else weight.values.name


def weights_of(graph: GraphProto) -> list[Weight]:
    return [*graph.initializer, *graph.sparse_initializer]
