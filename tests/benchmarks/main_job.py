"""The main job, for an installed workbench: python -I main_job.py [--every-preset], in a scratch folder.

It simulates a room, separates that as WAV and as M4A, and runs a preset in the window. It imports only what
the workbench depends on, so that it runs in any installation, the Windows installer's included.
"""

import json
import subprocess
import sys

import av
import numpy as np
import soundfile
from PySide6.QtWidgets import QApplication

import bssworkbench
from bssworkbench.base.locations import bundled
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.gui.app import open_window


def command(line, *more):
    whole = [sys.executable, "-I", "-m", "bssworkbench", *line.split(), *more]
    return subprocess.run(whole, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def write_m4a(path, x, sample_rate):
    with av.open(path, "w") as container:
        # FFmpeg's default coder adds noise only 21 dB down at this bit rate, which spoils the separation.
        options = {"b": "192k", "aac_coder": "fast", "aac_is": "0", "aac_pns": "0"}
        stream = container.add_stream("aac", rate=sample_rate, layout="stereo", options=options)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(x.T, np.float32), "fltp", "stereo")
        frame.sample_rate, frame.pts = sample_rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])


def separate_a_room():
    assert "--references" in command("separate --help")
    assert "SIR" in command("run lessons/06-ica-in-a-room -o room")
    write_m4a("room/mixture.m4a", *soundfile.read("room/mixture.wav"))
    voices = [bundled("resources") / "voices" / f"{name}.flac" for name in ("french", "librivox")]
    for kind in ("wav", "m4a"):
        report = command(f"separate room/mixture.{kind} -o {kind} --json --references", *voices)
        gains = json.loads(report)["measures"]["sdr-gain"]
        print(kind, "SDR gain (dB)", gains)
        assert min(gains) > 5


def run_in_the_window():
    app = QApplication([])
    window = open_window()
    banner = window.workspace.banner
    failures = []
    sys.excepthook = lambda *error: failures.append(error) or sys.__excepthook__(*error)

    def look():
        snapshot = window.session.snapshot
        if failures or banner.isVisible() or (snapshot and snapshot.run.position > 16_000):
            app.exit()

    window.commands["run"].trigger()
    window.session.ticked.connect(look)
    app.exec()
    assert not failures and not banner.isVisible(), banner.details or banner.label.text()
    window.shut_down()


if __name__ == "__main__":
    assert bssworkbench.__file__.startswith(sys.prefix), "this is a clone, not an installation"
    separate_a_room()
    run_in_the_window()
    for name in preset_paths() if "--every-preset" in sys.argv else ():
        assert bssworkbench.run(name).sources.any(), name
