"""The requests that do not go through Dash: uploads, downloads, the pointer's position, and stopping work."""

import io
import json
import math
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, Flask, Response, abort, redirect, request, send_file
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from engine.errors import InputError
from engine.limits import MAX_MODEL_FILE_BYTES
from workbench.charts import curve, gantt, heatmap, memory_map
from workbench.charts.base import describe
from workbench.desk import Desk
from workbench.errors import ExpiredError, message_for
from workbench.exports import export
from workbench.scene import Scene
from workbench.state import Focus, Query, View, Zoom, read_record

MAX_UPLOAD_BYTES = MAX_MODEL_FILE_BYTES
MAX_REQUEST_BYTES = 16 * 2**20  # of every other request
TOO_LARGE = f"The file exceeds the limit of {MAX_UPLOAD_BYTES:,} bytes."

_BUFFER_AT: dict[str, Callable[[Scene, float, float], int | None]] = {
    "map": memory_map.buffer_at,
    "gantt": gantt.buffer_at,
    "heatmap": heatmap.buffer_at,
}


def pointed_at(scene: Scene, chart: str, x: float, y: float) -> dict[str, Any]:
    """What a click at that point of a chart selects, and the lines of its tooltip."""
    x = min(max(x, 0), scene.space.step_count - 1e-3)
    if chart not in _BUFFER_AT:
        step = curve.step_near(scene, x, scene.all_steps if chart == "minimap" else scene.steps)
        return {"changes": {"buffer": None} | scene.go_to(step), "lines": []}
    buffer, problem = _BUFFER_AT[chart](scene, x, y), scene.space.problem
    if buffer is None:
        return {"changes": {"buffer": None, "step": str(int(x))}, "lines": []}
    step = min(max(int(x), problem.lower[buffer]), problem.upper[buffer] - 1)
    return {"changes": {"buffer": problem.ids[buffer], "step": str(step)}, "lines": describe(scene, [buffer])[0]}


def add_routes(server: Flask, desk: Desk, first_query: Query) -> None:
    server.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    api = Blueprint("api", __name__, url_prefix="/api")

    @server.before_request
    def open_first_file() -> Any:
        if request.path == "/" and "file" not in request.args:
            return redirect("?" + urlencode({**first_query, **request.args}))
        return None

    # PUT, because a browser asks for leave before it lets another site's page send one, and we never give it.
    @api.put("/upload")
    def upload() -> dict[str, str]:
        request.max_content_length = MAX_UPLOAD_BYTES
        return {"token": desk.files.receive(request.args.get("name", ""), request.stream)}

    @api.get("/export/<shown_id>/<kind>")
    def download(shown_id: str, kind: str) -> Response:
        shown = desk.shown(shown_id)
        name, (content, notes) = export(shown, kind, desk.rivals(shown))
        body = io.BytesIO(content.encode() if isinstance(content, str) else content)
        response = send_file(body, "application/octet-stream", as_attachment=True, download_name="download")
        response.headers["X-Memplan"] = json.dumps({"name": name, "notes": list(notes)})
        return response

    @api.get("/point/<shown_id>/<chart>/<x>/<y>")
    def point(shown_id: str, chart: str, x: str, y: str) -> dict[str, Any]:
        scene = Scene(desk.shown(shown_id), read_record(View, request.args), Focus(), read_record(Zoom, request.args))
        return pointed_at(scene, chart, _coordinate(x), _coordinate(y))

    @api.post("/cancel/<tab>/<purpose>")
    def cancel(tab: str, purpose: str) -> dict[str, str]:
        desk.jobs.cancel(tab, purpose)
        return {}

    @api.post("/leave/<tab>")
    def leave(tab: str) -> dict[str, str]:
        desk.jobs.forget(tab)
        return {}

    api.register_error_handler(Exception, _explained)
    server.register_blueprint(api)


def _coordinate(text: str) -> float:
    try:
        return float(text) if math.isfinite(float(text)) else abort(400)
    except ValueError:
        abort(400)


def _explained(error: Exception) -> tuple[dict[str, str], int]:
    if isinstance(error, HTTPException):
        return {"error": TOO_LARGE if isinstance(error, RequestEntityTooLarge) else error.name}, error.code or 400
    status = 410 if isinstance(error, ExpiredError) else 400 if isinstance(error, InputError) else 500
    return {"error": message_for(error)}, status
