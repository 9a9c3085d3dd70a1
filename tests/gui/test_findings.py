"""A recording's page: what was found is shown, and can be overruled, undone and saved."""

import numpy as np
import pytest
import soundfile
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QLineEdit

from bssworkbench.preprocessing.clipping import ClippingFindings
from bssworkbench.preprocessing.clocks import ClockFindings
from bssworkbench.preprocessing.dropouts import DropoutFindings
from tests.gui.user import LEFT, until
from tests.io.signals import RATE, voices
from tests.preprocessing.scenes import delayed, faulty_recorders, recorded, room, saved


def texts(user):
    return [card.words.text() for card in user.setup.findings.cards if card.isVisible()]


def fields(user):
    return user.setup.findings.cards[0].findChildren(QLineEdit)


def numbers(user):
    return [float(field.text()) for field in fields(user)]


def buttons(user):
    cards = user.setup.findings.cards
    return [each for card in cards for each in card.findChildren(QAbstractButton) if each.isVisible()]


def click(user, text):
    user.click(next(button for button in buttons(user) if button.text() == text))
    user.settle()


def enter(user, index, text):
    user.type(fields(user)[index], text)
    user.settle()


def pick(user, choice, text):
    user.pick(choice, text)
    user.settle()


def undo(user):
    user.press("undo")
    user.settle()


def found(user, kind):
    return user.run.scene.recording.found(kind)


def timing(user):
    clock = found(user, ClockFindings).clocks[-1]
    return clock.start, clock.drift


def save_and_reopen(user, folder):
    user.files = [folder / "kept.toml"]
    user.press("save")
    user.settle()
    user.drop(*saved(folder / "other", room()))
    assert not texts(user)
    user.drop(folder / "kept.toml")


def test_a_clean_recording_shows_no_findings(start, tmp_path):
    user = start(*saved(tmp_path, room()))
    assert not user.setup.sections["findings"].isVisible()
    assert not any(user.setup.recording.region.stretches.values())
    assert not user.setup.parameters.rows


def test_a_recorders_timing_is_shown_overruled_undone_and_saved(user, tmp_path):
    a, b = room().T
    user.drop(*saved(tmp_path, a, recorded(b, 0.3, 80)))
    assert texts(user) == ["The recorder of b.wav was aligned with a.wav."]
    assert [button.text() for button in buttons(user)] == ["Ignore"]
    assert (np.abs(np.subtract(numbers(user), (0.3, 80))) < (0.002, 1)).all()
    np.testing.assert_allclose(user.setup.recording.region.stretches["unrecorded"], [(0, 0.3)], atol=0.002)
    estimate, drift = timing(user), fields(user)[1]
    enter(user, 0, "0,5")
    assert timing(user) == pytest.approx((0.5, estimate[1])) and fields(user)[1] is drift
    enter(user, 1, "9000")
    assert "drift" in user.message and timing(user) == pytest.approx((0.5, estimate[1]))
    undo(user)
    assert timing(user) == estimate
    click(user, "Ignore")
    assert timing(user) == (0, 0)
    save_and_reopen(user, tmp_path)
    assert timing(user) == (0, 0) and texts(user) == ["You set the timing of b.wav."]
    click(user, "Automatic")
    assert timing(user) == estimate and not user.run.settings.preprocessing.clocks.known


def test_a_late_leak_can_be_called_a_late_start_or_ignored(start, tmp_path):
    host, guest = voices(2, 8).T
    user = start(*saved(tmp_path, np.c_[host, guest + 0.3 * delayed(host, RATE // 4)]))
    assert texts(user) == ["The sound of channel 1 reaches channel 2 250 ms late, as in a call."]
    click(user, "It is a late start")
    assert not found(user, ClockFindings).late_leak and timing(user)[0] == pytest.approx(-0.25)
    click(user, "Ignore")
    assert timing(user) == (0, 0) and texts(user) == ["You set the timing of channel 2."]


def test_unrelated_files_are_named_as_text_and_take_a_start(user, tmp_path):
    paths = [tmp_path / "&amp; a.wav", tmp_path / "b.wav"]
    for path, voice in zip(paths, voices(2, 8).T, strict=True):
        soundfile.write(path, voice, RATE)
    user.drop(*paths)
    assert texts(user)[0].startswith("Nothing in common was found between &amp; a.wav and b.wav.")
    assert "&amp; a.wav" in user.window.workspace.notes.words.toPlainText()
    enter(user, 0, "1")
    assert timing(user) == (1, 0)


def test_unticking_a_channel_drops_what_was_stated_of_it(user, tmp_path):
    x = room(3)
    user.drop(*saved(tmp_path, x[:, :2], recorded(x[:, 2], 0.3)))
    click(user, "Ignore")
    pick(user, user.setup.found_sources.microphone, "Microphone 3")
    user.click(user.setup.recording.ticks[2])
    user.settle()
    assert user.run.scene.recording.used == (1, 2) and not user.message
    assert texts(user) == ["You chose channels 1, 2."]
    undo(user)
    assert user.run.settings.microphone == 3 and timing(user) == (0, 0)


def test_a_channel_that_was_left_out_is_used_anyway_and_given_back(start, tmp_path):
    x = room(3)
    user = start(*saved(tmp_path, np.c_[x.sum(axis=1), x, np.zeros(len(x))]))
    assert texts(user) == ["2 channels are left out:"]
    reasons = [row[0].text() for row in user.setup.findings.cards[0].rows]
    assert reasons == ["1 is a mix of 2, 3, 4", "5 is dead"]
    assert user.setup.recording.meters[0].text == "Mix of 2, 3, 4"
    click(user, "Use anyway")
    assert set(user.run.scene.recording.used) == {1, 2, 3, 4} and user.setup.recording.ticks[0].isChecked()
    click(user, "Automatic")
    assert user.run.scene.recording.used == (2, 3, 4)


def test_dead_stretches_are_drawn_edited_removed_and_saved(start, tmp_path):
    x = room(3)
    x[2 * RATE : 3 * RATE, 2] = x[5 * RATE : 11 * RATE // 2, 2] = 0
    user = start(*saved(tmp_path, x))
    region = user.setup.recording.region
    np.testing.assert_allclose(numbers(user), [2, 3, 5, 5.5], atol=0.03)

    def redness(seconds):
        colour = region.grab().toImage().pixelColor(round(region.x_of(seconds)), 6)
        return colour.red() - colour.blue()

    assert redness(2.5) > 20 > redness(4)
    enter(user, 1, "1")
    assert "must come after the start" in user.message
    enter(user, 1, "4.5")
    assert found(user, DropoutFindings).dead[0].end == 4.5 and redness(4) > 20
    click(user, "×")
    save_and_reopen(user, tmp_path)
    np.testing.assert_allclose(region.stretches["dead"], [(5, 5.5)], atol=0.03)
    click(user, "×")
    assert not found(user, DropoutFindings).dead and texts(user) == ["You set that no stretch is dead."]
    click(user, "Automatic")
    assert len(found(user, DropoutFindings).dead) == 2


def test_clipping_is_marked_where_it_is_and_can_be_left_alone(start, tmp_path):
    x = room()
    top = 1.01 * np.abs(x).max()
    x[3 * RATE : 4 * RATE] *= 4
    user = start(*saved(tmp_path, x.clip(-top, top)))
    marks = np.array(user.setup.recording.region.stretches["clipped"])
    assert "clipped in channels 1, 2" in texts(user)[0] and 2.99 < marks.min() < marks.max() < 4.01
    assert user.run.scene.peak > 1.1 * top
    click(user, "Do not repair")
    assert not found(user, ClippingFindings).levels and user.run.scene.peak < 1.01 * top
    click(user, "Automatic")
    assert user.run.scene.peak > 1.1 * top


def test_the_end_of_a_run_gives_the_verdict_and_the_sources_which_can_be_overruled(start, tmp_path):
    user = start(*saved(tmp_path, room()))
    page, notes = user.setup.found_sources, user.window.workspace.notes.words
    choices = page.count, page.microphone, page.movement
    assert page.count.currentText() == "auto: 2 found" and "found" not in page.movement.currentText()
    user.finish()
    until(lambda: user.window.status.label.text().startswith("Separated."))
    assert "Separated\n" in notes.toPlainText()
    assert page.movement.currentText() == "auto: no moves found"
    assert page.microphone.currentText().startswith("auto: microphone")
    assert "activity" in [card.name for card in user.window.workspace.views.cards]
    for choice, text in zip(choices, ("2", "Microphone 2", "Still"), strict=True):
        user.pick(choice, text)  # without waiting: no choice may undo another
    user.settle()
    assert "Separated" not in notes.toPlainText()
    save_and_reopen(user, tmp_path)
    user.finish()
    settings = user.run.settings
    assert (settings.recording.sources, settings.algorithm.parameters.movement) == (2, "still")
    assert user.run.demixer.microphones == (1, 1)
    for choice in choices:
        pick(user, choice, "auto")
    settings = user.run.settings
    assert (settings.recording.sources, settings.microphone, settings.algorithm.parameters.movement) == (
        None,
    ) * 3


def test_a_second_edit_before_the_recording_is_read_again_builds_on_the_first(user, tmp_path):
    user.drop(*saved(tmp_path, *faulty_recorders()))
    assert len(texts(user)) == 4
    QTest.mouseClick(user.setup.recording.ticks[3], LEFT)
    assert not any("b.wav" in text for text in texts(user))
    assert user.setup.found_sources.microphone.findText("Microphone 4", Qt.MatchFlag.MatchStartsWith) < 0
    QTest.mouseClick(next(button for button in buttons(user) if button.text() == "Do not repair"), LEFT)
    assert "Do not repair" not in [button.text() for button in buttons(user)]
    user.settle()
    assert user.run.scene.recording.used == (1, 2) and not found(user, ClippingFindings).levels


def test_a_failure_is_shown_with_its_cause_and_what_to_try(start, tmp_path):
    noises = np.random.default_rng(0).normal(0, 0.1, (3 * RATE, 2)) @ [[1, 0.6], [0.5, 1]]
    user = start(*saved(tmp_path, noises))
    user.finish()
    verdict, notes = user.run.verdict, user.window.workspace.notes.words.toPlainText()
    assert verdict.outcome != "separated"
    until(lambda: user.window.status.label.text() == verdict.sentence)  # after any news of the sound device
    assert verdict.cause and verdict.cause in notes and verdict.advice in notes


def test_every_count_can_be_given_even_if_it_is_too_high(user, tmp_path):
    user.drop(*saved(tmp_path, *faulty_recorders()))
    click(user, "Ignore")
    for count in range(1, 9):
        pick(user, user.setup.found_sources.count, str(count))
        assert user.run.settings.recording.sources == count, user.message
