from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """The folder of public models and buffer lists, which lies beside the checkout when it is present."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data folder is absent")
    return folder
