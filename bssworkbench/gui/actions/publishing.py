"""Publishing what the window shows, off its thread."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QDesktopServices

from bssworkbench.api import load_experiment
from bssworkbench.base.errors import InputError
from bssworkbench.experiment.lessons.courses import Course
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.schema import Experiment
from bssworkbench.export import figure_files
from bssworkbench.export.folder import WouldOverwrite
from bssworkbench.gui import prompts
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.dialogs.publish import PublishDialog
from bssworkbench.gui.model.worker import Worker
from bssworkbench.gui.views.view_grid import ViewGrid


class Publishing(QObject):
    def __init__(self, context: WindowContext, views: ViewGrid, course: Callable[[], Course | None]) -> None:
        super().__init__(context.window)
        self._context, self._session, self._views, self._find_course = context, context.session, views, course
        self._worker = Worker(self)
        self._course: Course | None = None
        self._folder: Path | None = None  # where the last one went
        self._share = 0.0
        self.dialog: PublishDialog | None = None
        context.handle(publish=self._ask)

    @property
    def doing(self) -> str:
        return "Publishing" if self._worker.busy else ""

    @property
    def share(self) -> float | None:
        """How much of the work is done."""
        return self._share if self._worker.busy else None

    def cancel(self) -> None:
        self._worker.cancel()

    def close(self) -> None:
        self._worker.stop()

    def _ask(self) -> None:
        self._session.wait_for_edits()
        if not (snapshot := self._session.snapshot):
            return
        if self.dialog is None:
            self.dialog = PublishDialog(self._context.window)
            self.dialog.accepted.connect(self._publish)
        self._course = None
        with suppress(InputError):  # the lesson's folder may have gone
            self._course = self._find_course()
        run, chosen = snapshot.run, self._context.playback.chosen
        heard = {"mixture": 0, "output": chosen.index + 1}.get(chosen.column, 1) if chosen else 1
        if heard and run.done and not run.online:  # the window lists them by microphone, the video does not
            heard = run.order[min(heard, len(run.order)) - 1] + 1
        n_outputs = run.now.demixer.shape[0] * run.scene.is_sound
        self.dialog.offer(len(self._course.lessons) if self._course else 1, n_outputs, heard, run.scene.live)

    def _publish(self) -> None:
        dialog, session = self.dialog, self._session
        assert dialog and session.snapshot and session.experiment
        if dialog.kind == "page":
            self._page(self._course if dialog.whole_course.isChecked() else None)
        elif dialog.kind == "video":
            self._video(self._with_views(session.experiment), dialog.hear.currentIndex())
        else:
            snapshot = replace(session.snapshot, experiment=self._with_views(session.snapshot.experiment))
            self._figures(snapshot, dialog.form.value, dialog.every_view.isChecked())

    def _with_views(self, experiment: Experiment) -> Experiment:
        """With the views that the window now shows."""
        return experiment.changed(
            display=experiment.display.changed(views=self._views.chosen or experiment.display.views)
        )

    def _page(self, course: Course | None) -> None:
        from bssworkbench.export.page import write_page

        version, lesson = self._session.document.current, self._session.lesson
        assert version and lesson
        own = lesson.changed(extra_passes=0)  # going round again adds nothing to a page
        own = own if version.step else self._with_views(own)
        title = course.title if course else own.title or version.name

        def write(path: Path) -> None:
            files = course.lessons if course else ()
            lessons = [own if file == version.file else load_experiment(file) for file in files]
            write_page(title, lessons or [own], path, self._report)

        self._write_file("Publish a web page", title, ".html", "Web page (*.html)", write)

    def _video(self, experiment: Experiment, hear: int) -> None:
        from bssworkbench.export.video import write_video

        assert self._session.snapshot
        write = partial(
            write_video, experiment, run=self._session.snapshot.selected + 1, hear=hear, progress=self._report
        )
        self._write_file("Publish a video", experiment.title, ".mp4", "Video (*.mp4)", write)

    def _write_file(
        self, caption: str, title: str, suffix: str, pattern: str, write: Callable[[Path], None]
    ) -> None:
        suggested = (
            self._folder or self._context.preferences.folder
        ) / f"{figure_files.file_stem(title) or 'lesson'}{suffix}"
        if path := prompts.ask_for_name(self._context.window, caption, suggested, pattern):
            self._folder = path.parent
            self._submit(partial(write, path), path, self._context.banner.report)

    def _figures(self, snapshot: Snapshot, style: figure_files.FigureStyle, every_view: bool) -> None:
        window = self._context.window
        folder = prompts.ask_for_folder(
            window, "Write the figures to this folder", self._folder or self._context.preferences.folder
        )
        if folder is None:
            return
        self._folder = folder

        def write(overwrite: bool) -> None:
            files = figure_files.as_files(figure_files.run_figures(snapshot, every_view), style)
            figure_files.write_figures(files, folder, overwrite, self._report)

        def failed(error: BaseException) -> None:
            if not isinstance(error, WouldOverwrite):
                self._context.banner.report(error)
            elif prompts.confirm_replacing(window, folder, error.paths):
                self._submit(partial(write, True), folder, failed)

        self._submit(partial(write, False), folder, failed)

    def _submit(self, work: Callable[[], None], path: Path, failed: Callable[[BaseException], None]) -> None:
        offers = {"Open": lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(path))}
        self._share = 0.0
        self._worker.submit(
            work, lambda _: self._context.banner.say(f"Published {path}", offers, False), failed
        )

    def _report(self, share: float) -> None:
        self._share = share
