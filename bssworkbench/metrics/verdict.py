"""Whether a separation worked, judged from its input and outputs alone. docs/auto.md gives the rules."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from bssworkbench.metrics.blind import BRIEF, PHRASE, Signals, excerpts

Outcome = Literal["separated", "doubtful", "failed"]

# Scores of a pair of outputs, in dB.
_SEPARATED = 2.75
_WEAK = 2.1  # below which a result that looks like a known loss has failed
_FAILED = 1.0
_CLEAR = 3.5  # of contrast alone, which a faint output of a matrix needs
_PERFECT = 7.0  # above which differences mean nothing
_NOTICEABLE = 0.5  # a difference between the input's score and the outputs'
_INDEPENDENT = 22.0  # dB of `independence` that count as _SEPARATED; each 4 dB more or less counts as 1

# The SDR gain in dB is estimated from `_gain_terms`. tests/benchmarks/verdict_weights.py fits the weights.
_GAIN_WEIGHTS = (1.106, -8.536, -0.154, 0.221, 0.438)
_GAIN_NEEDED = 7.75

_STEADY = 2.5  # dB of `depth`, below which the outputs' contrast is chance or artefact
_NOISE_ALONE = 2.1  # the same, below which there is no sign of a source in the noise
_NEARLY_STEADY = 3.5  # the same, below which noise can hide a room's delays
_SPLIT_OFF = 1 / 3  # of the loudest output's RMS: the most that a part of its echo has
_FAINT = 0.3  # of another output's RMS
_SPARE = 0.65  # the same, for a spare microphone's output beside two sources or more
_EMPTIED = 0.08  # the same, below which an output has probably lost its source
_ALIKE = 0.15  # the correlation with a louder output above which a faint one is its echo
_CORRELATED, _COHERENT = 0.2, 0.05  # above which two outputs may be parts of one source
_SPILL, _FOLLOWING = 0.035, 0.13  # the spill and correlation above which a coherent pair share a source
_PIECES = 0.12  # the coherence above which two masks hold pieces of one source
_NOISY = -7.0  # dB of `floor`
_HISSING = -11.0  # the same, for noise that is plain to hear
_DENOISED = 10.0  # dB by which the floor falls; the floor of clean speech can be as high as -23
_QUIETER = 3.5  # the same, that shows any effect
_WHOLE_TURNS = 5.0  # dB of turn-taking
_SHORT = 2.5  # seconds

_IF_MORE = (
    "If there are more, they are faint or their sound comes from the same direction.",
    "In that case give the number of sources, or put the microphones between them.",
)


@dataclass(frozen=True)
class Verdict:
    """The `outcome`, what was seen, and for a poor outcome its likely cause and what to try."""

    outcome: Outcome
    finding: str
    cause: str = ""
    advice: str = ""

    @property
    def sentence(self) -> str:
        return " ".join(
            filter(None, [f"{self.outcome.capitalize()}: {self.finding}.", self.cause, self.advice])
        )


def judge(x: np.ndarray, y: np.ndarray, sample_rate: int, tracked: bool = False) -> Verdict:
    """The verdict on (samples, outputs) `y`, made by any algorithm from (samples, microphones) `x`.

    `tracked` says that each output follows a talker whose own track was found, so that they do differ.
    """
    with np.errstate(all="ignore"):
        pieces = excerpts(y, sample_rate, x.shape[1])
        heard, outputs = Signals.of(x, pieces, sample_rate), Signals.of(y, pieces, sample_rate)
    if not (np.isfinite(outputs.levels).all() and outputs.levels.any()):
        return Verdict("failed", "the outputs are silent or out of range", advice="Try another algorithm.")
    outputs = outputs.only(np.flatnonzero(outputs.levels > 1e-9 * outputs.levels.max()).tolist())
    ends = heard.only([0, len(heard) - 1])  # the microphones that are likely to be farthest apart
    if len(outputs) == 1:
        return _of_one_source(ends, outputs, 0)
    by_matrix, steady = outputs.is_matrix_of(heard), ends.depth < _STEADY
    masked = len(outputs) > len(heard)  # no fixed filter gives so many independent outputs
    scores = _scores(outputs, by_matrix, steady, masked)
    if not steady and ends.are_out_of_step and outputs.are_out_of_step:
        return Verdict(
            "failed",
            "the outputs held the same sound at different times",
            "The channels are not lined up, as when recorders start at different moments.",
            "Let the preprocessing align them, or state the offset.",
        )
    if outputs.are_tones and (scores >= _FAILED).any():
        return Verdict(
            "doubtful",
            "the outputs are steady tones",
            "Nothing shows which tones came from which source, since none of them starts or stops.",
            "Check their spectra, or use sources that change.",
        )
    if len(heard) <= len(outputs) and (verdict := _if_already_apart(heard, scores, steady)):
        return verdict
    if tracked and _typical(scores) < _SEPARATED:
        return Verdict(
            "doubtful",
            "the outputs seem to be only partly separated",
            "Talkers who walk are harder to part, above all while they are in line with each other.",
            "Use more microphones, or put them between the talkers.",
        )
    denoised = ends.floor > _NOISY and outputs.floor < ends.floor - _QUIETER and not steady
    if not ((scores >= _FAILED).any() or denoised):
        reasons = _diagnosis(ends, outputs, by_matrix, masked)
        return Verdict("failed", "the outputs showed no sign of being separate sources", *reasons)
    if verdict := _if_harmful(ends, outputs, scores, by_matrix, masked):
        return verdict
    sources = list(range(len(outputs))) if by_matrix else _without_leftovers(outputs, masked)
    if len(sources) == 1:
        return _of_one_source(ends, outputs, sources[0])
    if masked:  # masks cut a source that moves into pieces, which only their coherence gives away
        scores = scores - 8 * outputs.likeness.coherence
    plausible = (
        (steady or not _has_faint_noise(outputs))
        if by_matrix
        else _are_plausible(ends, outputs, sources, masked)
    )
    if plausible and _are_apart(ends, outputs, scores, sources):
        return Verdict("separated", "the outputs have little sound in common")
    reasons = _diagnosis(ends, outputs, by_matrix, masked)
    return Verdict("doubtful", "the outputs seem to be only partly separated", *reasons)


def _scores(signals: Signals, by_matrix: bool, steady: bool, masked: bool = False) -> np.ndarray:
    """(signals, signals): how far apart each pair is, with NaN on the diagonal."""
    contrast, turn_taking, correlation, coherence, spill = signals.likeness
    # The weights were fitted to tests/benchmarks/verdicts.py. Contrast alone also rises if a source is split.
    scores = contrast * (1 - correlation) ** 1.5 + 0.6 * np.minimum(turn_taking, 3) - 12 * coherence
    scores -= 0.4 * ((correlation > _CORRELATED) & (coherence > _COHERENT) & (scores > _SEPARATED))
    # A source of a few pitches leaves the other alone in most bins, where a filter splits it in two.
    split = (spill > _SPILL) & (coherence > _COHERENT) & (correlation > _FOLLOWING)
    scores = np.where(split, np.minimum(scores, _WEAK), scores)
    scores = np.maximum(scores, 0.8 * turn_taking * (not masked)) * (not steady)
    for i, j in combinations(range(len(signals)) if by_matrix else (), 2):
        independence = _SEPARATED + (signals.independence(i, j) - _INDEPENDENT) / 4
        if correlation[i, j] > _CORRELATED and not steady:  # a few loud peaks may be all that is independent
            independence = _FAILED if independence >= _SEPARATED else 0
        scores[[i, j], [j, i]] = max(scores[i, j], independence)
    return scores


def _typical(scores: np.ndarray) -> float:
    """The mean, over the signals, of the score against the one that each is most like."""
    return float(np.nanmin(scores, axis=1).mean())


def _are_apart(heard: Signals, outputs: Signals, scores: np.ndarray, sources: list[int]) -> bool:
    if heard.depth < _STEADY:  # there are no pauses to measure, and the scores are of independence alone
        return _typical(scores[np.ix_(sources, sources)]) >= _SEPARATED
    return bool(_gain_terms(heard, outputs, scores, sources) @ _GAIN_WEIGHTS >= _GAIN_NEEDED)


def _gain_terms(heard: Signals, outputs: Signals, scores: np.ndarray, sources: list[int]) -> np.ndarray:
    """The score, the spill, the outputs' lowest floor, the depth of the input's pauses, and a constant."""
    pairs = np.ix_(sources, sources)
    score = np.clip(_typical(scores[pairs]), 0, 6)
    spill = np.nanmax(outputs.likeness.spill[pairs], axis=1).mean()
    return np.array([score, np.sqrt(spill), max(outputs.floors.min(), -30), min(heard.depth, 15), 1])


def _without_leftovers(outputs: Signals, masked: bool) -> list[int]:
    """The outputs but for faint ones that are noise, or the echo of a louder one."""
    levels, correlation = outputs.levels, outputs.likeness.correlation
    noise = outputs.floors > _HISSING
    suspect = (correlation > _ALIKE) | noise[:, None]
    strict, lenient = (
        np.flatnonzero(~(suspect & (levels[:, None] < share * levels)).any(axis=1)).tolist()
        for share in (_SPARE, _FAINT)
    )
    return strict if len(strict) > 1 and not masked else lenient


def _has_faint_noise(outputs: Signals) -> bool:
    """Whether a matrix may have parted the whole sound from a little noise, which is independent too."""
    second, loudest = np.sort(outputs.levels)[-2:]
    return bool(second < _SPLIT_OFF * loudest) and _typical(outputs.likeness.contrast) < _CLEAR


def _are_plausible(heard: Signals, outputs: Signals, sources: list[int], masked: bool) -> bool:
    """False for outputs that score well as artefacts: all steady, one emptied, or a walk cut in pieces."""
    levels = outputs.levels if masked else outputs.levels[sources]
    if outputs.floors.min() > _NOISY or levels.min() < _EMPTIED * levels.max():
        return False
    # The direction of the sound lasts only briefly if a source moves, or if talkers take turns.
    changing = masked and heard.coherence(0, 1, BRIEF) > heard.coherence(0, 1) + 0.08
    return not changing or _typical(outputs.likeness.turn_taking) > _WHOLE_TURNS


def _if_harmful(
    heard: Signals, outputs: Signals, scores: np.ndarray, by_matrix: bool, masked: bool
) -> Verdict | None:
    """The verdict on outputs that differ, but in one of the ways that leave them worse than the input."""
    likeness, weak = outputs.likeness, _typical(scores) < _WEAK
    second, loudest = np.sort(outputs.levels)[-2:]
    if masked:
        turns = _typical(likeness.turn_taking) > _WHOLE_TURNS
        shared = not turns and np.nanmax(likeness.coherence) > _PIECES
        if shared and heard.coherence(0, 1, PHRASE) > heard.coherence(0, 1) + 0.05:
            return Verdict(
                "failed",
                "the sources were cut into pieces as their directions changed",
                "A source or a microphone seems to move, or a recorder's clock to drift.",
                "Give the number of sources, or separate a stretch in which all keep still.",
            )
    elif weak and not by_matrix and second < _SPLIT_OFF * loudest:
        return Verdict("failed", "one source was only parted from some of its own echo", *_IF_MORE)
    elif weak and by_matrix and heard.depth < _NEARLY_STEADY:
        reasons = _diagnosis(heard, outputs, by_matrix, masked)
        return Verdict("failed", "the outputs differ only in their noise", *reasons)
    return None


def _if_already_apart(heard: Signals, scores: np.ndarray, steady: bool) -> Verdict | None:
    """The verdict if the input channels would pass as separated, and the outputs are no further apart."""
    before, after = (_typical(each.clip(max=_PERFECT)) for each in (_scores(heard, True, steady), scores))
    if before < _SEPARATED or after > before + _NOTICEABLE:
        return None
    if after < before - _NOTICEABLE:
        return Verdict(
            "failed",
            "the tracks were already apart, and the outputs are less so",
            advice="Use the tracks as they are.",
        )
    return Verdict("separated", "the tracks were already apart, so there was little to do")


def _of_one_source(heard: Signals, outputs: Signals, source: int) -> Verdict:
    if heard.depth < _STEADY:
        outcome: Outcome = "failed" if heard.depth < _NOISE_ALONE else "doubtful"
        return Verdict(outcome, "no sources could be told apart", *_diagnosis(heard, outputs, False, False))
    if (fall := heard.floor - outputs.floors[source]) >= _DENOISED and heard.floor > _HISSING:
        return Verdict(
            "separated", f"one source was found, and the noise in its pauses is {fall:.0f} dB lower"
        )
    rest = ", and the rest is echo or noise" if len(outputs) > 1 else ", so there was nothing to part it from"
    return Verdict("doubtful", f"only one source was found{rest}", *_IF_MORE)


def _diagnosis(heard: Signals, outputs: Signals, by_matrix: bool, masked: bool) -> tuple[str, str]:
    """The likely cause of a poor result, and what to try."""
    if heard.depth < _STEADY:
        return (
            "The sound is steady, like noise or tones, and sources are told apart by how they change.",
            "Record sources that start and stop, with the microphones closer to them than to any noise.",
        )
    if heard.samples.shape[1] < _SHORT * heard.sample_rate:
        return "The recording is too short to learn from.", "Try ten seconds or more."
    lasting, brief = heard.coherence(0, 1), heard.coherence(0, 1, BRIEF)
    if brief < 0.05 and heard.floor < _NOISY:
        return "The channels have almost nothing in common.", "Check that they were recorded together."
    if lasting < 0.2 and brief > max(3 * lasting, 0.1):
        return (
            "The delay between the channels keeps changing, as it does when recorders' clocks drift.",
            "Give each recorder's sound as a file of its own, or record on one device.",
        )
    if masked:
        return (
            "There are more sources than microphones, or one that moves was counted twice.",
            "Give the number of sources, or record with a microphone for each.",
        )
    if heard.floor > _NOISY:
        return (
            "Noise, or many sounds at once, fill the pauses.",
            "Put the microphones closer to the sources, or use more of them.",
        )
    if by_matrix:
        return (
            "One matrix is not enough: there are delays or echoes, or more sources than microphones.",
            "Try a method for rooms, or give the number of sources.",
        )
    if brief > lasting + 0.03:
        return (
            "A source or a microphone seems to move, or a recorder's clock to drift.",
            "Separate a stretch in which all keep still.",
        )
    if np.nanmax(outputs.likeness.coherence) > _COHERENT:
        return (
            "One sound seems to be split in two, as when another comes from the same direction or has only "
            "a few pitches, like a ringing phone.",
            "Give the number of sources, or put the microphones between them.",
        )
    return (
        "The room may echo for too long, or there may be more sources than outputs.",
        "Give the number of sources, or try a longer recording or closer microphones.",
    )
