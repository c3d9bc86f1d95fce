import pytest

from workbench.dashboard.session.server_state import ServerState


@pytest.fixture
def state(tmp_path):
    (tmp_path / "uploads").mkdir()
    state = ServerState(tmp_path / "uploads")
    yield state
    state.jobs.forget()
