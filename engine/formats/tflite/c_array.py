"""A model held as an array in C source, as `xxd -i` and TFLite Micro's own script write it."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePath

from engine.base.errors import InputError
from engine.base.limits import MAX_TEXT_FILE_BYTES, require_at_most
from engine.ir.source import Source

SUFFIXES = (".cc", ".cpp", ".cxx", ".c", ".ino", ".h", ".hh", ".hpp", ".inc")

_STRING = rb'"((?:[^"\\\n]|\\.)*+)"?'  # one that is never closed ends with its line
_COMMENT_OR_STRING = re.compile(rb'\\(?=\n)|//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"?', re.DOTALL)
_LITERALS = re.compile(rb"(?:" + _STRING + rb"\s*+(?:u8(?=\"))?)++", re.DOTALL)  # the compiler joins neighbours
_BRACES = re.compile(rb"\{([^{}]*+)(\}|\Z)")
_NUMBER = re.compile(rb"(?:\([\w: ]+\))?\s*(-?)(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9]\d{0,9})[ul]*", re.IGNORECASE)
_CHUNK = re.compile(rb".{1,1000000}[^,]*+,?", re.DOTALL)  # so that a large model's numbers are not all objects at once
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]+)|([0-7]{1,3})|(.))", re.DOTALL)
_LETTERS = {b"a": b"\a", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v", b"\n": b""}
_IDENTIFIER_END = 8
_DIRECTIVE = re.compile(rb"(?m)^[ \t]*#.*")
_WORD = re.compile(rb"[A-Za-z_]\w*")
_ALIAS = re.compile(rb"#[ \t]*define[ \t]+(?P<macro>\w+)(?P<body>.*)|typedef(?P<base>[\w\s]{1,200}?)(?P<type>\w+)\s*;")
_IN_FLASH = {b"const", b"constexpr"}
_IN_RAM = {b"volatile", b"vector", b"string", b"DRAM_ATTR"}  # even with const
_REFERS = re.compile(rb"\*|\b(?:auto|string_view)\b")

# Issue trackers take source files only as .txt. These show C near the start of one: a declaration, or 'TFL3'.
_LOOKS_LIKE_C = re.compile(
    rb'(?im)^[ \t]*#include[ \t]*["<]|\b(?:char|u?int8_t) [\w ]{1,200}\[\w*\][^=;",\n]{0,200}='
    rb"|0x54,\s*0x46,\s*0x4c,\s*0x33"
)
_HEAD = 16_384
_EON = (
    "this is the output of Edge Impulse's EON Compiler, which holds tables and no model file; download the "
    "TensorFlow Lite (int8 quantized) model from the project's dashboard, or deploy with TensorFlow Lite instead of "
    "the EON Compiler and open the model in the folder tflite-model"
)
# Why a file without a model has none, by a pattern that shows it.
_WITHOUT_MODEL = {
    rb"\bTensorInfo_t\s+tensorData\b|_init\(\s*void\s*\*\s*\(\s*\*\s*alloc_fnc|EI_CLASSIFIER_COMPILED\s+1\b": _EON,
    rb"(?i)(?:\bincbin\b|#\s*embed\b)[^\n]{0,300}\.tflite": "it only includes a .tflite file; open that file",
    rb"\bextern\b[^;{}\n]{0,200}\[": "it only declares an array; open the source file that holds the array's bytes",
    rb"": "it holds no array of bytes with a TensorFlow Lite model, whose bytes 4 to 7 are 'TFL3'",
}


def unpacked(source: Source) -> Source:
    """The model that a C file holds, under that file's name. Any other source is returned as it is."""
    if _is_model(source.content[:_IDENTIFIER_END]) or not _is_c(source):
        return source
    require_at_most(len(source.content), MAX_TEXT_FILE_BYTES, "bytes of text")
    # C's syntax is all ASCII. Without byte order marks and zero bytes, it reads the same in every encoding.
    text = source.content[:].lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16).replace(b"\0", b"")
    text = _COMMENT_OR_STRING.sub(_without_comment, b"\n".join(text.splitlines()))
    code = _LITERALS.sub(_blanked, text)  # a literal may hold braces and semicolons
    models = dict(sorted([*_literal_models(text), *_listed_models(code)]))
    if len(models) > 1:
        lines = ", ".join(str(_line(text, position)) for position in list(models)[:8])
        raise InputError(f"it holds {len(models)} models, at lines {lines}; save the one to plan in a file of its own")
    if not models:
        raise InputError(next(cause for sign, cause in _WITHOUT_MODEL.items() if re.search(sign, text)))
    position, content = models.popitem()
    return replace(
        source, content=content, is_in_ram=_lies_in_ram(code, position, is_literal=text[position] == ord('"'))
    )


def _is_c(source: Source) -> bool:
    suffixes = [each.lower() for each in PurePath(source.name).suffixes]
    if suffixes[-1:] not in ([".txt"], []):
        return suffixes[-1] in SUFFIXES
    if suffixes[-2:-1] and suffixes[-2] in SUFFIXES:
        return True
    is_onnx = source.content[:1] == b"\x08"
    return not is_onnx and bool(_LOOKS_LIKE_C.search(source.content[:_HEAD].replace(b"\0", b"")))


def _blanked(literals: re.Match[bytes]) -> bytes:
    """Every other byte keeps its place and its line."""
    return b"\n".join(b" " * len(line) for line in literals[0].split(b"\n"))


def _lies_in_ram(text: bytes, position: int, *, is_literal: bool) -> bool:
    """Whether the declaration that ends at `position` keeps its bytes out of flash. A bare list has none."""
    start = max(text.rfind(b";", 0, position), text.rfind(b"}", 0, position)) + 1
    declaration = _DIRECTIVE.sub(b" ", text[start:position])
    declaration = declaration.rpartition(b"=")[0] or declaration  # the const of a cast is not the array's
    words = set(_WORD.findall(declaration))
    meanings = [meaning for match in _ALIAS.finditer(text, 0, position) for meaning in _meaning(match, words)]
    words.update(word for meaning in meanings for word in _WORD.findall(meaning))
    if not words or (is_literal and _REFERS.search(re.sub(rb"\[[^][]*\]", b"", declaration))):  # a literal is constant
        return False
    return words.isdisjoint(_IN_FLASH) or not words.isdisjoint(_IN_RAM)


def _meaning(alias: re.Match[bytes], words: set[bytes]) -> Iterator[bytes]:
    """What a macro or a typedef stands for, if it is among the words."""
    if (alias["macro"] or alias["type"]) in words:
        yield alias["body"] or alias["base"] or b""


def _is_model(content: bytes) -> bool:
    return content[4:_IDENTIFIER_END] == b"TFL3"


def _without_comment(match: re.Match[bytes]) -> bytes:
    """The backslash that continues a macro's line goes as well."""
    return match[0] if match[0].startswith(b'"') else b" " + b"\n" * match[0].count(b"\n")


def _literal_models(text: bytes) -> Iterator[tuple[int, bytes]]:
    """Each model that is a string, with its position in the text. Any braces or cast may stand before it."""
    for match in _LITERALS.finditer(text):
        literals = re.findall(_STRING, match[0], re.DOTALL)
        content = b"".join(_ESCAPE.sub(_unescaped, literal) for literal in literals)
        if _is_model(content) and content[3] < ord(" "):  # no message starts with such an offset
            yield match.start(), content


def _listed_models(code: bytes) -> Iterator[tuple[int, bytes]]:
    """The same for lists of numbers."""
    if b"{" not in code and _starts_model(code):  # a bare list, to be included between braces
        yield 0, _numbers(code, 0, len(code))
    for match in _BRACES.finditer(code):
        if _starts_model(match[1]):
            if not match[2]:
                raise InputError(f"line {_line(code, match.start())}: the array never ends, so the file is cut off")
            yield match.start(), _numbers(code, *match.span(1))


def _starts_model(numbers: bytes) -> bool:
    return [_byte(token) for token in numbers.split(b",", _IDENTIFIER_END)[4:_IDENTIFIER_END]] == list(b"TFL3")


def _numbers(text: bytes, start: int, stop: int) -> bytes:
    content = bytearray()
    stop = start + len(text[start:stop].rstrip().removesuffix(b","))
    for chunk in _CHUNK.finditer(text, start, stop):
        tokens = chunk[0].removesuffix(b",").split(b",")
        values = list(map(_byte, tokens))
        if -1 in values:
            index = values.index(-1)
            position = chunk.start() + len(b",".join(tokens[: index + 1])) - len(tokens[index].lstrip())
            shown = str(b" ".join(tokens[index].split())[:40], "ascii", "replace")
            raise InputError(f"line {_line(text, position)}: the array holds {shown!r}, which is not one byte")
        content += bytes(values)
    return bytes(content)


@lru_cache(maxsize=4096)
def _byte(token: bytes) -> int:
    """The value of a signed or unsigned char, or -1."""
    number = _NUMBER.fullmatch(token.strip())
    if not number:
        return -1
    sign, digits = number.groups()
    value = int(sign + digits, 8 if digits.isdigit() and digits.startswith(b"0") else 0)
    return value % 256 if -128 <= value < 256 else -1


def _unescaped(escape: re.Match[bytes]) -> bytes:
    hexadecimal, octal, letter = escape.groups()
    if letter:
        return _LETTERS.get(letter, letter)
    return bytes([(int(hexadecimal, 16) if hexadecimal else int(octal, 8)) % 256])


def _line(text: bytes, position: int) -> int:
    return text.count(b"\n", 0, position) + 1
