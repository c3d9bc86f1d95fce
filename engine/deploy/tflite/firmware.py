"""A model as C source: an aligned array, and a header with the arena's size and the operators to register."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from engine.base.c_text import c_comment, c_symbol
from engine.deploy.scaling import scaling_macros
from engine.formats.tflite.c_array import SUFFIXES
from engine.formats.tflite.ends import ends_of
from engine.formats.tflite.file import ModelFile, read_file
from engine.runtimes.runtime import Footprint
from engine.runtimes.tflm.builds import CONFIGURATION, HAS_WIDE_ENUMS, mismatches
from engine.runtimes.tflm.libraries.table import DEFAULT_LIBRARY
from engine.runtimes.tflm.preparation import PreparedModel
from engine.runtimes.tflm.resolver import resolver_method
from engine.runtimes.tflm.runtime import arena_of

_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".inc")
_ANY_BUILD = "MEMPLAN_ANY_BUILD"
_ALIGNMENT = 16  # of the weights inside the model, and of the arena
_BYTES_PER_LINE = 16


def output_files(content: bytes, ram: Footprint, path: Path) -> dict[Path, bytes]:
    """What to write for a model that is to be saved at `path`, given the RAM that this very model needs.

    A C or C++ source file gets a header beside it, a header holds both, and any other path gets the plain model.
    """
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        return {path: content}
    name, file = c_symbol(path.stem), read_file(content)
    array = f"const unsigned char g_{name.lower()}_data[{len(content)}]"
    if suffix in _HEADER_SUFFIXES:
        return {path: _header(name, file, ram, len(content), _definition(f"static {array}", content))}
    header = path.with_suffix(".h")
    any_build = f"#ifndef {_ANY_BUILD}\n#define {_ANY_BUILD} /* the bytes below suit every build */\n#endif"
    source = f'/* Written by memplan. */\n{any_build}\n#include "{header.name}"\n\n{_definition(array, content)}\n'
    declaration = f'#ifdef __cplusplus\nextern "C" {array};\n#else\nextern {array};\n#endif'
    return {
        path: source.encode(errors="surrogateescape"),
        header: _header(name, file, ram, len(content), declaration),
    }


def _definition(array: str, content: bytes) -> str:
    starts = range(0, len(content), _BYTES_PER_LINE)
    rows = (f"  0x{content[start : start + _BYTES_PER_LINE].hex(',').replace(',', ', 0x')}," for start in starts)
    aligned = ["#ifdef __cplusplus", f"alignas({_ALIGNMENT})", "#else", f"_Alignas({_ALIGNMENT})", "#endif"]
    return "\n".join([*aligned, f"{array} = {{", *rows, "};"])


def _header(name: str, file: ModelFile, ram: Footprint, size: int, array: str) -> bytes:
    prefix, arena = f"MEMPLAN_{name}", arena_of(file, replace(ram.setup, kernels=ram.kernels))
    variables = arena.resource_variables
    operators = {(each.op, resolver_method(each)) for subgraph in file.subgraphs for each in subgraph.operators}
    lines = [
        "/* A TFLite Micro model and what it needs, written by memplan.",
        *(f" * {c_comment(sentence)}" for sentence in _about(ram)),
        " */",
        f"#ifndef {prefix}_MODEL_H",
        f"#define {prefix}_MODEL_H",
        "",
        *_build_checks(ram.kernels or DEFAULT_LIBRARY, arena.layouts[0].model),
        "",
        f"#define {prefix}_MODEL_SIZE {size}u",
        *_arena_size(f"{prefix}_TENSOR_ARENA_SIZE", ram.arena, arena.total_with_wide_enums - arena.total),
        f"#define {prefix}_TENSOR_ARENA_ALIGNMENT {_ALIGNMENT}u",
        f"#define {prefix}_TENSOR_ARENA_IS_EXACT {int(ram.exact)}",
        f"#define {prefix}_OPERATOR_COUNT {len(operators)}u /* the size of the MicroMutableOpResolver */",
        f"#define {prefix}_RESOURCE_VARIABLE_COUNT {variables}u /* for MicroResourceVariables::Create */",
        *scaling_macros(prefix, ends_of(file)),
        "",
        array,
        "",
        "#ifdef __cplusplus",
        *_registration(name.lower(), operators),
        "#endif",
        "",
        f"#endif /* {prefix}_MODEL_H */",
        "",
    ]
    return "\n".join(lines).encode()


def _build_checks(kernels: str, model: PreparedModel) -> Iterator[str]:
    yield f"/* The arena's size holds for one kind of build. Define {_ANY_BUILD} to use the model in another. */"
    yield f"#ifndef {_ANY_BUILD}"
    yield CONFIGURATION
    for index, (condition, build) in enumerate(mismatches(kernels, model)):
        yield f"#{'elif' if index else 'if'} {condition}"
        yield f'#error "memplan sized this arena for the {kernels} kernels on a 32-bit device, but this build {build}"'
    yield "#endif"
    yield "#endif"


def _arena_size(macro: str, total: int, for_wide_enums: int) -> Iterator[str]:
    yield f"#define {macro} {total}u"
    if for_wide_enums:
        yield f"#if {HAS_WIDE_ENUMS}"
        yield "/* This compiler gives an enum four bytes, which makes some of the runtime's records larger. */"
        yield f"#undef {macro}"
        yield f"#define {macro} ({total}u + {for_wide_enums}u)"
        yield "#endif"


def _about(ram: Footprint) -> Iterator[str]:
    yield f"The arena's size holds for the {ram.kernels} kernels ({ram.version}) on a 32-bit device."
    if ram.releases:
        yield f"OTHER RELEASES DIFFER. {ram.other_releases}."
    if ram.has_unknown_part:
        yield "THE SIZE IS A LOWER BOUND: memory of unknown size comes on top."
    yield from (*ram.unknown, *ram.notes)


def _registration(name: str, operators: set[tuple[str, str | None]]) -> Iterator[str]:
    """A template, so that the header needs none of the runtime's own."""
    yield "/* Registers the model's operators. Returns false if the resolver refuses one. */"
    for op in sorted(op for op, method in operators if method is None):
        yield f"/* The runtime has no kernel for {c_comment(op)}; register your own. */"
    yield "template <typename Resolver>"
    yield f"inline bool g_{name}_register_operators(Resolver& resolver) {{"
    for method in sorted(method for _, method in operators if method):
        yield f"  if (resolver.{method}() != 0) return false;"
    if not any(method for _, method in operators):
        yield "  (void)resolver;"
    yield "  return true;"
    yield "}"
