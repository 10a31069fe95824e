"""Fixtures for the tests that drive the hexfit binary. The helpers are in support.py and graphs.py."""

import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(scope="session")
def shared():
    """The folder of large models and hardware data beside the checkout. Tests that ask for it skip without it."""
    from support import SHARED  # Only once its asserts are rewritten.

    if not (SHARED / "models").is_dir():
        pytest.skip("needs the models of ../shared")
    return SHARED
