"""The kernels' C files, taken apart into definitions, so that a model gets only those that it needs."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

_TYPE = r"(_(?:[iuf](?:8|16|32|64)))"
_INSTANCE = re.compile(rf"(\w+?){_TYPE}{_TYPE}?")
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_DEFINES = re.compile(
    r"\s*(?:struct (\w+) \{|typedef \w+ \(\*(\w+)\)|typedef [^;{]*?(\w+);|#define (\w+)"
    r"|(?:static|INLINED) [^=;{(]*?(\w+)(?:\(|\[[^=]*=| =))"
)
_STAND_IN = re.compile(r"\s*#define (\w+_[TU] \w+|\w+ \w+_[TU]\b|MEMPLAN_\w+)")


class Field(NamedTuple):
    name: str
    type: str  # a C type, or the name of a struct
    length: int | None  # of an array


@cache
def definitions() -> Mapping[str, str]:
    """By the name that each defines. A definition is a paragraph that starts in the first column."""
    found: dict[str, str] = {}
    for path in sorted(files(__package__).joinpath("kernels").iterdir(), key=lambda path: path.name):
        for paragraph in re.split(r"\n\n+(?=\S)", path.read_text(encoding="utf-8").strip()):
            code = _code(paragraph)
            if (match := _DEFINES.match(code)) and not _STAND_IN.match(code):
                name = next(filter(None, match.groups()))
                assert name not in found, f"{name} is defined twice"
                found[name] = paragraph
    return found


@cache
def definition(name: str) -> str | None:
    """One that is written for several types is made for those that the name ends in."""
    known = definitions()
    if name in known or not (match := _INSTANCE.fullmatch(name)):
        return known.get(name)
    stem, first, second = match.groups()
    generic = known.get(f"{stem}_T_U" if second else f"{stem}_T")
    return generic and re.sub(r"_U\b", second or "_U", re.sub(r"_T(?=_U\b|\b)", first, generic))


def needed_by(texts: Iterable[str]) -> list[str]:
    """The definitions that these texts use, each after those that it uses itself."""
    seen: set[str] = set()
    ordered: list[str] = []

    def visit(text: str) -> None:
        for name in identifiers(text):
            if name not in seen:
                seen.add(name)
                if found := definition(name):
                    visit(found)
                    ordered.append(found)

    for text in texts:
        visit(text)
    return ordered


def identifiers(text: str) -> list[str]:
    """Without the fields of structs, where they are used."""
    return re.findall(r"(?<![\w.])(?<!->)[A-Za-z_]\w*", _code(text))


@cache
def settings_struct(kernel: str) -> str:
    """What a kernel's first parameter points to."""
    match = re.search(rf"\b{kernel}\(\s*const struct (\w+) \*", definition(kernel) or "")
    assert match, f"there is no kernel {kernel}"
    return match[1]


@cache
def parameters(kernel: str) -> list[str]:
    """Their names."""
    listed = _code(definition(kernel) or "").partition("(")[2].partition(")")[0]
    return re.findall(r"(\w+)\s*(?:,|$)", listed)


@cache
def fields(struct: str) -> list[Field]:
    body = _code(definition(struct) or "").partition("{")[2]
    return [
        Field(name, kind, int(length) if length else None)
        for kind, names in re.findall(r"(?:struct )?(\w+) ([^;]+);", body)
        for name, length in re.findall(r"(\w+)(?:\[(\d+)\])?", names)
    ]


def _code(text: str) -> str:
    return _COMMENT.sub("", text)
