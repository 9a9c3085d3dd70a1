import sys
from unittest import mock

from bssworkbench.gui import app


def test_on_windows_a_thread_that_waits_for_the_gil_sleeps(monkeypatch):
    """CPython there waits for a whole number of milliseconds, rounded down."""
    monkeypatch.setattr(app, "sys", mock.Mock(sys, platform="win32"))
    monkeypatch.setattr(app, "gc", mock.Mock())
    monkeypatch.setattr(app, "threadpool_limits", mock.Mock())
    app.tune_process()
    (seconds,) = app.sys.setswitchinterval.call_args.args
    assert int(seconds * 1e6) // 1_000 == 1
