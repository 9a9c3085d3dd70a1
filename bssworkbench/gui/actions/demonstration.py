"""The live demonstration: metering and checking the input, playing back after listening, and recording."""

import time
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, Signal

from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.live_input import CHECKED_SECONDS, KEPT_SECONDS, InputCheck, check_input
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run.transport import LaneKey, Transport
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.model.presenter import Presenter
from bssworkbench.gui.model.worker import Worker
from bssworkbench.gui.preferences import takes_folder
from bssworkbench.gui.views.live_bar import LISTEN, LiveBar
from bssworkbench.gui.views.signals_card import SignalsCard
from bssworkbench.io.takes import LIVE_STEM, LongTake

_MOST_BACKLOG = 1.0  # seconds
_TOO_SLOW = InputCheck(
    "doubtful", "The computer is falling behind.", "If this stays, use fewer channels or a lower sample rate."
)
_DYING_AWAY = 0.7  # seconds for the last of the playback to leave the loudspeaker, the room and the input


class Demonstration(QObject):
    """Playing back is a script: a generator that each tick of the display resumes, and that yields a cue."""

    take_chosen = Signal(object)  # its file, to be opened

    def __init__(
        self, context: WindowContext, bar: LiveBar, signals: SignalsCard, presenter: Presenter
    ) -> None:
        super().__init__(context.window)
        self._session, self._playback, self._banner = context.session, context.playback, context.banner
        self._bar, self._signals, self._presenter = bar, signals, presenter
        self._worker = Worker(self)
        self._check: InputCheck | None = None
        self._script: Iterator[str] | None = None
        self._listening = False  # the script has not yet begun to play back
        self.take: LongTake | None = None  # the one being recorded
        self._overruns = 0  # of the input, when that began
        context.handle(listen=self._listen_or_stop, record=self._record_or_stop)
        for button, name in ((bar.listen, "listen"), (bar.record, "record"), (bar.choose, "microphones")):
            button.clicked.connect(context.actions[name].trigger)
        bar.headphones.clicked.connect(context.playback.use_headphones)
        context.playback.playback_wanted.connect(self._play_back_lane)
        context.session.opened.connect(self._begin)

    def _begin(self) -> None:
        self._script, self._check, self._listening = None, None, False
        self._finish_take()
        self._bar.headphones.setChecked(False)
        self._playback.use_headphones(False)
        self.take, self._overruns = self._session.opening_take, 0
        self._session.opening_take = None

    def refresh(self, snapshot: Snapshot | None) -> None:
        self._bar.setVisible(bool(snapshot and snapshot.is_demonstration))
        if snapshot and self.take and (self.take.failure or not snapshot.capturing):
            self._finish_take(
                "" if snapshot.capturing or not snapshot.run.scene.live else "The input stopped."
            )
        if not (snapshot and snapshot.is_demonstration):
            self._script, self._listening = None, False
            return
        run, rate = snapshot.run, snapshot.run.scene.sample_rate
        heard = run.recent(run.scene.x, 0.1) if snapshot.running else run.scene.x[:0]
        self._bar.meters.show_peaks(np.abs(heard).max(axis=0, initial=0))
        if snapshot.running and run.scene.live and run.position >= rate:
            self._presenter.want(
                "check", run.position // rate, partial(_checked, run), self._take_check, True
            )
        cue = next(self._script, "") if self._script else ""
        if not cue:
            self._script, self._listening = None, False
        check = _TOO_SLOW if snapshot.backlog > _MOST_BACKLOG else self._check
        self._bar.show_state(check if snapshot.running else None, cue, _situation(snapshot))
        self._bar.show_buttons(
            run.scene.live,
            "Play back now" if self._listening else "Stop playing back" if cue else LISTEN,
            f"■ Recording {_clock(self.take.seconds)}" if self.take else "● Record",
        )

    def _take_check(self, check: InputCheck) -> None:
        self._check = check

    # Playing back

    @property
    def _snapshot(self) -> Snapshot:
        assert self._session.snapshot
        return self._session.snapshot

    def _listen_or_stop(self) -> None:
        if self._listening:
            self._listening = False
        elif self._script:
            self._script = None
            self._playback.choose(None)
        else:
            self._script, self._listening = self._listen_and_play_back(), True

    def _listen_and_play_back(self) -> Iterator[str]:
        """It ends early if the user takes over: by pausing, by running, or by clicking a signal."""
        self._playback.choose(None)
        yield from self._command(Transport.run, "Starting…")
        first, rate = self._snapshot.run.position, self._snapshot.run.scene.sample_rate
        while self._listening and (heard := (self._snapshot.run.position - first) / rate) < KEPT_SECONDS:
            if not self._snapshot.running and not self._snapshot.done:
                return
            self._listening = not self._snapshot.done
            yield f"Talk, all at once: {np.ceil(KEPT_SECONDS - heard):.0f} s"
        self._listening = False
        yield from self._pause()
        run = self._snapshot.run
        length = len(run.scene.x) / rate
        seconds = min(max((run.position - first) / rate, 1), KEPT_SECONDS, length)
        end = length if run.ring else max((run.position - 1) % len(run.scene.x) / rate, seconds)
        outputs = (LaneKey("output", k) for k in range(run.now.demixer.shape[0]))
        for key in (LaneKey("mixture", 0), *outputs):
            cue = (
                f"Output {key.index + 1} alone." if key.column == "output" else "As the microphone heard it."
            )
            if not (yield from self._play(key, end - seconds, seconds, cue)):
                return
        self._playback.choose(None)
        yield from _while(partial(_is_before, time.monotonic() + _DYING_AWAY), "Going back to listening…")
        if self._playback.chosen is None:
            self._session.command(Transport.run)

    def _play_back_lane(self, key: LaneKey) -> None:
        """A signal was clicked while the microphones were open to the loudspeakers."""

        def script() -> Iterator[str]:
            yield from self._pause()
            if not self._snapshot.running and (lane := self._signals.lanes.lane_for(key)):
                self._playback.click(*lane, start=0.0)

        self._script, self._listening = script(), False

    def _command(self, command: Callable[[Transport], None], cue: str) -> Iterator[str]:
        """Until the session's snapshot shows its effect."""
        self._session.command(command)
        yield from _while(lambda: bool(self._session.doing), cue)
        carried_out = self._session.runner.ask(lambda _: None)
        yield from _while(lambda: not carried_out.done(), cue)
        yield cue

    def _pause(self) -> Iterator[str]:
        """Until the lanes hold the sources of what was just heard."""
        self._signals.as_heard.setChecked(False)
        yield from self._command(Transport.pause, "Separating…")
        yield from _while(
            lambda: not (self._snapshot.running or self._signals.shows(self._snapshot.run)), "Separating…"
        )

    def _play(self, key: LaneKey, start: float, seconds: float, cue: str) -> Generator[str, None, bool]:
        """Returns whether it was heard to its end."""
        playback, lane = self._playback, self._signals.lanes.lane_for(key)

        def is_ours() -> bool:
            return playback.chosen == key and not (self._snapshot.running or playback.problem)

        if lane is None or self._snapshot.running:
            return False
        playback.click(*lane, start=start)
        yield from _while(lambda: is_ours() and not playback.sounding, cue)
        end = time.monotonic() + seconds
        yield from _while(lambda: is_ours() and playback.sounding and time.monotonic() < end, cue)
        return is_ours()

    # Recording

    def _record_or_stop(self) -> None:
        if self.take:
            self._finish_take()
            return
        snapshot = self._snapshot
        take = self.take = LongTake(takes_folder(), LIVE_STEM, snapshot.run.scene.sample_rate)
        self._overruns = snapshot.overruns
        self._session.runner.send(lambda transport: transport.record(take))

    def _finish_take(self, cause: str = "") -> None:
        take, self.take = self.take, None
        if take is None:
            return
        gaps = self._snapshot.overruns - self._overruns

        def finish() -> list[Path]:
            self._session.runner.call(lambda transport: transport.stop_recording(take))
            return take.finish()

        def finished(parts: list[Path]) -> None:
            trouble = f"Recording stopped: {take.failure}." if take.failure else cause
            if not parts:
                self._banner.say(trouble or "Nothing was recorded, since the run was paused.")
                return
            said = [trouble, f"{_clock(take.seconds)} of the live input is in {parts[0]}"]
            said += [f"and goes on in {len(parts) - 1} more, up to {parts[-1].name}"] * (len(parts) > 1)
            lost = f" The computer fell behind, and lost sound {gaps} time(s)." * (gaps > 0)
            offer = {"Open it": partial(self.take_chosen.emit, parts[0])}
            self._banner.say(f"{' '.join(said).strip()}.{lost}", offer, trouble=bool(trouble))

        self._worker.submit(finish, finished, self._banner.report)

    def close(self) -> None:
        """A take stays unfinished, so that the next launch offers it."""
        self._worker.stop(finish=True)
        if take := self.take:
            self._session.runner.ask(lambda transport: transport.stop_recording(take)).exception()
            take.close()


def _checked(run: RunState) -> InputCheck:
    return check_input(run.recent(run.scene.x, CHECKED_SECONDS), run.scene.sample_rate)


def _situation(snapshot: Snapshot) -> str:
    if not snapshot.run.scene.live:
        return "This is a simulated room."
    if snapshot.running:
        return "Listening."
    return "Paused. Space listens again." if snapshot.capturing else "The input has stopped."


def _while(condition: Callable[[], bool], cue: str) -> Iterator[str]:
    while condition():
        yield cue


def _is_before(moment: float) -> bool:
    return time.monotonic() < moment


def _clock(seconds: float) -> str:
    return f"{seconds // 60:.0f}:{int(seconds) % 60:02}"
