"""A run at one position, with its history, as an immutable value that any thread may read."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from bssworkbench.algorithms.base import Method, OnlineAlgorithm, Problem
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.best_microphones import best_microphones
from bssworkbench.algorithms.demixers.components import Decomposition
from bssworkbench.algorithms.demixers.dereverberating import DereverberatingDemixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.registry import method
from bssworkbench.base import storage
from bssworkbench.base.memo import remembered
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.experiment.run.hindsight import with_hindsight
from bssworkbench.experiment.run.last_pass import Stretch, latest_samples, spliced
from bssworkbench.experiment.run_config import RunConfig
from bssworkbench.experiment.scene import Scene, Truth, bss_evaluator, dry_evaluator
from bssworkbench.experiment.schema import Experiment
from bssworkbench.io.audio import in_blocks
from bssworkbench.metrics.bss_eval import BssEval, BssMetrics
from bssworkbench.metrics.independence import judge_components
from bssworkbench.metrics.verdict import Verdict, judge
from bssworkbench.preprocessing.stage import channel_list

Status = Literal["ready", "adapting", "finished", "converged", "diverged"]
ENDINGS = ("finished", "converged", "diverged")


@dataclass(eq=False, slots=True)
class HistoryPoint:
    """The demixer at one position of a run. Measures are computed from it later, and only if asked for."""

    position: int  # samples or iterations since the start
    sample: int  # how far into the signal that is, which matters when the mixing changes with time
    demixer: Demixer
    tracks: dict[str, float]
    settings: Experiment
    truth: Truth | None
    problem: Problem | None  # only where there is no truth, or every live edit's mixture would be kept
    measured: dict[str, Any] = field(default_factory=dict)  # by the name of a measure, filled on demand

    def overall(self) -> FirMatrix:
        """The global system P = W A, from the sources to the outputs."""
        assert self.truth
        return self.demixer.at_sample(self.sample).filters() @ self.truth.mixing.filters_at(self.sample)


@dataclass(frozen=True, eq=False)
class RunState:
    config: RunConfig  # how the run began, and its edits
    settings: Experiment  # as they stand at this position, live edits applied
    scene: Scene
    status: Status
    online: bool
    position: int  # samples or iterations
    end: int  # the position at which it will stop, unless it converges first
    samples_per_update: int
    history: tuple[HistoryPoint, ...]  # all of it, which goes on past `now` while looking back
    now: HistoryPoint
    heard: np.ndarray | None  # an online run's outputs as it adapted; the run goes on writing to it
    explanation: str
    seconds: float  # spent in the algorithm
    edits_applied: int
    result: Demixer | None = None  # the algorithm's own, asked for once the run has stopped or paused
    rejected: "RunState | None" = None  # the failed separation, if `result` only passes the input on
    hindsight: bool = False  # an online run has stopped, so earlier demixers serve where they do better
    stretches: tuple[Stretch, ...] = ()  # of the last pass, that were mixed otherwise than `scene` is
    ring: Scene | None = None  # a live input's own scene, where `scene` is a copy in order of time

    @property
    def done(self) -> bool:
        return self.status in ENDINGS

    @property
    def method(self) -> Method:
        """The one whose rule is at work, which for `auto` on data is a matrix method."""
        chosen = self.settings.algorithm.method
        return method(chosen.for_data) if chosen.for_data and not self.scene.is_sound else chosen

    @property
    def separates(self) -> bool:
        """False for a run that only dereverberates."""
        return self.scene.x.shape[1] > 1 and self.settings.algorithm.method.separates

    def history_until(self, position: int) -> tuple[HistoryPoint, ...]:
        return self.history[: bisect_right(self.history, position, key=lambda point: point.position)]

    def over_last_pass(self) -> "RunState":
        """With the signal as the run last met it, and a copy of what was heard then."""
        scene, position = self.scene, self.position
        if self.heard is None or self.ring:
            return self
        if scene.live:
            in_order = replace(scene, problem=replace(scene.problem, x=latest_samples(scene.x, position)))
            return replace(self, scene=in_order, heard=latest_samples(self.heard, position), ring=scene)
        heard = self.heard
        if not self.done or position < len(heard):
            heard = storage.by_blocks(np.copy, heard)
            heard[position:] = 0  # the run may have been there, and gone back
        return replace(self, scene=spliced(scene, self.stretches, position), heard=heard, stretches=())

    def recent(self, signal: np.ndarray, seconds: float) -> np.ndarray:
        """What an online run has just passed through of `scene.x` or of `heard`, oldest first."""
        position = len(signal) if self.ring else self.position
        return latest_samples(signal, position, round(seconds * self.scene.sample_rate))

    def _following_changes(self, last: Demixer) -> Demixer:
        if not (self.hindsight and self.scene.is_sound):  # other data has one mixing matrix
            return last
        earlier = [point.demixer for point in self.history[1:-1]]
        # A slow algorithm that needs many passes is pulled between the mixings, and learns none of them.
        learn = self._learn_afresh if self.done and self._passes > 1 else None
        with np.errstate(all="ignore"):
            return with_hindsight(last, earlier, self.scene.x, self.scene.sample_rate, learn)

    @property
    def _passes(self) -> float:
        return self.settings.algorithm.parameters.by_role("passes", 1)

    def _learn_afresh(self, x: np.ndarray) -> Demixer:
        algorithm = self.settings.algorithm.start(replace(self.scene.problem, x=x))
        assert isinstance(algorithm, OnlineAlgorithm)
        for _ in range(math.ceil(self._passes)):
            for block in in_blocks(x):
                algorithm.process(block)
        return algorithm.demixer()

    @remembered
    def _projected(self) -> Demixer:
        """The demixer projected back as the settings ask, with its outputs in the algorithm's order."""
        settings, raw = self.settings, self.now.demixer
        if settings.outputs == "raw" or not self.now.position:  # the starting identity has no sources yet
            return self._following_changes(raw)
        if not self.scene.is_sound:
            parts = Decomposition.of(raw, self.scene.covariance)
            return parts.projected_back(
                self.scene.problem_for(settings).microphone if settings.microphone else None
            )
        demixer = self._following_changes(self.result or (raw if raw.microphones else raw.project_back(0)))
        wanted = self.scene.problem_for(settings).microphone
        if settings.microphone:
            return demixer.project_back(wanted or 0)
        if wanted == 0 or not demixer.microphones or any(demixer.microphones):
            return demixer  # at the first microphone, or where the algorithm itself put the outputs
        return demixer.project_back(best_microphones(*demixer.after_dereverberation(self.scene.x)))

    @remembered
    def order(self) -> list[int]:
        """Which of the algorithm's outputs each of `outputs` is: they go in their microphones' order.

        The components of data that is not sound go from the largest share of the variance to the smallest.
        """
        demixer = self._projected
        if self.scene.pictures:  # they stay where they were watched coming apart
            return list(range(demixer.shape[0]))
        if not self.scene.is_sound and demixer.microphones:
            return np.argsort(
                -Decomposition.of(demixer, self.scene.covariance).variances, kind="stable"
            ).tolist()
        return np.argsort(demixer.microphones or range(demixer.shape[0]), kind="stable").tolist()

    @remembered
    def demixer(self) -> Demixer:
        """What users get: as a rule, each source at the microphone that hears it best."""
        return self._projected if self.order == sorted(self.order) else self._projected.reordered(self.order)

    @remembered
    def decomposition(self) -> Decomposition:
        """Of data that is not sound, with the components as in `outputs`."""
        return Decomposition.of(self.demixer, self.scene.covariance)

    @property
    def removed(self) -> tuple[int, ...]:
        """The components, from 1, that the user has ticked. Ticking one does not touch `settings`."""
        return self.config.experiment.remove

    @property
    def microphones_note(self) -> str:
        """Where the sources are heard, if that was chosen blindly and is not the first microphone."""
        microphones = () if self.rejected or not self.scene.is_sound else self.demixer.microphones or ()
        if self.settings.microphone or self.settings.algorithm.method.own_microphones or not any(microphones):
            return ""
        numbers = [str(self.scene.channels[m]) for m in microphones]
        if len(set(numbers)) == 1:
            return f"The sources are given as microphone {numbers[0]} hears them, which is best."
        return f"Each source is given where it is heard best: at microphones {', '.join(numbers)}."

    @property
    def changes_note(self) -> str:
        """Where an online run's outputs pass from one of its demixers to another, if they do."""
        stretches = self.demixer.stretches(len(self.scene.x))[1:] if self.hindsight else []
        if not stretches:
            return ""
        times = ", ".join(f"{rows.start / self.scene.sample_rate:.1f}" for _, rows in stretches[:6])
        return (
            f"No one demixer suits the whole signal, so the sources change demixer at {times} s"
            f"{' and later' * (len(stretches) > 6)}."
        )

    @remembered
    def outputs(self) -> np.ndarray:
        """The demixer applied to the whole mixture: (samples, outputs)."""
        return self.demixer.apply(self.scene.x)

    @property
    def evaluator(self) -> BssEval:
        if self.settings.dereverberates and self.scene.truth:
            return dry_evaluator(self.scene)
        own = self.settings.algorithm.method.own_microphones and not self.settings.microphone
        return bss_evaluator(self.scene, frozenset(self.demixer.microphones or [0]), own)

    @remembered
    def bss_metrics(self) -> BssMetrics | None:
        """BSS Eval of the outputs, where there are references."""
        return self.evaluator.evaluate(self.outputs) if self.scene.has_references else None

    @remembered
    def verdict(self) -> Verdict:
        """Whether the outputs are separate sources, judged without any truth."""
        if self.status == "diverged":
            return Verdict("failed", self.remedy)
        if not self.scene.is_sound:
            return judge_components(self.outputs)
        if not self.separates:
            return Verdict("doubtful", "this was dereverberation alone, so no sources were told apart")
        demixer, x = self.demixer.after_dereverberation(self.scene.x)
        own = judge(x, self.outputs, self.scene.sample_rate, tracked=demixer.follows_walks)
        if not self.rejected or own.outcome == "separated":  # the input itself may be
            return own
        verdict, recording = self.rejected.verdict, self.scene.recording
        numbers = {recording.used[m] if recording else m + 1 for m in self.demixer.microphones or ()}
        instead = f"the input ({channel_list(sorted(numbers))}) is given instead"
        return replace(verdict, finding=f"{verdict.finding}, so {instead}")

    def no_worse_than_input(self) -> "RunState":
        """Itself or, if it has ended in failure and its method falls back, one that passes the input on."""
        judged = self.status in ("finished", "converged") and self.settings.algorithm.method.falls_back
        if not (judged and self.scene.is_sound) or self.verdict.outcome != "failed":
            return self
        (n_outputs, n_microphones), microphones = self.demixer.shape, self.demixer.microphones or ()
        if len(set(microphones)) < n_outputs and not self.settings.microphone:  # take those farthest apart
            microphones = tuple(np.linspace(0, n_microphones - 1, n_outputs).round().astype(int).tolist())
        selection: Demixer = FirDemixer(
            np.eye(n_microphones)[list(microphones), :, None], microphones=microphones
        )
        if isinstance(self.demixer, DereverberatingDemixer):
            selection = replace(self.demixer, demixer=selection)
        return replace(self, result=selection, rejected=self)

    @remembered
    def measured(self) -> dict[str, np.ndarray]:
        """By the name of a measure, filled on demand."""
        return {}

    @property
    def time_unit(self) -> str:
        if not self.online:
            return "iterations"
        unit = self.settings.display.time_unit
        return "s" if unit == "seconds" else unit

    def time(self, position: np.ndarray | int) -> np.ndarray:
        """Positions in `time_unit`."""
        per_unit = {"s": self.scene.exact_rate, "updates": self.samples_per_update}.get(self.time_unit, 1)
        return np.asarray(position) / per_unit

    @remembered
    def positions(self) -> np.ndarray:
        """Of the history's points."""
        return np.array([point.position for point in self.history])

    @property
    def times(self) -> np.ndarray:
        return self.time(self.positions)

    @property
    def length(self) -> int:
        """The span of its time axis, in samples or iterations."""
        return max(1, self.position if self.status == "converged" else self.end, self.history[-1].position)

    def pinned(self, name: str) -> "RunState":
        """A copy to keep beside later runs, labelled with what most likely sets it apart."""
        step = self.settings.algorithm.parameters.by_role("step_size")
        about = [self.config.label or self.settings.algorithm.name, f"μ = {step:.2g}" if step else ""]
        label = f"{name}: {', '.join(filter(None, about))}"
        return replace(self, config=replace(self.config, label=label), heard=None, stretches=())

    @property
    def remedy(self) -> str:
        """What to say when the run has diverged."""
        parameters, advice = self.settings.algorithm.parameters, "another algorithm"
        if declared := parameters.declared_as("step_size"):
            step, usual = parameters.by_role("step_size"), declared.default
            advice = f"a smaller step size, such as {min(step / 4, usual):.2g}"
        when = f"{float(self.time(self.position)):,.{1 if self.time_unit == 's' else 0}f} {self.time_unit}"
        return f"{self.settings.algorithm.name} diverged after {when}; try {advice}"
