"""The command line. Commands import what they need as they run, so that help and lists are instant."""

import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from bssworkbench.base.cancel import Cancelled
from bssworkbench.cli import courses, experiments, publish, recordings, reproduce
from bssworkbench.cli.failures import explain
from bssworkbench.cli.options import with_references_spread, with_wildcards_expanded
from bssworkbench.cli.terminal import complain, say, set_encoding, write

INTERRUPTED = 130


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except EOFError as error:  # typer would take it for Ctrl-D at a prompt, and print only "Aborted!"
            raise RuntimeError(f"EOFError: {error}") from error


app = typer.Typer(
    cls=_Commands,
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
app.command()(courses.pack)
app.command()(publish.publish)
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
    for name in ("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):  # the second is for Apple's Accelerate
        os.environ.setdefault(name, "1")  # before numpy and SciPy load; see _jit/blas.py
    set_encoding()
    given = sys.argv[1:] if arguments is None else arguments
    try:
        try:
            app(with_references_spread(with_wildcards_expanded(given)), prog_name="bssworkbench")
        finally:
            write("")  # flushes typer's help now, while a full disk can still be reported
    except (KeyboardInterrupt, Cancelled):
        sys.exit(INTERRUPTED)
    except Exception as error:
        complain(explain(error, given))
        sys.exit(1)
