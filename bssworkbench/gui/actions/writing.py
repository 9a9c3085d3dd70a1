"""Writing a lesson, and packing a course. While writing, what is set up belongs to the step on show."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject

from bssworkbench.base.errors import InputError
from bssworkbench.experiment.lessons.courses import COURSE_SUFFIX, course_in, pack
from bssworkbench.experiment.lessons.steps import WORDS, step_experiment
from bssworkbench.experiment.schema import Experiment, Step
from bssworkbench.figures.prose import as_markdown
from bssworkbench.gui import prompts
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.actions.exports import Exports
from bssworkbench.gui.actions.files import FileActions
from bssworkbench.gui.editors.fields import finish_typing
from bssworkbench.gui.model.document import Version
from bssworkbench.gui.setup_panel import USUAL_CONTROLS, possible_controls
from bssworkbench.gui.views.notes import Place
from bssworkbench.gui.workspace import Workspace


class LessonWriting(QObject):
    def __init__(
        self, context: WindowContext, workspace: Workspace, files: FileActions, exports: Exports
    ) -> None:
        super().__init__(context.window)
        self._context, self._session, self._workspace = context, context.session, workspace
        self._files, self._exports = files, exports
        self._card = card = workspace.writer
        self._views: tuple[str, ...] | None = None  # the user's choice, as last written down
        context.actions["write"].toggled.connect(self._show)
        context.actions["present"].toggled.connect(self._stop)
        context.handle(pack=self._pack)
        card.dismiss.clicked.connect(self._stop)
        card.save.clicked.connect(context.actions["save"].trigger)
        card.pack.clicked.connect(context.actions["pack"].trigger)
        card.edited.connect(self._write)
        card.steps.activated.connect(lambda number: self._rearrange(lambda _steps, _old: number))
        card.add.clicked.connect(self._add)
        card.remove.clicked.connect(lambda: self._rearrange(_remove))
        card.earlier.clicked.connect(lambda: self._rearrange(partial(_move, -1)))
        card.later.clicked.connect(lambda: self._rearrange(partial(_move, 1)))
        card.controls.menu().aboutToShow.connect(self._list_controls)
        workspace.setup.run_selected.connect(self._note_run)

    def refresh(self) -> None:
        session, action = self._session, self._context.actions["write"]
        version = session.document.current
        action.setEnabled(bool(version) and not (session.live_scene or self._workspace.setup.presenting))
        if session.live_scene:
            self._stop()
        if self._card.isHidden() or session.doing or version is None:
            return
        if (chosen := self._workspace.views.chosen) != self._views:
            self._views = chosen
            if chosen:
                self._write("views", chosen)
                return
        self._card.show_place(Place(version.whole, version.step))

    def _stop(self) -> None:
        self._context.actions["write"].setChecked(False)

    def _show(self, on: bool) -> None:
        self._workspace.show_writer(on)
        self._views = None
        if on:
            self.refresh()
            self._card.title.setFocus()
            return
        finish_typing()
        self._session.wait_for_edits()
        version = self._session.document.current
        if version and version.lesson and not self._session.live_scene:
            written = step_experiment(version.whole, version.step)
            if any(getattr(written, key) != getattr(version.experiment, key) for key in WORDS):
                self._rearrange(lambda _steps, number: number)  # so that the run has its title and controls
            else:
                self._session.rewrite(lambda latest: replace(latest, lesson=latest.whole), "set-up")

    def _write(self, key: str, value: Any) -> None:
        def written(version: Version) -> Version:
            return replace(version, lesson=_with_value(version.whole, version.step, key, value))

        self._session.rewrite(written, key)

    def _note_run(self, index: int) -> None:
        version, snapshot = self._session.document.current, self._session.snapshot
        if version and version.step and snapshot and not self._card.isHidden():
            self._write("show_run", snapshot.runs[index].config.label if index else "")

    def _add(self) -> None:
        self._rearrange(_add)
        self._card.title.setFocus()

    def _rearrange(self, change: Callable[[list[Step], int], int]) -> None:
        """`change` gets the steps to alter and the number on show, and returns the number to show next."""

        def rearranged(version: Version) -> Version:
            steps = list(version.whole.steps)
            number = change(steps, version.step)
            return version.at_step(number, version.whole.changed(steps=steps))

        finish_typing()
        self._session.open_step(rearranged)
        self._session.wait_for_edits()  # so that what is typed next goes to the right step
        self.refresh()

    def _list_controls(self) -> None:
        self._session.wait_for_edits()
        version, snapshot, menu = (
            self._session.document.current,
            self._session.snapshot,
            self._card.controls.menu(),
        )
        assert version and snapshot
        kept = step_experiment(version.whole, version.step).display.controls or USUAL_CONTROLS
        menu.clear()
        for group in possible_controls(snapshot.run.settings):
            menu.addSeparator()
            for key, label in group.items():
                toggled = tuple(each for each in kept if each != key) if key in kept else (*kept, key)
                action = menu.addAction(label.replace("&", "&&"), partial(self._write, "controls", toggled))
                action.setCheckable(True)
                action.setChecked(key in kept)

    def _pack(self) -> None:
        if not self._files.may_leave():  # what is packed is what is saved
            return
        context, version = self._context, self._session.document.current
        start = version.path.parent if version and version.path else context.preferences.folder
        if folder := prompts.ask_for_folder(context.window, "Pack this folder of lessons", start):
            try:
                course = course_in(folder)
            except InputError as error:
                context.banner.report(error)
                return
            title = f"Pack {len(course.lessons)} lesson{'s' * (len(course.lessons) > 1)} as"
            name = course.title + COURSE_SUFFIX
            self._exports.write_file(title, name, prompts.COURSES, partial(pack, course), None)


def _with_value(lesson: Experiment, number: int, key: str, value: Any) -> Experiment:
    """With one thing that the card edits changed, in a step or in the introduction."""
    if number:
        steps = list(lesson.steps)
        steps[number - 1] = steps[number - 1].changed(**{key: value})
        return lesson.changed(steps=steps)
    if key == "title":
        return lesson.changed(title=value)
    if key in ("views", "controls"):
        return lesson.changed(display=lesson.display.changed(**{key: value}))
    notes = dict(lesson.notes)
    if not notes.pop("markdown"):
        notes = {name: as_markdown(text) for name, text in notes.items()}
    return lesson.changed(notes=notes | {key: value})


def _add(steps: list[Step], number: int) -> int:
    steps.insert(
        number, steps[number - 1].changed(title="", text="", question="", answer="") if number else Step()
    )
    return number + 1


def _remove(steps: list[Step], number: int) -> int:
    del steps[number - 1 : number]
    return min(number, len(steps))


def _move(direction: int, steps: list[Step], number: int) -> int:
    if not (number and 1 <= number + direction <= len(steps)):
        return number
    steps.insert(number - 1 + direction, steps.pop(number - 1))
    return number + direction
