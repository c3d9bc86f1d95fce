"""Serving the dashboard."""

import ctypes
import errno
import logging
import platform
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import waitress.server

from engine import InputError, Options, UnknownSizeError
from engine.facade import Sizes, temporary_folder
from workbench.dashboard.server.app import create_app
from workbench.dashboard.server.guard import is_loopback
from workbench.dashboard.server.routes import MAX_UPLOAD_BYTES
from workbench.dashboard.session.files import DEFAULT_SAMPLE, SAMPLE_QUERIES
from workbench.dashboard.session.request import options_query, sizes_query
from workbench.dashboard.session.server_state import ServerState

DEFAULT_PORT = 8050
_TIDY_SECONDS = 2
_THREADS = 16  # polls spend their time waiting, and must not crowd out the charts
_M_ARENA_MAX = -8  # of glibc's mallopt


def serve(file: Path | None, sizes: Sizes, options: Options, host: str, port: int | None, open_browser: bool) -> None:
    """Run the dashboard until interrupted. Without a port it takes 8050, or any free one if that is taken."""
    _share_one_heap()
    with listen(host, port) as listener, open_state() as state:
        query = first_query(state, file, sizes, options)
        server = create_server(state, query, host, listener)
        if warning := exposure(host):
            print(warning, file=sys.stderr)
        url = url_of(listener)
        print(f"memplan is serving at {url} (Ctrl+C stops it)", flush=True)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        server.run()


def _share_one_heap() -> None:
    """glibc gives threads heaps of their own, and each keeps what its largest job freed: twice the memory in all."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def exposure(host: str) -> str:
    """A warning if other machines can reach the server."""
    if is_loopback(host):
        return ""
    return f"memplan: warning: on {host}, anyone who can reach this machine can use the dashboard, with no password"


def listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OverflowError as error:
        raise InputError(f"must be from 0 to 65535, not {port}", option="port") from error
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise InputError(f"cannot listen on {host}: {error.strerror}") from error
        if port is not None:
            raise InputError(f"{port} is taken; give another, or none to get a free one", option="port") from error
        return listen(host, 0)


def url_of(listener: socket.socket) -> str:
    address, port, *_ = listener.getsockname()
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"http://[{address}]:{port}/" if ":" in address else f"http://{address}:{port}/"


@contextmanager
def open_state() -> Iterator[ServerState]:
    """State that is tidied as time passes, and whose jobs and uploads end with it."""
    closed = threading.Event()

    def keep_tidy() -> None:
        while not closed.wait(_TIDY_SECONDS):
            state.tidy()

    with temporary_folder() as folder:
        state = ServerState(folder)
        threading.Thread(target=keep_tidy, daemon=True).start()
        try:
            yield state
        finally:
            closed.set()
            state.jobs.forget()


def first_query(state: ServerState, file: Path | None, sizes: Sizes, options: Options) -> dict[str, str]:
    """The request that the page opens with. A file that cannot be read is refused now, in the terminal."""
    query = {"file": state.files.offer(file)} if file else {"file": DEFAULT_SAMPLE, **SAMPLE_QUERIES[DEFAULT_SAMPLE]}
    query |= sizes_query(sizes) | options_query(options)
    if options.priority:
        query["priorities"] = "\n".join(options.priority)
    if options.store:
        query["store"] = state.files.offer(options.store)
    with suppress(UnknownSizeError):  # the page asks for them
        state.opened(query)
    return query


def create_server(state: ServerState, query: dict[str, str], host: str, listener: socket.socket) -> Any:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request has to wait
    app = create_app(state, query, host)
    # waitress spools a large body to a temporary file before the app sees it, and refuses one of the limit's own size.
    return waitress.server.create_server(
        app.server, sockets=[listener], threads=_THREADS, max_request_body_size=MAX_UPLOAD_BYTES + 1, recv_bytes=2**20
    )
