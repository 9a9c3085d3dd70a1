"""Opening and saving experiments, and asking before any is lost."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMenu

from bssworkbench.base.errors import InputError, MissingFileError, MissingSettingError, WorkbenchError
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.base.locations import by_name
from bssworkbench.experiment.files import experiment_text, relocated, save_experiment
from bssworkbench.experiment.lessons.courses import Course
from bssworkbench.experiment.schema import Experiment
from bssworkbench.gui import prompts
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.actions.recovery import Recovery, RecoveryOffer
from bssworkbench.gui.editors.fields import finish_typing
from bssworkbench.gui.model.document import Version
from bssworkbench.gui.model.opening import lesson_of
from bssworkbench.gui.prompts import Buttons, ask
from bssworkbench.io.pictures import are_pictures
from bssworkbench.mixing.matrix_text import parse_number


class FileActions(QObject):
    code_chosen = Signal(object, bool)  # Python files, and whether they were dropped
    pictures_dropped = Signal(object)  # on an experiment that mixes pictures

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context.window)
        self._window, self._session, self._banner = context.window, context.session, context.banner
        self._status, self._preferences = context.status, context.preferences
        self._recovery = Recovery(self, self._unsaved)
        self.recovery_offer = RecoveryOffer(context, self.may_leave)
        self.recent = QMenu("Open &recent", context.window)
        self.recent.aboutToShow.connect(self._list_recent)
        context.handle(open=self._choose, save=self.save, save_as=partial(self.save, ask_name=True))
        context.session.changed.connect(self._note_change)
        context.session.opened.connect(self._note_opening)
        context.session.file_missing.connect(self._offer_to_locate)
        context.session.setting_missing.connect(self._offer_to_state)

    def open(self, paths: list[Path], dropped: bool = False) -> None:
        """Several files are one microphone each, in the order of their names."""
        if code := [path for path in paths if path.suffix.lower() == ".py"]:
            self.code_chosen.emit(by_name(code), dropped)
            paths = [path for path in paths if path not in code]
        if are_pictures(paths):
            self._open_pictures(by_name(paths), dropped)
        elif paths and self.may_leave():
            self._session.open_files(by_name(paths))

    def _open_pictures(self, paths: list[Path], dropped: bool) -> None:
        """They are taken for sources, since nothing in a file says that it is a mixture."""

        def separate() -> None:
            if self.may_leave():
                self._session.open_files(paths, mixed=True)

        experiment = self._session.experiment
        mixes_pictures = experiment and experiment.sources and experiment.has_pictures
        if dropped and mixes_pictures and len(paths) <= MAX_SOURCES:
            self.pictures_dropped.emit(paths)
        elif self.may_leave():
            self._session.open_files(paths)
        else:
            return
        if len(paths) > 1:
            offer = {"They are mixed already": separate}
            self._banner.say("These pictures are now the sources.", offer, trouble=False)

    def open_preset(self, name: str) -> None:
        if self.may_leave():
            self._session.open_preset(name)

    def open_lesson(self, course: Course, index: int) -> None:
        if self.may_leave():
            self._session.open_with(partial(lesson_of, course, index))

    def open_experiment(self, experiment: Experiment) -> None:
        if self.may_leave():
            self._session.open_version(Version.as_opened(experiment))

    def _choose(self) -> None:
        pattern = prompts.RECORDINGS_AND_EXPERIMENTS
        self.open(prompts.choose_files(self._window, "Open", pattern, folder=self._preferences.folder))

    def _list_recent(self) -> None:
        self.recent.clear()
        for paths in self._preferences.recent:
            text = ", ".join(path.name for path in paths)[:80].replace("&", "&&")
            self.recent.addAction(text, partial(self.open, paths))
        if self.recent.isEmpty():
            self.recent.addAction("Nothing yet").setEnabled(False)

    def _note_opening(self) -> None:
        version, left = self._session.document.current, self._session.document.neighbour(-1)
        assert version
        recording = version.experiment.recording
        own = version.path or (version.course and version.course.packed_as)
        if paths := [own] if own else list(recording.files if recording and not version.preset else []):
            self._preferences.remember(paths)
        if left and left.modified and (version.unasked or left.opening is not version.opening):
            self._status.announce(f"Undo brings back your changes to {left.name}.")

    def _note_change(self) -> None:
        if version := self._session.document.current:
            self._window.setWindowTitle(f"{version.name}{' •' * version.modified} – BSS Workbench")
            self._recovery.note_change()

    def _unsaved(self) -> list[Version]:
        """All the work that closing would ask about, newest last."""
        session = self._session
        work = session.document.left_unsaved()
        version, experiment = session.document.current, session.experiment
        if version and experiment and version.modified and not session.live_scene:
            work.append(replace(version, experiment=experiment))
        return work

    def save(self, ask_name: bool = False) -> bool:
        self._session.wait_for_edits()
        version, experiment = self._session.document.current, self._session.lesson
        assert version and experiment
        path = version.path
        if ask_name or path is None or not self._may_replace(path, version.saved):
            suggested = path or self._preferences.folder / (version.file or Path("experiment.toml")).name
            path = prompts.ask_for_name(self._window, "Save experiment", suggested, prompts.EXPERIMENTS)
        if path is None:
            return False
        try:
            save_experiment(experiment, path)
        except WorkbenchError as error:
            self._banner.report(error)
            return False
        self._session.document.mark_saved(version, experiment, path)
        self._preferences.remember([path])
        self._status.announce(f"Saved {path}")
        self._note_change()
        return True

    def _may_replace(self, path: Path, saved: Experiment | None) -> bool:
        """Asks first, unless the file is exactly as this window saved it."""
        if saved is None:
            return False
        try:
            text = path.read_text("utf-8", errors="replace")
        except OSError:  # it has moved, perhaps with its whole folder
            return False
        question = (
            f"{path.name} was written or changed outside this window. Replace it, and lose those changes "
            "and any comments? Choose No to save under another name."
        )
        untouched = text == experiment_text(saved, path.parent)
        return untouched or prompts.confirm(self._window, question)

    def may_leave(self) -> bool:
        version = self._session.document.current
        return version is None or version.left_silently or self._ask_about_current()

    def may_discard(self) -> bool:
        """For closing, and all else that Undo cannot reverse."""
        if not self._ask_about_current():
            return False
        names = ", ".join(dict.fromkeys(version.name for version in self._session.document.left_unsaved()))
        question = f"Your earlier changes to {names} were not saved. Undo brings them back. Discard them?"
        return not names or ask(self._window, question, Buttons.Discard | Buttons.Cancel) == Buttons.Discard

    def _ask_about_current(self) -> bool:
        finish_typing()
        self._session.wait_for_edits()
        version = self._session.document.current
        if version is None or not version.modified or self._session.live_scene:
            return True
        choices = Buttons.Save | Buttons.Discard | Buttons.Cancel
        answer = ask(self._window, f"Save your changes to {version.name}?", choices)
        return self.save() if answer == Buttons.Save else answer == Buttons.Discard

    def _offer_to_locate(self, version: Version, error: MissingFileError) -> None:
        def locate() -> None:
            if not self.may_leave():
                return
            title, folder = f"Locate {error.path.name}", self._preferences.folder
            pattern = prompts.RESPONSE_FILES if error.path.suffix == ".npz" else prompts.RECORDINGS
            pattern = prompts.PICTURE_FILES if are_pictures([error.path]) else pattern
            for found in prompts.choose_files(self._window, title, pattern, several=False, folder=folder):
                moved = partial(relocated, missing=error.path, found=found)
                lesson = version.lesson and moved(version.lesson)
                self._session.open_version(
                    replace(version, experiment=moved(version.experiment), lesson=lesson)
                )

        self._banner.say(str(error), {"Locate it…": locate})

    def _offer_to_state(self, version: Version, error: MissingSettingError) -> None:
        """A data file has no sample rate, or several matrices."""
        button = "Choose one…" if error.choices else "Enter the sample rate…"
        question = "Which matrix holds the channels?" if error.choices else "Sample rate, in hertz:"

        def state() -> None:
            try:
                if (text := prompts.ask_for_text(self._window, question, error.choices)) is None:
                    self._offer_to_state(version, error)
                    return
                value = text if error.choices else parse_number(text.lower().removesuffix("hz"))
                experiment = version.experiment.with_changes({f"recording.{error.key}": value})
            except InputError as refusal:
                self._banner.say(str(refusal), {button: state})
                return
            if self.may_leave():
                saved = version.saved if version.file else experiment
                self._session.open_version(replace(version, experiment=experiment, saved=saved))

        self._banner.say(f"{str(error).rpartition(';')[0]}.", {button: state}, trouble=False)

    def close(self, keep_unsaved: bool) -> None:
        self._recovery.close(keep_unsaved)
        if not keep_unsaved:
            self.recovery_offer.remove_taken()
