"""The Dash app: the frame around the pages, and the wiring of all views."""

from importlib.resources import files

from dash import Dash, Input, Output, State, dcc, html, remount, set_props
from dash.development.base_component import Component
from dash.exceptions import PreventUpdate

from workbench.desk import Desk
from workbench.errors import message_for
from workbench.guard import protect
from workbench.routes import MAX_UPLOAD_BYTES, TOO_LARGE, add_routes
from workbench.state import KEYS_BY_STORE, PAGE, TAB_ID, Page, Query, read_record
from workbench.views import (
    advice,
    compare,
    explore,
    fit,
    header,
    headline,
    loader,
    planning,
    safety,
    search,
    smaller,
    sweep,
    table,
    toolbar,
    why,
)
from workbench.widgets import action, aria, data
from workbench.wiring import Wiring, script

PAGES = {
    "explore": ("Explore", explore.layout),
    "fit": ("Will it fit?", fit.layout),
    "why": ("Why is it this big?", why.layout),
    "smaller": ("Can it be smaller?", smaller.layout),
    "safe": ("Is it safe?", safety.layout),
}
_VIEWS = (
    header,
    toolbar,
    planning,
    headline,
    explore,
    search,
    table,
    fit,
    why,
    smaller,
    compare,
    advice,
    sweep,
    loader,
    safety,
)


def create_app(desk: Desk, first_query: Query, host: str = "127.0.0.1") -> Dash:
    """`first_query` is the request that a page makes when its URL names no file."""
    app = Dash(
        __name__,
        title="memplan",
        update_title=None,
        assets_folder=str(files("memplan_assets")),
        suppress_callback_exceptions=True,  # only the open page is in the layout
        on_error=_show_error,
        add_log_handler=False,
        enable_mcp=False,
    )
    app.index_string = files("memplan_assets").joinpath("index.html").read_text(encoding="utf-8")
    app.layout = _frame()
    wiring = Wiring(app, desk)
    app.clientside_callback(script("start"), Input("settings", "data"))
    _register_pages(app)
    for view in _VIEWS:
        view.register(wiring)
    protect(app.server, host, app.csp_hashes())
    add_routes(app.server, desk, first_query)
    return app


def _frame() -> Component:
    settings = {"keysByStore": KEYS_BY_STORE, "maxUploadBytes": MAX_UPLOAD_BYTES, "tooLarge": TOO_LARGE}
    stores = [dcc.Store(name, data={}) for name in (*KEYS_BY_STORE, "request")]
    stores += [dcc.Store(name) for name in (TAB_ID, "shown", "open-page")]
    navigation = html.Div([html.Nav(id="pages", **aria(label="Pages")), toolbar.filters()], className="navigation")
    plan = html.Div([headline.layout(), navigation, html.Div(id="page-body")], id="plan", hidden=True)
    return html.Div(
        [
            dcc.Store("settings", data=settings),
            *stores,
            header.layout(),
            html.Main([toolbar.layout(), planning.layout(), plan]),
            _notice(),
        ]
    )


def _notice() -> Component:
    force = html.Button("Write it anyway", id="notice-force", className="button", hidden=True)
    dismiss = html.Button("Dismiss", className="button", **data(dismiss=""))
    parts = [html.P(id="notice-text"), html.Progress(id="notice-progress", max=1, hidden=True), force, dismiss]
    return html.Div(parts, id="notice", className="notice", role="alert", hidden=True)


def _show_error(error: Exception) -> None:
    set_props("notice-text", {"children": message_for(error)})
    set_props("notice", {"hidden": False, "className": "notice bad"})


def _register_pages(app: Dash) -> None:
    @app.callback(
        Output("pages", "children"),
        Output("page-body", "children"),
        Output("open-page", "data"),
        PAGE,
        State("open-page", "data"),
        prevent_initial_call=True,
    )
    def open_page(query: Query, already_open: str | None) -> tuple[list[Component], Component, str]:
        name = read_record(Page, query).page
        name = name if name in PAGES else Page.page
        if name == already_open:
            raise PreventUpdate
        tabs = [
            action(title, {"page": other}, "tab", key=str(number), **aria(current="page" if other == name else "false"))
            for number, (other, (title, _)) in enumerate(PAGES.items(), start=1)
        ]
        return tabs, remount(PAGES[name][1]()), name
