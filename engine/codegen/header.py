"""The .h file of a compiled model."""

from collections.abc import Iterator
from dataclasses import replace

from engine.base.c_text import c_string
from engine.codegen.literals import C_TYPES, number
from engine.codegen.subject import Subject
from engine.ops.operator import Operand

_COMMENTS = {
    "reset": "Call it once, and again to start a new stream. The state may be NULL if it has no bytes.",
    "input": "Where to put an input, in the model's order, layout and type. Fill each before every run.",
    "run": "Runs the model. It overwrites the inputs.",
    "output": "Where an output lies after a run, until the arena is used for something else.",
}
_BY_ROWS = {
    "input": _COMMENTS["input"] + "\n * The first arrives by rows, and so gives NULL.",
    "run": "Runs the model. It calls read_row once for each row of the first input, from the top down.\n"
    " * read_row writes that row to `bytes`, and nothing else to the arena.",
}


def header_of(subject: Subject) -> str:
    macro, chain, in_file = subject.macro, subject.chain, subject.runtime.networks[0]
    comments = _COMMENTS | _BY_ROWS if subject.is_by_rows else _COMMENTS
    sizes = [
        f"ARENA_BYTES {subject.arena_bytes} /* working memory; free for any other use between runs */",
        f"STATE_BYTES {subject.state_bytes} /* kept from run to run */",
        f"ALIGNMENT {subject.plan.target.alignment} /* of both */",
        f"INPUT_COUNT {len(chain.inputs)}",
        f"OUTPUT_COUNT {len(chain.outputs)}",
    ]
    # An output may lie in another tensor's bytes, and then only the file knows its name.
    outputs = [replace(own, name=named.name) for own, named in zip(chain.outputs, in_file.outputs, strict=True)]
    ends = [
        list(_description(f"{kind}{index}", tensor))
        for kind, tensors in (("INPUT", chain.inputs), ("OUTPUT", outputs))
        for index, tensor in enumerate(tensors)
    ]
    if subject.is_by_rows:
        image = chain.inputs[0]
        ends[0] += [f"INPUT0_ROWS {image.shape[1]}", f"INPUT0_ROW_BYTES {image.size // image.shape[1]}"]
    definitions = ["\n".join(f"#define {macro}_{line}" for line in lines) for lines in (sizes, *ends)]
    paragraphs = [
        f"/* The model {subject.title}, compiled by memplan. It needs no library and no heap. */",
        f"#ifndef MEMPLAN_{macro}_COMPILED_H\n#define MEMPLAN_{macro}_COMPILED_H",
        "#include <stdint.h>",
        definitions[0],
        "/* A quantised value q stands for SCALE * (q - ZERO_POINT). SCALE is 0 where a tensor is not quantised. */",
        *definitions[1:],
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        *(f"/* {comments[name]} */\n{signature};" for name, signature in subject.signatures.items()),
        "#ifdef __cplusplus\n}\n#endif",
        "#endif",
    ]
    return "\n\n".join(paragraphs) + "\n"


def _description(prefix: str, tensor: Operand) -> Iterator[str]:
    yield f"{prefix}_NAME {c_string(tensor.name)}"
    yield f"{prefix}_TYPE {C_TYPES[tensor.dtype]}"
    yield f"{prefix}_RANK {len(tensor.shape)}"
    yield f"{prefix}_SHAPE {{{', '.join(map(str, tensor.shape or (1,)))}}}"
    yield f"{prefix}_BYTES {tensor.size}"
    yield f"{prefix}_SCALE {number(tensor.scale, 'float')}"
    yield f"{prefix}_ZERO_POINT ({tensor.zero_point})"
