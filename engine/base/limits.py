"""The largest inputs that memplan takes. Anything larger is refused before the work starts."""

from engine.base.errors import InputError

MAX_BYTES = 2**62  # any size or offset, and the sum of all sizes; offset + size then fits 64 bits
MAX_MODEL_FILE_BYTES = 2**31  # neither a protobuf nor a flatbuffer can be larger
MAX_TEXT_FILE_BYTES = 2**29
MAX_NODES = 1_000_000
MAX_BUFFERS = 5_000_000
MAX_PLAN_ROWS = 20_000_000
MAX_STREAMS = 1024
MAX_CLOCK_ENTRIES = 50_000_000  # steps x streams
MAX_BATCH_LABELS = 256
MAX_NESTING = 32
MAX_COMPILED_BYTES = 2**30  # a tensor or the arena of compiled code, which counts in 32 bits
MAX_TURNS = 2_000_000  # the rows that compiled code makes in one run
MAX_RUN_BYTES = 2**31  # the tensors of a run that verifies or measures a model


def require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} exceed the limit of {limit:,}")


def require_addressable(total: int) -> None:
    if total > MAX_BYTES:
        raise InputError(f"the sizes add up to {total:,} bytes, which overflows 64-bit offsets (limit {MAX_BYTES:,})")
