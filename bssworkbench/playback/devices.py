"""Sound devices. Without PortAudio or a device, everything but sound still works."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from bssworkbench.base.errors import WorkbenchError

Direction = Literal["input", "output"]

_lock = threading.Lock()  # PortAudio may not open, close or list from two threads at once
_open_streams: set[Any] = set()


class AudioUnavailable(WorkbenchError):
    """There is no sound, for the reason given, which also says what to do."""


@dataclass(frozen=True)
class Device:
    name: str  # identifies it from one day to the next, as its index does not
    channels: int
    sample_rate: int
    default: bool


def inputs() -> list[Device]:
    with _lock:
        return list(_devices(_portaudio(), "input"))


def outputs() -> list[Device]:
    with _lock:
        return list(_devices(_portaudio(), "output"))


def open_stream(direction: Direction, name: str | None, options: Callable[[Device], dict[str, Any]]) -> Any:
    """A started float32 stream at the device's own rate, since many refuse others. None is the default."""
    with _lock:
        sounddevice = _portaudio()
        devices = _devices(sounddevice, direction)
        device = next((d for d in devices if (d.default if name is None else d.name == name)), None)
        if device is None:
            thing = "a microphone" if direction == "input" else "loudspeakers or headphones"
            raise AudioUnavailable(
                f"no sound {direction} was found; connect {thing}, or check the system's sound settings"
                if name is None
                else f"the sound {direction} '{name}' is not connected; connect it, or choose another"
            )
        kind = sounddevice.InputStream if direction == "input" else sounddevice.OutputStream
        stream = None
        try:
            stream = kind(device.sample_rate, device=devices[device], dtype="float32", **options(device))
            stream.start()
        except sounddevice.PortAudioError as error:
            if stream is not None:
                stream.close()
            raise AudioUnavailable(
                f"the sound {direction} '{device.name}' cannot be opened ({error.args[0]}); "
                "close any program that holds it, or choose another"
            ) from None
        _open_streams.add(stream)
        return stream


def close_stream(stream: Any) -> None:
    with _lock:
        stream.close(ignore_errors=True)
        _open_streams.discard(stream)


def _portaudio() -> Any:
    try:
        import sounddevice
    except Exception as error:  # OSError without the library, and its own PortAudioError if that cannot start
        raise AudioUnavailable(
            f"sound needs PortAudio ({error}); install it, on Debian or Ubuntu with "
            "'sudo apt install libportaudio2', and start again"
        ) from None
    if not _open_streams:
        # PortAudio looks for devices only as it starts, so restart it to see those plugged in since.
        with suppress(sounddevice.PortAudioError):
            sounddevice._terminate()
        try:
            sounddevice._initialize()
        except sounddevice.PortAudioError as error:
            raise AudioUnavailable(
                f"sound cannot start ({error}); check the system's sound settings"
            ) from None
    return sounddevice


def _devices(sounddevice: Any, direction: Direction) -> dict[Device, int]:
    """Each device and its index. Windows lists one several times, so names say which interface is meant."""
    interfaces = sounddevice.query_hostapis()
    found = {}
    for info in sounddevice.query_devices():
        if channels := info[f"max_{direction}_channels"]:
            interface = f", {interfaces[info['hostapi']]['name']}" if len(interfaces) > 1 else ""
            default = info["index"] == sounddevice.default.device[direction]
            device = Device(info["name"] + interface, channels, round(info["default_samplerate"]), default)
            found[device] = info["index"]
    return found
