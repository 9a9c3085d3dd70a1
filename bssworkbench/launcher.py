"""Opening the window without a console, as the Start menu and `bssworkbench-window` do.

Windows gives such a program no standard streams, so what a failed launch prints is shown in a message box.
The box is the system's own, because the failure may be that Qt does not load.
"""

import ctypes
import io
import sys
import traceback

_ERROR_ICON = 0x10  # MB_ICONERROR
_MOST_SHOWN = 1_500  # characters; a longer message would push the box's button off the screen


def main() -> None:
    """Like `bssworkbench gui [PRESET|FILE]`."""
    printed = io.StringIO()
    sys.stdout, sys.stderr = sys.stdout or printed, sys.stderr or printed
    try:
        from bssworkbench import cli

        cli.main(["gui", *sys.argv[1:]])
    except SystemExit as end:
        status = end.code
    except Exception:  # the command line reports all others, but could not itself be imported
        traceback.print_exc()
        status = 1
    if status and printed.getvalue():
        _show(printed.getvalue()[-_MOST_SHOWN:])
    sys.exit(status)


def _show(message: str) -> None:
    if sys.platform == "win32":
        ctypes.windll.user32.MessageBoxW(None, message, "BSS Workbench", _ERROR_ICON)


if __name__ == "__main__":
    main()
