"""The left column: the signal, its mixing and the algorithm, in the order that sound passes through them."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from bssworkbench.algorithms.registry import ALGORITHMS
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings
from bssworkbench.experiment.changes import differences
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.schema import Experiment
from bssworkbench.gui.editors.base import column
from bssworkbench.gui.editors.controls import DropDown, Fold, em
from bssworkbench.gui.editors.mixing_editor import MixingEditor
from bssworkbench.gui.editors.recording_editor import RecordingEditor
from bssworkbench.gui.editors.settings_form import PreprocessingEditor, SettingsForm
from bssworkbench.gui.editors.sources_editor import SourcesEditor
from bssworkbench.mixing.kinds import Mixing
from bssworkbench.mixing.sources import Source

_SIGNAL_SETTINGS = ("duration", "sample_rate", "level", "seed", "shuffle", "noise", "noise_db")
_OUTPUT_SETTINGS = ("outputs", "microphone")
_USUAL_CONTROLS = ("algorithm.step_size",)


class Section(Fold):
    def __init__(self, title: str, tip: str, *parts: QWidget) -> None:
        super().__init__(title, tip)
        self.heading.setStyleSheet("font-weight: 600")
        for part in parts:
            self.body.addWidget(part)
        self.set_open(True)


class SetupPanel(QScrollArea):
    edited = Signal(object)  # changes, by dotted key
    rejected = Signal(str)
    run_selected = Signal(int)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.presenting = False
        self._settings: Experiment | None = None
        self._key: tuple = ()
        self._labels: list[str] = []
        self._algorithm_name = ""  # as last shown or chosen; a choice takes a moment to reach the run
        self.run = DropDown("Run", "This experiment has several runs. Choose the one to see, hear and edit.")
        self.sources, self.mixing, self.recording = SourcesEditor(), MixingEditor(), RecordingEditor()
        self.preprocessing = PreprocessingEditor()
        self.signal, self.parameters, self.room = SettingsForm(), SettingsForm(), SettingsForm()
        self.dereverberation = SettingsForm()
        self.algorithm = DropDown(
            "Algorithm", "The separation method.", [(name, name) for name in ALGORITHMS]
        )
        for index, (_, summary) in enumerate(ALGORITHMS.values()):
            self.algorithm.setItemData(index, summary, Qt.ItemDataRole.ToolTipRole)
        self.sections = {
            "sources": Section("1  Sources", "What is mixed.", self.sources),
            "mixing": Section("2  Mixing", "How the sources reach the microphones.", self.mixing),
            "room": Section("Room", "Single settings of the room, for a lesson.", self.room),
            "recording": Section("Recording", "The channels and the stretch to separate.", self.recording),
            "preprocessing": Section(
                "Preprocessing", "What is corrected before separating.", self.preprocessing
            ),
            "algorithm": Section(
                "3  Algorithm",
                "How they are separated.",
                self.algorithm,
                self.dereverberation,
                self.parameters,
            ),
            "signal": Section("Signal and noise", "Further settings of the signals.", self.signal),
        }
        self.sections["signal"].set_open(False)
        self.sections["preprocessing"].set_open(False)
        self._contents = contents = QWidget()
        layout = column(contents)
        layout.setContentsMargins(0, 0, 4, 0)
        for widget in (self.run, *self.sections.values()):
            layout.addWidget(widget)
            widget.hide()
        layout.addStretch(1)
        self.setWidget(contents)
        self.run.activated.connect(self.run_selected)
        self.algorithm.activated.connect(self._choose_algorithm)
        self.sources.edited.connect(self._change_sources)
        self.mixing.edited.connect(self.change_mixing)
        self.recording.edited.connect(lambda recording: self._emit({"recording": recording}))
        self.preprocessing.edited.connect(lambda stages: self._emit({"preprocessing": stages}))
        self.parameters.edited.connect(self._change_parameters)
        self.signal.edited.connect(self._change_signal)
        self.room.edited.connect(self._change_room)
        self.dereverberation.edited.connect(lambda new: self._emit({"dereverberate": new.dereverberate}))
        for editor in (
            self.sources,
            self.mixing,
            self.recording,
            self.preprocessing,
            self.signal,
            self.parameters,
            self.room,
        ):
            editor.rejected.connect(self.rejected)

    def sizeHint(self) -> QSize:
        return QSize(290, 400)

    def minimumSizeHint(self) -> QSize:
        return QSize(12 * em(self), 100)

    @property
    def contents_height(self) -> int:
        return self._contents.sizeHint().height()

    def show_snapshot(self, snapshot: Snapshot) -> None:
        run = snapshot.run
        key = (run.settings, run.scene.recording, snapshot.selected, len(snapshot.runs), self.presenting)
        if key == self._key:
            return
        self._key, self._settings = key, run.settings
        if (labels := [each.config.label for each in snapshot.runs]) != self._labels:
            self._labels = labels
            self.run.clear()
            self.run.addItems([f"Run: {label}" for label in labels])
        self.run.setCurrentIndex(snapshot.selected)
        self.run.setVisible(len(labels) > 1)
        settings = run.settings
        controls = (settings.display.controls or _USUAL_CONTROLS) if self.presenting else None
        parameters = _named(controls, "algorithm.", settings.algorithm.parameters)
        signal = _SIGNAL_SETTINGS if controls is None else _named(controls, "", settings)
        room = settings.mixing and _named(controls, "mixing.", settings.mixing)
        wanted = {
            "sources": settings.mixing and (controls is None or "sources" in controls),
            "mixing": settings.mixing and (controls is None or "mixing" in controls),
            "room": room,
            "recording": settings.recording and controls is None,
            "preprocessing": (settings.recording or settings.has_recorders) and controls is None,
            "algorithm": controls is None or {"algorithm", "dereverberate"} & set(controls) or parameters,
            "signal": signal if settings.mixing else settings.recording and controls is None,
        }
        if settings.mixing:
            self.sources.show_value(settings.sources)
            self.mixing.show_value(
                settings.mixing, len(settings.sources), settings.sample_rate, settings.seed
            )
            self.signal.show_value(
                settings, (*signal, *_OUTPUT_SETTINGS) if controls is None and signal else signal
            )
        if room:
            self.room.show_value(settings.mixing, room)
        if settings.has_recorders:
            self.preprocessing.show_value(settings.preprocessing)
        if settings.recording:
            self.recording.show_value(settings.recording, run.scene.recording)
            self.preprocessing.show_value(settings.preprocessing)
            self.signal.show_value(settings, _OUTPUT_SETTINGS)
        self.sections["signal"].heading.setText("Signal and noise" if settings.mixing else "Outputs")
        self._algorithm_name = settings.algorithm.name
        self.algorithm.show_key(self._algorithm_name)
        self.algorithm.setVisible(controls is None or "algorithm" in controls)
        self.parameters.show_value(settings.algorithm.parameters, parameters)
        self.dereverberation.show_value(settings, ("dereverberate",))
        offered = (
            settings.may_reverberate and not run.scene.live
            if controls is None
            else "dereverberate" in controls
        )
        self.dereverberation.setVisible(offered and settings.algorithm.name != "wpe")
        numbered = settings.mixing is not None and controls is None
        for number, name in enumerate(("sources", "mixing", "algorithm"), 1):
            self.sections[name].heading.setText(f"{number}  " * numbered + name.capitalize())
        for name, section in self.sections.items():
            section.setVisible(bool(wanted[name]))
            section.heading.setVisible(controls is None or name in controls)
            if controls is not None and wanted[name]:
                section.set_open(True)

    def _emit(self, changes: dict[str, Any]) -> None:
        self._key = ()  # if the change is refused, the editors must be shown the old settings again
        self.edited.emit(changes)

    def change_mixing(self, mixing: Mixing) -> None:
        self._emit({"mixing": mixing.model_dump(mode="json", exclude_none=True)})

    def _change_sources(self, sources: tuple[Source, ...]) -> None:
        assert self._settings and self._settings.mixing
        changes: dict[str, Any] = {
            "sources": [each.model_dump(mode="json", exclude_none=True) for each in sources]
        }
        try:
            mixing = self._settings.mixing.resized(len(sources))
        except InputError as error:
            self._key = ()
            self.rejected.emit(str(error))
            return
        if len(sources) != len(self._settings.sources):
            changes["mixing"] = mixing.model_dump(mode="json", exclude_none=True)
        self._emit(changes)

    def add_source(self, source: Source) -> None:
        assert self._settings
        self._change_sources((*self._settings.sources, source))

    def _choose_algorithm(self) -> None:
        if self.algorithm.currentData() != self._algorithm_name:
            self._algorithm_name = self.algorithm.currentData()
            self._emit({"algorithm.name": self._algorithm_name})

    def _change_parameters(self, parameters: Settings) -> None:
        assert self._settings
        changes = differences(self._settings.algorithm.parameters, parameters, "algorithm.")
        self._settings = self._settings.with_changes(changes)
        self._emit(changes)

    def _change_room(self, room: Mixing) -> None:
        assert self._settings and self._settings.mixing
        self._emit(differences(self._settings.mixing, room, "mixing."))

    def _change_signal(self, settings: Experiment) -> None:
        assert self._settings
        changes = differences(self._settings, settings)
        changes = {key: changes[key] for key in self.signal.rows if key in changes}
        self._settings = self._settings.with_changes(changes)
        self._emit(changes)


def _named(controls: Sequence[str] | None, prefix: str, settings: Settings) -> tuple[str, ...] | None:
    """Those of the settings that are among a lesson's controls; None for all."""
    if controls is None:
        return None
    return tuple(each.name for each in settings.declarations() if prefix + each.name in controls)
