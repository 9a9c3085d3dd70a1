"""A model of PortAudio's C library on each host API, put beneath the real sounddevice and rtmixer.

It follows PortAudio 19.7's documentation and source; the sizes are typical ones, not measurements. Time is
simulated and the player's thread takes one turn in each 10 ms of it, so no result depends on the machine.
"""

import contextlib
import io
import subprocess
import threading
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest

from bssworkbench.playback import devices, player

TICK = 0.01
UNANTICIPATED_HOST_ERROR, INVALID_CHANNEL_COUNT, INVALID_SAMPLE_RATE = -9999, -9998, -9997
NOT_INITIALIZED, DEVICE_UNAVAILABLE = -10000, -9985


@dataclass(eq=False)
class Hardware:
    api: str
    name: str = "Built-in"
    rate: int = 48_000
    inputs: int = 2
    outputs: int = 2
    block: int = 480  # frames in one callback, except on CoreAudio
    low_latency: float = 0.01
    own_delay: float = 0.0  # after the buffer, and included in the reported latency
    waking: float = 0.0  # seconds from the start to the first callback
    clock_start: float = 1_000.0  # callbacks' time stamps have no fixed origin
    exclusive: bool = False  # not listed by others while it is open
    played: list = field(default_factory=list)  # (when it is heard, its left channel) for each block

    def tape(self, seconds):
        """What was heard from time 0 until `seconds`."""
        heard = np.zeros(round((seconds + 2) * self.rate))
        for when, block in self.played:
            heard[round(when * self.rate) :][: len(block)] = block
        return heard[: round(seconds * self.rate)]

    def sound(self, first, n):
        """What its microphones pick up: (n, inputs), a sine of 200 Hz times the channel's number."""
        t = np.arange(first, first + n)[:, None] / self.rate
        return 0.5 * np.sin(2 * np.pi * 200 * np.arange(1, self.inputs + 1) * t)


HARDWARE = {
    "MME": {"api": "MME", "rate": 44_100, "block": 1_136, "low_latency": 0.09},
    "DirectSound": {"api": "Windows DirectSound", "rate": 44_100, "block": 1_323, "low_latency": 0.12},
    "WASAPI": {"api": "Windows WASAPI", "inputs": 4, "outputs": 6, "low_latency": 0.003},
    "CoreAudio": {"api": "Core Audio", "own_delay": 0.02},
    "CoreAudio-Bluetooth": {
        "api": "Core Audio",
        "rate": 44_100,
        "own_delay": 0.25,
        "waking": 1.5,
    },
    "ALSA": {
        "api": "ALSA",
        "block": 720,
        "inputs": 32,
        "outputs": 32,
        "clock_start": -50.0,
        "exclusive": True,
    },
}


class PortAudio:
    def __init__(self, sounddevice):
        self._real, self._ffi = sounddevice._lib, sounddevice._ffi
        self.plugged, self.streams, self.now = [], {}, 0.0
        self._listed = None  # as of Pa_Initialize
        self._kept, self._turns = [], None

    def __getattr__(self, name):
        assert not name.startswith("Pa_") or name in ("Pa_GetErrorText", "Pa_GetSampleSize"), name
        return getattr(self._real, name)

    def plug_in(self, **properties):
        self.plugged.append(Hardware(**properties))
        return self.plugged[-1]

    def player(self, name=None):
        """The one player whose thread the model drives."""
        made = player.Player(name)
        made._fed = self._turns = _Turns(made)
        return made

    def advance(self, seconds, each_tick=lambda: None, gil_held=False):
        for _ in range(round(seconds / TICK)):
            if not gil_held:
                each_tick()
                if self._turns:
                    self._turns.take_one()
            self.now += TICK
            for stream in self.streams.values():
                while stream.due <= self.now and stream.hardware in self.plugged:
                    self._serve(stream)

    def list_in_another_process(self, command, **_):
        busy = [stream.hardware for stream in self.streams.values() if stream.hardware.exclusive]
        ours, self._listed = self._listed, [each for each in self.plugged if each not in busy]
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(command[-1], {})
        self._listed = ours
        return printed.getvalue()

    def _serve(self, stream):
        ffi, hardware, n = self._ffi, stream.hardware, stream.block
        block = np.zeros((n, stream.channels), np.float32)
        if stream.callback:
            if not stream.output:
                block[:] = hardware.sound(stream.frames, n)[:, : stream.channels]
            buffers = (ffi.NULL, ffi.from_buffer(block))[:: 1 if stream.output else -1]
            stamps = ffi.new("PaStreamCallbackTimeInfo*", [hardware.clock_start + self.now] * 3)
            assert stream.callback(*buffers, n, stamps, 0, stream.data) == 0
        else:
            written, stream.written = stream.written[:n], stream.written[n:]
            block[: len(written), 0] = written
        if stream.output:
            hardware.played.append((stream.due + stream.after_callback, block[:, 0]))
        stream.frames += n
        stream.due += n / hardware.rate

    def _new(self, kind, **fields):
        for key, value in fields.items():
            if isinstance(value, str):
                fields[key] = self._ffi.new("char[]", value.encode())
        self._kept.append((fields, self._ffi.new(f"{kind}*", fields)))
        return self._kept[-1][1]

    @property
    def _apis(self):
        return list(dict.fromkeys(each.api for each in self._listed))

    def Pa_Initialize(self):
        self._listed, self._com_thread = list(self.plugged), threading.current_thread()
        return 0

    def Pa_Terminate(self):
        assert not self.streams, "this would close them"
        was, self._listed = self._listed, None
        return NOT_INITIALIZED if was is None else 0

    def Pa_GetHostApiCount(self):
        return len(self._apis)

    def Pa_GetHostApiInfo(self, index):
        return self._new("PaHostApiInfo", structVersion=1, name=self._apis[index])

    def Pa_HostApiTypeIdToHostApiIndex(self, _kind):
        return 0

    def Pa_GetLastHostErrorInfo(self):
        return self._new("PaHostErrorInfo", errorText="refused")

    def Pa_GetDeviceCount(self):
        return len(self._listed)

    def Pa_GetDefaultInputDevice(self):
        return next((index for index, each in enumerate(self._listed) if each.inputs), -1)

    def Pa_GetDefaultOutputDevice(self):
        return next((index for index, each in enumerate(self._listed) if each.outputs), -1)

    def Pa_GetDeviceInfo(self, index):
        each = self._listed[index]
        return self._new(
            "PaDeviceInfo",
            structVersion=2,
            name=each.name,
            hostApi=self._apis.index(each.api),
            maxInputChannels=each.inputs,
            maxOutputChannels=each.outputs,
            defaultLowInputLatency=each.low_latency + each.own_delay,
            defaultLowOutputLatency=each.low_latency + each.own_delay,
            defaultSampleRate=each.rate,
        )

    def Pa_OpenStream(self, handle, inward, outward, rate, _block, _flags, callback, data):
        asked = outward or inward
        hardware = self._listed[asked.device]
        most = hardware.outputs if outward else hardware.inputs
        if hardware not in self.plugged:
            return DEVICE_UNAVAILABLE
        if rate != hardware.rate:
            return INVALID_SAMPLE_RATE
        if hardware.api == "Windows WASAPI" and threading.current_thread() is not self._com_thread:
            return UNANTICIPATED_HOST_ERROR  # COM is not initialised on this thread
        if asked.channelCount > most or (hardware.api == "Windows WASAPI" and asked.channelCount != most):
            return INVALID_CHANNEL_COUNT
        if hardware.api == "Windows WDM-KS" and not callback:
            return UNANTICIPATED_HOST_ERROR  # "Blocking API not supported yet"
        buffer = max(asked.suggestedLatency - hardware.own_delay, hardware.block / rate)
        block = hardware.block
        if hardware.api == "Core Audio":  # one callback fills the whole buffer, of 4,096 frames at most
            block = min(round(buffer * rate), 4_096)
        after_callback = (buffer if callback else block / rate) + hardware.own_delay
        handle[0] = self._ffi.cast("PaStream*", len(self._kept) + 1)
        self.streams[handle[0]] = SimpleNamespace(
            hardware=hardware,
            output=bool(outward),
            channels=asked.channelCount,
            callback=callback,
            data=data,
            capacity=round(buffer * rate),
            block=block,
            after_callback=after_callback,
            latency=after_callback + (0 if callback else buffer),
            due=np.inf,
            frames=0,
            written=np.zeros(0),
        )
        return 0

    def Pa_GetStreamInfo(self, handle):
        stream = self.streams[handle]
        latencies = dict.fromkeys(("inputLatency", "outputLatency"), stream.latency)
        return self._new("PaStreamInfo", sampleRate=stream.hardware.rate, **latencies)

    def Pa_SetStreamFinishedCallback(self, _handle, _callback):
        return 0

    def Pa_StartStream(self, handle):
        self.streams[handle].due = self.now + self.streams[handle].hardware.waking
        return 0

    def Pa_IsStreamActive(self, handle):
        """Only some host APIs notice that a device has gone. The others just stop calling back."""
        hardware = self.streams[handle].hardware
        return int(hardware in self.plugged or hardware.api not in ("ALSA", "Windows WASAPI"))

    def Pa_CloseStream(self, handle):
        del self.streams[handle]
        return 0

    def Pa_GetStreamWriteAvailable(self, handle):
        stream = self.streams[handle]
        return 0 if stream.hardware.api == "Windows DirectSound" else stream.capacity - len(stream.written)

    def Pa_WriteStream(self, handle, data, n):
        stream = self.streams[handle]
        samples = np.frombuffer(self._ffi.buffer(data, 4 * n * stream.channels), np.float32)
        stream.written = np.r_[stream.written, samples[:: stream.channels]]
        return 0


class _Turns:
    """Stands in for the event on which the player's thread rests, and wakes it when the model says."""

    def __init__(self, owner):
        self.owner, self._go, self._resting = owner, threading.Semaphore(0), threading.Event()

    def wait(self, _seconds):
        self._resting.set()
        while not self._go.acquire(timeout=0.01) and not self.owner._closing.is_set():
            pass

    def take_one(self):
        if self._has_come_to_rest():
            self._resting.clear()
            self._go.release()
            self._has_come_to_rest()

    def _has_come_to_rest(self):
        while not self._resting.wait(0.01):
            if not any(thread.name == "bssworkbench-player" for thread in threading.enumerate()):
                return False
        return True

    def set(self):
        pass

    clear = set


@pytest.fixture
def portaudio(monkeypatch):
    try:
        import sounddevice
    except OSError:
        pytest.skip("needs PortAudio")
    model = PortAudio(sounddevice)
    monkeypatch.setattr(sounddevice, "_lib", model)
    monkeypatch.setattr(sounddevice, "_initialized", sounddevice._initialized)
    monkeypatch.setattr(subprocess, "check_output", model.list_in_another_process)
    monkeypatch.setitem(devices._DEVICE_SECONDS, "output", 0.06)  # the shorter of the systems' two
    for module in (devices, player):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: model.now), raising=False)
    yield model
    if model._turns:
        model._turns.owner.close()
    assert not model.streams
