"""A small recording, and the real program in a process of its own."""

import subprocess
import sys
import textwrap

import numpy as np
import soundfile


def noise(path):
    sources = np.random.default_rng(0).laplace(size=(16_000, 2)) / 20
    soundfile.write(path, sources @ [[1, 0.5], [0.4, 1]], 16_000)
    return path


def launched(body, first=False):
    """The real `launch` in a process of its own. `body(window)` runs once the first experiment is open."""
    script = f"""
import os, sys
from bssworkbench.gui import app
from PySide6.QtCore import QTimer
def body(window):
{textwrap.indent(textwrap.dedent(body), "    ")}
def opening(*arguments, original=app.open_window):
    window = original(*arguments)
    window.session.opened.connect(lambda: QTimer.singleShot(50, lambda: body(window)))
    return window
app.open_window = opening
if not {first}:
    app.Preferences().set("welcomed", "yes")
sys.exit(app.launch())
"""
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=200)
