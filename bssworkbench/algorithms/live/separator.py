"""The stream: each block is filtered and remembered, and a step of learning is taken when one is due."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from bssworkbench._jit.blas import serial_blas
from bssworkbench.algorithms.base import OnlineAlgorithm, Problem, passes_setting
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.live.convolution import Convolver
from bssworkbench.algorithms.live.job import Job
from bssworkbench.algorithms.live.learning import Learner, Model
from bssworkbench.algorithms.live.memory import Memory
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.stft import fft_size_near

_BLOCKS_IN_LATENCY = 6  # one of them is spent in waiting for a block, and the rest in looking ahead
_LONGEST_BLOCK = 0.016  # seconds
_FADE = 0.03  # seconds
_LEAST_SOUND = 0.6  # seconds, before the first round


class Parameters(Settings):
    latency: float = setting(
        128.0,
        "How far the outputs lag the microphones. A longer lag separates a little further.",
        low=16,
        high=500,
        unit="ms",
        log=True,
    )
    passes: float = passes_setting(1)


@dataclass
class State:
    block: np.ndarray  # (samples, microphones), being filled
    output: np.ndarray  # (samples, sources) for the block before, being played
    demixer: FirDemixer
    convolver: Convolver
    memory: Memory
    model: Model | None = None
    round: Job[Model] | None = None
    wait: float = 0.0  # seconds of sound until the round's next step
    n_samples: int = 0


class Live(OnlineAlgorithm[Parameters]):
    """It takes only the shape and the rate from the problem, so that nothing depends on later sound."""

    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        rate, n, m = problem.sample_rate, problem.n_sources, problem.n_microphones
        self.latency = int(parameters.latency * rate / 1000)
        size = fft_size_near(min(self.latency / _BLOCKS_IN_LATENCY, _LONGEST_BLOCK * rate))
        self.samples_per_update = size
        self._learner = Learner(rate, n, m, ahead=self.latency - size)
        first = self._learner.first_filters()
        self.latency = size + first.origin  # rounded down to a sample of the lower rate
        _warm_up()
        self.state = State(
            block=np.zeros((size, m), np.float32),
            output=np.zeros((size, n), np.float32),
            demixer=FirDemixer(first.taps, first.origin, microphones=(0,) * n),
            convolver=Convolver(first.taps, size, n_fade=max(round(_FADE * rate / size), 1)),
            memory=Memory(rate),
        )

    def process(self, block: np.ndarray, adapt: bool = True) -> np.ndarray:
        state, size = self.state, len(self.state.block)
        heard = np.empty((len(block), self.problem.n_sources), block.dtype)
        done = 0
        while done < len(block):
            filled = state.n_samples % size
            n = min(size - filled, len(block) - done)
            state.block[filled : filled + n] = block[done : done + n]
            heard[done : done + n] = state.output[filled : filled + n]
            done, state.n_samples = done + n, state.n_samples + n
            if filled + n == size:
                check_cancelled()
                state.output = state.convolver.filter(state.block.T).T
                if adapt and state.block.any():
                    self._adapt()
        return heard

    def demixer(self) -> Demixer:
        return self.state.demixer

    def result(self) -> Demixer:
        """With hindsight, the filters may look ahead freely."""
        return self.state.model.ideal if self.state.model else self.demixer()

    def _adapt(self) -> None:
        state, rate = self.state, self.problem.sample_rate
        state.memory.add(state.block.copy())
        state.wait -= len(state.block) / rate
        while state.wait <= 0:
            if not state.round:
                if state.memory.seconds < _LEAST_SOUND:
                    state.wait = 0
                    return
                state.round = Job(
                    partial(self._learner.round, state.memory.joined(), state.model, afresh=False)
                )
            with serial_blas():
                state.wait += state.round.step()
            if model := state.round.result:
                state.model, state.round = model, None
                state.memory.note(model.speaking)
                state.demixer = FirDemixer(
                    model.causal.taps, model.causal.origin, microphones=state.demixer.microphones
                )
                state.convolver.fade_to(model.causal.taps)


@cache
def _warm_up() -> None:
    """Load the kernels and libraries, which would otherwise stall the stream in its first round."""
    learner = Learner(1_000, n_sources=2, n_microphones=2, ahead=16)
    x = np.random.default_rng(0).laplace(size=(1_000, 2)).astype(np.float32)
    Convolver(learner.first_filters().taps, size=16, n_fade=1).filter(x[:16].T)
    job = Job(partial(learner.round, x, None, afresh=True))
    while not job.result:
        job.step()
