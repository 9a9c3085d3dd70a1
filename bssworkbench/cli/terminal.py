"""What commands show. Text from users and files is never read as markup or as terminal codes."""

import io
import re
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from bssworkbench.base.cancel import cancellable
from bssworkbench.base.errors import WorkbenchError
from bssworkbench.base.numbers import shown
from bssworkbench.base.progress import Progress

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    return _CONTROL.sub(" ", text)


def set_encoding() -> None:
    """Pipes and files get UTF-8, not Windows' code page. A terminal keeps its own, which may lack μ and ≥."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")


def write(text: str) -> None:
    """All output passes through here, so that a failure to write it is told from any other."""
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        raise  # the reader has seen enough, as `head` does; typer ends quietly
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()
        sys.stdout = io.StringIO()  # or leaving would flush it, and fail, again
        raise WorkbenchError(f"standard output: {error.strerror}") from error


def say(*lines: str) -> None:
    write("".join(f"{plain(line)}\n" for line in lines))


def complain(message: str) -> None:
    print(f"bssworkbench: {plain(message)}", file=sys.stderr)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Numbers get one decimal place, or three figures if they are small; NaN is a dash."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(Text(plain(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(shown(value))) for value in row))
    console = Console(width=None if sys.stdout.isatty() else 160)
    if console.legacy_windows:  # it is styled by calls to the system, which text cannot carry
        console = Console(width=console.width, color_system=None)
    with console.capture() as drawn:
        console.print(table)
    write(drawn.get())


@contextmanager
def working(label: str) -> Iterator[Progress]:
    """Show a progress bar, on a terminal only, and let Ctrl-C stop the work on every thread."""
    from rich import progress
    from rich.console import Console

    request = threading.Event()

    def interrupt(*_: Any) -> None:
        request.set()
        raise KeyboardInterrupt

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )
    task = bar.add_task(plain(label), total=None)  # it pulses until there is a share to show
    before = signal.signal(signal.SIGINT, interrupt)
    try:
        with cancellable(request), bar:
            yield lambda share: bar.update(task, total=1, completed=share)
    finally:
        signal.signal(signal.SIGINT, before)
