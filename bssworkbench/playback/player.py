"""Playing a finished signal (a clip), or one that is still being computed (a stream).

A thread keeps the device's ring buffer filled. The ring plays on without the GIL, so its length is the time
for which the window may be busy without a gap in the sound.
"""

import atexit
import threading
import time
from collections.abc import Hashable

import numpy as np

from bssworkbench.playback import devices
from bssworkbench.playback.loudness import GainControl, OutputQueue, clip_gain, finite
from bssworkbench.playback.rate_converter import RateConverter

# All in seconds.
_DELAY = 0.23  # in the ring and the device together, so that an edit is heard within 0.3
_LEAST_AHEAD = 0.15  # in the ring, however slow the device is
_AHEAD_IDLE = 0.1  # in the ring while there is silence, so that the next sound starts sooner
_NEARLY_EMPTY = 0.03
_MOST_BUFFERED = 0.34
_CLIP_FADE = 0.005
_POLL = 0.01


class Player:
    """A loudspeaker. Thread-safe. `play` and `start_stream` open the device if need be."""

    def __init__(self, device: str | None = None) -> None:
        self.device = device
        self.underruns = 0  # gaps in the sound
        self.failure: str | None = None
        self._lock = threading.Lock()  # never held during a call to the device
        self._opening = threading.Lock()
        self._closing = threading.Event()
        self._fed = threading.Event()
        self._thread: threading.Thread | None = None
        self._source: _Clip | _Stream | None = None
        self._rate, self._latency, self._ahead = 48_000, 0.0, _DELAY  # until the device is open
        self._queue = OutputQueue(self._rate)
        self._empty_at = 0.0  # the time at which the ring would run empty
        self._stopped_at = 0.0  # the playhead, while no clip plays

    def open(self) -> None:
        """Raises AudioUnavailable. It can take a tenth of a second, so a window may call it from a thread."""
        with self._opening:
            if self._thread is not None and self.failure is None:
                return
            self._end_thread()
            output = devices.Stream("output", self.device, channels=0, seconds=_DELAY)
            with self._lock:
                self._rate, self._latency, self.failure = output.sample_rate, output.latency, None
                self._ahead = max(_DELAY - output.latency, _LEAST_AHEAD)
                self._queue = OutputQueue(self._rate)
            self._thread = threading.Thread(
                target=self._run, args=[output, self._closing], name="bssworkbench-player", daemon=True
            )
            self._thread.start()
            atexit.register(self.close)  # before sounddevice's own handler takes the device from the thread

    def close(self) -> None:
        with self._opening:
            self.stop()
            self._end_thread()

    def play(
        self, signal: np.ndarray, sample_rate: int, start: float | None = None, loop: bool = False
    ) -> None:
        """Play a 1-D clip from `start` seconds, or from the playhead; from its beginning if past its end."""
        if len(signal) == 0:
            self.stop()
            return
        clip = _Clip(signal, sample_rate, loop)
        self.open()
        with self._lock:
            before, heard = self._source, self._playhead()
            self._queue.cross_fade()
            join = (self._queue.taken + self._queue.queued) / self._rate
            if start is None and isinstance(before, _Clip) and heard < min(before.duration, clip.duration):
                start = before.position(join)
                earliest = heard if heard <= start else heard - before.duration
            else:
                start = heard if start is None else start
                earliest = start = start if 0 <= start < clip.duration else 0.0
            clip.cue(start, join, self._rate, earliest)
            self._source = clip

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
        return self._source is not None

    @property
    def streaming(self) -> bool:
        return isinstance(self._source, _Stream)

    def start_stream(self, sample_rate: int, reserve: float = 0.0) -> None:
        """From now on, `feed` what is `wanted` every few hundredths of a second; `stop` to pause.

        A microphone cannot give more when it is wanted, so its stream begins with `reserve` seconds in hand.
        """
        self.open()
        with self._lock:
            self._change_to(_Stream(sample_rate, self._rate, reserve))

    def wanted(self) -> int:
        """Samples to feed now. It is 0 when no stream is playing, as after `play`, `stop` or a failure."""
        with self._lock:
            if not isinstance(self._source, _Stream):
                return 0
            room = self._ahead + self._queue.held_back / self._rate - self._buffered()
            return max(int(room * self._source.sample_rate), 0)

    def feed(self, block: np.ndarray, key: Hashable = None) -> None:
        """The next samples of the signal called `key`. Far more than is wanted is dropped, not delayed."""
        with self._lock:
            stream = self._source
            if not isinstance(stream, _Stream) or len(block) == 0:
                return
            if self._buffered() > _MOST_BUFFERED:  # a microphone's clock may run faster
                stream.skipped = True
                return
            if not stream.flowing:
                self._queue.append(np.zeros(round(stream.reserve * self._rate)))
            if key != stream.key or stream.skipped or not stream.flowing:
                self._queue.cross_fade()
                stream.switch(key)
            self.underruns += stream.starved
            stream.flowing, stream.starved, stream.skipped = True, False, False
            self._queue.append(stream.render(block))
        self._fed.set()

    @property
    def delay(self) -> float:
        """Seconds until a sample fed now is heard."""
        with self._lock:
            return self._buffered() + self._latency

    def _in_ring(self) -> float:
        return max(self._empty_at - time.monotonic(), 0)

    def _buffered(self) -> float:
        return self._in_ring() + self._queue.queued / self._rate

    def _playhead(self) -> float:
        if isinstance(self._source, _Clip):
            return self._source.position(self._queue.taken / self._rate - self._in_ring() - self._latency)
        return self._stopped_at

    def _change_to(self, source: "_Stream | None") -> None:
        self._stopped_at = self._playhead()
        self._source = source
        self._queue.cross_fade()

    def _end_thread(self) -> None:
        if self._thread is not None:
            atexit.unregister(self.close)
            self._closing.set()
            self._thread.join(timeout=2)  # a driver that hangs must not hang the window
            self._thread, self._closing = None, threading.Event()

    def _run(self, output: devices.Stream, closing: threading.Event) -> None:
        audible_until, audible = 0.0, False  # a gap in silence is no underrun
        try:
            while not closing.is_set():
                with self._lock:
                    samples = self._next_samples(output.ring.read_available)
                output.ring.write(np.repeat(samples, output.channels))
                gap = output.poll()
                if output.lost:
                    raise TimeoutError("it takes no more sound")
                with self._lock:
                    self.underruns += gap and audible
                    if samples.any():
                        audible_until = self._empty_at + self._latency
                audible = time.monotonic() < audible_until
                self._fed.wait(_POLL)
                self._fed.clear()
        except Exception as error:
            with self._lock:
                self._change_to(None)
                self.failure = f"the sound output stopped ({error}); connect it again, or choose another"
        finally:
            output.close()

    def _next_samples(self, held: int) -> np.ndarray:
        """What to add to a ring that holds `held` samples."""
        queue, source = self._queue, self._source
        # The device empties the ring in blocks, so `held` is an upper bound; the clock fills in between.
        bound = time.monotonic() + held / self._rate
        self._empty_at = min(bound, max(self._empty_at + 0.05 * (bound - self._empty_at), bound - _DELAY / 4))
        room = round(self._ahead * self._rate) - held

        if isinstance(source, _Clip):
            if self._playhead() >= source.duration:
                self._change_to(None)
            elif room > queue.ready:
                queue.append(source.render(room + queue.held_back - queue.queued))
        elif source and source.flowing and not queue.ready and self._in_ring() < _NEARLY_EMPTY:
            source.flowing, source.starved = False, True
            queue.cross_fade()
        if source is None or (isinstance(source, _Stream) and not source.flowing):
            queue.append(
                np.zeros(max(round(_AHEAD_IDLE * self._rate) - held + queue.held_back - queue.queued, 0))
            )

        samples = queue.take(room)
        self._empty_at += len(samples) / self._rate
        return samples


class _Clip:
    """A finished signal, resampled a block at a time, so that starting costs the same at any length."""

    def __init__(self, signal: np.ndarray, sample_rate: int, loop: bool) -> None:
        self._signal, self._rate, self._loop = signal, sample_rate, loop
        self._gain = clip_gain(signal, sample_rate)
        self.duration = len(signal) / sample_rate

    def cue(self, start: float, device_time: float, device_rate: int, earliest: float) -> None:
        """Second `start` will sound at `device_time`. The position is never given as before `earliest`."""
        self._next = round(start * self._rate)
        self._offset, self._earliest = start - device_time, earliest
        self._step = self._rate / device_rate
        self._converter = RateConverter(self._rate, device_rate)

    def position(self, device_time: float) -> float:
        """Seconds into the clip, once the device has played for `device_time` seconds."""
        seconds = max(device_time + self._offset, self._earliest)
        return seconds % self.duration if self._loop else min(max(seconds, 0), self.duration)

    def render(self, about: int) -> np.ndarray:
        """About so many samples at the device's rate. The clip's ends are faded, so a loop does not click."""
        at = self._next + np.arange(int(about * self._step) + 1)
        self._next += len(at)
        length = len(self._signal)
        if self._loop:
            at %= length
        fades = np.clip(np.minimum(at, length - 1 - at) / (_CLIP_FADE * self._rate), 0, 1)
        samples = finite(self._signal[np.minimum(at, length - 1)]) * fades * self._gain
        return _converted(self._converter, samples)


class _Stream:
    """Blocks as they are fed. Each key has its own gain control, which remembers its level."""

    def __init__(self, sample_rate: int, device_rate: int, reserve: float) -> None:
        self.sample_rate, self._device_rate, self.reserve = sample_rate, device_rate, reserve
        self.flowing = False  # False before the first block, and while starved
        self.starved = False  # the next block is late
        self.skipped = False  # the next block does not follow on from the last
        self._controls: dict[Hashable, GainControl] = {}
        self.switch(None)

    def switch(self, key: Hashable) -> None:
        self.key = key
        self._controls.setdefault(key, GainControl(self.sample_rate))
        self._converter = RateConverter(self.sample_rate, self._device_rate)

    def render(self, block: np.ndarray) -> np.ndarray:
        return _converted(self._converter, self._controls[self.key].apply(block))


def _converted(converter: RateConverter, samples: np.ndarray) -> np.ndarray:
    # The bound keeps float32 finite; the limiter does the rest.
    return converter.convert(np.clip(samples, -1e6, 1e6)[:, None])[:, 0]
