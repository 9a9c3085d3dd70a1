"""What users call: separating an array, and loading and running an experiment."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bssworkbench._jit.blas import serial_blas
from bssworkbench.algorithms.own.templates import template
from bssworkbench.base.errors import InputError, WorkbenchError
from bssworkbench.base.limits import MAX_DATA_CHANNELS, MAX_SOURCES
from bssworkbench.base.progress import Progress, progress_bar
from bssworkbench.evaluation.claims import check_claims, evaluate_claims
from bssworkbench.evaluation.comparison import compare
from bssworkbench.evaluation.controls import check_controls
from bssworkbench.experiment.edits import check, with_overrides
from bssworkbench.experiment.files import from_toml, read_toml
from bssworkbench.experiment.lessons.steps import check_steps
from bssworkbench.experiment.run.group import finish, for_each_run, run_experiment
from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run_config import RunConfig
from bssworkbench.experiment.scene import Scene
from bssworkbench.experiment.schema import AlgorithmConfig, Experiment
from bssworkbench.figures.registry import view
from bssworkbench.preprocessing.recording import Content, Recording, checked_array, could_be_sound, load_array
from bssworkbench.preprocessing.synchronisation import MIN_SAMPLE_RATE
from bssworkbench.results import Results, Separation


@serial_blas()
def separate(
    x: Any,
    sample_rate: float | None = None,
    algorithm: str = "auto",
    n_sources: int | None = None,
    *,
    microphone: int | str = "auto",
    dereverberate: bool = False,
    preprocessing: Mapping[str, Any] | None = None,
    content: Content | None = None,
    remove: Sequence[int] = (),
    progress: bool | None = None,
    **parameters: Any,
) -> Separation:
    """Separate a multichannel recording into its sources.

    Parameters
    ----------
    x : array_like, shape (samples, channels), or path, or list of paths
        The recording, of any integer or float type and at any level, which is not changed; or its file; or
        a file for each microphone, or for each mixture of pictures.
    sample_rate : float
        In hertz. A file needs it only if it gives none.
    algorithm : str, default "auto"
        A name from ``bssworkbench list algorithms``, or one given to `register`.
    n_sources : int, optional
        How many sources to look for. "auto" counts them; the others take one per channel.
    microphone : "auto", "all" or int, default "auto"
        Where the sources are heard: each at its best microphone, or all at one channel, counted from 1.
        "all" is "auto", but `save` then writes each source with a channel for every microphone.
    dereverberate : bool, default False
        Remove the room's late reverberation first, by WPE. `x` may then have a single channel.
    preprocessing : dict, optional
        Settings of the preprocessing stages, such as ``{"dc": {"enabled": False}}``.
    content : "sound" or "data", optional
        Data, such as EEG, is separated by one matrix into as many components as it has independent signals.
        By default that is any file but audio, and an array below 4 kHz or beyond the limits for sound.
    remove : sequence of int, optional
        For data: the components, from 1, that `cleaned` and `save` take out of the channels.
    progress : bool, optional
        Whether a long call shows a progress bar. By default it does in a notebook or on a terminal.
    **parameters
        The algorithm's own, such as ``iterations=30``.

    Returns
    -------
    Separation
        Its `sources` are (samples, sources) and aligned with `x`. Its `notes` say what was done.

    Raises
    ------
    InputError
        If an argument cannot be used.
    WorkbenchError
        If the algorithm diverges.

    Examples
    --------
    >>> import numpy as np
    >>> s = np.random.default_rng(0).laplace(size=(16_000, 2))
    >>> result = separate(s @ [[1, 0.5], [0.6, 1]], 16_000, "fastica")
    >>> np.abs(np.corrcoef(s.T, result.sources.T)[:2, 2:]).max(axis=1).round(2)
    array([1., 1.])
    """
    experiment = Experiment.parse(
        {"algorithm": AlgorithmConfig.of(str(algorithm), **parameters), "preprocessing": preprocessing or {}}
        | Experiment.for_microphone(microphone)
        | {"dereverberate": dereverberate, "remove": remove}
    )
    files = x if isinstance(x, list | tuple) and x else [x]
    if all(isinstance(each, str | Path) for each in files):
        table = {"files": files, "sample_rate": sample_rate, "sources": n_sources, "content": content}
        with progress_bar("Separating", progress) as report:
            return separation(experiment.changed(recording=Recording.parse(table)), None, report)
    is_sound = _is_sound(*checked_array(x, sample_rate, is_sound=False), experiment, content)
    most = MAX_SOURCES if is_sound else MAX_DATA_CHANNELS
    if n_sources is not None and n_sources not in range(1, most + 1):
        raise InputError(f"n_sources: should be a whole number from 1 to {most}, not {n_sources!r:.40}")
    recording = load_array(
        x, sample_rate, None, experiment.preprocessing, experiment.dereverberates, is_sound
    )
    with progress_bar("Separating", progress) as report:
        return separation(experiment, Scene.of_recording(recording, n_sources and int(n_sources)), report)


def _is_sound(x: Any, sample_rate: float, experiment: Experiment, content: Content | None) -> bool:
    """A slow signal is taken for sound only if what is asked of it needs that."""
    if content not in (None, "sound", "data"):
        raise InputError(f"content: should be 'sound' or 'data', not {content!r:.40}")
    if content:
        return content == "sound"
    needs_sound = experiment.dereverberates or not experiment.algorithm.method.takes_data
    return could_be_sound(x, sample_rate) and (sample_rate >= MIN_SAMPLE_RATE or needs_sound)


def separation(
    experiment: Experiment, scene: Scene | None = None, progress: Progress | None = None
) -> Separation:
    """One run, for the sake of its sources, so diverging is an error."""
    state = finish(Run(RunConfig(experiment), scene, points=1), progress)
    if state.status == "diverged":
        raise WorkbenchError(state.remedy)
    return Separation(state, has_history=False)


def load_experiment(target: str | Path) -> Experiment:
    """Read a preset or a saved experiment. Nothing in the file is run, and no audio is read.

    Parameters
    ----------
    target : str or Path
        A name from ``bssworkbench list presets``, or the path of a TOML file.

    Returns
    -------
    Experiment
        A frozen value, for `run`.

    Examples
    --------
    >>> load_experiment("der-2001/fig-14").algorithm.name
    'natural-gradient'
    """
    text, folder = read_toml(target)
    try:
        return parse_experiment(text, folder)
    except InputError as error:
        raise error.within(target) from None


def parse_experiment(text: str, folder: str | Path | None = None) -> Experiment:
    """Read an experiment from text.

    Parameters
    ----------
    text : str
        TOML, as in a saved experiment.
    folder : str or Path, optional
        Where its relative paths start. By default, the current folder.

    Returns
    -------
    Experiment
        A frozen value, for `run`.

    Examples
    --------
    >>> parse_experiment('format = 2\\nalgorithm = {name = "auxiva"}').algorithm.parameters.iterations
    50
    """
    if not isinstance(text, str):
        raise InputError(f"text: should be TOML, not {text!r:.40}; load_experiment reads a file")
    return checked(from_toml(text, None if folder is None else Path(folder)))


def checked(experiment: Experiment) -> Experiment:
    """The experiment, if its runs, edits, views and claims all make sense; InputError if not."""
    for name in experiment.display.views:
        view(name)
    if experiment.display.template:
        template(experiment.display.template)
    check_claims(experiment)
    check_controls(experiment)
    check(experiment)
    check_steps(experiment, checked)
    return experiment


@serial_blas()
def run(
    experiment: Experiment | str | Path,
    changes: Mapping[str, Any] | None = None,
    *,
    progress: bool | None = None,
) -> Results:
    """Run an experiment to its end.

    Parameters
    ----------
    experiment : str, Path or Experiment
        A preset's name, the path of a saved experiment, or one from `load_experiment`.
    changes : dict, optional
        Settings to change in every run, by dotted key, such as ``{"mixing.values": [[1, 0.5], [0.5, 1]]}``.
        A key with no dot may be a parameter of the algorithm.
    progress : bool, optional
        Whether a long call shows a progress bar. By default it does in a notebook or on a terminal.

    Returns
    -------
    Results
        A `Separation` for each run, and the outcome of each claim.

    Examples
    --------
    >>> results = run("der-2001/fig-14", {"step_size": 0.001, "sweep.seeds": 1})
    >>> results.runs[0].summary()["status"]
    'finished'
    """
    with progress_bar("Running", progress) as report:
        return results(prepared(experiment, changes or {}), report)


def prepared(experiment: Experiment | str | Path, changes: Mapping[str, Any]) -> Experiment:
    """The arguments of `run`, as one checked experiment."""
    if not isinstance(experiment, Experiment | str | Path):
        raise InputError(
            f"experiment: should be a preset's name, a path or an experiment, not {experiment!r:.40}"
        )
    if not (isinstance(changes, Mapping) and all(isinstance(key, str) for key in changes)):
        raise InputError(f"changes: should be a dict such as {{'step_size': 0.001}}, not {changes!r:.40}")
    if not isinstance(experiment, Experiment):
        experiment = load_experiment(experiment)
    if not changes:
        return experiment
    return checked(with_overrides(experiment.changed(steps=()), changes))  # they might no longer fit


def results(experiment: Experiment, progress: Progress | None = None, signals: bool = True) -> Results:
    """Run everything. Without `signals`, a run is reduced to its summary unless a claim needs it."""
    if experiment.display.comparison:
        comparison = compare(experiment, progress)
        return Results(
            experiment, (), tuple(each.summary() for each in comparison.outcomes), comparison=comparison
        )
    if not (signals or experiment.claims):
        summaries = for_each_run(
            experiment, lambda config, report: Separation(finish(Run(config), report)).summary(), progress
        )
        return Results(experiment, (), tuple(summaries))
    snapshot = run_experiment(experiment, progress)
    runs = tuple(map(Separation, snapshot.runs))
    return Results(experiment, runs, tuple(each.summary() for each in runs), tuple(evaluate_claims(snapshot)))
