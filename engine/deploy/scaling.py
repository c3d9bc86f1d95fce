"""How firmware scales a model's inputs and outputs, for a C header."""

from collections.abc import Iterator

from engine.ir.ends import Ends


def scaling_macros(prefix: str, ends: Ends) -> Iterator[str]:
    """Of those that are quantised."""
    sides = ("INPUT", ends.inputs), ("OUTPUT", ends.outputs)
    named = [(f"{prefix}_{side}{index}", end) for side, own in sides for index, end in enumerate(own) if end.scale]
    if named:
        yield ""
        yield "/* A quantised value q stands for SCALE * (q - ZERO_POINT). */"
    for name, end in named:
        yield f"#define {name}_TYPE {end.dtype}_t"
        yield f"#define {name}_SCALE {end.scale:#.9g}f"
        yield f"#define {name}_ZERO_POINT ({end.zero_point})"
