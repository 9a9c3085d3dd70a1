"""Writing a lesson, packing it, and presenting it with a clicker."""

import shutil

import av
import numpy as np
import pytest
import soundfile
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractSlider, QApplication, QComboBox, QLineEdit, QMessageBox, QWidget

from bssworkbench.api import load_experiment
from bssworkbench.evaluation.measures import measure
from bssworkbench.experiment.lessons.courses import course_in, pack
from bssworkbench.experiment.lessons.steps import step_experiment
from bssworkbench.gui.actions.recovery import abandoned_work, recovered
from tests.gui.user import LEFT, until

PLAIN = """format = 2
duration = 1.0
sources = [{kind = "voice", name = "french"}, {kind = "voice", name = "italian"}]
mixing = {kind = "matrix", values = [[1, 0.7], [0.4, 1]]}
algorithm = {name = "natural-gradient", passes = 1}
"""
STEPS = """
[[steps]]
question = "First?"
answer = "Alpha."
run = "by-hand"
[[steps]]
question = "Second?"
answer = "Beta."
run = "by-hand"
set = {step_size = 0.01}
"""
TITLE = "Mine <b>& yours</b>"
WRITTEN = [
    ("Decorrelate", "Is $E[y y^T] = I$ enough?", "**No.** <script>alert(1)</script>"),
    ("Rotate", "What is left to find?", "A rotation."),
    ("Adapt", "And sample by sample?", "Yes, slowly."),
]


def page(user):
    return user.window.workspace.notes.words.toPlainText()


def click_on(user, key=Qt.Key.Key_PageDown, times=1):
    """A clicker's button: a key, sent to whatever has the focus."""
    until(lambda: user.window.activateWindow() or user.window.isActiveWindow())
    for _ in range(times):
        QTest.keyClick(QApplication.focusWidget() or user.window, key)
    for _ in range(times):
        user.settle()


def write(user, box, text):
    user.click(box.viewport() if hasattr(box, "viewport") else box)
    QTest.keyClicks(box, text)
    user.settle()


def tick(user, button, text):
    """An entry in the menu of a button, which would block if it were clicked."""
    menu = button.menu()
    menu.popup(button.mapToGlobal(button.rect().center()))
    (action,) = [each for each in menu.actions() if each.text() == text]
    QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())
    user.settle()


@pytest.fixture
def week(tmp_path):
    """A folder of three lessons, of which the first has two steps."""
    (folder := tmp_path / "week").mkdir()
    for number, more in [(1, STEPS), (2, ""), (10, "")]:
        (folder / f"{number}.toml").write_text(f"title = 'Lesson {number}'\n{PLAIN}{more}")
    return folder


def write_and_pack(start, tmp_path):
    """Three steps on the lecturer's own audio. Returns the user, and the pack in another folder."""
    folder, elsewhere = tmp_path / "mine" / "Week 1", tmp_path / "elsewhere"
    folder.mkdir(parents=True)
    elsewhere.mkdir()
    soundfile.write(folder.parent / "own.wav", np.random.default_rng(0).laplace(0, 0.05, 16_000), 16_000)
    own = PLAIN.replace('kind = "voice", name = "italian"', 'kind = "file", path = "../own.wav"')
    (folder / "1.toml").write_text(own)
    user = start(folder / "1.toml")
    card, views = user.window.workspace.writer, user.window.workspace.views
    user.press("write")
    write(user, card.title, TITLE)
    write(user, card.text, "We hear $x = A s$.")
    for (title, question, answer), algorithm in zip(
        WRITTEN, ("pca", "fastica", "natural-gradient"), strict=True
    ):
        user.click(card.add)
        write(user, card.title, title)
        user.pick(user.setup.algorithm, algorithm)
        write(user, card.question, question)
        write(user, card.answer, answer)
        if algorithm == "fastica":
            user.pick(views.cards[0].choice, "output-scatter")
            user.settle()
            tick(user, card.controls, "Mixing")
    user.set("passes", "2")
    user.answer = QMessageBox.StandardButton.Yes  # the file was not written by the window
    user.click(card.save)
    user.files = [folder, elsewhere / "Week 1"]
    user.click(card.pack)
    user.settle()
    user.click(card.dismiss)
    user.settle()
    shutil.rmtree(folder.parent)
    return user, elsewhere / "Week 1.bsscourse"


def test_a_lesson_is_written_packed_opened_elsewhere_presented_with_page_down_and_published(
    start, tmp_path, request
):
    author, packed = write_and_pack(start, tmp_path)
    assert not author.window.session.document.current.modified
    author.window.shut_down()

    user = start(packed)
    user.click("present")
    user.settle()
    assert page(user).startswith(f"{TITLE}\nWe hear ") and user.run.scene.sources.labels[1] == "own"
    seen = []
    for title, question, answer in WRITTEN:
        said = answer.replace("**", "")
        click_on(user)
        until(lambda: "$" not in page(user))  # the maths is typeset
        assert title in page(user) and question[-7:] in page(user) and said not in page(user)
        assert user.run.position == 0
        click_on(user)
        until(lambda: user.snapshot.done and not user.snapshot.running)
        assert said in page(user)
        shown = (user.window.workspace.views.cards[0].name, user.setup.mixing.isVisible())
        seen.append((user.run.settings.algorithm.name, *shown, measure(user.run, "sir").mean() > 20))
    assert seen[:2] == [("pca", "crosstalk", False, False), ("fastica", "output-scatter", True, True)]
    assert (seen[2][0], user.run.position) == ("natural-gradient", 2 * 16_000)
    click_on(user)
    assert user.message == "This is the last lesson of “Week 1”." and not user.questions

    user.publish("video", tmp_path / "step.mp4")
    with av.open(tmp_path / "step.mp4") as video:  # of the step on show: two passes, and a second's hold
        assert [stream.type for stream in video.streams] == ["video", "audio"]
        assert video.streams.video[0].frames == 3 * 25
    user.publish("page", published := tmp_path / "lesson.html")
    assert published.stat().st_size < 10**7 and tmp_path.name not in published.read_text(encoding="utf-8")
    browser = request.getfixturevalue("browser")  # last, as it skips the test where there is none
    browser.open(published)
    assert browser.text.startswith(TITLE) and len(browser.all(".exhibit")) == 4
    for (title, _, answer), reveal in zip(WRITTEN, browser.all(".answer summary"), strict=True):
        assert title in browser.text and answer.replace("**", "") not in browser.text
        reveal.click()
        assert answer.replace("**", "") in browser.text
    assert browser.requests() == [published.as_uri()] and browser.errors() == []


def test_the_clicker_goes_through_answers_steps_and_the_users_own_folder_and_back(start, week):
    user = start(week)

    def walk(key, presses):
        words = ("Lesson 1\n", "Lesson 2", "Lesson 10", "First?", "Alpha.", "Second?", "Beta.")
        return [
            click_on(user, key) or [each for each in words if each in page(user)][-1] for _ in range(presses)
        ]

    assert walk(Qt.Key.Key_PageDown, 7) == [
        "First?",
        "Alpha.",
        "Second?",
        "Beta.",
        "Lesson 2",
        *["Lesson 10"] * 2,
    ]
    assert walk(Qt.Key.Key_PageUp, 4) == ["Lesson 2", "Second?", "First?", "Lesson 1\n"]
    click_on(user, times=4)  # faster than they open
    assert "Beta." in page(user)
    (week / "2.toml").write_text("format = 2\nbroken")
    user.press("next_preset")
    user.settle()
    assert "2.toml: not valid TOML" in user.message
    user.press("next_preset")
    user.settle()
    assert user.window.session.document.current.path == week / "10.toml"
    user.open_preset("first? alpha")
    assert user.window.session.document.current.path == week / "1.toml"


def test_the_clicker_changes_no_setting_whatever_has_the_focus(start, week):
    user = start(week / "1.toml")
    click_on(user)
    lesson, pace = load_experiment(week / "1.toml"), user.window.timeline.pace.currentData()
    focusable = [
        each
        for each in user.window.findChildren(QWidget)
        if each.isVisible() and each.isEnabled() and each.focusPolicy() & Qt.FocusPolicy.TabFocus
    ]
    assert all(
        any(isinstance(each, kind) for each in focusable) for kind in (QAbstractSlider, QComboBox, QLineEdit)
    )
    for widget in focusable:
        widget.setFocus()
        if isinstance(widget, QLineEdit):
            QTest.keyClicks(widget, "7")  # and not entered
        for key, revealed in ((Qt.Key.Key_PageDown, True), (Qt.Key.Key_PageUp, False)):
            QTest.keyClick(widget, key)
            until(lambda revealed=revealed: ("Alpha." in page(user)) == revealed, 10)
    user.settle()
    assert user.window.session.lesson == lesson and user.window.timeline.pace.currentData() == pace

    user.click("compare")
    dialog = user.window.dialogs.comparison
    until(lambda: dialog.activateWindow() or dialog.isActiveWindow())
    lists = [each for each in dialog.findChildren(QComboBox) if each.isVisible() and each.count() > 1]
    before = [each.currentIndex() for each in lists]
    for each in lists:
        each.setFocus()
        QTest.keyClick(each, Qt.Key.Key_PageDown)
    assert lists and [each.currentIndex() for each in lists] == before


def test_what_is_tried_out_in_class_is_left_unasked_but_not_lost_and_pins_end_with_their_lesson(start, week):
    user = start(week / "1.toml")
    user.click("present")
    click_on(user)
    user.set("step_size", "0.002")
    user.finish()
    user.click("pin")
    click_on(user, times=2)
    assert len(user.snapshot.pinned) == 1 and user.run.settings.algorithm.parameters.step_size == 0.01
    user.set("step_size", "0.003")
    click_on(user, times=2)
    assert "Lesson 2" in page(user) and not user.snapshot.pinned and not user.questions
    user.answer = QMessageBox.StandardButton.Cancel
    assert not user.window.files.may_discard() and "earlier changes to 1.toml" in user.questions[0]
    user.press("undo")
    user.settle()
    assert "Second?" in page(user) and user.run.settings.algorithm.parameters.step_size == 0.003


def test_steps_are_moved_removed_undone_and_recovered_and_writing_leaves_the_run_alone(start, week):
    user = start(week / "1.toml")
    card, session = user.window.workspace.writer, user.window.session
    user.press("write")
    user.pick(card.steps, "Step 2")
    user.settle()
    user.finish()
    run = user.run
    write(user, card.title, "Late")
    assert user.run is run and "Late" in page(user) and "Beta." in page(user)
    user.click(card.earlier)
    assert [step.question for step in session.lesson.steps] == ["Second?", "First?"]
    user.click(card.remove)
    assert [step.question for step in session.lesson.steps] == ["First?"]
    user.press("undo")
    user.settle()
    assert (card.title.text(), card.steps.currentIndex()) == ("Late", 1)
    user.answer = QMessageBox.StandardButton.Cancel
    user.click("present")
    user.press("next_preset")
    user.settle()
    assert user.questions == ["Save your changes to 1.toml?"]  # even in class, since it is writing
    lesson = session.lesson
    user.window.shut_down(keep_unsaved=True)
    assert recovered(abandoned_work()[0]).whole == lesson
    assert step_experiment(lesson, 1).algorithm.parameters.step_size == 0.01


def test_plain_notes_read_as_they_did_before_and_after_they_are_added_to(start, tmp_path):
    words = "Try y**3, x**2 and $a$ <b>here</b>"
    (tmp_path / "old.toml").write_text(PLAIN.replace("= 2", "= 1") + f"notes.to_try = '{words}'")
    user = start(tmp_path / "old.toml")
    assert words in page(user)
    user.press("write")
    write(user, user.window.workspace.writer.text, "*New*")
    assert words in page(user) and page(user).startswith("New\n")


def test_a_pack_is_dropped_and_a_damaged_one_leaves_the_lesson_open(start, week, tmp_path):
    pack(course_in(week), packed := tmp_path / "a.bsscourse")
    user = start(week / "10.toml")
    user.drop(packed)
    user.press("next_preset")
    user.settle()
    assert "Lesson 2" in page(user)
    packed.write_bytes(packed.read_bytes()[:-30])
    user.drop(packed)
    assert "a.bsscourse is damaged" in user.message and "Lesson 2" in page(user)
