import os

import pytest

from tests.browser.driver import CHROMIUM, Dashboard, chromium, serving
from tests.workbench.examples import write_residual


@pytest.fixture(scope="session")
def browser():
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium is on PATH")
    with chromium() as running:
        yield running.new_context(viewport={"width": 1280, "height": 800})  # one, so that scripts stay cached


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    with serving(write_residual(tmp_path_factory.mktemp("served"))) as running:
        yield running


@pytest.fixture
def new_tab(browser, server):
    """Opens tabs of one browser window. None may log an error, or ask anything of another server."""
    tabs = []

    def open_tab(query="", url=server.url):
        tabs.append(Dashboard(browser, url))
        if query is not None:
            tabs[-1].open(query)
        return tabs[-1]

    yield open_tab
    complaints = [complaint for tab in tabs for complaint in tab.complaints]
    for tab in tabs:
        tab.page.close()
    assert complaints == []
