"""A real sound device for tests: a private PulseAudio server, which PortAudio reaches through ALSA.

While the `loopback` fixture is in use, the default output and input are this server's, and ALSA offers
no other device.
"""

import os
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

RATE = 48_000
INPUTS = 4
_INPUT_MAP = "front-left,front-right,rear-left,rear-right"  # ALSA's order
_RAW = ["--raw", "--format=float32le", f"--rate={RATE}"]


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


class Match(NamedTuple):
    start: int
    likeness: float  # the correlation coefficient there
    gain: float


def locate(piece, heard):
    """Where `piece` occurs in `heard`, both 1-D and at one rate."""
    n = len(heard) + len(piece)
    products = np.fft.irfft(np.fft.rfft(heard, n) * np.fft.rfft(piece, n).conj(), n)
    start = int(products[: len(heard) - len(piece) + 1].argmax())
    there = heard[start : start + len(piece)]
    return Match(start, np.corrcoef(piece, there)[0, 1], there @ piece / (piece @ piece))


def likeness(heard, signal):
    """The median, over quarter seconds of what was heard, of how like some stretch of `signal` it is."""
    pieces = heard[: len(heard) // 4_000 * 4_000].reshape(-1, 4_000)
    return np.median([abs(locate(piece, signal).likeness) for piece in pieces if piece.std() > 0.01])


class Tape:
    """What the loudspeaker has played so far, at `RATE`."""

    def __init__(self):
        self.data = bytearray()

    @property
    def samples(self):
        return np.frombuffer(self.data[: len(self.data) // 8 * 8], np.float32)[::2]

    @property
    def seconds(self):
        return len(self.data) / 8 / RATE

    def wait(self, seconds):
        """Return once this much more has been recorded."""
        end = self.seconds + seconds
        wait_until(lambda: self.seconds >= end, seconds + 20)


class Loopback:
    rate = RATE

    def __init__(self, folder):
        self.folder = folder
        (folder / "alsa.conf").write_text("pcm.!default { type pulse }\nctl.!default { type pulse }\n")
        (folder / "daemon.conf").write_text("enable-remixing = no\nenable-shm = no\n")
        (folder / "client.conf").write_text("autospawn = no\n")
        self.environment = {
            "PULSE_SERVER": f"unix:{folder}/socket",
            "PULSE_SINK": "loudspeaker",
            "PULSE_SOURCE": "microphones.monitor",
            "PULSE_COOKIE": str(folder / "cookie"),
            "PULSE_CLIENTCONFIG": str(folder / "client.conf"),
            "ALSA_CONFIG_PATH": str(folder / "alsa.conf"),
        }

    def plug_in(self):
        sink = f"module-null-sink norewinds=1 format=float32le rate={RATE}"
        modules = [
            f"{sink} sink_name=loudspeaker sink_properties=device.description=Loudspeaker channels=2",
            f"{sink} sink_name=microphones sink_properties=device.description=Microphones "
            f"channels={INPUTS} channel_map={_INPUT_MAP}",
            f"module-native-protocol-unix auth-anonymous=1 socket={self.folder}/socket",
        ]
        private = dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "PULSE_RUNTIME_PATH"), str(self.folder))
        self._server = subprocess.Popen(
            ["pulseaudio", "-n", "--use-pid-file=no", "--exit-idle-time=120", "--realtime=no"]
            + [f"--load={module}" for module in modules],
            env={"PATH": os.environ["PATH"], "PULSE_CONFIG": str(self.folder / "daemon.conf"), **private},
            stderr=subprocess.DEVNULL,
        )
        wait_until((self.folder / "socket").exists)

    def unplug(self):
        """Make the device vanish, as a pulled cable does."""
        self._server.kill()
        self._server.wait()
        (self.folder / "socket").unlink(missing_ok=True)

    @contextmanager
    def recording(self, sink="loudspeaker"):
        """Record the loudspeaker, or the other sink, while the block runs; yields a `Tape`."""
        tape = Tape()
        command = ["parec", *_RAW, "--channels=2", "--latency-msec=20", f"--device={sink}.monitor"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as recorder:

            def copy():
                while chunk := recorder.stdout.read1(1 << 20):
                    tape.data += chunk

            copier = threading.Thread(target=copy)
            copier.start()
            try:
                tape.wait(0.05)
                yield tape
            finally:
                recorder.kill()
                copier.join()

    @contextmanager
    def playing(self, x, repeat=False):
        """Play (samples, up to `INPUTS` channels) at `RATE` into the input while the block runs."""
        data = np.pad(x, ((0, 0), (0, INPUTS - x.shape[1]))).astype("<f4").tobytes()
        channels = [f"--channels={INPUTS}", f"--channel-map={_INPUT_MAP}"]
        command = ["pacat", *_RAW, *channels, "--device=microphones"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as source:

            def feed():
                with suppress(BrokenPipeError), source.stdin:
                    while source.stdin.write(data) and repeat:
                        pass

            feeder = threading.Thread(target=feed)
            feeder.start()
            try:
                yield
            finally:
                source.kill()
                feeder.join()


@pytest.fixture
def loopback(monkeypatch):
    if not all(map(shutil.which, ("pulseaudio", "parec", "pacat"))):
        pytest.skip("needs pulseaudio")
    # Not pytest's tmp_path: a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="bss-sound-") as folder:
        device = Loopback(Path(folder))
        for name, value in device.environment.items():
            monkeypatch.setenv(name, value)
        device.plug_in()
        try:
            yield device
        finally:
            device.unplug()
