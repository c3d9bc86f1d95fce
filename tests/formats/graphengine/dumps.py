"""Small dumps, described once and written in each of GraphEngine's forms."""

import json
import struct

import msgspec

from engine.formats.graphengine.dump import DTYPES
from engine.formats.graphengine.reader import read_binary, read_json, read_text
from engine.ir.model import Sizes
from engine.ir.source import read_source


def value(item):
    if isinstance(item, dict):
        return {"func": {"attr": attrs(item)}}
    first = item[0] if isinstance(item, list) else item
    tag = {bool: "b", int: "i", str: "s"}[type(first)]
    return {"list": {tag: item}} if isinstance(item, list) else {tag: item}


def attrs(items):
    return [{"key": key, "value": value(item)} for key, item in items.items()]


def desc(*dims, attr=(), dtype="DT_FLOAT", layout="ND", **fields):
    return {
        "dtype": dtype,
        "shape": {"dim": list(dims or [100])},
        "layout": layout,
        "attr": attrs(dict(attr)),
        **fields,
    }


def op(name, type, inputs="", out=1, attr=(), **fields):
    """Inputs are `producer` or `producer:k`, `^producer` for a control edge, and `-` for an unconnected one."""

    def edge(word):
        return "" if word == "-" else f"{word[1:]}:-1" if word[0] == "^" else word if ":" in word else f"{word}:0"

    outputs = [desc()] * out if isinstance(out, int) else out
    edges = list(map(edge, inputs.split()))
    return {"name": name, "type": type, "input": edges, "output_desc": outputs, "attr": attrs(dict(attr)), **fields}


def data(name="x", parent=None, attr=(), **fields):
    return op(name, "Data", "-", attr=dict(attr) | ({} if parent is None else {"_parent_node_index": parent}), **fields)


def result(inputs, parents=(), **fields):
    descriptors = [desc(attr={"_parent_node_index": index}) for index in parents]
    return op("out", "NetOutput", inputs, 0, input_desc=descriptors, **fields)


def dump(*ops, subgraphs=(), attr=(), graph_attr=()):
    graphs = [{"name": name, "op": list(members)} for name, members in {"main": ops, **dict(subgraphs)}.items()]
    graphs[0]["attr"] = attrs(dict(graph_attr))
    return {"name": "model", "version": 2, "attr": attrs(dict(attr)), "graph": graphs}


def as_text(message):
    lines = []
    for key, items in message.items():
        for item in items if isinstance(items, list) else [items]:
            if isinstance(item, dict):
                lines.append(f"{key} {{\n{as_text(item)}\n}}")
            elif item is not None:
                is_enum = key in ("dtype", "val_type")
                lines.append(f"{key}: {item if is_enum else json.dumps(item)}")
    return "\n".join(lines)


def as_onnx_text(message, strings=True):
    def attribute(name, item):
        if isinstance(item, list):
            return {
                "name": name,
                "strings" if item and isinstance(item[0], str) else "ints": [
                    each if isinstance(each, str) else int(each) for each in item
                ],
            }
        return {"name": name, "s": item} if isinstance(item, str) else {"name": name, "i": int(item) or None}

    def flat(attributes, pattern):
        for each in attributes:
            tagged = each["value"] or {}
            for tag, item in tagged.get("list", tagged).items():
                if tag in ("i", "b") or (tag == "s" and strings and not each["key"].startswith("_output_name")):
                    yield attribute(pattern.format(each["key"]), item)

    def node(source):
        attributes = [attribute(key, source.get(key, 0)) for key in ("id", "stream_id")]
        attributes += [
            attribute(key, source.get(key, [])) for key in ("input_i", "output_i", "workspace", "workspace_bytes")
        ]
        attributes += flat(source["attr"], "{}")
        for index, each in enumerate(source.get("output_desc", ())):
            fields = {"dtype": each["dtype"], "layout": each["layout"], "size": each.get("size", 0)}
            fields["shape"] = each.get("shape", {}).get("dim", [])
            if len(source["output_desc"]) >= 20:
                fields |= {item["key"]: as_text(item["value"]) + "\n" for item in each["attr"]}
                attributes.append(attribute(f"output_desc_{index}", json.dumps(fields)))
            else:
                attributes += [attribute(f"output_desc_{key}:{index}", item) for key, item in fields.items()]
                attributes += flat(each["attr"], f"output_desc_attr_{{}}:{index}")
        return {
            "input": source.get("input"),
            "name": source["name"],
            "op_type": f"ge:{source['type']}",
            "attribute": attributes,
        }

    return as_text({"ir_version": 6, "graph": {"node": list(map(node, message["graph"][0]["op"])), "name": "model"}})


def compressed(message, tables=None):
    """As newer releases save a model. With `tables`, which are added to, the result holds none of its own."""
    names, values = tables or ({}, {})
    message = msgspec.to_builtins(message, builtin_types=[bytes])  # a copy in which no two ops share a descriptor
    ops = [each for graph in message["graph"] for each in graph["op"]]
    for holder in (*ops, *(d for each in ops for d in (*each.get("input_desc", ()), *each["output_desc"]))):
        for attribute in holder["attr"]:
            tagged = attribute["value"].get("list", attribute["value"])
            place = names.setdefault(attribute["key"], (len(names), "s" in tagged))[0]
            attribute["key"] = "\0" + chr(place % 127 + 1) + (chr(place // 127 + 1) if place >= 127 else "")
            if isinstance(strings := tagged.pop("s", None), str):
                tagged["i"] = values.setdefault(strings, len(values))
            elif strings:
                tagged["i"] = [values.setdefault(each, len(values)) for each in strings]
    return message if tables else with_tables(message, (names, values))


def with_tables(message, tables):
    names, values = tables
    entries = {
        "om_compress_version": 1,
        "attr_name_enum": list(names) or ["unused"],
        "attr_value_enum": list(values) or ["unused"],
        "attrs_use_string_value": [is_string for _, is_string in names.values()] or [False],
    }
    return message | {"attr": message["attr"] + attrs(entries)}


# The field numbers of GraphEngine's schema, by the name of the field that holds the message.
_DESCRIPTOR = {"dtype": 2, "shape": 3, "layout": 4, "attr": 5, "size": 10, "reuse_input": 12, "reuse_input_index": 17}
_NUMBERS = {
    "model": {"name": 1, "version": 2, "graph": 7, "attr": 11},
    "graph": {"name": 1, "op": 6, "attr": 11},
    "op": {"name": 1, "type": 2, "input": 5, "attr": 10, "id": 21, "stream_id": 22, "input_i": 28, "output_i": 29}
    | {"workspace": 30, "workspace_bytes": 31, "input_desc": 33, "output_desc": 34, "subgraph_name": 35},
    "input_desc": _DESCRIPTOR,
    "output_desc": _DESCRIPTOR,
    "shape": {"dim": 1},
    "attr": {"key": 1, "value": 2},
    "value": {"list": 1, "s": 2, "i": 3, "b": 5, "func": 10, "t": 12},
    "list": {"s": 2, "i": 3, "b": 5},
    "func": {"attr": 2},
    "t": {"data": 2},
}


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number, payload):
    return varint(number * 8 + 2) + varint(len(payload)) + payload


def encoded(message, kind="model"):
    pieces = []
    for key, items in message.items():
        number = _NUMBERS[kind][key]
        if isinstance(items, list) and items and isinstance(items[0], int):
            items = b"".join(map(varint, items))
        for item in items if isinstance(items, list) else [items]:
            if key == "dtype" or isinstance(item, int):
                pieces.append(varint(number * 8) + varint(list(DTYPES).index(item) if key == "dtype" else item))
            else:
                payload = encoded(item, key) if isinstance(item, dict) else item
                pieces.append(field(number, payload.encode() if isinstance(payload, str) else payload))
    return b"".join(pieces)


def as_om(*models, bits=64, version=2, kind=0, encrypted=0, weights=b"\xff" * 64, beyond=0):
    """Each model is a message or its bytes. `beyond` more bytes of the last one's weights are left to the caller."""
    body = b""
    for model in models:
        partitions = {8: b"inputs", 0: model if isinstance(model, bytes) else encoded(model), 2: b"tasks", 1: weights}
        body += struct.pack("<Q" if bits == 64 else "<I", len(partitions))
        offset = 0
        for type, content in partitions.items():
            size = len(content) + (beyond if type == 1 and model is models[-1] else 0)
            body += struct.pack("<QQQ" if bits == 64 else "<III", type, offset, size)
            offset += size
        body += b"".join(partitions.values())
    header = bytearray(256)
    struct.pack_into("<4sII", header, 0, b"IMOD", 256, version << 28)
    struct.pack_into("<BBB", header, 80, encrypted, 0, kind)
    struct.pack_into("<4s", header, 156, struct.pack("<I", len(models)) if version == 2 else b"1.11")
    struct.pack_into("<Q" if bits == 64 else "<I", header, 184 if bits == 64 else 76, len(body) + beyond)
    return bytes(header) + body


FORMS = {
    "binary": ("model.om", as_om, read_binary),
    "json": ("model.om.json", json.dumps, read_json),
    "proto": ("ge_proto_00000_Build.txt", as_text, read_text),
    "onnx": ("ge_onnx_00000_Build.pbtxt", as_onnx_text, read_text),
}


def saved(folder, message, form="proto"):
    name, write, _ = FORMS[form]
    content = write(message)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def reading(folder, message, form="proto"):
    return FORMS[form][2](read_source(saved(folder, message, form)), Sizes())
