"""Takes the manual's pictures from the real window: python -m pytest docs/tools/pictures.py [-k NAME]"""

from pathlib import Path

import pytest
import soundfile
from PIL import Image, ImageQt
from PySide6.QtCore import Qt

from bssworkbench.algorithms.catalogue import title
from bssworkbench.api import parse_experiment
from bssworkbench.experiment.scene import build_scene
from tests.gui.test_journeys import FOUR_MICROPHONES
from tests.gui.user import User, until, wait
from tests.loopback import loopback
from tests.preprocessing.scenes import recorded

__all__ = ["loopback"]
FOLDER = Path(__file__).parents[1] / "pictures"


def picture(widget, width):
    image = ImageQt.fromqpixmap(widget.grab()).convert("RGB")
    return image.resize((width, width * image.height // image.width), Image.Resampling.LANCZOS)


def save(widget, name, palette=True):
    """A palette makes the file smaller, but has too few colours for a surface or a spectrogram."""
    wait(0.5)
    image = picture(widget, 1366)
    if palette:
        image = image.quantize(255, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
    image.save(FOLDER / name, optimize=True)


@pytest.fixture
def user(qtbot, loopback, tmp_path, monkeypatch):
    monkeypatch.setenv("BSSWORKBENCH_HOME", str(tmp_path))
    user = User()
    user.window.commands["dark"].setChecked(False)
    yield user
    user.leave()


def test_window(user):
    user.finish()
    save(user.window, "window.png")


def test_adapting(user):
    window = user.window
    user.open_preset("talker moves")
    until(lambda: window.playback.ready and not window.preparation.compiling)
    until(lambda: "THE UPDATE RULE" in window.workspace.notes.words.toPlainText())
    user.click("run")
    frames = []
    for step in range(44):
        until(lambda step=step: user.run.position >= step * 6_000)
        frames.append(window.grab())
        if step == 18:
            user.drag_talker(1, (0.1, 0.2))
    user.click("run")
    small = [
        ImageQt.fromqpixmap(frame).convert("RGB").resize((900, 506), Image.Resampling.LANCZOS)
        for frame in frames
    ]
    palette = small[-1].quantize(96, dither=Image.Dither.NONE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in small)
    first.save(
        FOLDER / "adapting.gif", save_all=True, append_images=rest, duration=160, loop=0, optimize=True
    )


def test_presenting(user):
    user.open_preset("natural standard")
    user.click("present")
    user.window.resize(user.window.screen().size())  # there is no window manager to do it
    user.finish()
    save(user.window, "presenting.png", palette=False)


def test_comparison(user):
    user.open_preset("plain ICA")
    user.click("compare")
    view = user.window.dialogs.comparison
    view.resize(1366, 700)
    for name in ("fdica", "auxiva", "ilrma"):
        view.form.algorithms.findItems(title(name), Qt.MatchFlag.MatchExactly)[0].setCheckState(
            Qt.CheckState.Checked
        )
    user.pick(view.form.first.choice, "Duration")
    user.click(view.start)
    until(lambda: not view.running, 600)
    save(view, "comparison.png")
    view.close()


def test_recording(user, tmp_path):
    x = build_scene(parse_experiment(FOUR_MICROPHONES).changed(duration=20)).x
    phones = {
        tmp_path / "phone-1.wav": x[:, 0],
        tmp_path / "phone-2.wav": recorded(x[:, 3], late=1.2, ppm=60),
    }
    for path, signal in phones.items():
        soundfile.write(path, signal, 16_000, "FLOAT")
    user.drop(*phones)
    user.finish()
    user.window.workspace.signals.spectrograms.click()
    user.settle()
    save(user.window, "recording.png", palette=False)


def test_data(user):
    user.open_preset("blink")
    user.finish()
    user.window.workspace.signals.traces.ticked.emit((1,))
    user.settle()
    save(user.window, "data.png")


def test_photographs(user):
    user.open_preset("two pictures")
    user.run_until(12_000)
    picture(user.window, 1366).save(FOLDER / "pictures.jpg", quality=85)
