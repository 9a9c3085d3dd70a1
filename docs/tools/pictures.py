"""Takes the manual's pictures from the real window: python -m pytest docs/tools/pictures.py"""

from pathlib import Path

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


def save(widget, name, width=1366):
    wait(0.5)
    image = picture(widget, width).quantize(255, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
    image.save(FOLDER / name, optimize=True)


def test_take_the_pictures(qtbot, loopback, tmp_path, monkeypatch):
    monkeypatch.setenv("BSSWORKBENCH_HOME", str(tmp_path))
    user = User()
    window = user.window
    window.commands["dark"].setChecked(False)
    user.finish()
    save(window, "window.png")

    user.open_preset("talker moves")
    until(lambda: window.playback.ready and not window.preparation.compiling)
    user.click("run")
    frames = []
    for step in range(48):
        until(lambda step=step: user.run.position >= step * 6_000)
        frames.append(window.grab())
        if 20 <= step < 25:
            user.drag_talker(1, (-0.032, -0.02))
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

    user.open_preset("natural standard")
    user.click("present")
    window.resize(window.screen().size())  # there is no window manager to do it
    user.finish()
    save(window, "presenting.png")
    user.press("escape")
    window.resize(1366, 768)

    user.open_preset("plain ICA")
    user.click("compare")
    view = window.dialogs.comparison
    view.resize(1366, 700)
    for name in ("fdica", "auxiva", "ilrma"):
        view.form.algorithms.findItems(title(name), Qt.MatchFlag.MatchExactly)[0].setCheckState(
            Qt.CheckState.Checked
        )
    user.pick(view.form.first.choice, "Duration")
    user.click(view.start)
    until(lambda: not view.running)
    save(view, "comparison.png")
    view.close()

    x = build_scene(parse_experiment(FOUR_MICROPHONES).changed(duration=20)).x
    phones = {
        tmp_path / "phone-1.wav": x[:, 0],
        tmp_path / "phone-2.wav": recorded(x[:, 3], late=1.2, ppm=60),
    }
    for path, signal in phones.items():
        soundfile.write(path, signal, 16_000, "FLOAT")
    user.drop(*phones)
    user.finish()
    window.workspace.signals.spectrograms.click()
    save(window, "recording.png")
    user.leave()


def test_take_the_picture_of_data(qtbot, loopback, tmp_path, monkeypatch):
    monkeypatch.setenv("BSSWORKBENCH_HOME", str(tmp_path))
    user = User("lessons/17-eye-blink")
    user.window.commands["dark"].setChecked(False)
    user.finish()
    user.window.workspace.signals.traces.ticked.emit((1,))
    user.settle()
    save(user.window, "data.png")
    user.open_preset("two pictures")
    user.run_until(12_000)
    picture(user.window, 1366).save(FOLDER / "pictures.jpg", quality=85)
    user.leave()
