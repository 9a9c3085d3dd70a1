"""Tries the installer in dist/, on Windows or Wine: python -m pytest -s tests/benchmarks/windows_installer.py

It installs for the present user, so it refuses to run where the workbench is installed already. The tests
are steps, in order. Pictures of the screen are left in dist/.
"""

import ctypes
import os
import subprocess
import time
import winreg
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from PIL import ImageGrab

DIST = Path(__file__).parents[2] / "dist"
LOCAL = Path(os.environ["LOCALAPPDATA"])
FOLDER = LOCAL / "Programs" / "BSS Workbench"
UNINSTALLER = FOLDER / "uninstall-bssworkbench.exe"
SHORTCUT = Path(os.environ["APPDATA"]) / "Microsoft/Windows/Start Menu/Programs/BSS Workbench.lnk"
KEY = r"Software\Microsoft\Windows\CurrentVersion\Uninstall\bssworkbench"
WM_CLOSE, MAX_PATH = 0x10, 260
user32 = ctypes.windll.user32

pytestmark = pytest.mark.timeout(1_200)


def call(*command, **options):
    return subprocess.run(command, stdin=subprocess.DEVNULL, **options)


def install():
    return call(max(DIST.glob("*-setup.exe"), key=os.path.getmtime), "/S").returncode


def until(condition):
    while not (found := condition()):
        time.sleep(0.5)
    return found


def running():
    return [each for each in psutil.process_iter(["exe"]) if str(FOLDER) in (each.info["exe"] or "")]


def photograph(name):
    time.sleep(5)
    ImageGrab.grab().save(DIST / name)


@pytest.fixture(scope="module", autouse=True)
def installed():
    assert not FOLDER.exists(), "uninstall the workbench first"
    assert install() == 0
    yield
    for process in running():
        process.kill()
    if UNINSTALLER.exists():
        call(UNINSTALLER, "/S")
        until(lambda: not UNINSTALLER.exists())
    with suppress(FileNotFoundError):
        (FOLDER / "python" / "my notes.txt").unlink()
        (FOLDER / "python").rmdir()
        FOLDER.rmdir()


@pytest.fixture(autouse=True)
def no_other_python(monkeypatch, tmp_path):
    """Only the system is on PATH, and PYTHONPATH holds a numpy that must not be used."""
    monkeypatch.setenv("PATH", str(Path(os.environ["SYSTEMROOT"]) / "system32"))
    (tmp_path / "numpy.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))


def test_the_command_line_works_and_paths_leave_room_for_a_long_user_name(tmp_path):
    python = FOLDER / "python" / "python.exe"
    call(python, "-I", "-c", "import bz2, ctypes, lzma, pyexpat, sqlite3, ssl, zlib", check=True)
    assert b"auxiva" in call(FOLDER / "bssworkbench.cmd", "list", "algorithms", capture_output=True).stdout
    call(python, "-I", Path(__file__).with_name("main_job.py"), cwd=tmp_path, check=True)
    for folder in (FOLDER, LOCAL / "bssworkbench" / "Cache"):
        longest = max(len(str(path)) for path in folder.rglob("*"))
        print(f"longest path in {folder}: {longest}")
        assert longest + 40 < MAX_PATH


def test_the_start_menu_opens_the_window_which_keeps_the_installer_out():
    os.startfile(SHORTCUT)
    window = until(lambda: user32.FindWindowW(None, "der-2001/fig-14 – BSS Workbench"))
    photograph("window.png")
    assert "pythonw.exe" in [process.name() for process in running()]
    assert install() == 2 and SHORTCUT.exists()
    user32.PostMessageW(window, WM_CLOSE, 0, 0)
    until(lambda: not running())


def test_a_launch_that_fails_says_why_in_a_message_box():
    (FOLDER / "python/Lib/site-packages/PySide6/Qt6Widgets.dll").unlink()
    os.startfile(SHORTCUT)
    box = until(lambda: user32.FindWindowW("#32770", "BSS Workbench"))  # the class of a system dialog
    photograph("failure.png")
    text = ctypes.create_unicode_buffer(2_000)
    user32.GetDlgItemTextW(box, 0xFFFF, text, len(text))
    user32.PostMessageW(box, WM_CLOSE, 0, 0)
    until(lambda: not running())
    assert "the window cannot open" in text.value


def test_installing_again_repairs_and_uninstalling_removes_only_what_was_installed():
    notes = FOLDER / "python" / "my notes.txt"
    notes.write_text("mine")
    assert install() == 0
    assert (FOLDER / "python/Lib/site-packages/PySide6/Qt6Widgets.dll").exists()
    assert call(FOLDER / "bssworkbench.cmd", "--version").returncode == 0  # which also leaves bytecode
    with winreg.OpenKey(winreg.HKEY_CURRENT_USER, KEY) as key:
        subprocess.run(winreg.QueryValueEx(key, "UninstallString")[0] + " /S", check=True)
    until(lambda: not UNINSTALLER.exists())
    assert list(FOLDER.rglob("*")) == [notes.parent, notes] and not SHORTCUT.exists()
    with pytest.raises(FileNotFoundError):
        winreg.OpenKey(winreg.HKEY_CURRENT_USER, KEY)
