"""The Dash app. Dash draws components and reports events in charts and grids; `frame` decides what to show."""

from importlib.resources import files

from dash import ClientsideFunction, Dash, Input, State, dcc, html

from workbench.dashboard.server.guard import protect
from workbench.dashboard.server.routes import MAX_UPLOAD_BYTES, TOO_LARGE, add_routes
from workbench.dashboard.session.query import Query
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.session.settings import SUBJECTS

# The ids of the charts that answer to the pointer, and of the grids.
_CHARTS = ("minimap", "map", "gantt", "heatmap", "fit-curve", "curve", "left-map", "right-map", "safe-map", "tradeoffs")
_GRIDS = ("table-grid", "alive-grid", "moved-grid")


def create_app(state: ServerState, first_query: Query, host: str = "127.0.0.1") -> Dash:
    """`first_query` is the request that a page makes when its URL names no file."""
    app = Dash(
        __name__,
        title="memplan",
        update_title=None,
        assets_folder=str(files("memplan_assets")),
        suppress_callback_exceptions=True,  # the layout is empty until the first frame
        add_log_handler=False,
        enable_mcp=False,
    )
    app.index_string = files("memplan_assets").joinpath("index.html").read_text(encoding="utf-8")
    settings = {"maxUploadBytes": MAX_UPLOAD_BYTES, "tooLarge": TOO_LARGE, "subjects": SUBJECTS}
    app.layout = html.Div([dcc.Store("settings", data=settings), html.Div(id="frame", disable_n_clicks=True)])
    app.clientside_callback(_script("start"), Input("settings", "data"))
    for chart in _CHARTS:
        for event, handler in (("clickData", "clicked"), ("hoverData", "hovered"), ("relayoutData", "dragged")):
            listens = Input(chart, event), State(chart, "figure")
            app.clientside_callback(_script(handler), *listens, prevent_initial_call=True)
    for grid in _GRIDS:  # its first request for rows shows that it is ready
        ready = Input(grid, "getRowsRequest"), State(grid, "id")
        app.clientside_callback(_script("connectGrid"), *ready, prevent_initial_call=True)
    protect(app.server, host, app.csp_hashes())
    add_routes(app.server, state, first_query)
    return app


def _script(name: str) -> ClientsideFunction:
    """A function that a file in assets/ offers."""
    return ClientsideFunction("memplan", name)
