"""The runtime's part of the options."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from engine.base.values import by_name, byte_count, switch, word, words


def _persistent_and_scratch(value: Any) -> tuple[int, int]:
    """One number is the persistent bytes of an operator without scratch."""
    if isinstance(value, str):
        persistent, _, scratch = value.partition("+")
        value = persistent, scratch or 0
    first, second = value if isinstance(value, list | tuple) else (value, 0)
    return byte_count(first), byte_count(second)


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What the user says about the runtime. The table of runtimes says which takes which."""

    runtime: Annotated[str | None, word] = None  # None follows the file
    kernels: Annotated[str | None, word] = None  # None is the runtime's default library
    # Of the kernel library. None is the newest, with the others in `Footprint.releases`.
    release: Annotated[str | None, word] = None
    accept: Annotated[tuple[str, ...], words] = ()  # the provisos that the user's firmware meets
    session: Annotated[tuple[str, ...], words] = ()  # the settings that differ from the runtime's defaults
    measure: Annotated[bool, switch] = False  # run the model, and report what that took
    # By operator that memplan does not know.
    operator_bytes: Annotated[Mapping[str, tuple[int, int]], by_name(_persistent_and_scratch)] = field(
        default_factory=dict
    )
    measured_ram: Annotated[int | None, byte_count] = None  # what the file, as it is, needed on the user's own board
    input_by_rows: Annotated[bool, switch] = False  # the first input arrives one row at a time
    kernel_scratch: Annotated[int | None, byte_count] = None  # the most that kernels may take in order to be faster
    keep_channels: Annotated[bool, switch] = False  # even those that are constant or never read
