"""Many runs, each reduced to its quality and cost as soon as it ends, so that a sweep needs little memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Declaration
from bssworkbench.evaluation.measures import mean, mean_curve, measure
from bssworkbench.evaluation.table import Row, Table
from bssworkbench.experiment.run.group import Progress, finish, for_each_run, warm_up
from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run_config import RunConfig, grouped, run_configs, sweepable
from bssworkbench.experiment.scene import build_scene
from bssworkbench.experiment.schema import Experiment

FAILURE_DB = 3.0  # a smaller SDR gain is hardly audible as separation
_SUMMARY = ("Run", "SDR gain (dB)", "Worst (dB)", "SIR (dB)", "Time (s)", "Failures")
SUMMARY_COLUMNS = len(_SUMMARY)
# What can be plotted against a swept setting: its label and unit.
RESULTS = {
    "sdr": ("SDR", "dB"),
    "gain": ("SDR gain", "dB"),
    "sir": ("SIR", "dB"),
    "seconds": ("Computing time", "s"),
}


@dataclass(frozen=True, eq=False)
class RunMetrics:
    """The few numbers that a comparison keeps of one run."""

    config: RunConfig
    gain: float  # mean SDR gain in dB; NaN if the run diverged or could not start
    seconds: float
    progress: np.ndarray  # % of the run
    sir: np.ndarray  # mean over sources, at each `progress`
    problem: str = ""
    sdr: float = np.nan  # mean, in dB

    def result(self, name: str) -> float:
        """One of `RESULTS`, at the end of the run."""
        return np.nan if self.problem else float(self.sir[-1] if name == "sir" else getattr(self, name))

    def summary(self) -> dict[str, Any]:
        return {
            "label": self.config.label,
            "algorithm": self.config.experiment.algorithm.table(),
            "status": "failed" if self.problem else "finished",
            "seconds": self.seconds,
            "notes": [self.problem] if self.problem else [],
            "measures": {"sdr": [self.sdr], "sdr-gain": [self.gain], "sir": [float(self.sir[-1])]},
        }


@dataclass(frozen=True, eq=False)
class Comparison:
    experiment: Experiment
    outcomes: tuple[RunMetrics, ...]
    n_planned: int = 0  # more than there are outcomes while it runs, or if it was cancelled

    def marked(self, heading: str) -> str:
        """A heading that says if runs are missing, so that an exported table or figure says it too."""
        done = len(self.outcomes)
        return f"{heading} – partial: {done} of {self.n_planned} runs" if done < self.n_planned else heading

    def groups(self) -> dict[str, list[RunMetrics]]:
        return grouped(self.outcomes)

    def variants(self) -> dict[str, list[RunMetrics]]:
        """The outcomes of each algorithm, or other variant, over all swept values and seeds."""
        found: dict[str, list[RunMetrics]] = {}
        for outcome in self.outcomes:
            found.setdefault(outcome.config.variant, []).append(outcome)
        return found

    def declaration(self, key: str) -> Declaration | None:
        """Of a swept setting, for its label and unit."""
        declared = (sweepable(outcomes[0].config.experiment) for outcomes in self.variants().values())
        return next(filter(None, (each.get(Experiment.full_key(key)) for each in declared)), None)

    def _seeds(self) -> list[int]:
        return sorted({outcome.config.experiment.seed for outcome in self.outcomes})

    def table(self) -> Table:
        """A row for each group: its summary, then its SDR gain for each seed."""
        seeds = self._seeds()
        rows: list[Row] = []
        for label, outcomes in self.groups().items():
            gains = {outcome.config.experiment.seed: outcome.gain for outcome in outcomes}
            summary = (
                quantile([outcome.gain for outcome in outcomes]),
                float(np.min(list(gains.values()))),
                quantile([outcome.sir[-1] for outcome in outcomes]),
                quantile([outcome.seconds for outcome in outcomes]),
                float(sum(not outcome.gain >= FAILURE_DB for outcome in outcomes)),
            )
            rows.append((label, *summary, *(gains.get(seed, np.nan) for seed in seeds)))
        header = (self.marked(_SUMMARY[0]), *_SUMMARY[1:], *(f"Seed {seed}" for seed in seeds))
        return Table("Comparison", header, tuple(rows))

    def outcome_at(self, label: str, column: int) -> RunMetrics:
        """The run behind a cell of the table: that seed's, the worst, or else the median one."""
        outcomes = sorted(self.groups()[label], key=lambda outcome: np.nan_to_num(outcome.gain, nan=-np.inf))
        if column >= SUMMARY_COLUMNS:
            seed = self._seeds()[column - SUMMARY_COLUMNS]
            outcomes = [each for each in outcomes if each.config.experiment.seed == seed] or outcomes
            return outcomes[len(outcomes) // 2]
        return outcomes[0 if _SUMMARY[column] in ("Worst (dB)", "Failures") else len(outcomes) // 2]


def quantile(values: list[float], share: float = 0.5) -> float:
    """Failed runs count as the worst, and a quantile that falls on one is NaN."""
    worst = -1e300  # finite, so that it can be weighted by 0
    found = float(np.quantile(np.nan_to_num(values, nan=worst), share))
    return found if found > -1e100 else np.nan


def compare(
    experiment: Experiment,
    progress: Progress | None = None,
    arrived: Callable[[RunMetrics], None] | None = None,
) -> Comparison:
    """Run everything on all cores. `arrived` is told of each outcome, from any thread."""
    configs = run_configs(experiment)
    scene = build_scene(configs[0].experiment)
    if not scene.has_references:
        raise InputError(
            "a comparison needs the true sources: mix some, or give the recording its references"
        )
    for config in {config.variant: config for config in configs}.values():
        warm_up(config.experiment, scene)  # so that loading its kernels is not counted as its time

    def work(config: RunConfig, report: Progress) -> RunMetrics:
        outcome = _outcome(config, report)
        if arrived:
            arrived(outcome)
        return outcome

    return Comparison(experiment, tuple(for_each_run(experiment, work, progress)))


def _outcome(config: RunConfig, report: Progress) -> RunMetrics:
    try:
        run = finish(Run(config, points=60), report)
    except InputError as error:
        return RunMetrics(config, np.nan, np.nan, np.zeros(1), np.full(1, np.nan), str(error))
    diverged = run.status == "diverged"
    length = run.end if diverged else max(run.position, 1)
    progress = 100 * run.positions / length
    gain, sdr = (np.nan if diverged else mean(measure(run, name)) for name in ("sdr-gain", "sdr"))
    problem = run.remedy if diverged else ""
    return RunMetrics(config, gain, run.seconds, progress, mean_curve(run, "sir"), problem, sdr)
