"""Writing audio, demixers, figures and scripts, off the window's thread."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtGui import QGuiApplication

from bssworkbench.evaluation.table import Table
from bssworkbench.experiment.files import save_experiment
from bssworkbench.experiment.run.transport import Transport
from bssworkbench.experiment.schema import Experiment
from bssworkbench.export.applying import apply_to_files
from bssworkbench.export.audio import export_run
from bssworkbench.export.figure_files import file_stem
from bssworkbench.export.folder import WouldOverwrite
from bssworkbench.export.script import python_script
from bssworkbench.figures.model import Figure
from bssworkbench.figures.render import save_figure
from bssworkbench.gui import prompts
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.model.worker import Worker
from bssworkbench.gui.views.banner import Banner
from bssworkbench.preprocessing.recording import Recording

_FIGURES = "PNG picture (*.png);;SVG drawing (*.svg);;PDF (*.pdf);;Its numbers, as CSV (*.csv)"
_TABLES = "CSV (*.csv);;LaTeX (*.tex);;PNG picture (*.png);;SVG drawing (*.svg);;PDF (*.pdf)"


class Exports(QObject):
    def __init__(self, context: WindowContext) -> None:
        super().__init__(context.window)
        self._window, self._session, self._banner = context.window, context.session, context.banner
        self._status, self._preferences = context.status, context.preferences
        self._worker = Worker(self)
        self._folder: Path | None = None  # where the last export went
        context.handle(
            export=self._export_audio, apply=self._apply_demixer, copy_python=self._copy_experiment
        )

    @property
    def doing(self) -> str:
        return "Exporting" if self._worker.busy else ""

    def cancel(self) -> None:
        self._worker.cancel()

    def close(self) -> None:
        self._worker.stop(finish=True)

    def _copy_experiment(self) -> None:
        self._session.wait_for_edits()
        self.copy_python(self._session.experiment)

    def copy_python(self, experiment: Experiment | None) -> None:
        if experiment:
            QGuiApplication.clipboard().setText(python_script(experiment))
            self._status.announce("A script that repeats this experiment is on the clipboard.")

    def export_figure(self, figure: Figure | Table, banner: Banner | None = None) -> None:
        name = file_stem(figure.title) or "figure"
        suffix, patterns = ("csv", _TABLES) if isinstance(figure, Table) else ("png", _FIGURES)
        self.write_file("Export view", f"{name}.{suffix}", patterns, partial(save_figure, figure), banner)

    def save_comparison(self, experiment: Experiment, banner: Banner) -> None:
        write = partial(save_experiment, experiment)
        self.write_file("Save comparison", "comparison.toml", prompts.EXPERIMENTS, write, banner)

    def write_file(
        self, title: str, name: str, patterns: str, write: Callable[[Path], object], banner: Banner | None
    ) -> None:
        """`banner` is that of the window that asked, if it is not the main one."""
        say = partial(banner.say, trouble=False) if banner else self._status.announce
        banner, folder = banner or self._banner, self._folder or self._preferences.folder
        if path := prompts.ask_for_name(banner.window(), title, folder / name, patterns):
            self._folder = path.parent
            self._worker.submit(partial(write, path), lambda _: say(f"Saved {path}"), banner.report)

    def _export_audio(self) -> None:
        # Taken now: the run may go on, or start again, while the user chooses a folder.
        run = self._session.runner.ask(Transport.run_with_result)
        self._write_folder(lambda folder, overwrite: export_run(run.result(), folder, overwrite))

    def _apply_demixer(self) -> None:
        choose = partial(prompts.choose_files, self._window, folder=self._folder or self._preferences.folder)
        demixers = choose("Choose a saved demixer", "Demixers (*.npz *.mat)", several=False)
        files = demixers and choose("Choose a recording", prompts.RECORDINGS)

        def write(output: Path, overwrite: bool) -> list[str]:
            recording = Recording.parse({"files": files})
            return apply_to_files(demixers[0], recording, output, overwrite, without=True).notes

        if files:
            self._write_folder(write)

    def _write_folder(self, write: Callable[[Path, bool], list[str]]) -> None:
        folder = prompts.ask_for_folder(
            self._window, "Export to this folder", self._folder or self._preferences.folder
        )
        if folder is None:
            return
        self._folder = folder

        def done(notes: list[str]) -> None:
            self._banner.say(" ".join([f"Exported to {folder}.", *notes]), trouble=False)

        def failed(error: BaseException) -> None:
            if not isinstance(error, WouldOverwrite):
                self._banner.report(error)
            elif prompts.confirm_replacing(self._window, folder, error.paths):
                self._worker.submit(lambda: write(folder, True), done, failed)

        self._worker.submit(lambda: write(folder, False), done, failed)
