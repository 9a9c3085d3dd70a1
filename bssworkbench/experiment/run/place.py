"""Where a run has got to, and the few earlier places from which it can be replayed."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from bssworkbench.experiment.scene import Scene
from bssworkbench.experiment.schema import Experiment

CHECKPOINT_SECONDS = 0.25
_MOST_CHECKPOINTS = 8


@dataclass
class Place:
    """All that changes as a run advances, beside the algorithm's own state."""

    settings: Experiment
    scene: Scene
    algorithm: Any  # an OnlineAlgorithm or a BatchAlgorithm throughout, as `Run.online` says
    ceiling: float  # on the demixer's norm
    seconds: float
    position: int = 0
    edits_applied: int = 0
    diverged: bool = False
    interrupted: bool = False  # a step was cancelled half way, so the algorithm's state is of no use

    @property
    def effort(self) -> float:
        """Roughly the seconds that replaying up to here would take. An edit may mix everything anew."""
        return self.seconds + 0.02 * self.edits_applied


class Checkpoints:
    def __init__(self) -> None:
        self._saved: list[tuple[Place, Any]] = []

    def consider(self, place: Place) -> None:
        """Keep a copy if replaying from the last one would take long."""
        since = place.effort - (self._saved[-1][0].effort if self._saved else 0)
        if since > max(CHECKPOINT_SECONDS, place.effort / _MOST_CHECKPOINTS):
            if len(self._saved) == _MOST_CHECKPOINTS:
                del self._saved[::2]
            self._saved.append((replace(place), copy.deepcopy(place.algorithm.state)))

    def keep(self, valid: Callable[[Place], bool]) -> None:
        self._saved = [saved for saved in self._saved if valid(saved[0])]

    def restore_last(self) -> Place | None:
        if not self._saved:
            return None
        place, state = self._saved[-1]
        place.algorithm.state = copy.deepcopy(state)
        place.algorithm.parameters = place.settings.algorithm.parameters
        return replace(place)
