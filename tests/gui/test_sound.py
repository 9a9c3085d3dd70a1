"""What really comes out of the loudspeaker, and goes into the microphones, through a loop-back device."""

import os

import numpy as np
import pytest
import soundfile

from bssworkbench.api import load_experiment
from bssworkbench.experiment.scene import build_scene
from bssworkbench.gui.preferences import home
from bssworkbench.io.audio import resample
from bssworkbench.metrics.bss_eval import bss_eval
from tests.gui.helpers import launched
from tests.gui.user import until
from tests.loopback import likeness


@pytest.fixture
def listen(loopback, start):
    """Opens the window once its loudspeaker and kernels are ready."""

    def opened(preset):
        user = start(preset)
        until(lambda: user.window.playback.ready and not user.window.preparation.compiling)
        return user

    return opened


def record(loopback, seconds, first=None):
    with loopback.recording() as tape:
        if first:
            first()
        until(lambda: tape.seconds > seconds)
    return resample(tape.samples, loopback.rate, 16_000)


def test_an_axis_dragged_onto_an_arm_is_heard_to_cancel_that_voice(loopback, listen):
    user = listen("lessons/02-pca-is-not-enough")
    plot = user.window.workspace.views.cards[0].plot
    until(lambda: plot.figure)
    user.click("loop")
    handle = plot.figure.handles[0]
    user.drag(plot.viewport(), plot.pixel_of(handle.x, handle.y).toPoint(), plot.pixel_of(3, 1.2).toPoint())
    until(lambda: user.lanes.columns[-1].lanes[1].label == "Output 2: source 2")
    voice = user.run.scene.truth.sources.samples[:, 1]
    assert any(likeness(record(loopback, 1), voice) > 0.9 for _ in range(8))  # a busy machine leaves gaps


def test_space_alone_plays_one_voice_emerging(loopback, listen):
    user = listen(None)
    heard = record(loopback, 5, lambda: user.press("run"))
    sources = user.run.scene.truth.sources.samples
    assert max(likeness(heard[2 * 16_000 :], source) for source in sources.T) > 0.9
    assert np.abs(heard).max() < 1


def test_clicking_a_lane_plays_it_and_switching_keeps_the_playhead(loopback, listen):
    user = listen(None)
    sources, x = user.run.scene.truth.sources.samples, user.run.scene.x
    assert likeness(record(loopback, 2, lambda: user.hear("source", 2)), sources[:, 2]) > 0.97
    before = user.window.playback.playhead()
    heard = record(loopback, 2, lambda: user.hear("mixture", 1))
    assert likeness(heard[8_000:], x[:, 1]) > 0.97
    assert user.window.playback.playhead() > before + 1.5
    user.hear("mixture", 1)
    assert not record(loopback, 1)[-4_000:].any()


def test_a_device_that_vanishes_mid_run_is_reported_and_the_run_goes_on(loopback, listen):
    user = listen("lessons/01-cocktail-party")
    user.click("run")
    until(lambda: user.snapshot.streaming and user.run.position > 8_000)
    loopback.unplug()
    until(lambda: user.message)
    assert "sound output stopped" in user.message
    position = user.run.position
    until(lambda: user.run.position > position + 8_000)
    loopback.plug_in()


def test_a_live_input_is_separated_with_the_loudspeaker_silent(loopback, listen):
    user = listen(None)
    scene = build_scene(load_experiment("lessons/02-pca-is-not-enough").changed(duration=30))
    with loopback.playing(resample(scene.x, 16_000, loopback.rate)):
        user.press("microphones")
        dialog = user.window.dialogs.microphones
        until(dialog.live.isEnabled)
        user.pick(dialog.algorithm, "natural-gradient")
        user.click(dialog.live)
        until(lambda: user.run.scene.live and user.run.position > 4 * 16_000)
        assert not record(loopback, 0.5).any()
        user.click("run")
        user.settle()
    assert bss_eval(scene.references, user.run.demixer.apply(scene.x)).sir.min() > 15
    assert user.setup.algorithm.findData("auxiva") < 0 <= user.setup.algorithm.findData("live")
    user.window.session.edit({"algorithm.name": "auxiva"})
    user.settle()
    assert "needs a whole recording" in user.message


@pytest.mark.parametrize("button", ["record_source", "record_take"])
def test_a_source_or_a_take_can_be_recorded(loopback, listen, button):
    user = listen("lessons/02-pca-is-not-enough")
    x = build_scene(user.run.settings.changed(duration=30)).x
    with loopback.playing(resample(x, 16_000, loopback.rate)):
        user.press("microphones")
        dialog = user.window.dialogs.microphones
        user.click(getattr(dialog, button))
        until(lambda: dialog.seconds_recorded > 1.5)
        user.click(getattr(dialog, button))
        until(lambda: user.run.settings.recording or len(user.run.settings.sources) == 3)
    settings = user.run.settings
    taken, _ = soundfile.read(
        settings.recording.files[0] if settings.recording else settings.sources[2].path, always_2d=True
    )
    assert taken.shape[1] == (2 if button == "record_take" else 1)
    assert likeness(taken[:, 0], x[:, 0]) > 0.9


def talking(loopback):
    x = build_scene(load_experiment("lessons/02-pca-is-not-enough").changed(duration=30)).x
    return loopback.playing(resample(x, 16_000, loopback.rate)), x


def test_a_live_export_is_in_order_and_a_lost_input_is_not_replayed(loopback, listen, tmp_path):
    user, (playing, x) = listen(None), talking(loopback)
    with playing:
        user.press("microphones")
        user.click(user.window.dialogs.microphones.live)
        until(lambda: user.run.scene.live and user.run.position > 10 * 16_000)
        user.files = [tmp_path]
        user.click("export")
        user.settle()
        assert "the last 8.0 s" in user.message
        assert likeness(soundfile.read(tmp_path / "mixture.wav")[0][:, 0], x[:, 0]) > 0.9
        loopback.unplug()
        until(lambda: "live input has stopped" in user.message and not user.snapshot.running)
    loopback.plug_in()
    user.banner.hide()
    position = user.run.position
    user.click("run")
    until(lambda: "File > Microphones" in user.message)
    assert user.run.position == position


def test_a_take_that_is_cut_short_says_so_and_is_kept(loopback, listen):
    user, (playing, _) = listen("lessons/02-pca-is-not-enough"), talking(loopback)
    with playing:
        user.press("microphones")
        dialog = user.window.dialogs.microphones
        user.click(dialog.record_source)
        until(lambda: dialog.seconds_recorded > 1.5)
        loopback.unplug()
        until(lambda: dialog.banner.buttons)
    loopback.plug_in()
    assert "The input stopped after" in dialog.banner.label.text()
    user.click(dialog.banner.buttons["Use it"])
    until(lambda: len(user.run.settings.sources) == 3)
    assert user.run.settings.sources[2].path.name == "voice-1.wav"  # a name that no export takes


@pytest.mark.parametrize(
    ("name", "code", "button"), [("SIGKILL", -9, "record_take"), ("SIGHUP", 129, "record_source")]
)
def test_a_take_survives_a_kill_and_is_offered_back(loopback, start, name, code, button):
    playing, x = talking(loopback)
    with playing:
        ended = launched(f"""
            import signal
            window.commands["microphones"].trigger()
            dialog = window.dialogs.microphones
            def go_on():
                if dialog.{button}.text() != "Stop":
                    dialog.{button}.click()
                elif dialog.seconds_recorded > 3:
                    os.kill(os.getpid(), signal.{name})
            QTimer(window, timeout=go_on).start(50)
        """)
    user = start("lessons/02-pca-is-not-enough")
    assert "was being recorded" in user.message
    assert (ended.returncode, ended.stderr) == (code, "")
    user.click(user.banner.buttons["Recover it"])
    until(lambda: user.run.settings.recording or len(user.run.settings.sources) == 3)
    settings = user.run.settings
    path = settings.recording.files[0] if settings.recording else settings.sources[2].path
    taken, _ = soundfile.read(path, always_2d=True)
    assert (path.name, taken.shape[1]) == (
        ("take-1.wav", 2) if button == "record_take" else ("voice-1.wav", 1)
    )
    assert len(taken) > 2 * 16_000
    assert likeness(taken[:, 0], x[:, 0]) > 0.9
    assert not start().message


def test_a_damaged_take_is_reported_and_another_can_be_discarded(start):
    folder = home() / "recordings"
    folder.mkdir()
    for token in "ab":
        leftover = folder / f"take.unfinished-{os.getpid()}-{token}.wav"
        leftover.write_bytes(b"RIFF" + bytes(999))
        os.utime(leftover, (1e9, 1e9))
    user = start()
    assert "1 more" in user.message
    user.click(user.banner.buttons["Discard it"])
    user.click(user.banner.buttons["Recover it"])
    user.settle()
    assert "take-1.wav" in user.message
    assert [path.name for path in folder.iterdir()] == ["take-1.wav"]


def test_a_take_that_cannot_be_written_stops_at_once(loopback, listen):
    (home() / "recordings").write_text("in the way")
    user = listen(None)
    user.press("microphones")
    dialog = user.window.dialogs.microphones
    user.click(dialog.record_take)
    until(lambda: dialog.banner.isVisible() and dialog.record_take.text() != "Stop", 20)
    assert "Cannot write" in dialog.banner.label.text()
