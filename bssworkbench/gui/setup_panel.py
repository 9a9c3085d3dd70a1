"""The left column: the signal, its mixing and the algorithm, in the order that sound passes through them."""

from collections.abc import Collection
from typing import Any

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QFrame, QScrollArea, QWidget

from bssworkbench.algorithms import catalogue
from bssworkbench.algorithms.instantaneous.start import ANGLES
from bssworkbench.algorithms.registry import ALGORITHMS, methods
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings
from bssworkbench.experiment.changes import differences, spelt_out
from bssworkbench.experiment.pictures import changes_for_pictures
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.schema import Experiment
from bssworkbench.gui.editors.base import column, row
from bssworkbench.gui.editors.controls import Button, DropDown, Fold, em
from bssworkbench.gui.editors.findings_editor import FindingsEditor, FoundSourcesEditor
from bssworkbench.gui.editors.grouped import GroupedDropDown
from bssworkbench.gui.editors.mixing_editor import MixingEditor
from bssworkbench.gui.editors.recording_editor import RecordingEditor
from bssworkbench.gui.editors.settings_form import PreprocessingEditor, SettingsForm
from bssworkbench.gui.editors.sources_editor import SourcesEditor
from bssworkbench.gui.model.findings import Conclusion, choosing_channels
from bssworkbench.mixing.kinds import Mixing
from bssworkbench.mixing.sources import Source
from bssworkbench.preprocessing.pipeline import Preprocessing
from bssworkbench.preprocessing.recording import Recording
from bssworkbench.preprocessing.stage import LoadedRecording

_SIGNAL_SETTINGS = ("duration", "sample_rate", "level", "seed", "shuffle", "noise", "noise_db")
_PICTURE_SETTINGS = ("seed", "noise", "noise_db")
_FOR_SPEECH = ("lp_order", "lp_window", "silence_gate")
_OUTPUT_SETTINGS = ("outputs", "microphone")
_PAGE_SETTINGS = {"recording", "preprocessing", "algorithm", *_OUTPUT_SETTINGS}
USUAL_CONTROLS = ("algorithm.step_size",)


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
    view_wanted = Signal(str)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.presenting = False
        self._settings: Experiment | None = None
        self._loaded: LoadedRecording | None = None
        self._key: tuple = ()
        self._labels: list[str] = []
        self._listed: tuple = ()
        self._algorithm_name = ""  # as last shown or chosen; a choice takes a moment to reach the run
        self.run = DropDown("Run", "This experiment has several runs. Choose the one to see, hear and edit.")
        self.sources, self.mixing, self.recording = SourcesEditor(), MixingEditor(), RecordingEditor()
        self.findings, self.found_sources = FindingsEditor(), FoundSourcesEditor()
        self.preprocessing = PreprocessingEditor()
        self.signal, self.parameters, self.room = SettingsForm(), SettingsForm(), SettingsForm()
        self.dereverberation, self.learning = SettingsForm(), SettingsForm()
        self.algorithm = GroupedDropDown("Algorithm", "The separation method.")
        self.code_buttons = {
            "show_source": Button("Show source", "See this algorithm's code beside its equations (Ctrl+U)."),
            "new_rule": Button("New rule", "Write your own update rule, and hear it run (Ctrl+N)."),
        }
        self._code_row = QWidget()
        row(*self.code_buttons.values(), parent=self._code_row)
        self.sections = {
            "sources": Section("1  Sources", "What is mixed.", self.sources),
            "mixing": Section("2  Mixing", "How the sources reach the microphones.", self.mixing),
            "room": Section("Room", "Single settings of the room, for a lesson.", self.room),
            "recording": Section("Recording", "The channels and the stretch to separate.", self.recording),
            "findings": Section("Findings", "What was found in the recording, to overrule.", self.findings),
            "found_sources": Section("Sources", "The talkers, or other sources.", self.found_sources),
            "preprocessing": Section(
                "Preprocessing", "What is corrected before separating.", self.preprocessing
            ),
            "algorithm": Section(
                "3  Algorithm",
                "How they are separated.",
                self.algorithm,
                self.dereverberation,
                self.learning,
                self.parameters,
                self._code_row,
            ),
            "signal": Section("Signal and noise", "Further settings of the signals.", self.signal),
        }
        self.sections["signal"].set_open(False)
        self.sections["preprocessing"].set_open(False)
        self._contents = contents = QWidget()
        self._column = layout = column(contents)
        layout.setContentsMargins(0, 0, 4, 0)
        for widget in (self.run, *self.sections.values()):
            layout.addWidget(widget)
            widget.hide()
        layout.addStretch(1)
        self.setWidget(contents)
        self.run.activated.connect(self.run_selected)
        self.algorithm.chosen.connect(self._choose_algorithm)
        self.sources.edited.connect(self._change_sources)
        self.mixing.edited.connect(self.change_mixing)
        self.mixing.arrows_wanted.connect(lambda: self.view_wanted.emit("mixing-arrows"))
        self.recording.edited.connect(self._change_recording)
        self.findings.edited.connect(self._change_page)
        self.found_sources.edited.connect(self._change_page)
        self.preprocessing.edited.connect(self._change_stages)
        self.parameters.edited.connect(self._change_parameters)
        self.signal.edited.connect(self._change_signal)
        self.room.edited.connect(self._change_room)
        self.dereverberation.edited.connect(lambda new: self._emit({"dereverberate": new.dereverberate}))
        self.learning.edited.connect(lambda new: self._emit({"learn_from": new.learn_from}))
        for editor in (
            self.sources,
            self.mixing,
            self.recording,
            self.findings,
            self.found_sources,
            self.preprocessing,
            self.signal,
            self.parameters,
            self.room,
        ):
            editor.rejected.connect(self.rejected)

    def present(self, on: bool) -> None:
        """In the little room under the notes, the two tall editors go last, or they would hide the rest."""
        self.presenting = on
        last = ("sources", "mixing") if on else ()
        for place, name in enumerate(sorted(self.sections, key=lambda name: name in last), 1):
            self._column.removeWidget(self.sections[name])
            self._column.insertWidget(place, self.sections[name])

    def sizeHint(self) -> QSize:
        return QSize(290, 400)

    def minimumSizeHint(self) -> QSize:
        return QSize(12 * em(self), 100)

    @property
    def contents_height(self) -> int:
        return self._contents.sizeHint().height()

    def show_snapshot(self, snapshot: Snapshot, conclusion: Conclusion | None) -> None:
        run = snapshot.run
        self._list_algorithms(run)
        # Dereverberation comes before the count, and has an output for each microphone.
        n_outputs = None if run.settings.dereverberates else run.now.demixer.shape[0]
        n_outputs = conclusion.n_sources if conclusion else n_outputs
        key: tuple = (run.settings, run.scene.recording, conclusion, snapshot.selected, len(snapshot.runs))
        if (key := (*key, n_outputs, self.presenting)) == self._key:
            return
        self._key, self._settings, self._loaded = key, run.settings, run.scene.recording
        self._show_page(n_outputs, conclusion)
        if (labels := [each.config.label for each in snapshot.runs]) != self._labels:
            self._labels = labels
            self.run.clear()
            self.run.addItems([f"Run: {label}" for label in labels])
        self.run.setCurrentIndex(snapshot.selected)
        self.run.setVisible(len(labels) > 1)
        settings = run.settings
        controls = (settings.display.controls or USUAL_CONTROLS) if self.presenting else None
        parameters = _named(controls, "algorithm.", settings.algorithm.parameters)
        if self._loaded and settings.recording and controls is None and self.found_sources.offers_movement:
            declared = settings.algorithm.parameters.declarations()
            parameters = tuple(each.name for each in declared if each.name != "movement")
        is_sound = run.scene.is_sound
        if not is_sound and settings.algorithm.method.for_data:
            parameters = ()  # its own are about talkers
        pictures = settings.has_pictures
        usual = _PICTURE_SETTINGS if pictures else (*_SIGNAL_SETTINGS, *_OUTPUT_SETTINGS)
        signal = usual if controls is None else _named(set(controls) - {"learn_from"}, "", settings)
        learning = pictures and (controls is None or "learn_from" in controls)
        room = settings.mixing and _named(controls, "mixing.", settings.mixing)
        wanted = {
            "sources": settings.mixing and (controls is None or "sources" in controls),
            "mixing": settings.mixing and (controls is None or "mixing" in controls),
            "room": room,
            "recording": settings.recording and not pictures and controls is None,
            "findings": self._loaded and self.findings.cards and controls is None,
            "found_sources": settings.recording and run.separates and is_sound and controls is None,
            "preprocessing": (settings.recording or settings.has_recorders)
            and not pictures
            and controls is None,
            "algorithm": controls is None
            or {"algorithm", "dereverberate"} & set(controls)
            or parameters
            or learning,
            "signal": settings.mixing and signal,
        }
        if settings.mixing:
            self.sources.show_value(settings.sources, settings.mixing.fewest_sources)
            self.mixing.show_value(
                settings.mixing, len(settings.sources), settings.sample_rate, settings.seed
            )
            self.mixing.kind.setVisible(not pictures)
            self.signal.show_value(settings, signal)
        if room:
            self.room.show_value(settings.mixing, room)
        self._algorithm_name = settings.algorithm.name
        self.algorithm.show_key(self._algorithm_name)
        self.algorithm.setVisible(controls is None or "algorithm" in controls)
        self._code_row.setVisible(controls is None)
        self.parameters.show_value(settings.algorithm.parameters, parameters)
        angles = () if run.now.demixer.shape == (2, 2) else ANGLES
        self.parameters.leave_out((*angles, *_FOR_SPEECH * pictures))
        self.learning.show_value(settings, ("learn_from",))
        self.learning.setVisible(learning)
        self.dereverberation.show_value(settings, ("dereverberate",))
        offered = (
            settings.may_reverberate and not run.scene.live
            if controls is None
            else "dereverberate" in controls
        )
        self.dereverberation.setVisible(offered and is_sound and settings.algorithm.method.separates)
        numbered = settings.mixing is not None and controls is None
        for number, name in enumerate(("sources", "mixing", "algorithm"), 1):
            self.sections[name].heading.setText(f"{number}  " * numbered + name.capitalize())
        for name, section in self.sections.items():
            section.setVisible(bool(wanted[name]))
            section.heading.setVisible(controls is None or name in controls)
            if controls is not None and wanted[name]:
                section.set_open(True)

    def _list_algorithms(self, run: RunState) -> None:
        """Those that can take this kind of signal. Plug-ins add to them."""
        is_live, is_sound = run.scene.live, run.scene.is_sound
        if (key := (tuple(ALGORITHMS), is_live, is_sound)) == self._listed:
            return
        self._listed, families = key, catalogue.families()
        if is_live:
            usable = [name for name, each in methods() if each.online or each.online_with]
        elif is_sound:
            usable = list(ALGORITHMS)
        else:
            usable = ["auto", *families[catalogue.MATRIX_FAMILY], *families.get(catalogue.OWN_FAMILY, ())]
        self.algorithm.show_groups(
            {
                family: [
                    (name, catalogue.title(name), ALGORITHMS[name][1]) for name in names if name in usable
                ]
                for family, names in families.items()
            }
        )
        self.algorithm.show_key(self._algorithm_name)

    def _show_page(self, n_outputs: int | None, conclusion: Conclusion | None) -> None:
        """The editors of a recording."""
        settings, loaded = self._settings, self._loaded
        if settings and loaded:
            self.findings.show_value(settings, loaded)
            self.preprocessing.show_value(settings.preprocessing, loaded.is_sound)
        if settings and settings.recording and loaded:
            self.recording.show_value(settings.recording, loaded)
            self.recording.region.show_moves(conclusion.moves if conclusion else ())
            self.found_sources.show_value(settings, loaded, n_outputs, conclusion)

    def _change_page(self, settings: Experiment) -> None:
        """Reading the recording again takes a while, in which each editor must know the others' edits."""
        assert self._settings
        old, new = (
            spelt_out(each.model_dump(mode="json", exclude_none=True, include=_PAGE_SETTINGS))
            for each in (self._settings, settings)
        )
        self._settings = settings
        self._show_page(None, None)
        self._emit({key: new.get(key, "auto") for key in old | new if old.get(key) != new.get(key)})

    def _change_stages(self, stages: Preprocessing) -> None:
        assert self._settings
        self._change_page(self._settings.changed(preprocessing=stages))

    def _change_recording(self, recording: Recording) -> None:
        assert self._settings and self._settings.recording and self._loaded
        changes: dict[str, Any] = {"recording": recording}
        if recording.channels != self._settings.recording.channels:
            changes |= choosing_channels(self._settings, self._loaded, recording.channels)
        self._change_page(self._settings.with_changes(changes))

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
        if sources[0].picture and not self._settings.has_pictures:
            changes |= changes_for_pictures(self._settings, len(sources))
        try:
            mixing = self._settings.mixing.resized(len(sources))
        except InputError as error:
            self._key = ()
            self.rejected.emit(str(error))
            return
        if len(sources) != len(self._settings.sources):
            changes.setdefault("mixing", mixing.model_dump(mode="json", exclude_none=True))
        self._emit(changes)

    def add_source(self, source: Source) -> None:
        assert self._settings
        self._change_sources((*self._settings.sources, source))

    def _choose_algorithm(self, name: str) -> None:
        if name != self._algorithm_name:
            self._algorithm_name = name
            self._emit({"algorithm.name": self._algorithm_name})

    def _change_parameters(self, parameters: Settings) -> None:
        assert self._settings
        changes = differences(self._settings.algorithm.parameters, parameters, "algorithm.")
        self._settings = self._settings.with_changes(changes)
        self._emit(changes)

    def _change_room(self, room: Mixing) -> None:
        assert self._settings and self._settings.mixing
        changes = differences(self._settings.mixing, room, "mixing.")
        self._settings = self._settings.with_changes(changes)
        self._emit(changes)

    def _change_signal(self, settings: Experiment) -> None:
        assert self._settings
        changes = differences(self._settings, settings)
        changes = {key: changes[key] for key in self.signal.rows if key in changes}
        self._settings = self._settings.with_changes(changes)
        self._emit(changes)


def possible_controls(settings: Experiment) -> list[dict[str, str]]:
    """What a lesson with these settings can keep in presentation mode: groups of labels, by key."""

    def labels(prefix: str, part: Settings) -> dict[str, str]:
        return {prefix + each.name: each.label for each in part.declarations()}

    groups = [{"algorithm": "Choice of algorithm"} | labels("algorithm.", settings.algorithm.parameters)]
    if settings.mixing:
        own = ("learn_from", *_PICTURE_SETTINGS) if settings.has_pictures else _SIGNAL_SETTINGS
        signal = {key: label for key, label in labels("", settings).items() if key in own}
        groups += [{"sources": "Sources", "mixing": "Mixing"} | labels("mixing.", settings.mixing), signal]
    return groups


def _named(controls: Collection[str] | None, prefix: str, settings: Settings) -> tuple[str, ...] | None:
    """Those of the settings that are among a lesson's controls; None for all."""
    if controls is None:
        return None
    return tuple(each.name for each in settings.declarations() if prefix + each.name in controls)
