"""Under Wine, Space is heard through every output that the window offers, and each host API records a take.

    xvfb-run python -m tests.benchmarks.wine_sound wine PATH/python.exe

The arguments start a Windows Python that has the project's dependencies and pytest, in the current folder.
It works the window and prints what it does, while this side listens on a loop-back device.
"""

import faulthandler
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from bssworkbench.api import load_experiment
from bssworkbench.experiment.presets import DEFAULT_PRESET
from bssworkbench.experiment.run.group import run_experiment
from bssworkbench.io.audio import read_audio, resample
from tests.loopback import Loopback, likeness

RATE = 16_000
PATIENCE = 150  # seconds without news, after which the window has hung


def tell(*words):
    print(*words, sep="\t", flush=True)
    faulthandler.dump_traceback_later(PATIENCE - 10)  # unless there is more to tell by then


def work_the_window(home):
    tell("starting")
    from PySide6.QtWidgets import QApplication

    from bssworkbench.gui.app import tune_process
    from tests.gui.user import User, until, wait

    os.environ["BSSWORKBENCH_HOME"] = str(Path(home).absolute())
    _app = QApplication([])
    user = User()
    tell("open")
    tune_process()
    window, menu = user.window, user.window.dialogs.loudspeakers
    until(lambda: window.playback.ready and not window.preparation.compiling)
    menu.aboutToShow.emit()
    for output in menu.actions():
        output.trigger()
        until(lambda: window.playback.ready or user.message)
        user.click("reset")
        user.settle()
        tell("playing", output.text())
        user.press("run")
        until(lambda: user.run.position > 4 * RATE)
        user.press("run")
        wait(0.5)
        tell("played", output.text(), window.playback.underruns)
    tell("recording")
    for host_api in ("MME", "DirectSound", "WASAPI"):
        user.press("microphones")
        dialog = window.dialogs.microphones
        until(dialog.record_take.isEnabled)
        names = map(dialog.device.itemText, range(dialog.device.count()))
        name = next(name for name in names if "Monitor of Mic" in name and name.endswith(host_api))
        user.pick(dialog.device, name)
        wait(0.2)
        user.click(dialog.record_take)
        until(lambda dialog=dialog: dialog.seconds_recorded > 3)
        user.click(dialog.record_take)
        until(lambda dialog=dialog: not dialog.isVisible())
        user.settle()
        tell("recorded", name, user.run.settings.recording.files[0].name)
    user.leave()


def listen(windows_python):
    run = run_experiment(load_experiment(DEFAULT_PRESET)).run
    expected, x = run.heard[RATE + RATE // 4 : 6 * RATE, 0], run.scene.x[:, :2]
    results = {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bss-sound-")))
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".wine-sound-", dir=".")))
        loopback = Loopback(folder)
        os.environ.update(loopback.environment, XDG_RUNTIME_DIR=str(folder))
        loopback.plug_in()
        stack.callback(loopback.unplug)
        (folder / "pulse").mkdir(0o700, exist_ok=True)
        (folder / "pulse" / "native").symlink_to("../socket")  # where a client looks by default
        tapes = [stack.enter_context(loopback.recording(sink)) for sink in ("loudspeaker", "microphones")]
        command = [*windows_python, "-m", "tests.benchmarks.wine_sound", "--window", home.name]
        window = stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
        )
        signal.signal(signal.SIGALRM, lambda *_: os.killpg(window.pid, signal.SIGKILL))
        signal.alarm(PATIENCE)
        for line in window.stdout:
            signal.alarm(PATIENCE)
            print(line, end="", flush=True)
            match line.strip().split("\t"):
                case ["playing", _]:
                    starts = [len(tape.samples) for tape in tapes]
                case ["played", name, underruns]:
                    sink = "Microphones" in name
                    heard = resample(tapes[sink].samples[starts[sink] :], loopback.rate, RATE)
                    heard = heard[-3 * RATE :]  # past the burst with which this run begins
                    assert heard.std() > 0.003, f"{name} is silent"
                    results[f"output {name} ({underruns} underruns)"] = likeness(
                        heard / heard.std(), expected
                    )
                case ["recording"]:
                    stack.enter_context(
                        loopback.playing(
                            resample(x, RATE, loopback.rate).take(range(90 * loopback.rate), 0, mode="wrap")
                        )
                    )
                case ["recorded", name, file]:
                    taken = read_audio(home / "recordings" / file)[0]
                    twice = x.take(range(2 * len(x)), 0, mode="wrap")
                    results[f"input {name}"] = min(likeness(taken[:, k], twice[:, k]) for k in (0, 1))
    for name, correlation in results.items():
        print(f"median correlation {correlation:.3f}  {name}")
    return window.returncode or not all(correlation > 0.9 for correlation in results.values())


if __name__ == "__main__":
    sys.exit(work_the_window(sys.argv[2]) if sys.argv[1] == "--window" else listen(sys.argv[1:]))
