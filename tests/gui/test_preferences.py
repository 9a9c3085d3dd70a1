"""Whatever the window remembers is safe to find damaged."""

import os
import random

import pytest
from PySide6.QtCore import QByteArray

from bssworkbench.gui.actions.recovery import abandoned_work
from bssworkbench.gui.preferences import Preferences, home
from tests.gui.helpers import launched
from tests.test_api import EXPERIMENT

DEFAULTS = {"geometry": QByteArray(), "columns": QByteArray(), "rows": QByteArray()}
DEFAULTS |= {"theme": "light", "loudspeaker": "", "recent": []}
DAMAGE = [b"oops", b"", b"1, 2", b"@Invalid()", b"@Size(1 2)", b"@ByteArray(\\x1)", b"@Rect(1 2 3 4), a\\0b"]
DAMAGE += [
    b'"\xff\xfe\x00',
    b"@Variant(\\0\\0\\0\\x2\\0\\0\\0\\x7)",
    b"@Variant(\\0\\0\\0\\x9\\x7f\\xff\\xff\\xff)",
]


def write_every_value(value):
    lines = [b"[General]", *(key.encode() + b"=" + value for key in DEFAULTS)]
    (home() / "preferences.ini").write_bytes(b"\n".join(lines))


def test_a_damaged_line_does_not_abort_the_launch():
    write_every_value(b"oops")
    ended = launched("print(window.workspace.banner.isVisible()); window.close()")
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "False\n", "")


@pytest.mark.parametrize("value", DAMAGE, ids=range(len(DAMAGE)))
def test_a_damaged_value_is_read_as_the_right_type_and_can_be_replaced(qapp, tmp_path, value):
    write_every_value(value)
    preferences = Preferences()
    for key, default in DEFAULTS.items():
        assert type(preferences.get(key, default)) is type(default)
    assert "\0" not in str(preferences.folder) and preferences.theme == "light"
    preferences.remember([tmp_path / "a, b.wav"])
    assert Preferences().recent[0] == [tmp_path / "a, b.wav"]


def test_a_layout_comes_back_whole_or_not_at_all(start):
    start().window.close()
    saved = {key: Preferences().get(key, QByteArray()) for key in ("geometry", "columns", "rows")}
    assert all(saved.values())
    whole, rng = (home() / "preferences.ini").read_bytes(), random.Random(0)
    for trial in range(300):
        damaged = bytearray(whole[: rng.randrange(1, len(whole))] if trial % 5 == 0 else whole)
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        (home() / "preferences.ini").write_bytes(damaged)
        for key, value in saved.items():
            assert Preferences().get(key, QByteArray()) in (value, QByteArray())


def test_any_name_is_remembered_and_two_windows_keep_each_others_changes(tmp_path):
    first, second, files = Preferences(), Preferences(), [tmp_path / "μ=100%41, b.wav", tmp_path / "c.wav"]
    first.set("loudspeaker", "Headset\r\n(Büro)")
    second.remember(files)
    assert (second.get("loudspeaker", ""), first.recent) == ("Headset\r\n(Büro)", [files])


def test_preferences_that_cannot_be_saved_last_as_long_as_the_window():
    (home() / "preferences.ini").mkdir()
    preferences = Preferences()
    preferences.set("loudspeaker", "HDMI")
    assert preferences.get("loudspeaker", "") == "HDMI"


def test_damaged_copies_of_unsaved_work_do_not_stop_the_window(start):
    folder = home() / "recovery"
    folder.mkdir()
    for name, content in {
        "b": b"",
        "c": b"\xff\xfe\x00",
        "d": b"# A copy of %00\n" + EXPERIMENT.encode(),
    }.items():
        (folder / f"{name}-000.toml").write_bytes(content)
    user = start()
    for _ in range(3):
        user.click(user.banner.buttons["Discard it"])
    assert not user.message and user.run.position == 0


def test_a_lock_emptied_by_a_power_cut_does_not_hide_unsaved_work(qapp):
    folder = home() / "recovery"
    folder.mkdir()
    (folder / "a-000.toml").write_text(EXPERIMENT)
    (folder / "a.lock").touch()
    os.utime(folder / "a.lock", (0, 1e9))
    assert abandoned_work() == [folder / "a-000.toml"]
