import os
import sys

import pytest

from tests.loopback import loopback

__all__ = ["loopback"]

if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """No test reads or changes the user's own preferences."""
    monkeypatch.setenv("BSSWORKBENCH_HOME", str(tmp_path_factory.mktemp("home")))
