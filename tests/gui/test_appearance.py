import json

import pytest

from tests.gui.helpers import launched


@pytest.mark.parametrize(
    ("width", "height", "scale", "maximised"),
    [(1366, 768, 1, True), (1366, 768, 2, True), (1920, 1080, 2, True), (1920, 1080, 1, False)],
)
def test_the_first_window_fits_the_screen_with_its_frame(
    monkeypatch, tmp_path, width, height, scale, maximised
):
    """Unlike a bare Xvfb, Qt's offscreen platform gives windows a frame and can maximise them."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "screen.json").write_text(json.dumps({"screens": [{"width": width, "height": height}]}))
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen:configfile=screen.json")
    monkeypatch.setenv("QT_SCALE_FACTOR", str(scale))
    ended = launched("""
        room = window.screen().availableGeometry()
        print(room.width(), room.contains(window.frameGeometry()), window.isMaximized())
        window.close()
    """)
    assert ended.stdout.split() == [str(width // scale), "True", str(maximised)], ended.stderr
