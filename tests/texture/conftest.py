import gc
import os

import pytest
from texture.fake_driver import FakeDriver


@pytest.fixture(autouse=True)
def fake(monkeypatch):
    """On the CPU device, the stand-in for what that lacks. On a GPU, None."""
    if os.environ.get("CUPOLA_DRIVER") != "cpu":
        yield None
        return
    fake = FakeDriver(monkeypatch)
    yield fake
    fake.shared.clear()
    if fake.live:
        gc.collect()
    assert not fake.live
