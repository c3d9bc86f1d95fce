"""Showing progress on a terminal, and what Ctrl-C and `kill` do."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine import Progress

_SECONDS_TO_TIDY = 2


class Terminated(KeyboardInterrupt):
    """The process was told to end. It unwinds as from Ctrl-C, so that no draft, folder or child process stays."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


class Watch:
    def __init__(self, exits: ExitStack) -> None:
        self.stop = threading.Event()
        self._exits = exits
        self._status: Any = None

    def on_progress(self, progress: "Progress") -> None:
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


@contextmanager
def watched() -> Iterator[Watch]:
    """Ctrl-C ends the search with the best result so far. A second one means that the user will not wait."""
    with ExitStack() as exits:
        from engine import InputError

        watch = Watch(exits)

        def on_interrupt() -> None:
            if watch.stop.is_set():
                raise KeyboardInterrupt
            watch.stop.set()

        exits.enter_context(_handling(signal.SIGINT, on_interrupt))
        exits.enter_context(redirect_stdout(sys.stderr))  # what a user's strategy prints is no part of the result
        try:
            yield watch
        except InputError as error:
            if watch.stop.is_set():  # the work was ended before it had any result
                raise KeyboardInterrupt from error
            raise


@contextmanager
def interruptible() -> Iterator[None]:
    """A library that is interrupted while it loads may raise another error, which is still the user's signal."""
    raised: list[KeyboardInterrupt] = []
    tidy_until = 0.0

    def on_interrupt() -> None:
        raised.append(KeyboardInterrupt())
        raise raised[-1]

    def on_termination(number: int) -> None:
        nonlocal tidy_until
        if time.monotonic() > tidy_until:  # `timeout` sends its signal twice
            tidy_until = time.monotonic() + _SECONDS_TO_TIDY
            raised.append(Terminated(number))
            raise raised[-1]

    try:
        with ExitStack() as exits:
            exits.enter_context(_handling(signal.SIGINT, on_interrupt))
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:  # as under `nohup`
                    exits.enter_context(_handling(number, partial(on_termination, number)))
            yield
    except Exception as error:
        if raised:
            raise raised[-1] from error
        raise


@contextmanager
def _handling(number: int, handle: Callable[[], None]) -> Iterator[None]:
    with ExitStack() as exits:
        if threading.current_thread() is threading.main_thread():
            exits.callback(signal.signal, number, signal.signal(number, lambda *_: handle()))
        yield
