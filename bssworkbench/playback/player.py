"""Playing clips and live streams.

A thread writes ahead into the device's own buffer. Unlike a callback, that buffer plays on without the GIL,
so all of the delay is margin against a busy window.
"""

import atexit
import math
import threading
import time
from collections.abc import Hashable
from typing import Any

import numpy as np

from bssworkbench.playback.devices import AudioUnavailable, close_stream, open_stream
from bssworkbench.playback.loudness import clip_gain
from bssworkbench.playback.outlet import Outlet
from bssworkbench.playback.programmes import Clip, Stream

__all__ = ["AudioUnavailable", "Player"]

_AHEAD = 0.23  # seconds in the device while there is sound
_AHEAD_IDLE = 0.1  # less while there is none, so that the next sound starts sooner
_NEARLY_DRY = 0.03
_TOO_LATE = 0.4
_POLL = 0.01
_POLLS_UNTIL_LOST = 300


class Player:
    """Thread-safe. `open`, `play` and `start_stream` open the device at first, and after a failure."""

    def __init__(self, device: str | None = None) -> None:
        self.device = device
        self.underruns = 0  # gaps in the sound
        self.failure: str | None = None
        self._lock = threading.Lock()  # never held during a call to the device
        self._opening = threading.Lock()
        self._closing = threading.Event()
        self._fed = threading.Event()
        self._pump: threading.Thread | None = None
        self._programme: Clip | Stream | None = None
        self._rate = 48_000
        self._outlet = Outlet(self._rate)
        self._dry_at = 0.0  # when the device will have played all that it was given
        self._stopped_at = 0.0

    def open(self) -> None:
        """Raises AudioUnavailable. It can take a tenth of a second, so a window may call it from a thread."""
        with self._opening:
            if self._pump is not None and self.failure is None:
                return
            self._end_pump()
            # PortAudio's buffer is about a quarter longer than the latency asked for.
            device = open_stream(
                "output",
                self.device,
                lambda found: {"channels": min(found.channels, 2), "latency": 0.8 * _AHEAD},
            )
            with self._lock:
                self._rate, self.failure = round(device.samplerate), None
                self._outlet = Outlet(self._rate)
            self._pump = threading.Thread(
                target=self._run, args=[device], name="bssworkbench-player", daemon=True
            )
            self._pump.start()
            atexit.register(self.close)  # before sounddevice's own handler takes the device from the thread

    def close(self) -> None:
        with self._opening:
            self.stop()
            self._end_pump()

    def play(
        self, signal: np.ndarray, sample_rate: int, start: float | None = None, loop: bool = False
    ) -> None:
        """Play a 1-D clip from `start` seconds, or from the playhead; from its beginning if past its end."""
        if len(signal) == 0:
            self.stop()
            return
        clip = Clip(signal, sample_rate, clip_gain(signal, sample_rate), loop)
        self.open()
        with self._lock:
            before, heard = self._programme, self._playhead()
            self._outlet.cross_fade()
            join = (self._outlet.taken + self._outlet.queued) / self._rate
            if start is None and isinstance(before, Clip) and heard < min(before.duration, clip.duration):
                start = before.position(join)
                earliest = heard if heard <= start else heard - before.duration
            else:
                start = heard if start is None else start
                earliest = start = start if 0 <= start < clip.duration else 0.0
            clip.cue(start, join, self._rate, earliest)
            self._programme = clip

    def stop(self) -> None:
        """Fade out a clip or a stream. The playhead stays where it was."""
        with self._lock:
            self._change_to(None)

    @property
    def playhead(self) -> float:
        """Seconds into the clip of what is being heard now."""
        with self._lock:
            return self._playhead()

    @property
    def playing(self) -> bool:
        return self._programme is not None

    @property
    def streaming(self) -> bool:
        return isinstance(self._programme, Stream)

    def start_stream(self, sample_rate: int) -> None:
        """From now on, `feed` what is `wanted` every few hundredths of a second; `stop` to pause."""
        self.open()
        with self._lock:
            self._change_to(Stream(sample_rate, self._rate))

    def wanted(self) -> int:
        """Samples to feed now. It is 0 when no stream is playing, as after `play`, `stop` or a failure."""
        with self._lock:
            if not isinstance(self._programme, Stream):
                return 0
            room = _AHEAD + self._outlet.fade / self._rate - self._delay()
            return max(int(room * self._programme.sample_rate), 0)

    def feed(self, block: np.ndarray, key: Hashable = None) -> None:
        """The next samples of the signal called `key`. Far more than is wanted is dropped, not delayed."""
        with self._lock:
            stream = self._programme
            if not isinstance(stream, Stream) or len(block) == 0:
                return
            if self._delay() > _TOO_LATE:  # a microphone's clock can run faster than the loudspeaker's
                stream.skipped = True
                return
            if key != stream.key or stream.skipped or not stream.flowing:
                self._outlet.cross_fade()
                stream.switch(key)
            self.underruns += stream.ran_dry
            stream.flowing, stream.ran_dry, stream.skipped = True, False, False
            self._outlet.append(stream.render(block))
        self._fed.set()

    @property
    def delay(self) -> float:
        """Seconds until a sample fed now is heard."""
        with self._lock:
            return self._delay()

    def _in_device(self) -> float:
        return max(self._dry_at - time.monotonic(), 0)

    def _delay(self) -> float:
        return self._in_device() + self._outlet.queued / self._rate

    def _playhead(self) -> float:
        if isinstance(self._programme, Clip):
            return self._programme.position(self._outlet.taken / self._rate - self._in_device())
        return self._stopped_at

    def _change_to(self, programme: Stream | None) -> None:
        self._stopped_at = self._playhead()
        self._programme = programme
        self._outlet.cross_fade()

    def _end_pump(self) -> None:
        if self._pump is not None:
            atexit.unregister(self.close)
            self._closing.set()
            self._pump.join(timeout=2)  # a driver that hangs must not hang the window
            self._pump, self._closing = None, threading.Event()

    def _run(self, device: Any) -> None:
        closing = self._closing
        try:
            capacity = max(device.write_available, math.ceil(device.latency * self._rate))
            idle_polls, sounding = 0, False
            while not closing.is_set():
                free = device.write_available
                with self._lock:
                    samples = self._next_samples(max(capacity - free, 0), free)
                idle_polls = 0 if len(samples) else idle_polls + 1
                if len(samples):
                    gap = device.write(np.repeat(samples[:, None], device.channels, axis=1))
                    with self._lock:
                        self.underruns += bool(gap and sounding)
                    sounding = bool(samples[-1])
                elif idle_polls > _POLLS_UNTIL_LOST:
                    raise TimeoutError("it takes no more sound")
                self._fed.wait(_POLL)
                self._fed.clear()
        except Exception as error:
            with self._lock:
                self._change_to(None)
                self.failure = f"the sound output stopped ({error}); connect it again, or choose another"
        finally:
            close_stream(device)

    def _next_samples(self, held: int, free: int) -> np.ndarray:
        """What to write to a device that says it holds `held` samples and has room for `free`."""
        outlet, programme = self._outlet, self._programme
        # Devices report in coarse steps, so what they say is an upper bound, and the clock fills in between.
        bound = time.monotonic() + held / self._rate
        self._dry_at = min(bound, max(self._dry_at + 0.05 * (bound - self._dry_at), bound - _AHEAD / 4))
        room = min(free, round(_AHEAD * self._rate) - held)

        if isinstance(programme, Clip):
            if self._playhead() >= programme.duration:
                self._change_to(None)
            elif room > outlet.ready:
                outlet.append(programme.render(room + outlet.fade - outlet.queued))
        elif programme and programme.flowing and not outlet.ready and self._in_device() < _NEARLY_DRY:
            programme.flowing, programme.ran_dry = False, True
            outlet.cross_fade()
        if programme is None or (isinstance(programme, Stream) and not programme.flowing):
            lacking = min(free, round(_AHEAD_IDLE * self._rate) - held) + outlet.fade - outlet.queued
            outlet.append(np.zeros(max(lacking, 0)))

        samples = outlet.take(room)
        self._dry_at += len(samples) / self._rate
        return samples
