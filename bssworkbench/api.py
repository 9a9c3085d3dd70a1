"""Separating an array and running an experiment, for Python and the command line."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bssworkbench._jit.blas import serial_blas
from bssworkbench.base.errors import InputError, WorkbenchError
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.base.progress import Progress
from bssworkbench.evaluation.claims import evaluate_claims
from bssworkbench.evaluation.comparison import Outcome, compare
from bssworkbench.experiment.changes import conflicts, displaces, spelt_out
from bssworkbench.experiment.checks import check
from bssworkbench.experiment.edits import with_algorithm, with_start_changed
from bssworkbench.experiment.files import load_experiment
from bssworkbench.experiment.run.group import finish, for_each_run, run_experiment
from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run_config import RunConfig
from bssworkbench.experiment.scene import Scene
from bssworkbench.experiment.schema import AlgorithmConfig, Experiment
from bssworkbench.preprocessing.recording import load_array
from bssworkbench.results import Results, Separation


@serial_blas()
def separate(
    x: Any,
    sample_rate: int,
    algorithm: str = "auto",
    n_sources: int | None = None,
    *,
    preprocessing: Mapping[str, Any] | None = None,
    **parameters: Any,
) -> Separation:
    """Separate (samples, channels) audio. `parameters` are the algorithm's, such as `iterations=30`.

    The result's `sources` are (samples, sources), aligned with `x`, at the scale heard by the first
    microphone. Dead and duplicated channels are left out, and its `notes` say so. `preprocessing` has
    the stages' settings, such as `{"dc": {"enabled": False}}`.
    """
    experiment = Experiment.parse(
        {"algorithm": AlgorithmConfig.of(str(algorithm), **parameters), "preprocessing": preprocessing or {}}
    )
    if n_sources is not None and n_sources not in range(2, MAX_SOURCES + 1):
        raise InputError(
            f"n_sources: should be a whole number from 2 to {MAX_SOURCES}, not {n_sources!r:.40}"
        )
    recording = load_array(x, sample_rate, stages=experiment.preprocessing)
    return separation(experiment, Scene.of_recording(recording, n_sources and int(n_sources)))


def separation(
    experiment: Experiment, scene: Scene | None = None, progress: Progress | None = None
) -> Separation:
    """One run, for the sake of its sources, so diverging is an error."""
    state = finish(Run(RunConfig(experiment), scene, points=1), progress)
    if state.status == "diverged":
        raise WorkbenchError(state.remedy)
    return Separation(state)


@serial_blas()
def run(experiment: Experiment | str | Path, changes: Mapping[str, Any] | None = None) -> Results:
    """Run a preset, a saved file or an experiment, with `changes` such as {"step_size": 0.001}."""
    return results(prepared(experiment, changes or {}))


def prepared(experiment: Experiment | str | Path, changes: Mapping[str, Any]) -> Experiment:
    """The experiment with the changes made to every run, even to one that has its own value."""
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
    shared, own, flat = {}, {}, spelt_out(changes)
    swept = experiment.sweep.key and experiment.full_key(experiment.sweep.key)
    for key in flat:
        if swept and "sweep.key" not in flat and displaces(swept, experiment.full_key(key)):
            raise InputError(
                f"{key} would have no effect, as {swept} is being swept; set sweep.values instead"
            )
    if "algorithm.name" in flat:
        experiment = with_algorithm(experiment, str(flat.pop("algorithm.name")))
    for key, value in flat.items():
        full = experiment.full_key(key)
        if any(conflicts(full, experiment.full_key(other)) for each in experiment.runs for other in each.set):
            own[full] = value
        else:
            shared[key] = value
    experiment = experiment.with_changes(shared)
    for variant in experiment.runs if own else ():
        experiment = with_start_changed(experiment, own, variant.label)
    check(experiment)
    return experiment


def results(experiment: Experiment, progress: Progress | None = None, signals: bool = True) -> Results:
    """Run everything. Without `signals`, a run is reduced to its summary unless a claim needs it."""
    if experiment.display.comparison:
        comparison = compare(experiment, progress)
        return Results(experiment, (), tuple(map(_compared, comparison.outcomes)), comparison=comparison)
    if not (signals or experiment.claims):
        summaries = for_each_run(
            experiment, lambda config, report: Separation(finish(Run(config), report)).summary(), progress
        )
        return Results(experiment, (), tuple(summaries))
    snapshot = run_experiment(experiment, progress)
    runs = tuple(map(Separation, snapshot.runs))
    return Results(experiment, runs, tuple(each.summary() for each in runs), tuple(evaluate_claims(snapshot)))


def _compared(outcome: Outcome) -> dict[str, Any]:
    return {
        "label": outcome.config.label,
        "algorithm": outcome.config.experiment.algorithm.table(),
        "status": "failed" if outcome.problem else "finished",
        "seconds": outcome.seconds,
        "notes": [outcome.problem] if outcome.problem else [],
        "measures": {"sdr-gain": [outcome.gain], "sir": [float(outcome.sir[-1])]},
    }
