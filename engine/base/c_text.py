"""Names from a user's file, made harmless in C source, and the seal on the C files that memplan writes."""

import re
import string
import zlib

_SEAL = re.compile(rb"/\* Checksum ([0-9a-f]{8}): memplan replaces this file only while it is unedited\. \*/\s*\Z")
_LONGEST_IDENTIFIER = 200
_LONGEST_COMMENT = 1000
_PLAIN_NAME = re.compile(r"[-_. ]*[A-Za-z0-9][-_. A-Za-z0-9]*")
# Left out: `*` could open or close a comment, `?` could start a trigraph, and `\` splices lines.
_PLAIN = frozenset(string.ascii_letters + string.digits + string.punctuation + " ") - set("*?\\")


def c_identifier(name: str) -> str:
    """To follow a prefix. Upper case, with single underscores: C++ reserves names that hold two in a row."""
    return "_".join(re.findall(r"[A-Z0-9]+", name[:_LONGEST_IDENTIFIER].upper())) or "X"


def c_symbol(stem: str) -> str:
    """The identifier for a file's name. Where more than case and separators would be lost, a digest tells it apart."""
    if _PLAIN_NAME.fullmatch(stem) and len(stem) <= _LONGEST_IDENTIFIER:
        return c_identifier(stem)
    import hashlib

    return f"{c_identifier(stem)}_{hashlib.sha256(stem.encode(errors='surrogatepass')).hexdigest()[:8].upper()}"


def c_comment(text: str) -> str:
    escaped = "".join(
        character if character in _PLAIN else f"<U+{ord(character):04X}>" for character in text[:_LONGEST_COMMENT]
    )
    return escaped + ("..." if len(text) > _LONGEST_COMMENT else "")


def c_string(text: str) -> str:
    """A literal with the text in UTF-8. C99 promises no more than 4,095 bytes in one."""
    plain = _PLAIN - {'"'}
    content = text[:_LONGEST_COMMENT].encode(errors="backslashreplace")
    return '"' + "".join(chr(byte) if chr(byte) in plain else f"\\{byte:03o}" for byte in content) + '"'


def sealed(header: bytes) -> bytes:
    """With a last line by which any later edit shows."""
    seal = f"/* Checksum {_checksum(header):08x}: memplan replaces this file only while it is unedited. */\n"
    return header + seal.encode()


def seal_holds(text: bytes) -> bool | None:
    """Whether a sealed file is unedited; None if it has no seal."""
    seal = _SEAL.search(text)
    return None if seal is None else int(seal[1], 16) == _checksum(text[: seal.start()])


def _checksum(text: bytes) -> int:
    """White space is left out, since version control and editors change it unasked."""
    return zlib.crc32(text.translate(None, b" \t\r\n"))
