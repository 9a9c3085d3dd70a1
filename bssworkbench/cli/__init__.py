"""The command line. Commands import what they need as they run, so that help and lists are instant."""

import io
import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from bssworkbench.base.cancel import Cancelled
from bssworkbench.base.errors import WorkbenchError
from bssworkbench.cli import experiments, recordings, reproduce
from bssworkbench.cli.options import with_references_spread
from bssworkbench.cli.terminal import complain, say

INTERRUPTED = 130

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(experiments.gui)
app.command("list")(experiments.list_)
app.command()(experiments.run)
app.command()(recordings.separate)
app.command()(recordings.apply)
app.command()(reproduce.reproduce)


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """See, hear and use blind source separation of sound."""
    if version:
        from importlib import metadata

        say(f"bssworkbench {metadata.version('bssworkbench')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        experiments.gui()


def main(arguments: list[str] | None = None) -> None:
    """Always ends in SystemExit: 0, 1 for a failure, 2 for a misused command, or 130 after Ctrl-C."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before numpy and SciPy load; see _jit/blas.py
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has μ and ≥
    given = sys.argv[1:] if arguments is None else arguments
    try:
        try:
            app(with_references_spread(given), prog_name="bssworkbench")
        finally:
            sys.stdout.flush()  # now, while a full disk can still be reported
    except WorkbenchError as error:
        complain(str(error))
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename or 'standard output'}: {error.strerror or error}")
        with suppress(OSError):
            sys.stdout.close()  # or leaving would flush it, and fail, again
        sys.exit(1)
    except MemoryError:
        complain("out of memory; use a shorter stretch, fewer channels or a lower sample rate")
        sys.exit(1)
    except (KeyboardInterrupt, Cancelled):
        sys.exit(INTERRUPTED)
