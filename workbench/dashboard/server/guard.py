"""Keeps web pages from elsewhere out: they can neither send to the server nor read from it."""

import ipaddress
import socket
from collections.abc import Sequence
from urllib.parse import urlsplit

from flask import Flask, Response, request


def is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ipaddress.ip_address(host).is_loopback)


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def protect(server: Flask, host: str, script_hashes: Sequence[str]) -> None:
    """Refuse requests that come from another site, and forbid the page to load anything from one."""
    names = {"localhost", host.lower()} | (set() if is_loopback(host) else {socket.gethostname().lower()})
    policy = (
        f"default-src 'self'; script-src 'self' {' '.join(script_hashes)}; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data: blob:; font-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"
    )

    @server.before_request
    def refuse_strangers() -> Response | None:
        # Another site can point a name of its own at this machine, but it cannot do that with a bare address.
        name = urlsplit(f"//{request.host}").hostname or ""
        if name not in names and not _is_address(name):
            return _refusal(f"memplan does not answer to the name {name!r}. Use its address, or start it with --host.")
        if _from_another_site():
            return _refusal("memplan answers only its own page.")
        return None

    @server.after_request
    def confine(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = policy
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "same-origin"
        return response


def _from_another_site() -> bool:
    if request.origin is not None and request.origin.partition("://")[2] != request.host:
        return True
    follows_link = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
    return request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not follows_link


def _refusal(message: str) -> Response:
    return Response(message, status=403, mimetype="text/plain")
