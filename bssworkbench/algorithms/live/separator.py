"""The stream: each block is filtered and remembered, and a step of learning is taken when one is due."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from bssworkbench._jit.blas import serial_blas
from bssworkbench.algorithms.base import OnlineAlgorithm, Problem, passes_setting
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.live.changes import ChangeDetector
from bssworkbench.algorithms.live.convolution import Convolver
from bssworkbench.algorithms.live.job import Job
from bssworkbench.algorithms.live.learning import Learner, Model
from bssworkbench.algorithms.live.limiter import Limiter
from bssworkbench.algorithms.live.memory import Memory
from bssworkbench.algorithms.live.places import without
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.stft import fft_size_near

_BLOCKS_IN_LATENCY = 6  # one of them is spent in waiting for a block, and the rest in looking ahead
_LONGEST_BLOCK = 0.016  # seconds
_FADE = 0.03  # seconds
_LEAST_SOUND = 0.6  # seconds, before the first round
_COUNTING = 4.0  # seconds after a change, in which a new voice may still be on several outputs
_HURRY = 6.0  # seconds after a change, in which rounds are as quick as they can be
_DOUBT = 0.15  # seconds by which a move may be later than it seems; it may be four times that earlier
_SALVAGED = 3.0  # seconds of the sound before a move
_BEFORE_MOVE = 3.0  # the weight of the order of the outputs before a move, beside the last round's
_REST, _SETTLED = 4.0, 20.0  # seconds between rounds, once nothing has changed for so many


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
    limiter: Limiter
    memory: Memory
    detector: ChangeDetector
    model: Model | None = None
    trusted: Model | None = None  # the last one before the detector suspected a change
    before_move: Model | None = None  # it knows the outputs of those who have not spoken since
    n_talkers: int = 0  # how many outputs surely hold one
    set_aside: np.ndarray | None = None  # the sound before the move, until it is clear who moved
    moved_at: int = 0  # the sample at which someone last moved
    round: Job[Model] | None = None
    wait: float = 0.0  # seconds of sound until the round's next step
    changed: bool = False  # whether there has been a change
    steady: float = 0.0  # seconds of sound since the last change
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
            limiter=Limiter(n, size, self.latency, rate),
            memory=Memory(rate, n),
            detector=ChangeDetector(rate, n),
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
                y = state.convolver.filter(state.block.T).T
                state.output = state.limiter.limit(state.block[:, 0], y)
                if adapt and state.block.any():
                    self._adapt(y)
        return heard

    def demixer(self) -> Demixer:
        return self.state.demixer

    def result(self) -> Demixer:
        """With hindsight, the filters may look ahead freely."""
        return self.state.model.ideal if self.state.model else self.demixer()

    def tracks(self) -> dict[str, float]:
        return {"coherence": self.state.detector.coherence, "memory": self.state.memory.seconds}

    def explanation(self) -> str:
        state, rate = self.state, self.problem.sample_rate
        if not state.model:
            return (
                "Listening. Every output is the first microphone until there is enough sound to learn from."
            )
        window, lag = (1000 * n / rate for n in (state.model.ideal.fft_size, self.latency))
        moved = f" Someone moved at {state.moved_at / rate:.1f} s, so it began again." * bool(state.moved_at)
        return (
            f"Learnt from {state.model.seconds:.0f} s of sound in windows of {window:.0f} ms, "
            f"and plays {lag:.0f} ms late.{moved}"
        )

    def _adapt(self, y: np.ndarray) -> None:
        state = self.state
        seconds = len(state.block) / self.problem.sample_rate
        state.memory.add(state.block.copy())
        state.steady += seconds
        if n_samples := state.detector.hear(y):
            self._judge(n_samples + self.latency)
        if not state.detector.n_suspect:
            state.trusted = state.model
            if state.model and state.steady > _COUNTING:
                state.n_talkers = state.model.n_talkers
        if state.memory.seconds >= _LEAST_SOUND:
            state.wait -= seconds
            while state.wait <= 0:
                self._step()

    def _judge(self, n_samples: int) -> None:
        """The filters have not fitted for so long. For a known talker they need only another round."""
        state = self.state
        if not state.memory.knows_voice(n_samples):
            self._begin_again(n_samples)
        elif not state.round:
            state.wait = 0.0

    def _begin_again(self, n_samples: int) -> None:
        """A voice has come from a new place for so long. If every output was taken, someone has moved."""
        state, rate = self.state, self.problem.sample_rate
        state.detector.begin_again()
        if state.n_talkers == self.problem.n_sources:
            forgotten = state.memory.keep_last(n_samples - int(_DOUBT * rate))
            state.set_aside = forgotten[: -int(4 * _DOUBT * rate)][-int(_SALVAGED * rate) :].copy()
            state.before_move, state.n_talkers = state.trusted, 0
            state.moved_at = state.n_samples - n_samples
        else:
            state.memory.thin_out(n_samples, state.trusted.n_talkers if state.trusted else 1)
        state.steady, state.wait, state.changed = 0.0, 0.0, True
        state.round = self._new_round(None, state.trusted)

    def _new_round(self, start: Model | None, last: Model | None) -> Job[Model]:
        state = self.state
        voters = (1.0, last), (_BEFORE_MOVE, state.before_move)
        earlier = [(weight, model.places) for weight, model in voters if model]
        hurry = state.changed and state.steady < _HURRY
        return Job(
            partial(self._learner.round, state.memory.joined(), start, earlier, hurry, state.memory.turns())
        )

    def _step(self) -> None:
        state = self.state
        state.round = state.round or self._new_round(state.model, state.model)
        with serial_blas():
            state.wait += state.round.step()
        if model := state.round.result:
            state.model, state.round = model, None
            state.memory.note(model.speaking)
            state.demixer = replace(state.demixer, taps=model.causal.taps)
            state.convolver.fade_to(model.causal.taps)
            state.wait += _REST * (state.steady > _SETTLED)
            self._salvage(model)

    def _salvage(self, model: Model) -> None:
        """Once it is clear who moved, the sound from before is of use again, without their voice."""
        state = self.state
        if state.set_aside is None or not state.before_move:
            return
        mover = model.places.who_moved(state.before_move.places)
        if mover is not None:
            state.memory.put_first(without(state.set_aside, state.before_move.ideal, mover))
        if mover is not None or state.steady > _COUNTING:
            state.set_aside = None


@cache
def _warm_up() -> None:
    """Load the kernels and libraries, which would otherwise stall the stream in its first round."""
    learner = Learner(1_000, n_sources=2, n_microphones=2, ahead=16)
    x = np.random.default_rng(0).laplace(size=(1_000, 2)).astype(np.float32)
    Convolver(learner.first_filters().taps, size=16, n_fade=1).filter(x[:16].T)
    job = Job(partial(learner.round, x, None, [], hurry=False))
    while not job.result:
        job.step()
