"""The `memplan` command. This module imports almost nothing, so that it is in charge from the first moment."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    try:
        gc.set_threshold(2_000_000)  # millions of long-lived records would otherwise be scanned again and again
        atexit.register(gc.freeze)  # or the exit spends time on collecting what is about to vanish anyway
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here multiplies matrices, and threads start slowly
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        from workbench.cli.watch import interruptible

        with interruptible():
            return _dispatch(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt as interruption:
        _complain("interrupted")
        return getattr(interruption, "status", INTERRUPTED)


def _dispatch(argv: Sequence[str]) -> int:
    from engine import InputError, UnsafePlanError
    from engine.facade import VerdictError
    from workbench.cli.arguments import parse
    from workbench.cli.errors import BAD_INPUT, error_text
    from workbench.cli.text import printable

    try:
        arguments = parse(argv)
        return int(arguments.command(arguments))
    except BrokenPipeError:
        return 1
    except InputError as error:
        message, status = f"error: {error_text(error)}", 1 if isinstance(error, VerdictError) else BAD_INPUT
    except MemoryError:
        message, status = f"error: {arguments.file}: there is not enough memory to plan it", BAD_INPUT
    except UnsafePlanError as error:
        message, status = f"internal error, no plan was written: {error}", 1
    _complain(printable(message))
    return status


def _complain(message: str) -> None:
    try:
        print(f"memplan: {message}", file=sys.stderr, flush=True)
    except OSError:  # nobody can be told, but the exit status must still be ours
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
