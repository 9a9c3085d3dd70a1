"""A run at one moment, as an immutable value that any thread may read."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.fir import at_first_microphone
from bssworkbench.base.memo import remembered
from bssworkbench.experiment.plan import Plan
from bssworkbench.experiment.run.history import Moment
from bssworkbench.experiment.scene import Scene, judge
from bssworkbench.experiment.schema import Experiment
from bssworkbench.metrics.bss_eval import BssEval, Scores

Status = Literal["ready", "adapting", "finished", "converged", "diverged"]
ENDINGS = ("finished", "converged", "diverged")


@dataclass(frozen=True, eq=False)
class RunState:
    plan: Plan
    settings: Experiment  # as they stand at this position, live edits applied
    scene: Scene
    status: Status
    online: bool
    position: int  # samples or iterations
    budget: int
    samples_per_update: int
    moments: tuple[Moment, ...]  # the whole history, which may go on past `now` while looking back
    now: Moment
    heard: np.ndarray | None  # an online run's outputs as it adapted; the run goes on writing to it
    explanation: str
    seconds: float  # spent in the algorithm
    edits_applied: int
    result: Demixer | None = None  # the algorithm's own, asked for once the run has stopped or paused

    @property
    def done(self) -> bool:
        return self.status in ENDINGS

    @remembered
    def demixer(self) -> Demixer:
        """What users get: as a rule, each source as the first microphone hears it."""
        raw = self.now.demixer
        as_it_is = self.settings.outputs == "raw" or self.settings.algorithm.method.own_microphones
        # The identity has no such scale, and a spectral demixer has it already.
        if self.result or as_it_is or not self.now.position or raw.kind == "spectral":
            return self.result or raw
        return at_first_microphone(raw.filters())

    @remembered
    def outputs(self) -> np.ndarray:
        """This moment's demixer applied to the whole mixture: (samples, outputs)."""
        return self.demixer.apply(self.scene.x)

    @property
    def judge(self) -> BssEval:
        return judge(self.scene, self.settings.algorithm.method.own_microphones)

    @remembered
    def scores(self) -> Scores | None:
        """BSS Eval of the outputs, where there are references."""
        return self.judge.score(self.outputs) if self.scene.has_references else None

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
        per_unit = {"s": self.scene.sample_rate, "updates": self.samples_per_update}.get(self.time_unit, 1)
        return np.asarray(position) / per_unit

    @remembered
    def times(self) -> np.ndarray:
        return self.time(np.array([moment.position for moment in self.moments]))

    def pinned(self, name: str) -> "RunState":
        """A copy to keep beside later runs, labelled with what most likely sets it apart."""
        step = dict(self.settings.algorithm.parameters).get("step_size")
        about = [self.plan.label or self.settings.algorithm.name, f"μ = {step:.2g}" if step else ""]
        label = f"{name}: {', '.join(filter(None, about))}"
        return replace(self, plan=replace(self.plan, label=label), heard=None)

    @property
    def remedy(self) -> str:
        """What to say when the run has diverged."""
        parameters, advice = self.settings.algorithm.parameters, "another algorithm"
        if step := dict(parameters).get("step_size"):
            usual = type(parameters).model_fields["step_size"].default
            advice = f"a smaller step size, such as {min(step / 4, usual):.2g}"
        when = f"{float(self.time(self.position)):,.{1 if self.time_unit == 's' else 0}f} {self.time_unit}"
        return f"{self.settings.algorithm.name} diverged after {when}; try {advice}"
