"""Starting the window, and keeping it alive whatever goes wrong in it."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import TracebackType

from PySide6.QtWidgets import QApplication
from threadpoolctl import threadpool_limits

from bssworkbench.base.errors import WorkbenchError
from bssworkbench.experiment.own_code.plugins import load_plugins
from bssworkbench.experiment.presets import DEFAULT_PRESET, FIRST_LESSON, RULE_LESSON, preset_paths
from bssworkbench.gui.editors.controls import configured
from bssworkbench.gui.preferences import Preferences
from bssworkbench.gui.theme import apply_theme
from bssworkbench.gui.window import Window


def open_window(target: str | None = None, plugins: Sequence[Path] = ()) -> Window:
    """The window, on a preset, a saved experiment or a recording. A QApplication must exist."""
    load_plugins(plugins)
    gc.disable()  # the window's Collector takes over
    if sys.platform == "win32":
        _load_libraries()
    preferences = Preferences()
    apply_theme(preferences.theme)
    window = Window(preferences)
    for path in [path for path in plugins if path.suffix.lower() == ".py"][-1:]:
        window.rules.follow(path, choose=not target)
    if target and Path(target).suffix.lower() == ".py":
        window.files.open_preset(RULE_LESSON)
        window.files.open([Path(target)])
    elif target and target not in preset_paths() and (Path(target).suffix or Path(target).is_dir()):
        window.files.open([Path(target)])
    else:
        window.files.open_preset(target or (RULE_LESSON if plugins else DEFAULT_PRESET))
    window.show()
    window.files.recovery_offer.show()
    return window


def _load_libraries() -> None:
    """Before any thread starts. Under Wine, a launch has frozen while two threads were importing these."""
    for name in ("matplotlib.textpath", "scipy.signal", "pyroomacoustics"):
        import_module(name)


def tune_process() -> None:
    """Settings of the whole process that keep the window smooth while its workers are busy."""
    # How long each call from Qt into Python may wait for the GIL. Windows rounds the wait down to whole
    # milliseconds, and with 0 every waiting thread would spin.
    sys.setswitchinterval(0.001 if sys.platform == "win32" else 0.0005)
    threadpool_limits(1, "blas")  # its spinning threads would starve the window; the work has its own
    gc.freeze()  # or each full collection would walk every imported module


def launch(target: str | None = None, plugins: Sequence[Path] = ()) -> int:
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"} & set(os.environ):
        raise WorkbenchError(
            "there is no display to open the window on; see 'bssworkbench --help' for what works without"
        )
    app = configured(QApplication(["bssworkbench"]), applicationName="BSS Workbench")
    is_first = not (target or plugins or Preferences().get("welcomed", ""))
    window = open_window(FIRST_LESSON if is_first else target, plugins)
    if is_first:
        Preferences().set("welcomed", "yes")
        window.help.tour.start()
    tune_process()

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        window.workspace.banner.report(error)

    def stop(number: int, _frame: object) -> None:
        window.shut_down(keep_unsaved=True)
        app.exit(128 + number)

    sys.excepthook = report
    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, stop)
    return app.exec()
