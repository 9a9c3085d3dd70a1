from unittest import mock

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QInputDialog
from scipy.io import savemat

import bssworkbench
from tests.gui.user import LEFT, until


def traces(user):
    return user.window.workspace.signals.traces


def click(user, number, tick=False):
    view = traces(user)
    until(lambda: len(view.columns) == 2)
    rect = next(
        r for _, lane, r in view.lane_rects() if (lane.key.column, lane.key.index + 1) == ("output", number)
    )
    QTest.mouseClick(view, LEFT, pos=(view.tick_rect(rect) if tick else rect).center())
    user.settle()


def test_a_blink_is_examined_ticked_undone_saved_and_exported(start, tmp_path):
    user = start("lessons/17-eye-blink")
    user.finish()
    assert not user.lanes.isVisible() and not user.setup.sections["found_sources"].isVisible()
    click(user, 2)
    weights, spectrum = (card.content for card in user.window.workspace.views.cards[:2])
    assert max(weights.data.series, key=lambda bar: bar.y[0]).label in ("O1", "O2")
    alpha = spectrum.series[1]
    assert alpha.x[alpha.y.argmax()] == pytest.approx(10, abs=1)
    assert not user.window.playback.chosen

    position = user.run.position
    click(user, 1, tick=True)
    assert (user.run.removed, user.run.position) == ((1,), position)
    fp1 = traces(user).columns[0].lanes[0]
    assert (fp1.label, fp1.remark[-2:]) == ("Fp1", "uV")
    assert fp1.signal.std() < 0.3 * fp1.original.signal.std()
    for command, removed in (("undo", ()), ("redo", (1,))):
        user.press(command)
        user.settle()
        assert (traces(user).removed, user.run.position) == (removed, position)

    user.files += [tmp_path / "blink.toml", tmp_path / "out"]
    user.press("save")
    user.click("export")
    user.settle()
    exported = bssworkbench.read_data(tmp_path / "out/cleaned.edf").x
    np.testing.assert_allclose(
        exported, bssworkbench.run(tmp_path / "blink.toml").runs[0].cleaned(), atol=0.01
    )
    assert np.std(exported[:, 0] - fp1.signal) < 0.01

    user.setup.sections["preprocessing"].set_open(True)
    user.type(user.setup.preprocessing.forms["filters"].rows["highpass"].control, "1")
    user.settle()
    assert (user.run.removed, user.run.position) == ((), 0)  # the numbers would mean other components


def test_the_window_asks_for_what_a_file_leaves_open_and_scrolls_through_many_channels(user, tmp_path):
    x = np.random.default_rng(0).laplace(size=(40, 1_000)) ** 3
    savemat(tmp_path / "a.mat", {"S": x[:3], "X": x})
    user.drop(tmp_path / "a.mat")
    with mock.patch.object(QInputDialog, "getItem", return_value=("X", True)):
        user.click(user.banner.buttons["Choose one…"])
        user.settle()
    for typed in ("fast", "512,5 Hz"):
        with mock.patch.object(QInputDialog, "getText", return_value=(typed, True)):
            user.click(user.banner.buttons["Enter the sample rate…"])
            user.settle()
    assert (user.run.scene.exact_rate, user.run.scene.x.shape) == (512.5, (1_000, 40))

    channels = user.setup.recording.channel_list
    channels.setCurrentRow(1)
    QTest.keyClick(channels, Qt.Key.Key_Return)
    user.settle()
    user.finish()
    view = traces(user)
    assert [lane.label for lane in view.columns[0].lanes[:2]] == ["Channel 1", "Channel 3"]
    assert view.seconds_shown == (0, 1_000 / 512.5)
    for key in [Qt.Key.Key_Down] * 45 + [Qt.Key.Key_Return]:
        QTest.keyClick(view, key)
    user.settle()
    assert (user.snapshot.component, user.run.removed) == (38, (39,))
    assert [lane.label for _, lane, _ in view.lane_rects()][-1] == "39"

    user.open_preset("cocktail")
    assert user.lanes.isVisible() and not view.isVisible()
