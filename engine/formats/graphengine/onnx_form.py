"""The ONNX form of a dump, which flattens each operator's fields and descriptors into attributes."""

import re
from collections import defaultdict
from typing import Any

import msgspec

from engine.base.errors import InputError
from engine.formats.graphengine.attributes import MARK, lacks_table
from engine.formats.graphengine.dump import (
    CALLER_CONSTANT,
    CONSTANT_TYPES,
    DATA_TYPES,
    VARIABLE_TYPES,
    Dump,
    DumpGraph,
    DumpOp,
)
from engine.formats.graphengine.text_form import parse

CAVEAT = (
    "The ONNX form of a dump does not say which outputs reuse an input. Only those that it stores at an input's "
    "offset are taken to do so; the ge_proto_*.txt dump of the same stage has the facts."
)
_USE_PROTO = "use the ge_proto_*.txt dump of the same stage"
_DESCRIPTOR_KEY = re.compile(r"(?P<side>input|output)_desc_(?P<is_attr>attr_)?(?P<key>.+):(?P<index>[0-9]{1,9})")
_JSON_DESCRIPTOR_KEY = re.compile(r"(?P<side>input|output)_desc_(?P<index>[0-9]{1,9})")
_SCALAR_VALUE = re.compile(r"^[sib]: .*", re.MULTILINE)
_OP_NUMBERS = ("id", "stream_id")
_OP_LISTS = ("input_i", "output_i", "workspace", "workspace_bytes")
_NEED_STRINGS = (*VARIABLE_TYPES, "NextIteration", "RefNextIteration")


def from_onnx_form(graph: dict[str, Any]) -> Dump:
    ops = [_op(node) for node in graph["node"]]
    has_strings = any(attribute.value and attribute.value.s for op in ops for attribute in op.attr)
    not_in_arena = {f"{op.name}:0" for op in ops if op.type in (*CONSTANT_TYPES, CALLER_CONSTANT)}
    for op in ops:
        if op.type in _NEED_STRINGS and not has_strings:
            raise InputError(
                f"op {op.name!r}: a {op.type} is linked to other ops by string attributes, which the ONNX form has "
                f"only with DUMP_GE_GRAPH=1; {_USE_PROTO}"
            )
        if op.flag("reference") and not op.output_i:
            raise InputError(
                f"op {op.name!r} works in place, but the ONNX form does not name its outputs; {_USE_PROTO}"
            )
    if any(any(op.output_i) for op in ops):  # until offsets are assigned, they are absent or all 0
        for op in ops:
            _recover_reuse(op, not_in_arena)
    return Dump(graph=[DumpGraph(name=graph.get("name", ""), op=ops)])


def _op(node: dict[str, Any]) -> DumpOp:
    name, op_type = node.get("name", ""), node.get("op_type", "")
    if op_type == "subgraph":
        raise InputError(f"subgraph {name!r}: the ONNX form does not say which op runs it; {_USE_PROTO}")
    if not op_type.startswith("ge:"):
        raise InputError(f"node {name!r} has the type {op_type!r}, without 'ge:', so this is no GraphEngine dump")
    if not node.get("attribute"):
        raise InputError(f"op {name!r} has no attributes, so no sizes; dump again with DUMP_GE_GRAPH=1 or 2")
    op: dict[str, Any] = {"name": name, "type": op_type.removeprefix("ge:"), "input": node.get("input", []), "attr": []}
    descriptors: dict[str, dict[int, dict[str, Any]]] = {"input": defaultdict(dict), "output": defaultdict(dict)}
    for attribute in node["attribute"]:
        key = attribute.get("name", "")
        if MARK in key:  # this form has no place for the model's own attributes
            raise lacks_table(name)
        if match := _DESCRIPTOR_KEY.fullmatch(key):
            _describe(descriptors[match["side"]][int(match["index"])], match["key"], bool(match["is_attr"]), attribute)
        elif match := _JSON_DESCRIPTOR_KEY.fullmatch(key):
            descriptors[match["side"]][int(match["index"])] = _from_json(attribute.get("s", ""), name, key)
        elif key in _OP_NUMBERS:
            op[key] = attribute.get("i", 0)
        elif key in _OP_LISTS:
            op[key] = attribute.get("ints", [])
        else:
            op["attr"].append(_attribute(key, attribute))
    for side, found in descriptors.items():
        if max(found, default=0) >= len(node["attribute"]):
            raise InputError(f"op {name!r} describes {side} {max(found)}, but not those before it")
        op[f"{side}_desc"] = [found[index] for index in range(max(found, default=-1) + 1)]
    return msgspec.convert(op, DumpOp)


def _describe(descriptor: dict[str, Any], key: str, is_attribute: bool, attribute: dict[str, Any]) -> None:
    if is_attribute:
        descriptor.setdefault("attr", []).append(_attribute(key, attribute))
    elif key in ("dtype", "layout"):
        descriptor[key] = attribute.get("s", "").replace("DT_BFLOAT16", "DT_BF16")
    elif key in ("size", "weight_size"):
        descriptor[key] = attribute.get("i", 0)
    elif key == "shape":
        descriptor[key] = {"dim": attribute.get("ints", [])}


def _from_json(text: str, op: str, place: str) -> dict[str, Any]:
    """With 20 or more inputs or outputs, each descriptor is one JSON object. Its attributes are in protobuf text."""
    try:
        entries = msgspec.json.decode(text, type=dict[str, Any])
    except msgspec.MsgspecError as error:
        raise InputError(f"op {op!r}, {place}: not a descriptor in JSON: {error}") from error
    descriptor: dict[str, Any] = {"attr": []}
    for key, value in entries.items():
        if MARK in key:
            raise lacks_table(op)
        if isinstance(value, str) and (scalar := _SCALAR_VALUE.search(value)):
            descriptor["attr"].append({"key": key, "value": parse(scalar[0], "AttributeValue")})
        else:
            _describe(descriptor, key, False, {"s": str(value), "i": value, "ints": value})
    return descriptor


def _attribute(key: str, attribute: dict[str, Any]) -> dict[str, Any]:
    """This form leaves a zero out, so an attribute with no value reads as 0."""
    items = {"i": attribute.get("ints", []), "s": attribute.get("strings", [])}
    return {"key": key, "value": {"s": attribute.get("s"), "i": attribute.get("i", 0), "list": items}}


def _recover_reuse(op: DumpOp, not_in_arena: set[str]) -> None:
    if op.type in DATA_TYPES or op.flag("_output_reuse_input"):  # a virtual concat or split has its own rule
        return
    connected = [index for index, edge in enumerate(op.edges) if edge]
    inputs = {
        offset: index
        for index, offset in zip(connected, op.input_i, strict=False)
        if op.edges[index] not in not_in_arena
    }
    for descriptor, offset in zip(op.output_desc, op.output_i, strict=False):
        if offset in inputs and offset >= 0:
            descriptor.reuse_input, descriptor.reuse_input_index = True, inputs[offset]
