"""The trial of a single matrix, which is all that a mixture without delays or echoes needs."""

from dataclasses import dataclass
from typing import ClassVar

from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.base import BatchAlgorithm, Problem
from bssworkbench.algorithms.demixers.fir import FirDemixer, at_first_microphone
from bssworkbench.algorithms.registry import method
from bssworkbench.base.cancel import check_cancelled

# Between them they tell sources apart by distribution, by changing loudness and by spectrum.
METHODS = ("fastica", "multiple-decorrelation", "sobi")
_MOST_ITERATIONS = 30  # each settles in about ten if the mixture suits it


@dataclass
class MatrixTrial:
    n_steps: ClassVar[int] = 1

    name: str
    demixer: FirDemixer
    steps: int = 0

    def step(self, excerpt: Excerpt) -> None:
        chosen = method(self.name)
        problem = Problem(excerpt.x, excerpt.sample_rate, len(self.demixer.taps))
        algorithm = chosen.start(chosen.parameters(), problem)
        assert isinstance(algorithm, BatchAlgorithm)
        for _ in range(_MOST_ITERATIONS):
            check_cancelled()
            if not algorithm.converged:
                algorithm.step()
        self.demixer = at_first_microphone(algorithm.demixer().filters())
        self.steps += 1
