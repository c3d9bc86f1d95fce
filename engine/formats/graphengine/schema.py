"""The fields of GraphEngine's ModelDef that bear on memory, for the text and the binary form. Others are skipped."""

from typing import NamedTuple

# Each is number:name:kind, and a star marks a repeated one. A graph holds `op` in GraphEngine's own form and `node` in
# the ONNX one, which is only ever text and so has no numbers here.
_DECLARATIONS = {
    "Dump": "1:name:text 7:graph:Graph* 11:attr:Attribute*",
    "Graph": "1:name:text 6:op:DumpOp* 11:attr:Attribute* :node:OnnxNode*",
    "DumpOp": "1:name:text 2:type:text 5:input:text* 10:attr:Attribute* 21:id:int 22:stream_id:int 28:input_i:int* "
    "29:output_i:int* 30:workspace:int* 31:workspace_bytes:int* 33:input_desc:Descriptor* 34:output_desc:Descriptor* "
    "35:subgraph_name:text*",
    "Descriptor": "2:dtype:dtype 3:shape:Shape 4:layout:text 5:attr:Attribute* 10:size:int 11:weight_size:int "
    "12:reuse_input:bool 17:reuse_input_index:int",
    "Shape": "1:dim:int*",
    "Attribute": "1:key:text 2:value:AttributeValue",
    "AttributeValue": "1:list:ListValue 2:s:bytes 3:i:int 5:b:bool 10:func:Attributes",
    "ListValue": "2:s:bytes* 3:i:int* 5:b:bool*",
    "Attributes": "2:attr:Attribute*",
    "OnnxNode": ":name:text :op_type:text :input:text* :attribute:OnnxAttribute*",
    "OnnxAttribute": ":name:text :s:bytes :i:int :strings:bytes* :ints:int*",
}


class Field(NamedTuple):
    number: int | None
    name: str
    kind: str  # a message, or text (which is UTF-8), bytes, int, bool or dtype
    is_repeated: bool


def _field(declaration: str) -> Field:
    number, name, kind = declaration.removesuffix("*").split(":")
    return Field(int(number) if number else None, name, kind, declaration.endswith("*"))


MESSAGES = {message: tuple(map(_field, text.split())) for message, text in _DECLARATIONS.items()}
BY_NUMBER = {message: {each.number: each for each in fields if each.number} for message, fields in MESSAGES.items()}
