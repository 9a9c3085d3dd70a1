"""The lanes, kept up to date with the run and with what is being heard."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame

from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.figures.lanes import Column, data_columns, input_columns, output_column, pinned_columns
from bssworkbench.figures.pictures import pictures_figure
from bssworkbench.figures.spectrograms import spectrograms
from bssworkbench.figures.waveforms import stacked
from bssworkbench.gui.editors.base import column, row
from bssworkbench.gui.editors.controls import Button, CheckBox, Label
from bssworkbench.gui.model.playback import Playback
from bssworkbench.gui.model.presenter import Presenter
from bssworkbench.gui.views.lanes import LanesView
from bssworkbench.gui.views.pictures import PicturesView
from bssworkbench.gui.views.traces import TracesView

_LONG = 2**23  # samples, past which outputs are worked out only when the run stops


def _inputs_key(run: RunState) -> tuple:
    return run.scene, run.position if run.scene.live else 0


class SignalsCard(QFrame):
    export_requested = Signal(object)

    def __init__(self, presenter: Presenter, playback: Playback) -> None:
        super().__init__()
        self.setObjectName("card")
        self._presenter, self._playback = presenter, playback
        self._parts: dict[str, list[Column]] = {}
        self._keys: dict[str, object] = {}  # what each part was made from
        self.lanes = LanesView()
        self.traces = TracesView()  # in their place, for data that is not sound
        self.traces.hide()
        self.pictures = PicturesView(presenter)
        self.pictures.hide()
        self._pictured: Snapshot | None = None
        self.hint = Label(dim=True)
        self.as_heard = CheckBox(
            "As it adapted", "Show and play the outputs as they were heard during the run."
        )
        self.spectrograms = CheckBox(
            "Spectrograms", "Show frequency, from 0 to half the sample rate, against time."
        )
        self.export = Button("•••", "Export this view as a picture or CSV.", "Export waveforms", small=True)
        footer = row(
            self.hint, self.as_heard, self.spectrograms, self.export, stretch=[self.hint], spacing=12
        )
        views = [self.lanes, self.traces, self.pictures]
        column(self, *views, footer, stretch=views, margins=(8, 4, 8, 2), spacing=0)
        self.lanes.clicked.connect(playback.click)
        self.spectrograms.toggled.connect(self.lanes.show_spectrograms)
        self.export.clicked.connect(self._request_export)

    def forget(self) -> None:
        self._parts = {}
        self.lanes.show_columns([])
        self.traces.show_columns([])
        self.pictures.forget()

    def refresh(self, snapshot: Snapshot) -> None:
        def want(part: str, key: object, compute: Callable[[], list[Column]], slow: bool) -> None:
            self._presenter.want(part, key, compute, partial(self._take, part, key), slow)

        run, scene, pinned = snapshot.run, snapshot.run.scene, snapshot.pinned
        long = scene.x.size > _LONG
        wanted = self.lanes if scene.is_sound else self.pictures if scene.pictures else self.traces
        if wanted.isHidden():
            self.forget()
            self._presenter.forget()  # what is on its way was meant for another view
            for widget in (self.lanes, self.traces, self.pictures):
                widget.setVisible(widget is wanted)
            self.spectrograms.setVisible(scene.is_sound)
        self._pictured = snapshot if scene.pictures else None
        if not scene.is_sound:
            self._show_data(snapshot, long)
            return
        want("inputs", _inputs_key(run), partial(input_columns, scene), slow=long)
        want("pinned", pinned, partial(pinned_columns, pinned), slow=True)
        as_heard = run.heard is not None and (snapshot.running or self.as_heard.isChecked())
        if long and (snapshot.running or not run.position):
            self._take("outputs", None, [])
        else:
            want("outputs", (run, as_heard), lambda: [output_column(run, as_heard)], long or not as_heard)
        self.as_heard.setVisible(run.online)
        self._show_hearing(snapshot)

    def _show_data(self, snapshot: Snapshot, long: bool) -> None:
        run = snapshot.run
        if self._playback.chosen:  # data is not played
            self._playback.choose(None)
        self.as_heard.hide()
        if run.scene.pictures:
            self.pictures.refresh(snapshot)
            self.hint.show_text("Drop your own pictures on the window")
            return
        if not (long and snapshot.running):
            show = partial(self.traces.show_data, run.scene.exact_rate)
            self._presenter.want("inputs", run, partial(data_columns, run), show, slow=True)
        self.traces.show_choices(
            snapshot.component, run.removed, may_tick=run.done and run.status != "diverged"
        )
        hint = "Click a component to examine it, and tick it to remove it" if run.done else ""
        self.hint.show_text(hint or "The wheel zooms; drag to move along")

    def shows(self, run: RunState) -> bool:
        """Whether the lanes hold this run's own mixtures and outputs by now."""
        keys = self._keys
        return keys.get("inputs") == _inputs_key(run) and keys.get("outputs") in ((run, False), (run, True))

    def _take(self, part: str, key: object, columns: list[Column]) -> None:
        self._parts[part], self._keys[part] = columns, key
        self.lanes.show_columns(
            [each for name in ("inputs", "outputs", "pinned") for each in self._parts.get(name, [])]
        )

    def _show_hearing(self, snapshot: Snapshot) -> None:
        playback = self._playback
        playback.follow(*(self.lanes.lane_for(playback.chosen) or (None, 0)))
        self.lanes.show_hearing(playback.chosen, playback.sounding, playback.playhead())
        hint = "Click any signal to hear it"
        if playback.problem:
            hint = playback.problem[:1].upper() + playback.problem[1:]
        elif playback.sounding:
            hint = "Click another to switch, or the same to stop"
        elif snapshot.run.scene.live and snapshot.running and not playback.headphones:
            hint = "Click a signal to pause and hear it"
        self.hint.show_text(hint)

    def _request_export(self) -> None:
        """Every lane, one above the other, over the stretch of time that is shown."""
        if self._pictured:
            self.export_requested.emit(pictures_figure(self._pictured))
            return
        view = self.traces if self.lanes.isHidden() else self.lanes
        if lanes := [(lane, view.rate_of(each)) for each in view.columns for lane in each.lanes]:
            shown = view.seconds_shown
            self.export_requested.emit(
                spectrograms(lanes, shown) if view.spectrograms else stacked("Waveforms", lanes, shown)
            )
