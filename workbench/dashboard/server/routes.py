"""What the page asks of the server: frames, uploads, downloads, what the pointer is on, rows, and job control."""

import json
import math
from typing import Any
from urllib.parse import urlencode

import pandas as pd
from flask import Blueprint, Flask, Response, abort, redirect, request
from plotly.io.json import to_json_plotly
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from engine import InputError
from engine.facade import MAX_MODEL_FILE_BYTES
from workbench.dashboard.charts.pointer import pointed_at
from workbench.dashboard.report import html_report
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.comparison import finished
from workbench.dashboard.session.errors import ExpiredError, log_if_defect, message_for
from workbench.dashboard.session.exports import export
from workbench.dashboard.session.opening import opening
from workbench.dashboard.session.query import Page, Query, read_record
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views import grid, side_by_side, table, why
from workbench.dashboard.views.frame import frame

MAX_UPLOAD_BYTES = MAX_MODEL_FILE_BYTES
MAX_REQUEST_BYTES = 16 * 2**20  # of every other request
TOO_LARGE = f"The file exceeds the limit of {MAX_UPLOAD_BYTES:,} bytes."


def add_routes(server: Flask, state: ServerState, first_query: Query) -> None:
    server.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES

    @server.before_request
    def open_first_file() -> Any:
        if request.path == "/" and not request.args.get("file"):
            return redirect("?" + urlencode({**first_query, **request.args, "file": first_query["file"]}))
        return None

    api = Blueprint("api", __name__, url_prefix="/api")
    for add in (_add_transfers, _add_lookups, _add_job_control):
        add(api, state)
    api.register_error_handler(Exception, _explained)
    server.register_blueprint(api)


def _add_transfers(api: Blueprint, state: ServerState) -> None:
    # PUT, because a browser asks for permission before it lets another site's page send one, and none is given.
    @api.put("/upload")
    def upload() -> dict[str, str]:
        request.max_content_length = MAX_UPLOAD_BYTES
        return {"token": state.files.receive(request.args.get("name", ""), request.stream)}

    @api.get("/opening/<tokens>")
    def what_to_open(tokens: str) -> dict[str, Any]:
        return opening(state, tokens.split(","), request.args)._asdict()

    @api.get("/export/<plan_id>/<kind>")
    def download(plan_id: str, kind: str) -> Response:
        current = state.plan(plan_id)
        visit = Visit(state, "", {**request.args, **current.request})
        name, (content, notes, commands) = export(current, kind, lambda: html_report(current, finished(visit, current)))
        told = json.dumps({"name": name, "notes": list(notes), "commands": list(commands)})
        about = {"Content-Disposition": "attachment", "X-Memplan": told}
        return Response(content, mimetype="application/octet-stream", headers=about)


def _add_lookups(api: Blueprint, state: ServerState) -> None:
    """These get the page's whole query, and a little more."""

    def scene_of(plan_id: str) -> Scene:
        return Scene.of(state.plan(plan_id), request.args)

    @api.get("/frame/<tab>")
    def whole_page(tab: str) -> Response:
        if not request.args.get("file"):
            abort(400)
        return Response(to_json_plotly(frame(Visit(state, tab, request.args.to_dict()))), mimetype="application/json")

    @api.get("/point/<plan_id>/<chart>")
    def point(plan_id: str, chart: str) -> dict[str, Any]:
        x, y = (request.args.get(axis, math.nan, float) for axis in "xy")
        return pointed_at(scene_of(plan_id), chart, x, y) if math.isfinite(x + y) else abort(400)

    @api.get("/rows/<plan_id>/table")
    def table_rows(plan_id: str) -> dict[str, Any]:
        scene = scene_of(plan_id)
        return _rows(scene, table.rows(scene, read_record(Page, request.args)))

    @api.get("/rows/<plan_id>/alive")
    def alive_rows(plan_id: str) -> dict[str, Any]:
        scene = scene_of(plan_id)
        return _rows(scene, why.alive_rows(scene))

    @api.get("/rows/<plan_id>/moved/<left>/<right>")
    def moved_rows(plan_id: str, left: str, right: str) -> dict[str, Any]:
        scene = scene_of(plan_id)
        return _rows(scene, side_by_side.moved(scene, state.plan(left), state.plan(right)))


def _rows(scene: Scene, rows: pd.DataFrame) -> dict[str, Any]:
    asked = request.args
    if asked.get("sort") in rows.columns:
        rows = rows.sort_values(asked["sort"], ascending=asked.get("order") != "desc", kind="stable")
    block = grid.block_of(scene, rows, asked.get("start", 0, int))
    return {"rows": block, "count": len(rows), "inFocus": grid.row_in_focus(scene, rows)}


def _add_job_control(api: Blueprint, state: ServerState) -> None:
    @api.post("/cancel/<tab>/<purpose>")
    def cancel(tab: str, purpose: str) -> dict[str, str]:
        state.jobs.cancel(tab, purpose)
        return {}

    @api.post("/restart/<tab>/<purpose>")
    def restart(tab: str, purpose: str) -> dict[str, str]:
        state.jobs.restart(tab, purpose)
        return {}

    @api.post("/leave/<tab>")
    def leave(tab: str) -> dict[str, str]:
        state.jobs.leave(tab)
        return {}


def _explained(error: Exception) -> tuple[dict[str, str], int]:
    if isinstance(error, HTTPException):
        return {"error": TOO_LARGE if isinstance(error, RequestEntityTooLarge) else error.name}, error.code or 400
    log_if_defect(error)
    if not isinstance(error, InputError):
        return {"error": message_for(error)}, 500
    remedy = error.remedy.option if error.remedy else ""
    return {"error": message_for(error), "remedy": remedy}, 410 if isinstance(error, ExpiredError) else 400
