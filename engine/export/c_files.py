"""The header beside a C file: whose it is, and whether memplan may replace it."""

import os
import re
from pathlib import Path

from engine.base.c_text import seal_holds
from engine.base.errors import InputError
from engine.base.limits import MAX_TEXT_FILE_BYTES

SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".ino")  # these get a header beside them
_COMPILED = b"_COMPILED_H"  # in the guard of such a header
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*["<]([^">\r\n\0]+)[">]')
_FIRST_LINE = b"/* A TFLite Micro model and what it needs, written by memplan."
# Every line that a header without a checksum, from an earlier release, can have after its opening comment.
_EARLIER_LINE = re.compile(
    rb"""|\#(ifndef|define|undef)\ MEMPLAN_\w+_(MODEL_H|TENSOR_ARENA_SIZE)
    |\#define\ MEMPLAN_\w+_(MODEL_SIZE|TENSOR_ARENA_(SIZE|ALIGNMENT|IS_EXACT))\ (\d+u|[01]|\(\d+u\ \+\ \d+u\))
    |\#define\ MEMPLAN_\w+_OPERATOR_COUNT\ \d+u\ /\*\ the\ size\ of\ the\ MicroMutableOpResolver\ \*/
    |\#define\ MEMPLAN_\w+_RESOURCE_VARIABLE_COUNT\ \d+u\ /\*\ for\ MicroResourceVariables(::Create)?\ \*/
    |\#if\ defined\(__XTENSA__\)\ \|\|\ defined\(__riscv\)\ \|\|\ .*MINIMAL_ENUM\ ==\ 4\)
    |\#ifdef\ __cplusplus|\#else|\#endif(\ /\*\ MEMPLAN_\w+_MODEL_H\ \*/)?
    |/\*\ (This\ compiler\ gives\ an\ enum|Registers\ the\ model's|The\ runtime\ has\ no\ kernel\ for)[^*]*\*/
    |extern\ ("C"\ )?const\ unsigned\ char\ g_\w+_data\[\d+\];
    |(alignas|_Alignas)\(16\)|static\ const\ unsigned\ char\ g_\w+_data\[\d+\]\ =\ \{|\ (\ 0x[0-9a-f]{2},)+|\};
    |template\ <typename\ Resolver>|inline\ bool\ g_\w+_register_operators\(Resolver&\ resolver\)\ \{
    |\ \ if\ \(resolver\.\w+\(\)\ !=\ 0\)\ return\ false;|\ \ \(void\)resolver;|\ \ return\ true;|\}""",
    re.VERBOSE,
)


def require_replaceable(header: Path, *, is_compiled: bool = False) -> None:
    """The user never named this file, so nothing of theirs may be in it, and no other kind of source may need it."""
    if not os.path.lexists(header):
        return
    text = _text_of(header)
    was_compiled = _COMPILED in text
    sources = [path for path in map(header.with_suffix, SOURCE_SUFFIXES) if path.exists()]
    if not _is_unedited(text):
        is_ours = was_compiled or _FIRST_LINE in text
        cause = "it was edited after memplan wrote it" if is_ours else "it is no header of an earlier output"
    elif sources and was_compiled != is_compiled:
        cause = f"it belongs to {sources[0]}, which holds {'compiled code' if was_compiled else 'a model'}"
    else:
        return
    raise InputError(
        f"{header}: the output's header would replace this file, and {cause}; move it away, or choose another name"
    )


def headers_of(source: Path) -> list[Path]:
    """Those that belong to a C file: the one of the same name, and any that it includes."""
    included = (source.parent / os.fsdecode(name) for name in _INCLUDE.findall(_text_of(source)))
    return [source.with_suffix(".h"), *included]


def _is_unedited(text: bytes) -> bool:
    if (is_intact := seal_holds(text)) is not None:
        return is_intact
    comment, _, rest = text.partition(b"*/")
    is_opened = comment.startswith(_FIRST_LINE) and all(line.startswith(b" ") for line in comment.splitlines()[1:])
    return is_opened and all(map(_EARLIER_LINE.fullmatch, rest.splitlines()))


def _text_of(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() and path.stat().st_size <= MAX_TEXT_FILE_BYTES else b""
    except OSError:
        return b""
