"""Which lane is heard, and how: streamed by the run when that goes in real time, otherwise as a clip."""

import time
from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from bssworkbench.base.errors import WorkbenchError
from bssworkbench.experiment.run.transport import LaneKey
from bssworkbench.figures.lanes import Lane
from bssworkbench.gui.model.session import Session
from bssworkbench.gui.model.worker import Worker
from bssworkbench.playback.player import Player

_REFRESH_SECONDS = 0.4  # between changes of a clip whose demixer is still adapting


class Playback(QObject):
    failed = Signal(object)
    unavailable = Signal(str)
    playback_wanted = Signal(object)  # the key of a lane that must not sound until the live input is paused

    def __init__(self, session: Session, device: str | None) -> None:
        super().__init__(session)
        self.chosen: LaneKey | None = None
        self.problem = ""  # why there is no sound
        self.loop = False
        self.headphones = False
        self._session = session
        self._player = Player(device)
        self.ready = False  # its device is open
        self._opener = Worker(self)
        self._lane: Lane | None = None  # the newest form of the chosen lane
        self._clip: Lane | None = None  # the form that is playing
        self._clip_started = 0.0

    @property
    def streaming(self) -> bool:
        return bool(self._session.snapshot and self._session.snapshot.streaming)

    @property
    def _would_feed_back(self) -> bool:
        snapshot = self._session.snapshot
        return bool(snapshot and snapshot.running and snapshot.run.scene.live and not self.headphones)

    @property
    def sounding(self) -> bool:
        return self.streaming or self._clip is not None

    @property
    def underruns(self) -> int:
        return self._player.underruns

    def playhead(self) -> float | None:
        """Seconds into the signal of what is heard now, or else of where an online run is."""
        snapshot = self._session.snapshot
        if self._clip:
            return self._player.playhead
        if not snapshot or not snapshot.run.online or snapshot.run.status != "adapting" or snapshot.run.ring:
            return None
        run = snapshot.run
        delay = self._player.delay if snapshot.streaming else 0
        return max(0, run.position / run.scene.sample_rate - delay) % (
            len(run.scene.x) / run.scene.sample_rate
        )

    def connect_device(self, announce: bool = False, then: Callable[[], None] | None = None) -> None:
        """Open the loudspeaker. Failing to is only announced when the user has asked for sound."""

        def opened(_: None) -> None:
            self.problem, self.ready = "", True
            self._tell_runner()
            if then:
                then()

        def failed(error: BaseException) -> None:
            self.problem = str(error)
            if announce or not isinstance(error, WorkbenchError):
                self.failed.emit(error)
            else:
                self.unavailable.emit(self.problem)

        self._opener.submit(self._player.open, opened, failed)

    def use_device(self, device: str | None) -> None:
        old, self._player, self.ready, self._clip = self._player, Player(device), False, None
        self._opener.submit(lambda: self._release(old))
        self.connect_device(announce=True)

    def use_headphones(self, worn: bool) -> None:
        self.headphones = worn
        self._session.runner.send(lambda transport: setattr(transport, "headphones", worn))

    def _release(self, player: Player) -> None:
        self._session.runner.call(lambda transport: transport.listen(None, None))
        player.close()

    def choose(self, key: LaneKey | None) -> None:
        """Make it the lane that a run in real time plays, without starting a sound."""
        self._stop_clip()
        self.chosen, self._lane = key, None
        self._tell_runner()

    def click(self, lane: Lane, sample_rate: int, start: float | None = None) -> None:
        """Hear it, at the same playhead as whatever is playing; or silence it, if it is what is playing."""
        if lane.key == self.chosen and self.sounding and start is None:
            self.choose(None)
            return
        if self._would_feed_back:
            self.playback_wanted.emit(lane.key)
            return
        self.chosen, self._lane = lane.key, lane

        def sound() -> None:
            if self.chosen == lane.key and not (self._session.snapshot and self._session.snapshot.real_time):
                self._play(lane, sample_rate, start if start is not None or self._clip else 0.0)

        if self.ready:
            self._tell_runner()
            sound()
        else:
            self.connect_device(announce=True, then=sound)

    def follow(self, lane: Lane | None, sample_rate: int) -> None:
        """Call on every tick with the newest form of the chosen lane."""
        player = self._player
        if self.ready and player.failure:
            self.problem, self._clip, self.ready = player.failure, None, False
            if self.chosen:
                self.failed.emit(WorkbenchError(player.failure))
            else:  # nothing was being heard, and a headset's lost microphone matters more
                self.unavailable.emit(player.failure)
        if self.chosen and self._would_feed_back:
            self.choose(None)
        if self._clip and (self.streaming or not player.playing):
            self._clip = None
        stale = self._clip and lane and lane is not self._clip
        if lane and stale and time.monotonic() - self._clip_started > _REFRESH_SECONDS:
            self._play(lane, sample_rate, None)

    def close(self) -> None:
        self._session.runner.interrupt()
        self._opener.stop(finish=True)
        self._release(self._player)

    def _play(self, lane: Lane, sample_rate: int, start: float | None) -> None:
        self._player.play(lane.signal, sample_rate, start, self.loop)
        self._clip, self._clip_started = lane, time.monotonic()

    def _stop_clip(self) -> None:
        if self._clip:
            self._player.stop()
        self._clip = None

    def _tell_runner(self) -> None:
        player, key = self._player if self.ready else None, self.chosen
        signal = self._lane.signal if self._lane and self._lane.key.column == "pinned" else None
        self._session.runner.send(lambda transport: transport.listen(player, key, signal))
