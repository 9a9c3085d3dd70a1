"""Nothing brings the window down."""

import pytest
from PySide6.QtGui import QGuiApplication

from bssworkbench.api import load_experiment
from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run.transport import LaneKey
from bssworkbench.figures.registry import VIEWS
from tests.gui.helpers import launched
from tests.gui.monkey import Monkey
from tests.gui.user import until


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("song.wav", b"not audio at all", "song.wav"),
        (
            "typo.toml",
            b'format = 1\nalgorithm = {name = "auxiva", iteratons = 3}',
            "did you mean 'iterations'",
        ),
        ("future.toml", b"format = 99", "newer"),
    ],
)
def test_a_bad_file_is_named_and_the_last_experiment_stays(user, tmp_path, name, content, cause):
    user.run_until(2_000)
    position = user.run.position
    (tmp_path / name).write_bytes(content)
    user.drop(tmp_path / name)
    assert cause in user.message
    assert (user.window.session.document.current.preset, user.run.position) == ("der-2001/fig-14", position)


def test_a_bad_file_at_launch_leaves_a_working_window(start, tmp_path):
    user = start(tmp_path / "gone.toml")
    assert "gone.toml: no such file" in user.message
    assert len(user.run.settings.sources) == 4


def test_tick_labels_are_never_rescaled(start):
    user = start("lessons/01-cocktail-party")
    user.press("dark")
    user.finish()
    assert user.window.workspace.views.cards[0].plot.getAxis("left").autoSIPrefixScale == 1


def test_markup_in_a_file_stays_text(user, tmp_path):
    markup = "<img src=x><b>bold</b>"
    (tmp_path / "odd.toml").write_text(f"""
        format = 1
        title = "{markup}"
        notes.shows = "{markup}"
        sources = [{{kind = "signal", name = "uniform"}}, {{kind = "signal", name = "sine"}}]
        mixing.kind = "matrix"
        algorithm.name = "jade"
        runs = [{{label = "{markup}"}}, {{label = "plain"}}]
        claims = [{{paper = "{markup}", measure = "sir", at_least = 1, unit = "{markup}"}}]
    """)
    user.drop(tmp_path / "odd.toml")
    user.finish()
    notes = user.window.workspace.notes
    assert notes.words.toPlainText().count(markup) == 2
    assert notes.numbers.toPlainText().count(markup) == 3


def test_an_unexpected_error_in_a_worker_is_shown_and_survived(user, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(Run, "_step", lambda *_: 1 / 0)
        user.click("run")
        until(lambda: user.message)
    user.click(user.banner.buttons["Copy details"])
    assert "ZeroDivisionError" in QGuiApplication.clipboard().text()
    user.banner.details = ""
    user.finish()
    assert user.run.status == "finished"


def test_every_view_can_be_chosen_for_every_kind_of_run(user):
    seen = set()
    for name, changes in {
        "02-pca-is-not-enough": {},
        "09-moving-talker": {},
        "06-ica-in-a-room": {"algorithm": "wpe", "duration": 2},
        "10-false-maxima": {},
        "12-two-recorders": {"duration": 4},
        "16-foetal-heartbeat": {},
        "18-images": {},
    }.items():
        user.window.files.open_experiment(load_experiment(f"lessons/{name}").with_changes(changes))
        user.settle()
        assert not user.message, name
        user.click("step")
        card = user.window.workspace.views.cards[0]
        offered = {card.choice.itemData(index) for index in range(card.choice.count())} - {None}
        for view in offered - seen if user.run.scene.is_sound else offered:
            user.pick(card.choice, view)
            user.settle()
            until(lambda card=card: card.content)
            seen.add(card.name)
    assert seen == set(VIEWS)


def test_the_theme_and_layout_are_remembered_and_can_be_reset(start):
    first = start()
    usual = first.setup.width()
    first.press("dark")
    first.setup.parentWidget().moveSplitter(usual + 120, 1)
    first.window.close()
    second = start()
    assert second.window.palette().window().color().lightness() < 80
    assert second.setup.width() > usual + 80
    second.window.commands["reset_layout"].trigger()
    assert abs(second.setup.width() - usual) < 30


def test_without_a_device_the_window_says_what_to_do(loopback, start):
    loopback.unplug()
    user = start()
    user.hear("mixture", 0)
    until(lambda: user.message)
    assert "connect" in user.message
    user.run_until(4_000)
    loopback.plug_in()
    user.hear("source", 1)
    until(lambda: user.window.playback.sounding)
    assert user.window.playback.chosen == LaneKey("source", 1)


def test_closing_mid_run_exits_cleanly_even_after_an_error_in_a_slot():
    ended = launched("""
        window.commands["run"].trigger()
        def close_when_running():
            if window.session.snapshot.running and window.session.snapshot.run.position:
                print(window.workspace.banner.label.text())
                window.close()
        window.session.ticked.connect(close_when_running)
        raise RuntimeError("in a slot")
    """)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert "RuntimeError: in a slot" in ended.stdout


@pytest.mark.parametrize("seed", [1, 2])
def test_random_use_breaks_nothing(user, tmp_path, seed):
    monkey = Monkey(user, seed, tmp_path)
    for _ in range(150):
        monkey.act()
    monkey.look()
    monkey.close_mid_run()


def test_a_hop_that_would_take_gigabytes_is_refused_and_the_run_stays(start):
    user = start("lessons/07-permutation")
    user.click(user.setup.parameters.advanced.heading)
    user.set("hop", "2")
    assert "hop: should be 160 to 2560" in user.message
    assert user.run.settings.algorithm.parameters.hop is None
