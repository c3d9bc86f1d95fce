"""Attributes as the rest of the reader expects them, whichever release wrote the file.

Newer releases compress those of ops and descriptors. A name becomes a NUL and its place in the model's table of names,
and a string becomes its place in the table of values. Older ones keep some fields of a descriptor as attributes.
"""

from collections.abc import Sequence

from engine.base.errors import InputError
from engine.base.limits import MAX_BYTES
from engine.formats.graphengine.dump import Attribute, AttributeValue, Descriptor, Dump, DumpOp, ListValue

MARK = "\0"
_NAMES, _VALUES, _IS_STRING = "attr_name_enum", "attr_value_enum", "attrs_use_string_value"
_BASE = 127  # a place is written lowest digit first, each digit as the character one above it
_OLDER_FIELDS = ("size", "weight_size", "reuse_input", "reuse_input_index")


def lacks_table(op: str) -> InputError:
    return InputError(
        f"op {op!r}: the names of its attributes are compressed, and the file lacks their table; use the .om file, or "
        "the dump of the stage Build or BeforeAttrsCompress"
    )


def make_plain(root: Dump, parts: Sequence[Dump] = ()) -> None:
    """Changes the ops in place. A part uses the tables of its root, after any of its own."""
    shared = _Tables(root, None)
    _expand(root, shared)
    for part in parts:
        _expand(part, _Tables(part, shared) if part.has(_NAMES) else shared)


def _expand(dump: Dump, tables: "_Tables") -> None:
    for op in (op for graph in dump.graph for op in graph.op):
        op.attr = tables.expanded(op.attr, op)
        for descriptor in (*op.input_desc, *op.output_desc):
            descriptor.attr = tables.expanded(descriptor.attr, op)
            _take_older_fields(descriptor, op)


class _Tables:
    def __init__(self, dump: Dump, outer: "_Tables | None") -> None:
        self.outer = outer
        self.names, self.strings, self.is_string = dump.texts(_NAMES), dump.texts(_VALUES), dump.numbers(_IS_STRING)
        if len(self.names) != len(self.is_string):
            raise InputError(f"{_NAMES} and {_IS_STRING} differ in length")
        if (version := dump.number("om_compress_version") or 0) > 1:
            raise InputError(f"its attributes are compressed by method {version}, and memplan knows only method 1")
        # The binary form gives equal attributes as one object. Each is held here, so that its id stays its own.
        self.done: dict[int, tuple[Attribute, Attribute]] = {}

    def expanded(self, attributes: list[Attribute], op: DumpOp) -> list[Attribute]:
        done = self.done
        return [
            (done.get(id(each)) or self.expand(each, op))[0] if each.key[:1] == MARK else each for each in attributes
        ]

    def expand(self, attribute: Attribute, op: DumpOp) -> tuple[Attribute, Attribute]:
        if not self.names:
            raise lacks_table(op.name)
        digits = [ord(character) - 1 for character in attribute.key[1:7]]
        place = sum(digit * _BASE**power for power, digit in enumerate(digits))
        if not (0 < len(digits) < 6 and all(0 <= digit < _BASE for digit in digits) and place < len(self.names)):
            raise InputError(f"op {op.name!r}: the compressed attribute {attribute.key[:8]!r} is not in {_NAMES}")
        name, value = self.names[place], attribute.value
        if self.is_string[place]:
            value = self.as_strings(value or AttributeValue(), f"op {op.name!r}: the compressed value of {name!r}")
        plain = Attribute(name, value)
        if name.startswith(MARK):  # it was compressed with the root, and then again with its part
            if self.outer is None:
                raise lacks_table(op.name)
            plain, _ = self.outer.expand(plain, op)
        pair = self.done[id(attribute)] = plain, attribute
        return pair

    def as_strings(self, value: AttributeValue, what: str) -> AttributeValue:
        places = value.list.i if value.list else [-1 if value.i is None else value.i]
        if not all(0 <= place < len(self.strings) for place in places):
            raise InputError(f"{what} is not in {_VALUES}")
        strings = [self.strings[place] for place in places]
        return AttributeValue(list=ListValue(s=strings)) if value.list else AttributeValue(s=strings[0])


def _take_older_fields(descriptor: Descriptor, op: DumpOp) -> None:
    for attribute in descriptor.attr:
        if (key := attribute.key) in _OLDER_FIELDS:
            number = descriptor.number(key) or 0
            if not -1 <= number <= MAX_BYTES:
                raise InputError(f"op {op.name!r}: {key} holds a number that is negative or overflows 64 bits")
            setattr(descriptor, key, descriptor.flag(key) if key == "reuse_input" else number)
