"""Recognising a talker again after a move, by where the sound comes from and by the voice."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bssworkbench.dsp.stft import Stft, fft_size_near

_WINDOW = 0.064  # seconds
_N_BANDS, _N_CEPSTRA = 24, 16
_BAND = (100, 7_000)  # Hz
_MOST_FRAMES = 2**16  # about half an hour; a longer output is sampled
_LOUD = 0.3  # of an output's mean power: a louder frame is the talker's own
_SAME_VOICE = 0.3  # one voice at two places is 0.1 to 0.3 apart, and two voices mostly 0.4 to 1.2
_VOICE_WEIGHT = 0.5  # beside the similarity of directions, which runs from 0 to 1
_FAINT = 0.03  # of the strongest output's power: below it, an output may be only echo
_OVERLAP = 2.0  # seconds by which a talker may seem to be in two places at once


@dataclass(frozen=True, eq=False)
class Voice:
    """The mean and variance of an output's mel cepstrum, over the frames in which it is loud."""

    mean: np.ndarray
    variance: np.ndarray
    power: float
    span: tuple[float, float]  # seconds between which all but the odd one of those frames lie

    @classmethod
    def of(cls, y: np.ndarray, sample_rate: int) -> "Voice":
        from scipy.fft import dct

        size = fft_size_near(_WINDOW * sample_rate)
        stft = Stft(size, size // 2)
        low, high = np.minimum(_BAND, (0.02 * sample_rate, 0.44 * sample_rate))
        mel_edges = 700 * (np.geomspace(1 + low / 700, 1 + high / 700, _N_BANDS + 1) - 1)
        edges = (mel_edges * size / sample_rate).astype(int)
        blocks = stft.blocks(len(y))[:: stft.n_frames(len(y)) // _MOST_FRAMES + 1]
        powers = (np.abs(stft.analyse_block(y[:, None], t)[0]) ** 2 for t in blocks)
        bands = np.concatenate([np.add.reduceat(p, edges, axis=1, dtype=float)[:, :-1] for p in powers])
        totals = bands.sum(axis=1)
        loud = np.flatnonzero(totals >= _LOUD * totals.mean())
        cepstra = dct(np.log(bands[loud] + 1e-9 * totals.mean() + 1e-300), norm="ortho")[
            :, 1 : _N_CEPSTRA + 1
        ]
        first, last = np.quantile(np.r_[tuple(blocks)][loud], [0.03, 0.97]) * stft.hop / sample_rate
        return cls(cepstra.mean(axis=0), cepstra.var(axis=0) + 1e-6, float(totals.mean()), (first, last))

    def distance(self, other: "Voice") -> float:
        """The squared difference of the means, over the variance between frames."""
        return float(np.mean(2 * (self.mean - other.mean) ** 2 / (self.variance + other.variance)))


def count_talkers(voices: list[Voice]) -> int:
    """Fewer than the outputs if one falls silent for good before another begins, in the same voice."""
    talkers: list[Voice] = []
    for voice in sorted(voices, key=lambda each: each.span):
        gone = [each for each in talkers if each.span[1] < voice.span[0] + _OVERLAP]
        if gone and voice.distance(nearest := min(gone, key=voice.distance)) < _SAME_VOICE:
            talkers.remove(nearest)
        talkers.append(voice)
    return len(talkers)


def matching_orders(directions: list[np.ndarray], voices: list[list[Voice]]) -> list[np.ndarray]:
    """For each stretch, the order of its outputs that keeps every talker on one output.

    `directions` are unit vectors, (outputs, bins, dimensions) for each stretch. An output is compared with
    each talker as last heard, so someone who is silent for a stretch is found again.
    """
    from scipy.optimize import linear_sum_assignment

    places, known = directions[0].copy(), list(voices[0])
    certainty, orders = _presence(known), [np.arange(len(known))]
    for found, heard in zip(directions[1:], voices[1:], strict=True):
        present = _presence(heard)
        alike = np.mean(np.abs(np.einsum("ifd,jfd->ijf", places.conj(), found)) ** 2, axis=2)
        alike -= _VOICE_WEIGHT * np.minimum([[old.distance(new) for new in heard] for old in known], 1)
        # A faint output has no say, and a stranger goes to the output of a talker who has not been heard.
        alike -= 1 / found.shape[2] - _VOICE_WEIGHT * _SAME_VOICE
        order = linear_sum_assignment(alike * np.outer(certainty, present), maximize=True)[1]
        for talker, output in enumerate(order):
            if present[output] >= certainty[talker] / 2:
                places[talker], known[talker], certainty[talker] = (
                    found[output],
                    heard[output],
                    present[output],
                )
        orders.append(order)
    return orders


def voices_change(voices: list[list[Voice]], orders: list[np.ndarray]) -> bool:
    """Whether some output, once the stretches are matched, tends to pass from one voice to another."""
    for outputs in np.transpose(orders):
        heard = [each[k] for each, k in zip(voices, outputs, strict=True) if _presence(each)[k] > 0.5]
        if len(heard) > 1 and np.mean([a.distance(b) for a, b in pairwise(heard)]) > _SAME_VOICE:
            return True
    return False


def _presence(voices: list[Voice]) -> np.ndarray:
    """For each output, from 0 to 1: how surely it is loud enough to hold a talker."""
    powers = np.array([voice.power for voice in voices]) + 1e-300
    return powers / (powers + _FAINT * powers.max())
