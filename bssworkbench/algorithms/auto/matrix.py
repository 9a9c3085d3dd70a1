"""The trial of a single matrix, which is all that a mixture without delays or echoes needs."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.auto.overlap import detail_stft
from bssworkbench.algorithms.base import BatchAlgorithm, Problem
from bssworkbench.algorithms.demixers.fir import FirDemixer, at_first_microphone
from bssworkbench.algorithms.registry import method
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.pool import parallel_map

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
        demixer = at_first_microphone(algorithm.demixer().filters())
        self.demixer = FirDemixer(demixer.taps[np.argsort(-demixer.apply(excerpt.x).var(axis=0))])
        self.steps += 1


def quadrature(y: np.ndarray, excerpt: Excerpt) -> float:
    """The share of one output's power that another carries a quarter of a cycle apart.

    A matrix keeps every source in phase at all microphones, so this is zero however much noise there is;
    delays and echoes raise it. Two halves of the frames are multiplied, so that chance averages out.
    """
    stft = detail_stft(excerpt.sample_rate)

    def cross_spectra(frames: slice) -> np.ndarray:
        spectra = stft.analyse_block(y, frames).transpose(2, 0, 1)
        return np.array([half @ half.conj().mT for half in np.array_split(spectra, 2, axis=2)])

    halves = np.sum(parallel_map(cross_spectra, stft.blocks(len(y))), axis=0, dtype=complex)
    powers = halves.real.diagonal(0, 2, 3).mean(axis=0)
    shares = halves[0].imag * halves[1].imag / (powers[:, None] * powers[..., None] + 1e-30)
    return float(np.average(shares.sum(axis=2).mean(axis=1), weights=excerpt.importance))
