import sys
import tempfile
from types import SimpleNamespace

import pytest

import bssworkbench
from bssworkbench import launcher


@pytest.fixture
def launch(monkeypatch, tmp_path):
    """Launches as pythonw.exe does, with `window` for the window. Gives the status and the message boxes."""

    def launch(window, *arguments):
        shown = []
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr(tempfile, "tempdir", str(tmp_path))
            patch.setattr(launcher, "_show", shown.append)
            patch.setitem(sys.modules, "bssworkbench.gui.app", window and SimpleNamespace(launch=window))
            patch.setattr(sys, "argv", ["bssworkbench-window", *arguments])
            patch.setattr(sys, "stdout", None)
            patch.setattr(sys, "stderr", None)
            launcher.main()
        return ended.value.code, shown

    return launch


def test_a_file_is_passed_on_and_a_warning_shows_no_box(launch):
    targets = []

    def window(target, _plugins):
        sys.stderr.write("a library's warning")
        targets.append(target)
        return 0

    assert (launch(window, "my take.wav"), targets) == ((0, []), ["my take.wav"])


def test_an_unexpected_error_is_shown_with_the_path_of_its_details(launch, tmp_path):
    status, [message] = launch(lambda *_: 1 / 0)
    assert status == 1 and "ZeroDivisionError" in message and str(next(tmp_path.iterdir())) in message


def test_it_says_so_when_qt_does_not_load(launch):
    status, [message] = launch(None)
    assert status == 1 and "the window cannot open" in message


def test_it_says_so_when_the_command_line_does_not_load(launch, monkeypatch):
    monkeypatch.delattr(bssworkbench, "cli", raising=False)
    monkeypatch.setitem(sys.modules, "bssworkbench.cli", None)
    status, [message] = launch(None)
    assert status == 1 and "bssworkbench.cli" in message
