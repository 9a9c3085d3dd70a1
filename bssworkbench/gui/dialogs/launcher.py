"""Opens each dialog when it is first wanted, and acts on what it decides."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMenu

from bssworkbench.base.errors import WorkbenchError
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.experiment.schema import Experiment
from bssworkbench.gui.actions.commands import ignore_clicker
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.actions.exports import Exports
from bssworkbench.gui.actions.files import FileActions
from bssworkbench.gui.dialogs import help as pages
from bssworkbench.gui.dialogs.comparison import ComparisonWindow
from bssworkbench.gui.dialogs.microphones import SOURCE_STEM, Input, MicrophoneDialog
from bssworkbench.gui.dialogs.presets import PresetBrowser
from bssworkbench.gui.preferences import takes_folder
from bssworkbench.io.takes import LIVE_STEM, LongTake
from bssworkbench.mixing.sources import FileSource
from bssworkbench.playback import devices


class Dialogs(QObject):
    source_recorded = Signal(object)

    def __init__(self, context: WindowContext, files: FileActions, exports: Exports) -> None:
        super().__init__(context.window)
        self._context = context
        self._files, self._exports = files, exports
        self.presets: PresetBrowser | None = None
        self.comparison: ComparisonWindow | None = None
        self.microphones: MicrophoneDialog | None = None
        self.pages: dict[str, pages.HelpPage] = {}
        self.loudspeakers = QMenu("&Play through", context.window)
        self.loudspeakers.aboutToShow.connect(self._list_loudspeakers)
        context.handle(
            presets=self._browse, compare=self._compare_current, microphones=self._choose_microphones
        )
        context.handle(shortcuts=partial(self._show_page, "Keyboard shortcuts", pages.shortcuts))
        context.handle(about=partial(self._show_page, "About", pages.about))
        context.session.comparison_opened.connect(self._compare)
        context.session.opened.connect(self._offer_microphones)
        files.recovery_offer.take_recovered.connect(self._use_take)

    def _browse(self) -> None:
        if self.presets is None:
            self.presets = PresetBrowser(self._context.window)
            self.presets.chosen.connect(self._files.open_preset)
            self.presets.lesson_chosen.connect(self._files.open_lesson)
        self.presets.browse(self._context.session.document.current)

    def _compare_current(self) -> None:
        self._context.session.wait_for_edits()
        if snapshot := self._context.session.snapshot:
            self._compare(snapshot.run.settings)

    def _compare(self, experiment: Experiment) -> None:
        if self.comparison is None:
            self.comparison = ComparisonWindow(self._context.window, self._exports)
            ignore_clicker(self.comparison)
            self.comparison.run_chosen.connect(self._open_run)
        self.comparison.show_experiment(experiment)

    def _open_run(self, experiment: Experiment) -> None:
        assert self.comparison
        if not self.comparison.running:
            self.comparison.hide()
        self._context.window.activateWindow()
        self._files.open_experiment(experiment)

    def _microphone_dialog(self) -> MicrophoneDialog:
        if self.microphones is None:
            self.microphones = MicrophoneDialog(self._context.window, takes_folder())
            ignore_clicker(self.microphones)
            self.microphones.recorded.connect(self._use_take)
            self.microphones.live_requested.connect(self._go_live)
        return self.microphones

    def _choose_microphones(self) -> None:
        self._microphone_dialog().choose(self._can_add_source())

    def _offer_microphones(self) -> None:
        """A live demonstration goes on in its simulated room unless an input has two channels."""
        session = self._context.session

        def is_simulated() -> bool:
            return bool(session.snapshot and session.snapshot.is_demonstration and not session.live_scene)

        def offer(found: bool) -> None:
            if found and is_simulated():
                self._choose_microphones()
            elif is_simulated():
                self._context.status.announce(
                    "No input with two channels was found, so the room is simulated."
                )

        if is_simulated():
            self._microphone_dialog().look_for_two_channels(offer)

    def _can_add_source(self) -> bool:
        experiment = self._context.session.experiment
        return bool(experiment and 0 < len(experiment.sources) < MAX_SOURCES and not experiment.has_pictures)

    def _use_take(self, path: Path) -> None:
        if not path.name.startswith(SOURCE_STEM):
            self._files.open([path])
        elif self._can_add_source():
            self.source_recorded.emit(FileSource(path=path))
        else:
            self._context.banner.say(f"No source can be added here. It is kept as {path}", trouble=False)

    def _go_live(self, chosen: Input, algorithm: str, n_sources: int, recorded: bool) -> None:
        if self._files.may_discard():  # there is no undoing a live input
            self._context.playback.choose(None)  # the loudspeaker must not feed the microphones
            take = LongTake(takes_folder(), LIVE_STEM, chosen.sample_rate) if recorded else None
            self._context.session.open_microphones(chosen.open, algorithm, n_sources, take)

    def _list_loudspeakers(self) -> None:
        self.loudspeakers.clear()
        try:
            names = ["", *(device.name for device in devices.connected("output"))]
        except WorkbenchError as error:
            self.loudspeakers.addAction(str(error)).setEnabled(False)
            return
        for name in dict.fromkeys(names):
            text = name.replace("&", "&&") or "The system's default"
            action = self.loudspeakers.addAction(text, partial(self._play_through, name))
            action.setCheckable(True)
            action.setChecked(name == self._context.preferences.get("loudspeaker", ""))

    def _play_through(self, name: str) -> None:
        self._context.preferences.set("loudspeaker", name)
        self._context.playback.use_device(name or None)

    def _show_page(self, title: str, text: Callable[[], str]) -> None:
        if title not in self.pages:
            self.pages[title] = pages.HelpPage(self._context.window, title, text())
        self.pages[title].show()

    def close(self) -> None:
        for dialog in (self.comparison, self.microphones):
            if dialog:
                dialog.stop()
        for other in (self.presets, *self.pages.values()):
            if other:
                other.hide()
