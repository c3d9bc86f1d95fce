"""Inlines local functions and gives every tensor a unique name, using onnx-ir.

A name that the file uses once is kept. Any other gets its scope in front, as in `decide/then_branch/x` or `call/x`.
Stored plans refer to these names, so they must not depend on the order of the nodes. Those of onnx-ir's own
`InlinePass` and `NameFixPass` do, which is why the model is edited here with its lower-level functions.
"""

import logging
from collections import Counter
from collections.abc import Iterable
from itertools import zip_longest

import onnx_ir as ir
from onnx import AttributeProto, ModelProto, SparseTensorProto, TensorProto

from engine.base.errors import InputError
from engine.base.limits import MAX_NODES, require_at_most
from engine.base.names import Names
from engine.formats.onnx.protos import NodeNames, defined_in, domain_of, graphs_in, require_shallow, text

_SPARSE = "a sparse tensor, encoded in raw_data"

# It logs the faults of a file and carries on. memplan reports them as errors instead.
logging.getLogger("onnx_ir").addHandler(logging.NullHandler())


def flattened(proto: ModelProto) -> ModelProto:
    try:
        model = _to_ir(proto)
        _remember_node_names(proto, model)
        _Flattener(proto, model).visit(model.graph, "", depth=0, in_function=False)
        for function in model.functions.values():
            for domain, version in function.opset_imports.items():
                if domain_of(domain) not in map(domain_of, model.opset_imports):
                    model.opset_imports[domain] = version
        model.functions.clear()
        return _from_ir(model)
    except InputError:
        raise
    except (RuntimeError, ValueError, TypeError, KeyError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise InputError(f"its subgraphs or functions are not valid: {str(cause)[:300]}") from error


def _to_ir(proto: ModelProto) -> ir.Model:
    """onnx-ir has no sparse tensors, so in a copy of `proto` each becomes a dense stand-in that `_from_ir` restores."""
    copy = ModelProto()
    copy.CopyFrom(proto)
    for graph in (inner for outer in (copy.graph, *copy.functions) for inner in graphs_in(outer)):
        if getattr(graph, "sparse_initializer", None):
            graph.initializer.extend(map(_stand_in, graph.sparse_initializer))
            graph.ClearField("sparse_initializer")
        for entry in (entry for node in graph.node for entry in node.attribute if entry.HasField("sparse_tensor")):
            entry.CopyFrom(
                AttributeProto(name=entry.name, type=AttributeProto.TENSOR, t=_stand_in(entry.sparse_tensor))
            )
    return ir.from_proto(copy)


def _from_ir(model: ir.Model) -> ModelProto:
    proto = ir.to_proto(model)
    for graph in graphs_in(proto.graph):
        for weight in [weight for weight in graph.initializer if weight.doc_string == _SPARSE]:
            graph.sparse_initializer.append(SparseTensorProto.FromString(weight.raw_data))
            graph.sparse_initializer[-1].values.name = weight.name
            graph.initializer.remove(weight)
        for entry in (entry for node in graph.node for entry in node.attribute if entry.t.doc_string == _SPARSE):
            sparse = SparseTensorProto.FromString(entry.t.raw_data)
            entry.CopyFrom(AttributeProto(name=entry.name, type=AttributeProto.SPARSE_TENSOR, sparse_tensor=sparse))
    return proto


def _stand_in(sparse: SparseTensorProto) -> TensorProto:
    values, encoded = sparse.values, sparse.SerializeToString()
    return TensorProto(
        name=values.name, data_type=values.data_type, dims=sparse.dims, doc_string=_SPARSE, raw_data=encoded
    )


def _remember_node_names(proto: ModelProto, model: ir.Model) -> None:
    """onnx-ir makes up a name for a node that has none."""
    functions = {(domain_of(entry.domain), entry.name, entry.overload): entry for entry in proto.functions}
    pairs = [(proto.graph, model.graph), *((functions[key], entry.graph) for key, entry in model.functions.items())]
    for outer, graph in pairs:
        for written, read in zip(graphs_in(outer), (graph, *graph.subgraphs()), strict=True):
            for node_proto, node in zip(written.node, read, strict=True):
                node.meta["name"] = text(node_proto.name)


class _Flattener:
    def __init__(self, proto: ModelProto, model: ir.Model) -> None:
        self.functions = model.functions
        self.function_sizes: dict[ir.OperatorIdentifier, int] = {}
        require_at_most(self._count(model.graph, depth=0), MAX_NODES, "nodes")
        for function in self.functions.values():
            function.sort()  # cloning needs producers first
        self.in_file = Counter(name for graph in graphs_in(proto.graph) for name in defined_in(graph))
        self.tensor_names = Names(taken=self.in_file)
        self.node_names = NodeNames(proto.graph)

    def _count(self, graph: ir.Graph, depth: int) -> int:
        """The nodes after inlining, counted first because a few nested calls can stand for billions."""
        require_shallow(depth)
        count = 0
        for node in graph.all_nodes():
            callee = node.op_identifier()
            if callee in self.functions and callee not in self.function_sizes:
                self.function_sizes[callee] = self._count(self.functions[callee].graph, depth + 1)
            count += 1 + self.function_sizes.get(callee, 0)
        return count

    def visit(self, graph: ir.Graph, scope: str, depth: int, in_function: bool) -> None:
        require_shallow(depth)
        if depth:
            own = (*graph.inputs, *graph.initializers.values(), *(value for node in graph for value in node.outputs))
            self._qualify((v for v in dict.fromkeys(own) if in_function or self.in_file[v.name or ""] > 1), scope)
        self._visit_nodes(graph, list(graph), scope, depth, in_function)

    def _qualify(self, values: Iterable[ir.Value], scope: str) -> None:
        for value in values:
            if value.name:
                value.name = self.tensor_names.claim(f"{scope}/{text(value.name)}")

    def _visit_nodes(self, graph: ir.Graph, nodes: list[ir.Node], scope: str, depth: int, in_function: bool) -> None:
        for node in nodes:
            name = node.meta["name"]
            if name and in_function:
                node.name = self.node_names.claim(f"{scope}/{name}")
            else:
                node.name = self.node_names.of(name, node.op_type, (value.name for value in node.outputs))
            if node.op_identifier() in self.functions:
                self._inline(graph, node, node.name, depth + 1)
                continue
            for key, attribute in node.attributes.items():
                if attribute.type == ir.AttributeType.GRAPH:
                    self.visit(attribute.as_graph(), f"{node.name}/{key}", depth + 1, in_function)

    def _inline(self, graph: ir.Graph, call: ir.Node, scope: str, depth: int) -> None:
        function = self.functions[call.op_identifier()].clone()
        if len(call.inputs) > len(function.inputs) or len(call.outputs) > len(function.outputs):
            raise InputError(f"node {scope!r} has more inputs or outputs than its function")
        _bind_attributes(function, call)
        actuals = dict(zip_longest(function.inputs, call.inputs))
        for formal, actual in actuals.items():
            for user, index in tuple(formal.uses()):
                user.replace_input_with(index, actual)
        nodes, results = list(function), list(function.outputs)
        function.outputs.clear()
        function.remove(nodes)
        graph.insert_before(call, nodes)
        self._qualify((value for node in nodes for value in node.outputs), scope)
        for value in (value for node in nodes for value in node.outputs):
            value.type = value.shape = None  # what a function declares need not hold for this call

        returned = set(actuals)
        for result, target in zip(results, call.outputs, strict=False):
            if not target.name:
                continue
            if result in returned:  # one tensor cannot have two names
                copy_name = self.node_names.claim(f"Identity:{target.name}")
                graph.insert_before(call, copy := ir.node("Identity", [actuals.get(result, result)], name=copy_name))
                result = copy.outputs[0]
            returned.add(result)
            result.name, result.type, result.shape = target.name, target.type, target.shape
            target.replace_all_uses_with(result, replace_graph_outputs=True)
        graph.remove(call, safe=True)
        self._visit_nodes(graph, nodes, scope, depth, in_function=True)


def _bind_attributes(function: ir.Function, call: ir.Node) -> None:
    """Fills in the call's attributes where the function refers to them. One that the call omits is left out."""
    arguments = {key: entry for key, entry in function.attributes.items() if entry.value is not None}
    arguments |= call.attributes
    if any(entry.type == ir.AttributeType.GRAPH for entry in arguments.values()):
        raise InputError(f"node {call.name!r} passes a graph to its function, which cannot be planned")
    for node in function.all_nodes():
        for key, entry in list(node.attributes.items()):
            if entry.ref_attr_name in arguments:
                argument = arguments[entry.ref_attr_name]
                node.attributes[key] = ir.Attr(key, argument.type, argument.value)
            elif entry.is_ref():
                del node.attributes[key]
