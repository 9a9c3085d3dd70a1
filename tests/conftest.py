import os
import shutil
import sys
from unittest import mock

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before numpy loads, as the command line does

from bssworkbench.algorithms.registry import ALGORITHMS, PLUGINS
from tests.browser import browser
from tests.loopback import loopback

__all__ = ["browser", "loopback"]

if sys.platform == "linux":
    os.environ["QT_QPA_PLATFORM"] = "xcb" if shutil.which("Xvfb") else "offscreen"


@pytest.fixture(autouse=True)
def own_registry():
    """What one test registers or loads, the next does not find."""
    with mock.patch.dict(ALGORITHMS), mock.patch.dict(PLUGINS):
        yield


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """No test reads or changes the user's own preferences."""
    monkeypatch.setenv("BSSWORKBENCH_HOME", str(tmp_path_factory.mktemp("home")))
