"""Running, pausing, stepping, looking back and looping a study, in step with a loudspeaker or microphones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from bssworkbench.base.errors import InputError, WorkbenchError
from bssworkbench.experiment.parts import Edit
from bssworkbench.experiment.run.live_input import last_heard
from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run.pacing import MAX, Pacer, natural_rate
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run.study import Snapshot, Study
from bssworkbench.experiment.schema import Experiment
from bssworkbench.playback.microphone import Microphone
from bssworkbench.playback.player import Player

_REST_SECONDS = 0.008
_INPUT_LOST = "the live input has stopped; connect it, and start again from File > Microphones"


@dataclass(frozen=True)
class LaneKey:
    """One signal that can be heard."""

    column: Literal["source", "mixture", "output", "pinned"]
    index: int
    pin: int = 0


@dataclass(frozen=True, eq=False)
class Frame:
    """What the transport shows the outside."""

    snapshot: Snapshot
    lead: int  # the run that the timeline follows
    running: bool = False
    real_time: bool = False  # the selected run is going at the speed of its own sound
    streaming: bool = False  # and the loudspeaker is playing it


class Transport:
    """Belongs to one thread. That thread calls `turn` again after the time that it returns."""

    def __init__(self) -> None:
        self.study: Study | None = None
        self.running = False
        self.pace = 1.0
        self.loop = False
        self.selected = 0
        self._cursor: int | None = None  # the earlier position being looked at
        self._pacer = Pacer()
        self._microphone: Microphone | None = None
        self._listening: tuple[Player, LaneKey, np.ndarray | None] | None = None
        self._stream: tuple[Player, int] | None = None  # the one being fed, and at what rate

    @property
    def _live(self) -> bool:
        return bool(self.study and self.study.lead.scene.live)

    def install(
        self, study: Study | None, microphone: Microphone | None = None, running: bool = False
    ) -> None:
        if self._microphone and self._microphone is not microphone:
            self._microphone.close()
        self.study, self._microphone, self._cursor, self.running = study, microphone, None, running
        self.selected, self._pacer = 0, Pacer()

    def restart(self, study: Study, running: bool) -> None:
        """Swap in a fresh study of the same input."""
        selected = self.selected
        self.install(study, self._microphone if study.lead.scene.live else None, running)
        self.select(selected)

    def select(self, index: int) -> None:
        self.selected = min(index, len(self.study.runs) - 1) if self.study else 0

    def adopt(self, experiment: Experiment) -> bool:
        """Carry on as `experiment` if the runs need not start again. Passes added by looping stay."""
        assert self.study
        extra = max(experiment.extra_passes, self.study.experiment.extra_passes)
        self.resume_here()
        return self.study.adopt(experiment.changed(extra_passes=extra))

    def edit(self, changes: Mapping[str, Any], scripted: tuple[Edit, ...]) -> tuple[Experiment, bool]:
        """The experiment after a user's change, and whether the runs carry on as it, or must start anew."""
        assert self.study
        if self._cursor is not None:
            try:
                self.study.snapshot(self.selected, False, self._cursor).run.settings.edited_mid_run(changes)
            except InputError:  # so there is no point in replaying up to the moment being looked at
                return self.study.started_anew(changes, self.selected, scripted), False
        self.resume_here()
        experiment = self.study.edited(changes, self.selected, scripted)
        may_go_on = experiment.edits != () or experiment is self.study.experiment
        return experiment, may_go_on and self.adopt(experiment)

    def listen(self, player: Player | None, lane: LaneKey | None, signal: np.ndarray | None = None) -> None:
        """Play `lane` whenever the run goes in real time. A pinned lane brings its `signal`."""
        self._listening = (player, lane, signal) if player and lane else None

    def look_at(self, position: int) -> None:
        if self.study and not self._live:
            self.running = False
            self._cursor = position if position < self.study.lead.position else None

    def resume_here(self) -> None:
        """Make the moment being looked at the present."""
        if self.study and self._cursor is not None:
            lead = self.study.lead
            position, self._cursor = lead.state_at(self._cursor).position, None
            self.study.rewind_to(position)

    def run(self) -> None:
        if self.study:
            if self._live and not self._microphone:
                raise WorkbenchError(_INPUT_LOST)
            self.resume_here()
            if self.study.done and not self._extend():
                self.study.rewind_to(0)
            self.running, self._pacer = True, Pacer()

    def pause(self) -> None:
        self.running = False

    def toggle(self) -> None:
        (self.pause if self.running else self.run)()

    def step(self) -> None:
        """One iteration, or a tenth of a second at the present pace."""
        if self.study and not self._live:
            self.running = False
            self.resume_here()
            lead = self.study.lead
            size = lead.scene.sample_rate * min(self.pace, 10) / 10 if lead.online else lead.budget // 500
            self.study.advance_to(lead.position + max(1, int(size)))

    def frame(self) -> Frame | None:
        if not self.study:
            return None
        snapshot = self.study.snapshot(self.selected, settled=not self.running, at=self._cursor)
        lead = self.study.runs.index(self.study.lead)
        return Frame(snapshot, lead, self.running, self._in_real_time(), self._can_stream())

    def settled_run(self) -> RunState:
        """The selected run with its result, even while it goes on."""
        assert self.study
        run = self.study.snapshot(self.selected, settled=True, at=self._cursor).run
        if not run.position:
            raise WorkbenchError("nothing has been separated with these settings yet; run first")
        return replace(run, scene=last_heard(run.scene, run.position)) if run.scene.live else run

    def turn(self) -> float | None:
        """Do what is due. Returns the seconds until more may be, or None if nothing will."""
        self._start_or_stop_stream()
        captured = self._capture()
        if not (self.study and self.running):
            return _REST_SECONDS if self._microphone else None
        lead = self.study.lead
        if captured is not None:
            self._fill_ring(lead, captured)
            self._advance(len(captured))
        elif self._stream:
            self._advance(self._stream[0].wanted())
        elif steps := self._pacer.due(natural_rate(lead) * self.pace):
            self._advance(steps)
            self._pacer.took(steps)
            if self.pace == MAX or self._pacer.behind:
                return 0
        return _REST_SECONDS

    def _advance(self, steps: int) -> None:
        assert self.study
        heard = self.study.runs[self.selected]
        start, target = heard.position, self.study.lead.position + steps
        self.study.advance_to(target)
        while self.study.done and self._extend():
            self.study.advance_to(target)
        if self._stream and self._listening and heard.position > start:
            player, lane, pinned = self._listening
            signal = _signal(heard, lane) if pinned is None else pinned
            lag = 0 if lane.column == "output" else heard.latency  # so that all lanes keep in step
            player.feed(signal[(np.arange(start, heard.position) - lag) % len(signal)], lane)
        self.running = not self.study.done

    def _extend(self) -> bool:
        """Add a pass, if looping."""
        assert self.study
        if not (self.loop or self._microphone) or not any(
            run.online and run.status == "finished" for run in self.study.runs
        ):
            return False
        experiment = self.study.experiment
        return self.study.adopt(experiment.changed(extra_passes=experiment.extra_passes + 1))

    def _in_real_time(self) -> bool:
        if not (self.study and self.running and (self.pace == 1 or self._microphone)):
            return False
        run = self.study.runs[self.selected]
        return run.online and not run.done

    def _can_stream(self) -> bool:
        return self._listening is not None and not self._listening[0].failure and self._in_real_time()

    def _start_or_stop_stream(self) -> None:
        wanted = None
        if self._can_stream():
            assert self.study and self._listening
            wanted = (self._listening[0], self.study.lead.scene.sample_rate)
        if wanted != self._stream or (wanted and not wanted[0].streaming):
            if self._stream and self._stream[0].streaming:
                self._stream[0].stop()
            self._stream = None
            if wanted:
                wanted[0].start_stream(wanted[1])
            self._stream = wanted

    def _capture(self) -> np.ndarray | None:
        if not self._microphone:
            return None
        if self._microphone.failure:
            self._microphone.close()
            self._microphone = None
            raise WorkbenchError(_INPUT_LOST)
        return self._microphone.read()

    @staticmethod
    def _fill_ring(run: Run, captured: np.ndarray) -> None:
        ring = run.scene.x
        ring[np.arange(run.position, run.position + len(captured)) % len(ring)] = captured


def _signal(run: Run, lane: LaneKey) -> np.ndarray:
    truth = run.scene.truth
    signals = {"source": truth.sources.samples if truth else None, "output": run.heard}.get(lane.column)
    signals = run.scene.x if signals is None else signals
    return signals[:, min(lane.index, signals.shape[1] - 1)]
