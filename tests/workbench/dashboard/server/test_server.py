"""The server's rules. Requests go to the app in this process, so the host names in them are never contacted."""

import json

import pytest

import engine
from engine.ir.model import Sizes
from tests.workbench.examples import RESIDUAL, current_plan, write_onnx, write_residual
from workbench.dashboard.server import routes
from workbench.dashboard.server import serving as server
from workbench.dashboard.server.app import create_app
from workbench.dashboard.session.server_state import ServerState


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return ServerState(tmp_path_factory.mktemp("uploads"))


@pytest.fixture(scope="module")
def client(state):
    return create_app(state, {"file": "tiny.json", "strategy": "max"}).server.test_client()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.invalid"},
        {"Host": "localhost.elsewhere.invalid", "Origin": "http://localhost.elsewhere.invalid"},
        {"Origin": "http://elsewhere.invalid"},
        {"Origin": "http://localhost:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_another_site_can_neither_send_nor_read(client, headers):
    assert client.put("/api/upload?name=a.csv", data=b"x", headers=headers).status_code == 403
    assert client.get("/_dash-layout", headers=headers).status_code == 403


@pytest.mark.parametrize("host", ["localhost:8050", "127.0.0.1:8050", "[::1]:8050"])
def test_the_page_itself_is_served_and_may_be_linked_to(client, host):
    own = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert client.get("/_dash-layout", headers=own).status_code == 200
    linked = client.get("/?file=tiny.json", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert linked.status_code == 200
    assert "frame-ancestors 'none'" in linked.headers["Content-Security-Policy"]


def test_a_bare_address_opens_the_first_file(client):
    assert client.get("/?strategy=naive").location == "?file=tiny.json&strategy=naive"


def test_no_request_names_a_path(client, state, tmp_path):
    token = client.put("/api/upload", query_string={"name": "../../a.json"}, data=json.dumps(RESIDUAL)).json["token"]
    upload = state.files.find(token)
    assert (upload.name, upload.path.name) == ("a.json", "upload")
    path = str(write_residual(tmp_path))
    for query in ({"file": path}, {"file": token, "store": path}, {"file": token, "given": path, "strategy": "given"}):
        with pytest.raises(engine.InputError, match="expired"):
            current_plan(state, query)


def test_an_upload_past_the_limit_is_refused(client, monkeypatch):
    monkeypatch.setattr(routes, "MAX_UPLOAD_BYTES", 10)
    assert client.put("/api/upload?name=a.csv", data=b"x" * 10).status_code == 200
    refusal = client.put("/api/upload?name=a.csv", data=b"x" * 11)
    assert (refusal.status_code, refusal.json["error"]) == (413, routes.TOO_LARGE)


def test_exports_are_the_engines_own_and_refusals_say_why(client, state, tmp_path):
    current = current_plan(state, {"file": state.files.offer(write_onnx(tmp_path / "net.onnx")), "strategy": "max"})
    saved = client.get(f"/api/export/{current.id}/nodes")
    assert (saved.text, json.loads(saved.headers["X-Memplan"])["name"]) == (
        engine.nodes_csv(current.plan),
        "net.max.nodes.csv",
    )
    assert client.get(f"/api/export/{current.id}/model").data == engine.embed(current.plan).content
    assert "#define" in client.get(f"/api/export/{current.id}/header").text
    assert "cannot be saved" in client.get(f"/api/export/{current.id}/store").json["error"]
    assert client.get("/api/export/gone/nodes").status_code == 410


def test_a_taken_port_is_refused_unless_it_was_only_the_default(monkeypatch):
    with server.listen("127.0.0.1", 0) as ours:
        port = ours.getsockname()[1]
        with pytest.raises(engine.InputError, match=f"`port` {port} is taken"):
            server.listen("127.0.0.1", port)
        monkeypatch.setattr(server, "DEFAULT_PORT", port)
        with server.listen("127.0.0.1", None) as other:
            assert other.getsockname()[1] != port


def test_any_host_but_loopback_gets_a_warning():
    assert [bool(server.exposure(host)) for host in ("127.0.0.1", "::1", "localhost", "0.0.0.0")] == [0, 0, 0, 1]


def test_a_bad_file_is_refused_at_the_start_but_open_sizes_are_not(state, tmp_path):
    (tmp_path / "empty.onnx").touch()
    with pytest.raises(engine.InputError, match=r"empty\.onnx: the file is empty"):
        server.first_query(state, tmp_path / "empty.onnx", Sizes(), engine.Options())
    query = server.first_query(state, write_onnx(tmp_path / "open.onnx", "n"), Sizes(), engine.Options(align=8))
    assert (state.files.find(query["file"]).name, query["align"]) == ("open.onnx", "8")


def test_uploads_end_with_the_server(tmp_path):
    with server.open_state() as state, write_residual(tmp_path).open("rb") as stream:
        upload = state.files.find(state.files.receive("a.json", stream))
        assert upload.path.exists()
    assert not upload.path.parent.parent.exists()
