"""Listing and opening sound devices, through PortAudio. Without it, everything but sound still works.

Only what every host API supports is used: a callback, and whether the stream is active. The callback is
rtmixer's, which copies to or from a ring buffer in C and so never waits for the GIL.
"""

import json
import math
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, Literal, TypeVar

from bssworkbench.base.errors import WorkbenchError

Direction = Literal["input", "output"]
T = TypeVar("T")

_EXCLUSIVE_APIS = ("Windows WDM-KS", "ASIO")  # not offered: they take the device from every other program
# The least buffer to ask of a device. On Linux the callback's thread has no priority, and may be late.
_DEVICE_SECONDS = {"input": 0.15, "output": 0.08 if sys.platform == "linux" else 0.06}
_SECONDS_UNTIL_LOST = 3
_LIST_DEVICES = (
    "import json, sounddevice as s; "
    "print(json.dumps([s.query_hostapis(), s.query_devices(), list(s.default.device)]))"
)


class AudioUnavailable(WorkbenchError):
    """There is no sound, for the reason given, which also says what to do."""


@dataclass(frozen=True)
class Device:
    """A sound input or output. Its name identifies it from one day to the next, as its index does not."""

    name: str
    host_api: str
    channels: int
    default: bool
    info: dict[str, Any] = field(compare=False, repr=False)  # as PortAudio describes it


def connected(direction: Direction) -> list[Device]:
    """The inputs or outputs that are connected now. Open streams are not disturbed."""
    return _portaudio.call(lambda: _portaudio.scan(direction))


class Stream:
    """An open device, and a ring buffer of at least `seconds` of float32 frames for its first `channels`.

    It runs at the device's own rate, since many refuse others. The `name` None is the default device, and
    0 `channels` is stereo where there is stereo.
    """

    def __init__(self, direction: Direction, name: str | None, channels: int, seconds: float) -> None:
        self.direction, self.name, self.channels = direction, name, channels
        self.lost = False  # the device has stopped for good
        self.ring: Any = None
        self.sample_rate = 0
        self._seconds = seconds
        self._lock = threading.Lock()  # held while connecting and disconnecting
        self._stream: Any = None
        self._frames = self._gaps = 0  # the callback's counts at the last poll
        self._polled_at = self._stalled = 0.0  # when that was, and for how long it has not been called
        _portaudio.call(lambda: _portaudio.open(self))

    def poll(self) -> bool:
        """Keep the callback going; call after each write or read. True if there was a gap since the last."""
        if not self._lock.acquire(blocking=False):
            return False
        try:
            if self._stream is None:
                return False
            now, action = time.monotonic(), self._action
            ended = not self._stream.actions  # rtmixer ends an action when the ring is empty, or full
            frames, gaps = action.done_frames, action.stats.output_underflows + action.stats.input_overflows
            # One poll counts for half a second at most: a computer that slept has not lost its device.
            waited = min(now - self._polled_at, 0.5)
            self._stalled = 0 if ended or frames != self._frames else self._stalled + waited
            self.lost |= self._stalled > _SECONDS_UNTIL_LOST or not self._stream.active
            gap = ended or gaps != self._gaps
            self._polled_at, self._frames, self._gaps = now, frames, gaps
            if ended:
                self._start_action()
            return gap
        finally:
            self._lock.release()

    def close(self) -> None:
        _portaudio.call(lambda: _portaudio.close(self))

    def connect(self, device: Device) -> None:
        """Open and start the device. For PortAudio's thread only, as `disconnect` is."""
        import rtmixer
        import sounddevice

        channels = self.channels = self.channels or min(device.channels, 2)
        if channels > device.channels:
            raise AudioUnavailable(
                f"the sound {self.direction} '{device.name}' has {device.channels} channel(s), "
                f"not {channels}; choose another, or fewer channels"
            )
        if self.ring is None:
            self.name, self.sample_rate = device.name, round(device.info["default_samplerate"])
            frames = 2 ** math.ceil(math.log2(self._seconds * self.sample_rate))
            self.ring = rtmixer.RingBuffer(4 * channels, frames)
        with self._lock:
            try:
                self._stream = (rtmixer.Mixer if self.direction == "output" else rtmixer.Recorder)(
                    device=device.info["index"],
                    samplerate=self.sample_rate,
                    # A shared WASAPI device opens only with all of its channels.
                    channels=device.channels if device.host_api == "Windows WASAPI" else channels,
                    latency=max(
                        _DEVICE_SECONDS[self.direction], device.info[f"default_low_{self.direction}_latency"]
                    ),
                )
                self.latency: float = self._stream.latency  # seconds between the ring and the air
                self._start_action()
                self._stream.start()
                self._polled_at, self._stalled = time.monotonic(), 0.0
                return
            except sounddevice.PortAudioError as error:
                reason = error.args[0]
        self.disconnect()
        raise AudioUnavailable(
            f"the sound {self.direction} '{device.name}' cannot be opened ({reason}); "
            "close any program that holds it, or choose another"
        )

    def disconnect(self) -> None:
        with self._lock:
            if self._stream is not None:
                self._stream.close(ignore_errors=True)
            self._stream = None

    def _start_action(self) -> None:
        stream = self._stream
        start = stream.play_ringbuffer if self.direction == "output" else stream.record_ringbuffer
        self._action = start(self.ring, start=-math.inf)  # at once, whatever the host API's clock says
        self._frames = self._gaps = 0


class _PortAudio:
    """The library's state. It runs only while a stream is open, and looks for devices only as it starts."""

    def __init__(self) -> None:
        self._streams: list[Stream] = []
        self._outdated = False  # devices have come or gone since it started
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="bssworkbench-portaudio", daemon=True)
        self._starting = threading.Lock()

    def call(self, function: Callable[[], T]) -> T:
        """Do it on the one thread that starts PortAudio: the library is not thread-safe, and WASAPI needs
        the COM apartment that starting sets up."""
        with self._starting:
            if not self._thread.is_alive():
                self._thread.start()
        result: Future[T] = Future()
        self._calls.put((function, result))
        return result.result()

    def _serve(self) -> None:
        while True:
            function, result = self._calls.get()
            try:
                result.set_result(function())
            except Exception as error:
                result.set_exception(error)

    def scan(self, direction: Direction) -> list[Device]:
        if not self._streams:
            self._restart()
            known = self._known(direction)
            self._stop()
            return known
        # Restarting would interrupt the sound, so a second process looks instead.
        known = self._known(direction)
        isolation = "-I" if sys.flags.isolated else "-P"  # the Windows installer's Python ignores PYTHONPATH
        try:
            listing = subprocess.check_output(
                [sys.executable, isolation, "-c", _LIST_DEVICES], stderr=subprocess.DEVNULL, timeout=20
            )
            found = _devices(direction, *json.loads(listing))
        except (OSError, ValueError, subprocess.SubprocessError):
            return known
        unlisted = {stream.name for stream in self._streams} - {device.name for device in found}
        found += [device for device in known if device.name in unlisted]  # ALSA hides a card that is in use
        self._outdated |= set(found) != set(known)
        return found

    def open(self, stream: Stream) -> None:
        if self._streams and not self._outdated:
            with suppress(AudioUnavailable):  # it may have been plugged in, or in again, since the start
                return self._connect(stream)
        if self._streams:
            _device_for(stream, self.scan(stream.direction))  # only one that is there is worth a pause
        self._restart()
        try:
            return self._connect(stream)
        finally:
            if not self._streams:
                self._stop()

    def close(self, stream: Stream) -> None:
        if stream in self._streams:
            self._streams.remove(stream)
            stream.disconnect()
            if not self._streams:
                self._stop()

    def _connect(self, stream: Stream) -> None:
        stream.connect(_device_for(stream, self._known(stream.direction)))
        self._streams.append(stream)

    def _restart(self) -> None:
        """Look for devices again. Open streams pause, and go on from their rings."""
        try:
            import sounddevice
        except Exception as error:  # OSError without the library, and its own error if that cannot start
            raise AudioUnavailable(
                f"sound needs PortAudio ({error}); install it, on Debian or Ubuntu with "
                "'sudo apt install libportaudio2', and start again"
            ) from None
        paused, self._streams, self._outdated = self._streams, [], False
        for stream in paused:
            stream.disconnect()
        self._stop()
        try:
            sounddevice._initialize()
            for stream in paused:
                with suppress(AudioUnavailable):
                    self._connect(stream)
        except sounddevice.PortAudioError as error:
            raise AudioUnavailable(
                f"sound cannot start ({error}); check the system's sound settings"
            ) from None
        finally:
            for stream in paused:
                stream.lost |= stream not in self._streams

    @staticmethod
    def _stop() -> None:
        import sounddevice

        with suppress(sounddevice.PortAudioError):  # it was not running
            sounddevice._terminate()

    @staticmethod
    def _known(direction: Direction) -> list[Device]:
        import sounddevice as sd

        return _devices(direction, sd.query_hostapis(), sd.query_devices(), list(sd.default.device))


def _device_for(stream: Stream, devices: list[Device]) -> Device:
    name, direction = stream.name, stream.direction
    for device in devices:
        if device.name == name if name else device.default:
            return device
    thing = "a microphone" if direction == "input" else "loudspeakers or headphones"
    raise AudioUnavailable(
        f"the sound {direction} '{name}' is not connected; connect it, or choose another"
        if name
        else f"no sound {direction} was found; connect {thing}, or check the system's sound settings"
    )


def _devices(direction: Direction, host_apis: Any, infos: Any, defaults: list[int]) -> list[Device]:
    """Windows lists a device once for each host API, so there its name says which is meant."""
    found, names = [], []
    for info in infos:
        api, channels = host_apis[info["hostapi"]]["name"], info[f"max_{direction}_channels"]
        if channels and api not in _EXCLUSIVE_APIS:
            names.append((info["name"], api))
            copies = names.count(names[-1])  # two microphones of one model have one name
            name = info["name"] + (f" ({copies})" if copies > 1 else "")
            name += f", {api}" if len(host_apis) > 1 else ""
            found.append(Device(name, api, channels, info["index"] == defaults[direction == "output"], info))
    return found


_portaudio = _PortAudio()
