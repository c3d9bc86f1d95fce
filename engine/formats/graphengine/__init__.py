"""Graphs dumped by GraphEngine, the graph compiler of the Ascend toolchain."""

MAGIC = b"IMOD"


def is_compiled_model(head: bytes) -> bool:
    """By the first eight bytes. The size of the header follows the magic, and has a zero, which no text has."""
    return head.startswith(MAGIC) and 0 in head
