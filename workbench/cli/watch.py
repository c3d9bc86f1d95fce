"""Showing progress on a terminal, and letting Ctrl-C end a search with the best plan so far."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

from engine import Progress


class Watch:
    def __init__(self, exits: ExitStack) -> None:
        self.stop = threading.Event()
        self.compiling = False
        self._exits = exits
        self._status: Any = None

    def on_compile(self) -> None:
        self.compiling = True
        self.say("Compiling the planner's kernels. This happens once, and takes some seconds.")

    def on_progress(self, progress: Progress) -> None:
        self.compiling = False
        gap = progress.peak / progress.lower_bound - 1 if progress.lower_bound else 0
        if gap:
            self.say(f"Best so far {progress.peak:,} B, {gap:.2%} above the bound. Ctrl-C keeps it.")

    def say(self, text: str) -> None:
        if not sys.stderr.isatty():
            return
        if self._status is None:
            from rich.console import Console

            self._status = self._exits.enter_context(Console(stderr=True, markup=False).status(text))
        self._status.update(text)

    def on_interrupt(self, _signal: int, _frame: FrameType | None) -> None:
        # The compiler cannot be asked to stop, and a second Ctrl-C means that the user will not wait.
        must_break = self.compiling or self.stop.is_set()
        self.stop.set()
        if must_break:
            raise KeyboardInterrupt


@contextmanager
def watched() -> Iterator[Watch]:
    with ExitStack() as exits:
        watch = Watch(exits)
        if threading.current_thread() is threading.main_thread():
            exits.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, watch.on_interrupt))
        yield watch
