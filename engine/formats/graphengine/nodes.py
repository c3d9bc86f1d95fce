"""From linked ops to nodes: each attribute that bears on memory becomes the graph's key for that rule."""

from collections.abc import Container, Sequence
from typing import Literal

from engine.base.errors import InputError
from engine.base.units import align_up
from engine.formats.graphengine.dump import LOOP_TYPES, OUTPUT_TYPE, DumpOp
from engine.formats.graphengine.links import LinkedGraph, LinkedOp
from engine.formats.graphengine.tensors import ASCEND, L1, input_spaces, output_offsets, stored_size
from engine.formats.graphengine.workspaces import atomic_sizes, cleaner_of, workspaces_of
from engine.ir.graph import Arrangement, ControlFlow, Launch, Node, Subgraph, Tensor, Zeroing

_BROADCASTS = ("HcomBroadcast", "HorovodBroadcast", "HorovodCallbackBroadcast")
_MERGES = ("Merge", "RefMerge", "StreamMerge")
_BRANCHES = ("If", "_If", "StatelessIf", "Case", "_Case", "StatelessCase")
_FIXED_ADDRESSES = ("Hcom", "Horovod", "StreamSwitch", "LabelSwitch", "MemcpyAsync")  # as prefixes of the type
# Where these have an input's address, they give it another name or shape and write nothing.
_PASSING_ON = frozenset(
    "Bitcast FlattenV2 Reformat ReFormat SqueezeV2 SqueezeV3 UnsqueezeV2 UnsqueezeV3 RefIdentity IdentityN "  # noqa: SIM905
    "Switch RefSwitch Enter RefEnter Exit RefExit NextIteration RefNextIteration HorovodWait".split()
)
_DYNAMIC_FLAGS = ("_is_unknown_shape", "_force_unknown_shape", "OwnerGraphIsUnknown")


class NodeBuilder:
    def __init__(self, ops: Sequence[LinkedOp], tensors: dict[str, Tensor], planned: Container[LinkedOp]) -> None:
        self.tensors = tensors
        self.producers = {name: (linked.op, index) for linked in ops for index, name in enumerate(linked.outputs)}
        self.offsets = output_offsets(ops)
        self.planned = planned  # the ops to which GraphEngine has given offsets

    def nodes(self, body: LinkedGraph) -> tuple[Node, ...]:
        return tuple(self.node(linked) for linked in body.ops if linked.is_node)

    def node(self, linked: LinkedOp) -> Node:
        op = linked.op
        after = tuple(dict.fromkeys(other.name for other in linked.after if other.is_node))
        if linked.is_source:
            return Node(name=linked.name, op=op.type, stream=linked.stream, after=after)
        arrangement = self.arrangement(linked)
        subgraphs = tuple(self.subgraph(body) for body in linked.bodies)
        return Node(
            name=linked.name,
            op=op.type,
            inputs=tuple(linked.inputs),
            outputs=tuple(linked.outputs),
            workspaces=tuple(each.workspace for each in workspaces_of(linked)),
            stream=linked.stream,
            after=after,
            batch=op.text("_batch_label"),
            keep=op.has("no_reuse_mem_flag") or op.has("l2fusion_dynamic_converge_op"),
            dynamic=self.is_dynamic(linked),
            alias={} if arrangement.virtual or subgraphs or op.type in _BROADCASTS + _MERGES else _aliases(linked),
            view=op.type in _PASSING_ON,
            arrangement=arrangement,
            zeroing=_zeroing(linked, arrangement.continuous_inputs),
            launch=Launch(fused=_sub_nodes(op), fixed_addresses=op.type.startswith(_FIXED_ADDRESSES)),
            flow=ControlFlow(
                merge=op.type in _MERGES,
                next_iteration=linked.next_iteration,
                branches=subgraphs if op.type in _BRANCHES else (),
                loop=subgraphs if op.type in LOOP_TYPES else (),
                calls=subgraphs if op.type not in _BRANCHES + LOOP_TYPES else (),
                # The state of a For does not lie at the positions of its outputs.
                copies=op.type == "For" or any(body.end for body in linked.bodies),
            ),
        )

    def is_dynamic(self, linked: LinkedOp) -> bool:
        is_marked = linked.is_dynamic or any(map(linked.op.flag, _DYNAMIC_FLAGS))
        return (is_marked and linked not in self.planned) or -1 in linked.op.workspace_bytes

    def arrangement(self, linked: LinkedOp) -> Arrangement:
        op = linked.op
        virtual = _virtual(op)
        is_run = op.flag("continuous_input") and not virtual
        return Arrangement(
            input_offsets=self.input_offsets(linked),
            continuous_inputs=is_run,
            continuous_outputs=op.flag("continuous_output") and not virtual,
            input_strides=self.input_strides(linked) if is_run else (),
            virtual=virtual,
            axis=_axis(op) if virtual else None,
            broadcast=op.type in _BROADCASTS,
        )

    def subgraph(self, body: LinkedGraph) -> Subgraph:
        nodes = self.nodes(body)
        if body.end and nodes:  # waiting for all nodes, it keeps them in one part even if no tensor connects them
            after = tuple(node.name for node in nodes)
            nodes += (Node(name=body.end, op=OUTPUT_TYPE, stream=nodes[-1].stream, after=after),)
        return Subgraph(name=body.name, inputs=_listed(body.arguments), outputs=_listed(body.results), nodes=nodes)

    def input_offsets(self, linked: LinkedOp) -> tuple[int, ...]:
        """Where a fused op reads inside its inputs. Assigning memory adds the producer's offset to these presets."""
        op = linked.op
        if not op.has("_input_memory_type") or not op.input_i:
            return ()
        stored = stored_inputs(linked)
        offsets = []
        for index, space in enumerate(input_spaces(linked)):
            name = linked.inputs[index]
            if index not in stored or self.tensors[name].kind == "constant":
                offsets.append(0)
            else:
                base = self.offsets.get(name, 0) if linked in self.planned or space == L1 else 0
                offsets.append(max(stored[index] - base, 0))
        return tuple(offsets) if any(offsets) else ()

    def input_strides(self, linked: LinkedOp) -> tuple[int, ...]:
        producers = [self.producers[name] for name in linked.inputs if name]
        if len(producers) < len(linked.inputs) or not any(
            op.has("_output_offset_for_buffer_fusion") for op, _ in producers
        ):
            return ()
        return tuple(self.stride(name, *producer) for name, producer in zip(linked.inputs, producers, strict=True))

    def stride(self, name: str, producer: DumpOp, index: int) -> int:
        if producer.has("_output_offset_for_buffer_fusion"):
            advances = producer.byte_counts("_output_offset_for_buffer_fusion", producer.name)
            if index >= len(advances):
                raise InputError(
                    f"op {producer.name!r}: _output_offset_for_buffer_fusion has no entry for output {index}"
                )
            advance = advances[index]
        else:
            advance = stored_size(self.tensors[name])
        is_packed = producer.flag("_tensor_actual_size") or producer.output_desc[index].flag("_tensor_actual_size")
        return advance if is_packed else align_up(advance, ASCEND.alignment)


def stored_inputs(linked: LinkedOp) -> dict[int, int]:
    """The stored offset of each connected input, by its index. A dump may list the unconnected ones too."""
    offsets = linked.op.input_i
    connected = [index for index, tensor in enumerate(linked.inputs) if tensor]
    if len(offsets) == len(linked.inputs):
        return {index: offsets[index] for index in connected}
    if offsets and len(offsets) != len(connected):
        raise InputError(
            f"op {linked.name!r}: input_i has {len(offsets)} entries for {len(connected)} connected inputs"
        )
    return dict(zip(connected, offsets, strict=False))


def _listed(tensors: dict[int, str]) -> tuple[str, ...]:
    return tuple(tensors.get(index, "") for index in range(max(tensors, default=-1) + 1))


def _virtual(op: DumpOp) -> Literal["concat", "split"] | None:
    if op.flag("_output_reuse_input") and op.flag("_no_padding_continuous_input"):
        return "concat"
    if op.flag("_output_reuse_input") and op.flag("_no_padding_continuous_output"):
        return "split"
    return None


def _axis(op: DumpOp) -> int:
    axis = op.number("_reuse_input_on_dim_index")
    if axis is None:
        raise InputError(f"op {op.name!r}: a virtual concat or split needs _reuse_input_on_dim_index")
    return axis


def _aliases(linked: LinkedOp) -> dict[str, str]:
    op, inputs = linked.op, linked.inputs
    links = {index: each.reuse_input_index for index, each in enumerate(op.output_desc) if each.reuse_input}
    for output, index in links.items():
        if not 0 <= index < len(inputs):
            raise InputError(f"op {linked.name!r}: output {output} reuses input {index}, which it does not have")
    if op.type == "HorovodWait":
        links |= {index: index for index in range(len(inputs))}
    if op.flag("reference"):
        named_inputs = _anchors(op, "input")
        links |= {index: named_inputs[name] for name, index in _anchors(op, "output").items() if name in named_inputs}
    return {
        linked.outputs[output]: inputs[index]
        for output, index in links.items()
        if 0 <= output < len(linked.outputs) and 0 <= index < len(inputs) and inputs[index]
    }


def _anchors(op: DumpOp, side: str) -> dict[str, int]:
    names, indices = op.texts(f"_{side}_name_key"), op.numbers(f"_{side}_name_value")
    if len(names) != len(indices):
        raise InputError(f"op {op.name!r}: _{side}_name_key and _{side}_name_value differ in length")
    return dict(zip(names, indices, strict=True))


def _zeroing(linked: LinkedOp, has_input_run: bool) -> Zeroing:
    outputs, cleaner = _atomic_outputs(linked), cleaner_of(linked)
    workspaces = tuple(index for index, each in enumerate(workspaces_of(linked)) if each.is_atomic)
    inputs = has_input_run and linked.op.numbers("atomic_input_index")[:1] == [-1]
    return Zeroing(
        atomic_outputs=outputs,
        atomic_workspaces=workspaces,
        atomic_inputs=inputs,
        cleaned_by=cleaner.name if cleaner and (outputs or workspaces or inputs) else None,
    )


def _atomic_outputs(linked: LinkedOp) -> tuple[str, ...]:
    indices = linked.op.numbers("atomic_output_index") if linked.op.flag("is_atomic_node") else []
    for index in indices:
        if not 0 <= index < len(linked.outputs):
            raise InputError(f"op {linked.name!r}: atomic_output_index names output {index}, which it does not have")
    return tuple(dict.fromkeys(linked.outputs[index] for index in indices))


def _sub_nodes(op: DumpOp) -> tuple[str, ...]:
    if not op.flag("is_fusion_node"):
        return ()
    owners = [owner for owner, _ in atomic_sizes(op)]
    return tuple(filter(None, dict.fromkeys([*op.texts("_datadump_original_op_names"), *owners])))
