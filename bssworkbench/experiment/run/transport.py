"""Running, pausing, stepping and looping a group of runs, paced by a timer or by a sound device."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from bssworkbench.base.errors import InputError, WorkbenchError
from bssworkbench.experiment.run.group import RunGroup, Snapshot
from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.schema import Edit, Experiment
from bssworkbench.io.takes import LongTake
from bssworkbench.playback.microphone import Microphone
from bssworkbench.playback.player import Player

MAX = math.inf
PACES = (0.25, 1.0, 4.0, 16.0, 64.0, MAX)
_TURN_SECONDS = 0.02  # of computing, between looks at what the user wants
_MOST_SECONDS_BEHIND = 0.1


def opening_pace(run: RunState) -> float:
    """The experiment's own; full speed for a recording; else the slowest that ends within 30 s."""
    if run.settings.display.pace:
        return run.settings.display.pace
    if run.scene.recording and not run.scene.sources:
        return MAX
    seconds = run.end / run.scene.sample_rate if run.online else 0
    return next(pace for pace in PACES[1:] if seconds / pace <= 30)


def natural_rate(run: Run) -> float:
    """Samples or iterations a second at 1x. Later iterations go faster, since they change less."""
    if run.online:
        return run.scene.sample_rate
    return max(4.0, run.position / 2, run.end / 10 if run.end > 500 else 0)


class Pacer:
    """Says how far to advance now: what the clock allows, in turns short enough to stay responsive."""

    def __init__(self) -> None:
        self._turn = 1
        self._credit = 0.0
        self._last = time.perf_counter()

    def due(self, rate: float) -> int:
        now = time.perf_counter()
        elapsed, self._last = now - self._last, now
        if rate == MAX:
            return self._turn
        self._credit = min(self._credit + rate * elapsed, max(1.0, rate * _MOST_SECONDS_BEHIND))
        steps = min(int(self._credit), self._turn)
        self._credit -= steps
        return steps

    def took(self, steps: int) -> None:
        """Call when `steps` are done."""
        seconds = max(time.perf_counter() - self._last, 1e-6)
        self._turn = max(1, min(8 * self._turn, 2**24, int(steps * _TURN_SECONDS / seconds)))

    @property
    def behind(self) -> bool:
        return self._credit >= 1


_REST_SECONDS = 0.008
_LIVE_TURN = 0.04  # the most seconds of input in one turn, so that a backlog is heard as it is worked off
_LIVE_RESERVE = 0.16  # seconds of delay, since both the input and an algorithm's work come in bursts
_INPUT_LOST = "the live input has stopped; connect it, and start again from File > Microphones"


@dataclass(frozen=True)
class LaneKey:
    """One signal that can be heard."""

    column: Literal["source", "mixture", "output", "pinned"]
    index: int
    pin: int = 0


class Transport:
    """Belongs to one thread. That thread calls `turn` again after the time that it returns."""

    def __init__(self) -> None:
        self.group: RunGroup | None = None
        self.running = False
        self.pace = 1.0
        self.loop = False
        self.headphones = False  # without them a live input is never played as it arrives, or it would howl
        self.selected = 0
        self._cursor: int | None = None  # the earlier position being looked at
        self._pacer = Pacer()
        self._microphone: Microphone | None = None
        self._take: LongTake | None = None  # records what the run hears of the microphones
        self._listening: tuple[Player, LaneKey, np.ndarray | None] | None = None
        self._stream: tuple[Player, int] | None = None  # the one being fed, and at what rate

    @property
    def _live(self) -> bool:
        return bool(self.group and self.group.lead.scene.live)

    def install(
        self, group: RunGroup | None, microphone: Microphone | None = None, running: bool = False
    ) -> None:
        if self._microphone and self._microphone is not microphone:
            self._microphone.close()
            self._take = None
        self.group, self._microphone, self._cursor, self.running = group, microphone, None, running
        self.selected, self._pacer = 0, Pacer()

    def restart(self, group: RunGroup, running: bool) -> None:
        """Swap in a fresh group of the same input."""
        selected = self.selected
        self.install(group, self._microphone if group.lead.scene.live else None, running)
        self.select(selected)

    def select(self, index: int) -> None:
        self.selected = min(index, len(self.group.runs) - 1) if self.group else 0

    def adopt(self, experiment: Experiment) -> bool:
        """Carry on as `experiment` if the runs need not start again. Passes added by looping stay."""
        assert self.group
        extra = max(experiment.extra_passes, self.group.experiment.extra_passes)
        self.resume_here()
        return self.group.adopt(experiment.changed(extra_passes=extra))

    def edit(self, changes: Mapping[str, Any], scripted: tuple[Edit, ...]) -> tuple[Experiment, bool]:
        """The experiment after a user's change, and whether the runs carry on as it, or must start anew."""
        assert self.group
        if changes.keys() == {"remove"}:
            experiment = self.group.experiment.with_changes(changes)
            return experiment, self.group.adopt(experiment)
        if self._cursor is not None:
            try:
                self.group.snapshot(self.selected, False, self._cursor).run.settings.edited_mid_run(changes)
            except InputError:  # so there is no point in replaying up to the moment being looked at
                return self.group.started_anew(changes, self.selected, scripted), False
        self.resume_here()
        experiment = self.group.edited(changes, self.selected, scripted)
        may_go_on = experiment.edits != () or experiment is self.group.experiment
        return experiment, may_go_on and self.adopt(experiment)

    def listen(self, player: Player | None, lane: LaneKey | None, signal: np.ndarray | None = None) -> None:
        """Play `lane` whenever the run goes in real time. A pinned lane brings its `signal`."""
        self._listening = (player, lane, signal) if player and lane else None

    def record(self, take: LongTake | None) -> None:
        self._take = take

    def stop_recording(self, take: LongTake) -> None:
        self._take = None if self._take is take else self._take

    def look_at(self, position: int) -> None:
        if self.group and not self._live:
            self.running = False
            self._cursor = position if position < self.group.lead.position else None

    def resume_here(self) -> None:
        """Make the moment being looked at the present."""
        if self.group and self._cursor is not None:
            lead = self.group.lead
            position, self._cursor = lead.state_at(self._cursor).position, None
            self.group.rewind_to(position)

    def run(self) -> None:
        if self.group:
            if self._live and not self._microphone:
                raise WorkbenchError(_INPUT_LOST)
            self.resume_here()
            if self.group.done and not self._extend():
                self.group.rewind_to(0)
            self.running, self._pacer = True, Pacer()

    def pause(self) -> None:
        self.running = False

    def toggle(self) -> None:
        (self.pause if self.running else self.run)()

    def step(self) -> None:
        """One iteration, or a tenth of a second at the present pace."""
        if self.group and not self._live:
            self.running = False
            self.resume_here()
            lead = self.group.lead
            size = lead.scene.sample_rate * min(self.pace, 10) / 10 if lead.online else lead.end // 500
            self.group.advance_to(lead.position + max(1, int(size)))

    def snapshot(self) -> Snapshot | None:
        if not self.group:
            return None
        snapshot = self.group.snapshot(self.selected, with_result=not self.running, at=self._cursor)
        return replace(
            snapshot,
            running=self.running,
            real_time=self._in_real_time(),
            streaming=self._can_stream(),
            backlog=self._microphone.backlog if self._microphone else 0.0,
            capturing=self._microphone is not None,
            overruns=self._microphone.overruns if self._microphone else 0,
        )

    def run_with_result(self) -> RunState:
        """The selected run with its result, even while it goes on."""
        assert self.group
        run = self.group.snapshot(self.selected, with_result=True, at=self._cursor).run
        if not run.position:
            raise WorkbenchError("nothing has been separated with these settings yet; run first")
        return run.over_last_pass()

    def turn(self) -> float | None:
        """Do what is due. Returns the seconds until more may be, or None if nothing will."""
        self._start_or_stop_stream()
        captured = self._capture()
        if not (self.group and self.running):
            return _REST_SECONDS if self._microphone else None
        lead = self.group.lead
        if captured is not None:
            if self._take:
                self._take.write(captured)
            ring = lead.scene.x
            ring[np.arange(lead.position, lead.position + len(captured)) % len(ring)] = captured
            self._advance(len(captured))
            if self._microphone and self._microphone.backlog > _LIVE_TURN / 2:
                return 0
        elif self._stream:
            self._advance(self._stream[0].wanted())
        elif steps := self._pacer.due(natural_rate(lead) * self.pace):
            self._advance(steps)
            self._pacer.took(steps)
            if self.pace == MAX or self._pacer.behind:
                return 0
        return _REST_SECONDS

    def _advance(self, steps: int) -> None:
        assert self.group
        heard = self.group.runs[self.selected]
        start, target = heard.position, self.group.lead.position + steps
        self.group.advance_to(target)
        while self.group.done and self._extend():
            self.group.advance_to(target)
        if self._stream and self._listening and heard.position > start:
            player, lane, pinned = self._listening
            signal = _signal(heard, lane) if pinned is None else pinned
            lag = 0 if lane.column == "output" else heard.algorithm.latency  # so that all lanes keep in step
            player.feed(signal[(np.arange(start, heard.position) - lag) % len(signal)], lane)
        self.running = not self.group.done

    def _extend(self) -> bool:
        """Add a pass, if looping."""
        assert self.group
        if not (self.loop or self._microphone) or not any(
            run.online and run.status == "finished" for run in self.group.runs
        ):
            return False
        experiment = self.group.experiment
        return self.group.adopt(experiment.changed(extra_passes=experiment.extra_passes + 1))

    def _in_real_time(self) -> bool:
        if not (self.group and self.running and (self.pace == 1 or self._microphone)):
            return False
        run = self.group.runs[self.selected]
        return run.online and not run.done

    def _can_stream(self) -> bool:
        audible = self._listening is not None and not self._listening[0].failure
        return audible and self._in_real_time() and (self.headphones or not self._live)

    def _start_or_stop_stream(self) -> None:
        wanted = None
        if self._can_stream():
            assert self.group and self._listening
            wanted = (self._listening[0], self.group.lead.scene.sample_rate)
        if wanted != self._stream or (wanted and not wanted[0].streaming):
            if self._stream and self._stream[0].streaming:
                self._stream[0].stop()
            self._stream = None
            if wanted:
                wanted[0].start_stream(wanted[1], _LIVE_RESERVE * self._live)
            self._stream = wanted

    def _capture(self) -> np.ndarray | None:
        if not self._microphone:
            return None
        if self._microphone.failure:
            self._microphone.close()
            self._microphone = None
            raise WorkbenchError(_INPUT_LOST)
        return self._microphone.read(_LIVE_TURN if self.running else None)


def _signal(run: Run, lane: LaneKey) -> np.ndarray:
    sources = run.scene.sources
    signals = {"source": sources.samples if sources else None, "output": run.heard}.get(lane.column)
    signals = run.scene.x if signals is None else signals
    return signals[:, min(lane.index, signals.shape[1] - 1)]
