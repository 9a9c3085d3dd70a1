"""What the lecturer, the student and the researcher each do, from start to finish."""

import csv

import numpy as np
import pytest
import soundfile
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

import bssworkbench
from bssworkbench.algorithms.catalogue import title
from bssworkbench.api import parse_experiment
from bssworkbench.evaluation.measures import measure
from bssworkbench.experiment.scene import build_scene
from bssworkbench.figures.comparison import main_figure, quality_against_time
from bssworkbench.figures.render import as_csv
from bssworkbench.metrics.bss_eval import bss_eval
from tests.algorithms.dereverberation.rooms import reverberant, sdr
from tests.gui.user import LEFT, until

FOUR_MICROPHONES = """
format = 1
duration = 8
noise = true
noise_db = -50
sources = [{ kind = "voice", name = "french" }, { kind = "voice", name = "librivox" }]
algorithm = { name = "auto" }
[mixing]
kind = "room"
rt60 = 0.2
microphones = [[2.9, 1.9, 1.2], [2.96, 1.9, 1.2], [3.02, 1.9, 1.2], [3.08, 1.9, 1.2]]
"""


def test_a_lecturer_gives_a_lesson_in_presentation_mode(user):
    plain = user.setup.font().pointSizeF()
    user.open_preset("talker moves")
    user.click("present")
    user.settle()
    assert user.window.isFullScreen() and not user.window.menuBar().isVisible()
    assert user.setup.font().pointSizeF() >= 1.35 * plain
    assert not user.setup.sources.isVisible() and not user.setup.algorithm.isVisible()
    assert [f"algorithm.{name}" for name in user.setup.parameters.rows] == list(
        user.run.settings.display.controls
    )
    assert "walks away" in user.window.workspace.notes.words.toPlainText()

    user.pick(user.window.timeline.pace, "16×")

    def step(seconds):
        """A step is a second at this pace. A run would stop later on a busier machine."""
        for _ in range(seconds):
            user.press("step")
            user.settle()

    step(8)
    learnt = measure(user.run, "sir").mean()
    user.drag_talker(1, (0.12, 0.2))
    user.settle()
    step(1)  # in which they walk there
    disturbed = measure(user.run, "sir").min()
    step(10)
    assert learnt > disturbed + 5
    assert measure(user.run, "sir").min() > disturbed + 5

    user.press("next_preset")
    user.settle()
    assert user.window.session.document.current.preset.startswith("lessons/10")
    user.press("escape")
    user.settle()
    assert user.setup.font().pointSizeF() == plain and user.setup.sources.isVisible()


def test_a_student_compares_four_algorithms_over_ten_seeds(start, tmp_path):
    user = start("lessons/02-pca-is-not-enough")
    user.click("compare")
    view = user.window.dialogs.comparison
    ticks = view.form.algorithms
    for name in ("natural-gradient", "fastica", "jade"):
        (item,) = ticks.findItems(title(name), Qt.MatchFlag.MatchExactly)
        QTest.mouseClick(ticks.viewport(), LEFT, pos=ticks.visualItemRect(item).center())
    user.type(view.form.seeds, "10")
    user.click(view.start)
    until(lambda: not view.running)
    assert len(view.comparison.outcomes) == 40

    table, header = view.results.table, view.results.table.horizontalHeader()
    QTest.mouseClick(header.viewport(), LEFT, pos=QPoint(header.sectionViewportPosition(1) + 20, 8))
    assert (table.item(0, 0).text(), table.item(0, 5).text()) == ("pca", "10")
    assert [table.item(row, 5).text() for row in (1, 2, 3)] == ["0"] * 3

    for name, opening in {"a.png": b"\x89PNG", "a.svg": b"<?xml", "a.pdf": b"%PDF", "a.csv": b"\xef"}.items():
        user.files = [tmp_path / name]
        view.curves.export.trigger()
        user.settle()
        assert (tmp_path / name).read_bytes().startswith(opening)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert {"PCA", "JADE", "FastICA, quartiles, upper"} <= {row["Series"] for row in csv.DictReader(file)}

    user.files = [tmp_path / "race.toml"]
    user.click(view.save)
    user.settle()
    again = bssworkbench.run(tmp_path / "race.toml").comparison
    assert [each.gain for each in again.outcomes] == [each.gain for each in view.comparison.outcomes]

    cell = table.item(3, 7)
    expected = view.comparison.outcome_at(table.item(3, 0).text(), 7)
    QTest.mouseClick(table.viewport(), LEFT, pos=table.visualItemRect(cell).center())
    QTest.mouseDClick(table.viewport(), LEFT, pos=table.visualItemRect(cell).center())
    user.settle()
    user.finish()
    assert (user.run.settings.seed, measure(user.run, "sdr-gain").mean()) == (1, expected.gain)


def test_a_comparison_can_sweep_a_parameter_and_be_cancelled(start):
    user = start("lessons/01-cocktail-party")
    user.click("compare")
    view = user.window.dialogs.comparison
    user.pick(view.form.first.choice, "Step size")
    user.type(view.form.seeds, "300")
    user.click(view.start)
    until(lambda: view.comparison and len(view.comparison.groups()) == 5)
    user.click(view.start)
    until(lambda: not view.running)
    assert len(view.comparison.outcomes) < 1500
    assert f"Cancelled after {len(view.comparison.outcomes)} of 1500 runs" in view.banner.label.text()
    cut = view.comparison
    for content in (cut.table(), main_figure(cut), quality_against_time(cut)):
        assert f"partial: {len(cut.outcomes)} of 1500 runs" in as_csv(content)
    assert next(iter(view.comparison.groups())) == "natural-gradient, step size 1e-05"


def test_results_outlast_a_change_and_a_saved_comparison_opens_as_it_was_saved(start, tmp_path):
    user = start("lessons/02-pca-is-not-enough")
    user.click("compare")
    view = user.window.dialogs.comparison
    user.type(view.form.seeds, "2")
    user.files = [tmp_path / "race.toml"]
    user.click(view.save)
    user.settle()
    for seeds in ("1", "300"):  # one that has ended, and one under way
        user.type(view.form.seeds, seeds)
        user.click(view.start)
        until(lambda: view.comparison)
        user.drop(tmp_path / "race.toml")
        until(lambda: not view.running)
        assert len(view.comparison.outcomes) == 2
    view.close()
    user.pick(user.setup.algorithm, "jade")
    user.click("compare")
    assert view.form.ticked() == ["jade"] and len(view.comparison.outcomes) == 2
    assert "from before your changes" in view.banner.label.text()


def test_a_researcher_separates_two_talkers_from_four_channels(user, tmp_path):
    scene = build_scene(parse_experiment(FOUR_MICROPHONES))
    soundfile.write(tmp_path / "Meeting.WAV", scene.x, 16_000, "PCM_24", format="WAV")
    user.drop(tmp_path / "Meeting.WAV")
    assert user.run.settings.algorithm.name == "auto"
    assert "sir" not in [card.name for card in user.window.workspace.views.cards]
    user.pick(user.setup.found_sources.count, "2")
    user.settle()
    user.click("run")
    until(lambda: user.snapshot.done)
    user.settle()
    assert user.run.explanation in user.window.workspace.notes.words.toPlainText()

    user.files = [tmp_path / "out"]
    user.click("export")
    user.settle()
    assert "Exported" in user.message
    sources = np.stack([soundfile.read(tmp_path / "out" / f"source-{k}.wav")[0] for k in (1, 2)], axis=1)
    assert not (tmp_path / "out" / "source-3.wav").exists()
    assert bss_eval(scene.references, sources).sdr.min() > 10

    user.files = [tmp_path / "out" / "demixer.mat", tmp_path / "Meeting.WAV", tmp_path / "again"]
    user.window.commands["apply"].trigger()
    user.settle()
    np.testing.assert_allclose(
        soundfile.read(tmp_path / "again" / "source-1.wav")[0], sources[:, 0], atol=1e-5
    )


def test_a_listener_removes_the_reverberation_and_steps_through_it(user, tmp_path):
    x = reverberant(3, 2)
    soundfile.write(tmp_path / "hall.wav", x, 16_000, "FLOAT")
    user.drop(tmp_path / "hall.wav")
    user.finish()
    plain = sdr(user.run.outputs, 2)
    user.click(user.setup.dereverberation.rows["dereverberate"].control)
    user.settle()
    user.finish()
    assert sdr(user.run.outputs, 2) > plain + 3
    assert "WPE" in user.window.workspace.notes.words.toPlainText()
    user.click("reset")
    user.settle()
    user.click("step")
    until(lambda: user.run.position == 1)
    assert measure(user.run, "prediction-error")[0] < -1
    assert sdr(user.run.outputs, 2) > sdr(x, 2)


@pytest.mark.parametrize("copies", [1, 2])
def test_a_mono_file_opens_for_dereverberation(user, tmp_path, copies):
    x = reverberant(1)
    soundfile.write(tmp_path / "memo.wav", np.tile(x, copies), 16_000, "FLOAT")
    user.drop(tmp_path / "memo.wav")
    assert not user.message and user.run.settings.algorithm.name == "wpe"
    user.finish()
    assert sdr(user.run.outputs) > sdr(x) + 3
    assert "The recording is mono" in user.window.workspace.notes.words.toPlainText()
