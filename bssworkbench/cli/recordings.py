"""The commands that work on a recording."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from bssworkbench.base.errors import InputError
from bssworkbench.cli import options
from bssworkbench.cli.outcomes import show_run
from bssworkbench.cli.terminal import say, working, write

if TYPE_CHECKING:
    from bssworkbench.experiment.schema import Experiment


def separate(
    files: options.Files,
    output: options.Folder,
    algorithm: Annotated[str, Option(metavar="NAME", help="One of 'list algorithms'.")] = "auto",
    sources: Annotated[int | None, Option(metavar="N", help="How many sources to look for.")] = None,
    microphone: Annotated[
        str, Option(metavar="auto|all|K", help="Each source where it is heard best, at all, or at channel K.")
    ] = "auto",
    dereverberate: Annotated[
        bool, Option("--dereverberate", help="Remove the room's late reverberation first. Mono will do.")
    ] = False,
    channels: options.Channels = None,
    start: options.Start = 0,
    end: options.End = None,
    sample_rate: options.SampleRate = None,
    variable: options.Variable = None,
    content: Annotated[
        str | None, Option(metavar="sound|data", help="What the file holds; by default, only audio is sound.")
    ] = None,
    remove: options.Remove = None,
    assignments: options.Assignments = None,
    plugins: options.Plugins = None,
    references: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="The true sources, to measure SDR, SIR and SAR.")
    ] = None,
    each: Annotated[
        bool,
        Option(
            "--each", help="Every file, or file in a folder, is a recording: write DIR/NAME/source-1.wav."
        ),
    ] = False,
    without: options.Without = False,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Separate a recording into DIR/source-1.wav and so on, or other data into its components."""
    options.load_plugins(plugins)

    def experiment_for(paths: Sequence[Path]) -> "Experiment":
        from bssworkbench.experiment.changes import parse_assignments
        from bssworkbench.experiment.schema import AlgorithmConfig, Experiment
        from bssworkbench.preprocessing.recording import Recording

        changes = parse_assignments(assignments or ())
        stages = {key: changes.pop(key) for key in list(changes) if key.startswith("preprocessing.")}
        choice = AlgorithmConfig.of(
            algorithm, **{key.removeprefix("algorithm."): v for key, v in changes.items()}
        )
        rate = None if each and _has_sample_rate(paths[0], sample_rate, variable) else sample_rate
        recording = Recording.parse(
            {"files": paths, "channels": options.channel_numbers(channels), "start": start, "end": end,
             "sources": sources, "references": references or (), "variable": variable, "content": content,
             "sample_rate": rate}
        )  # fmt: skip
        table = {"recording": recording, "algorithm": choice, "dereverberate": dereverberate}
        table |= Experiment.for_microphone(microphone)
        table["remove"] = options.channel_numbers(remove, "--remove") or ()
        return Experiment.parse(table).with_changes(stages)

    if each:
        from bssworkbench.cli.each import separate_each

        if references:
            raise InputError("--references are those of one recording, so they cannot go with --each")
        if remove:
            raise InputError(
                "--remove cannot go with --each, as each recording's components are numbered anew"
            )
        raise Exit(0 if separate_each(files, output, experiment_for, without, overwrite, as_json) else 1)
    with working("Separating") as progress:
        from bssworkbench import api, results
        from bssworkbench.export import folder as export

        experiment = experiment_for(files)
        export.check_folder(output, export.DEMIXER_FILES, overwrite, experiment.files)
        result = api.separation(experiment, progress=progress)
        summary = result.summary()
        summary["notes"][-1:-1] = result.save(output, overwrite, without)  # the verdict stays last
    written = [str(output / name) for name in export.main_files(sorted(export.exported_names(output)))]
    if as_json:
        write(results.as_json({**summary, "files": written}) + "\n")
    else:
        also = ", who speaks when," * result.state.scene.is_sound
        show_run(summary, f"Wrote {', '.join(written)}{also} and the demixer.")


def apply(
    demixer: Annotated[Path, Argument(metavar="DEMIXER", help="A demixer.npz or demixer.mat.")],
    files: options.Files,
    output: options.Folder,
    channels: options.Channels = None,
    start: options.Start = 0,
    end: options.End = None,
    sample_rate: options.SampleRate = None,
    variable: options.Variable = None,
    remove: options.Remove = None,
    without: options.Without = False,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Apply a saved demixer to another recording."""
    with working("Applying the demixer"):
        from bssworkbench import results
        from bssworkbench.export.applying import apply_to_files
        from bssworkbench.preprocessing.recording import Recording

        chosen = {"files": files, "channels": options.channel_numbers(channels), "start": start, "end": end}
        recording = Recording.parse(chosen | {"sample_rate": sample_rate, "variable": variable})
        numbers = options.channel_numbers(remove, "--remove") or ()
        done = apply_to_files(demixer, recording, output, overwrite, without, numbers)
    written = [str(output / name) for name in done.files]
    if as_json:
        write(results.as_json({"channels": done.channels, "notes": done.notes, "files": written}) + "\n")
    else:
        say(*done.notes, f"Wrote {', '.join(written)} from channels {', '.join(map(str, done.channels))}.")


def _has_sample_rate(path: Path, stated: float | None, variable: str | None) -> bool:
    """Among many files, the `stated` rate is only for those that give none."""
    from bssworkbench.io.data import is_data_file, read_data

    try:
        if stated is not None and is_data_file(path):
            read_data(path, None, variable)
    except InputError:  # any other fault is reported when the file is separated
        return False
    return True
