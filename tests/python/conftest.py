"""Fixtures for the tests that drive the hexfit binary. The helpers are in support.py and graphs.py."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(scope="session")
def shared():
    """The folder of large models and hardware data beside the checkout. Tests that ask for it skip without it."""
    folder = Path(os.environ.get("HEXFIT_SHARED", Path(__file__).resolve().parents[3] / "shared"))
    if not (folder / "models").is_dir():
        pytest.skip("needs the models of ../shared")
    return folder
