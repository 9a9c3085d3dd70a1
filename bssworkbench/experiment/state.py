"""A run at one moment, as an immutable value that any thread may read."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.base.memo import remembered
from bssworkbench.experiment.history import Moment
from bssworkbench.experiment.plan import Plan
from bssworkbench.experiment.scene import Scene, judge
from bssworkbench.experiment.spec import Experiment
from bssworkbench.metrics.bss_eval import BssEval, Scores

Status = Literal["ready", "adapting", "finished", "converged", "diverged"]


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
    result: Demixer | None  # what users get; known once the run has stopped or paused
    heard: np.ndarray | None  # an online run's outputs as it adapted; the run goes on writing to it
    explanation: str
    seconds: float  # spent in the algorithm

    @property
    def done(self) -> bool:
        return self.status not in ("ready", "adapting")

    @property
    def demixer(self) -> Demixer:
        return self.result or self.now.demixer

    @remembered
    def outputs(self) -> np.ndarray:
        """This moment's demixer applied to the whole mixture: (samples, outputs)."""
        return self.demixer.apply(self.scene.x)

    @property
    def microphones(self) -> tuple[int, ...]:
        """For each source, the microphone whose hearing of it the algorithm aims at."""
        count = self.scene.references.shape[1] if self.scene.references is not None else 0
        own = self.settings.algorithm.method.own_microphones and self.scene.truth is not None
        return tuple(range(count)) if own else (0,) * count

    @property
    def judge(self) -> BssEval:
        return judge(self.scene, self.microphones)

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
        step = dict(self.settings.algorithm.parameters).get("step_size")
        advice = f"a smaller step size, such as {step / 4:.2g}" if step else "another algorithm"
        when = f"{float(self.time(self.position)):,.{1 if self.time_unit == 's' else 0}f} {self.time_unit}"
        return f"{self.settings.algorithm.name} diverged after {when}; try {advice}"
