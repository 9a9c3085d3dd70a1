"""The stage that fills the stretches in which a channel is dead or its recorder is not running."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from bssworkbench.base import limits, storage
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.stft import Stft, fft_size_near
from bssworkbench.preprocessing.clocks import ClockFindings
from bssworkbench.preprocessing.stage import LoadedRecording, Stage
from bssworkbench.preprocessing.synchronisation import MIN_OVERLAP, MIN_SAMPLE_RATE, FramePairs, TimeMap

_FRAME = 0.01  # seconds, in which levels are measured
_SHORTEST = 0.02  # seconds; a shorter stretch is left as it is
_ENOUGH = 6  # seconds with every channel present, to learn from
_ONE_SOURCE = 0.85  # coherence
_SHARED = 1.5  # times the coherence that chance gives
_WINDOWS = (0.064, 0.128, 0.256, 0.512, 1.024, 1.536)  # seconds; the longest that the data allow is used
_LONGEST_WINDOW = 2**16  # samples, to bound the memory
_FRAMES_PER_CHANNEL = 8  # that a window must leave to learn from
_MOST_VALUES = 6_000_000  # samples times channels, to learn from
_MOST_PREDICTORS = 6
_TINY = 1e-30


class Dropout(Settings):
    """A stretch of one channel that holds no sound, in seconds from the beginning of the recording."""

    channel: int = Field(ge=1, le=limits.MAX_CHANNELS)
    start: float = setting(0.0, "Where the channel dies.", low=0, unit="s")
    end: float = setting(0.0, "Where it comes back.", low=0, unit="s")

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.end <= self.start:
            raise InputError(f"the end ({self.end:g} s) must come after the start ({self.start:g} s)")
        return self


@dataclass(frozen=True)
class DropoutFindings:
    dead: tuple[Dropout, ...]  # the channel is recorded, but silent while the others hear sound
    uncovered: tuple[Dropout, ...]  # before its recorder began, or after it stopped


class DropoutFilling(Stage[DropoutFindings]):
    enabled: bool = setting(
        True,
        "Where a channel is dead or missing for a time, predict it from the others.",
        label="Fill dropouts",
    )
    known: tuple[Dropout, ...] | None = Field(
        default=None, max_length=10_000
    )  # replaces the search for dead stretches

    def examine(self, recording: LoadedRecording) -> DropoutFindings:
        rate, length, clocks = recording.sample_rate, len(recording.x), recording.found(ClockFindings)
        if not self.enabled:
            return DropoutFindings((), ())

        def dropout(number: int, first: int, last: int) -> Dropout:
            start, end = ((recording.first_row + row) / rate for row in (first, last))
            return Dropout(channel=number, start=start, end=end)

        related = [number for number in recording.used if number not in clocks.unrelated]
        related = related if len(related) > 1 else []
        spans = {number: recording.channels[number - 1].rows for number in related}
        uncovered = [
            dropout(number, first, last)
            for number, rows in spans.items()
            for first, last in ((0, min(rows.start, length)), (max(rows.stop, 0), length))
            if last - first > _SHORTEST * rate and not clocks.late_leak
        ]
        if self.known is not None:
            return DropoutFindings(
                tuple(each for each in self.known if each.channel in recording.used), tuple(uncovered)
            )
        dead = []
        if related and rate >= MIN_SAMPLE_RATE and length >= rate:
            size = round(_FRAME * rate)
            every = _levels(recording.x, size)
            levels = [every[recording.used.index(number)] for number in related]
            for k, (number, rows) in enumerate(spans.items()):
                inside = slice(first := max(-(-rows.start // size), 0), max(rows.stop // size, 0))
                others = reduce(np.maximum, levels[:k] + levels[k + 1 :])
                silences = first + _dead_frames(levels[k][inside], others[inside])
                if len(silences) and not _is_isolated(recording.x, recording.used.index(number), rate):
                    for a, b in silences:
                        dead.append(dropout(number, max(a - 1, 0) * size, min((b + 1) * size, length)))
        if dead and len(recording.used) == 2:
            # If the two hold a single source whenever both are live, the silence is that source's own.
            frames = FramePairs.of(recording.x[:, 0], recording.x[:, 1], rate, TimeMap())
            dead = [] if frames and frames.coherence() > _ONE_SOURCE else dead
        return DropoutFindings(tuple(dead), tuple(uncovered))

    def correct(self, recording: LoadedRecording, findings: DropoutFindings) -> LoadedRecording:
        dropouts, rate, length = (
            (*findings.dead, *findings.uncovered),
            recording.sample_rate,
            len(recording.x),
        )
        if not dropouts:
            return recording
        times = np.array([(each.start, each.end) for each in dropouts])
        spans = np.clip(np.rint(times * rate) - recording.first_row, 0, length).astype(int)
        edges = np.unique(np.r_[0, spans.ravel(), length])
        missing = np.zeros((len(edges) - 1, len(recording.used)), bool)  # (stretches between edges, columns)
        for each, (first, last) in zip(dropouts, spans, strict=True):
            column = recording.used.index(each.channel)
            missing[slice(*np.searchsorted(edges, (first, last))), column] = True
            recording.x[first:last, column] = 0
        recording = recording.noting(*_notes(recording, findings))
        while (brief := _too_brief(recording, missing, np.diff(edges))) is not None:
            number, missing = recording.used[brief], np.delete(missing, brief, axis=1)
            recording = recording.with_channels(tuple(k for k in recording.used if k != number))
            recording = recording.noting(
                f"Channel {number} has too little sound to learn from, and is left out."
            )
        if not missing.any():
            return recording
        _fill(recording.x, rate, edges, missing)
        incomplete = tuple(range(*edges[s : s + 2]) for s in np.flatnonzero(missing.any(axis=1)))
        n_incomplete = sum(map(len, incomplete))
        # A prediction holds no independent sound, and would mislead an algorithm unless it is brief.
        if 0.02 * length < n_incomplete <= length - min(MIN_OVERLAP * rate, 0.3 * length):
            recording = replace(recording, unreliable=incomplete)
        return recording.noting(
            "What is missing is predicted from the other channels, and may separate less well."
        )

    def for_demixer(self, recording: LoadedRecording) -> Self:
        return self.changed(known=() if self.known == () else None)


def _is_isolated(x: np.ndarray, column: int, rate: int) -> bool:
    """Whether no other channel hears this one's sound, so that its silences are its own source's pauses."""
    pairs = (FramePairs.of(x[:, column], x[:, k], rate, TimeMap()) for k in range(x.shape[1]) if k != column)
    return all(pair and pair.coherence() < _SHARED * pair.chance_coherence() for pair in pairs)


def _too_brief(recording: LoadedRecording, missing: np.ndarray, lengths: np.ndarray) -> int | None:
    """A column that leaves too little time with all channels present, and can go without losing a moment."""
    complete = lengths @ ~missing.any(axis=1)
    if recording.chosen or missing.shape[1] <= 2 or complete >= _ENOUGH * recording.sample_rate:
        return None
    column = int(np.argmax(lengths @ missing))
    others = np.delete(missing, column, axis=1)
    sets_timeline = column == 0 and any(c.start or c.drift for c in recording.found(ClockFindings).clocks)
    needed = sets_timeline or (others.all(axis=1) & ~missing[:, column]).any()
    return None if needed or lengths @ ~others.any(axis=1) <= 2.5 * complete else column


def _levels(x: np.ndarray, size: int) -> np.ndarray:
    """(channels, frames): the variance of each frame, in dB against that of the channel's loud frames."""
    frames, step = x[: len(x) // size * size].reshape(-1, size, x.shape[1]), max(2**16 // size, 1)
    variances = storage.zeros((x.shape[1], len(frames)), float)
    for t in range(0, len(frames), step):
        check_cancelled()
        variances[:, t : t + step] = np.ascontiguousarray(frames[t : t + step].transpose(2, 0, 1)).var(axis=2)
    loud = [np.quantile(row[row > 1e-4 * row.max()], 0.9) if row.any() else 1 for row in variances]
    return storage.by_blocks(lambda block: 10 * np.log10(block / loud + 1e-12), variances.T).T


def _dead_frames(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(stretches, 2): where a channel is silent though the others hear sound, which at other times it shares.

    A close microphone or a gated track is silent at such times too, but that is no fault.
    """
    none = np.zeros((0, 2), int)
    missed = (others > -20) & (own < others - 30)
    if not (missed & (own < -35)).any():
        return none
    runs = np.flatnonzero(np.diff(own < -35, prepend=False, append=False)).reshape(-1, 2)
    stretches, live = [], np.ones(len(own), bool)
    for first, last in runs:
        evidence = own[first:last][missed[first:last]]
        if len(evidence) < min(0.25 * (last - first), 0.5 / _FRAME):
            continue  # a pause, at whose end the sound reaches another microphone first
        floor = np.median(evidence)
        # It ends where the channel rises above the level that it has when dead.
        dead = first + np.flatnonzero(own[first:last] <= floor + 6)
        if len(dead) * _FRAME >= (_SHORTEST if floor < -100 else 0.5):
            stretches.append((dead[0], dead[-1] + 1))
            live[dead[0] : dead[-1] + 1] = False
    relative = (own - others)[live & (others > -20)]
    if not stretches or len(relative) * _FRAME < 0.5:
        return none
    hears_everyone = np.quantile(relative, 0.05) > -25 and np.quantile(relative, 0.25) < 5
    # A gate closes again and again, and only when the sound has faded. A fault strikes at any level.
    ranks = [np.mean(own[live] < own[max(first - 2, 0)]) for first, _ in stretches if first]
    chance = (0.35 if live.mean() < 0.9 else 0.6) / np.sqrt(len(stretches))  # 1.2 or 2 standard errors
    gated = len(stretches) > 1 and np.mean(ranks) < 0.5 - chance
    return np.array(stretches) if hears_everyone and not gated else none


def _fill(x: np.ndarray, rate: int, edges: np.ndarray, missing: np.ndarray) -> None:
    """Write the prediction of each missing channel from those present, learnt where all of them are."""
    for pattern in np.unique(missing[missing.any(axis=1) & ~missing.all(axis=1)], axis=0):
        stretches = [range(*edges[s : s + 2]) for s in np.flatnonzero((missing == pattern).all(axis=1))]
        for target in np.flatnonzero(pattern).tolist():
            present = np.flatnonzero(~pattern)
            columns = [
                *present[np.argsort(np.abs(present - target), kind="stable")][:_MOST_PREDICTORS].tolist(),
                target,
            ]
            whole = np.diff(~missing[:, columns].any(axis=1), prepend=False, append=False)
            if learnt := _predictor(x, rate, columns, edges[np.flatnonzero(whole)].reshape(-1, 2)):
                for rows in stretches:
                    _predict(x, columns, rows, *learnt)


def _predictor(
    x: np.ndarray, rate: int, columns: list[int], spans: np.ndarray
) -> tuple[Stft, np.ndarray] | None:
    """The (inputs, bins) gains that predict the last of `columns` from the others, learnt within `spans`.

    Frames that are predicted badly count for less. So where the others cannot explain all, as when the
    missing microphone's own talker speaks, the gains fit the remaining talkers rather than none.
    """
    for seconds in reversed(_WINDOWS):
        size = min(fft_size_near(seconds * rate), _LONGEST_WINDOW)
        starts = [start for first, last in spans for start in range(first, last - size + 1, size // 4)]
        if len(starts) >= _FRAMES_PER_CHANNEL * len(columns):
            break
    else:
        return None
    stft = Stft(size, size // 4)
    most = max(2 * _MOST_VALUES // (size * len(columns)), 2 * _FRAMES_PER_CHANNEL * len(columns))
    frames = (x[start : start + size, columns].T for start in starts[:: -(-len(starts) // most)])
    # (bins, columns, frames)
    spectra = np.stack([stft.transform(frame).T.astype(np.complex64) for frame in frames], axis=2)
    levels = np.sqrt(np.mean(np.abs(spectra) ** 2, axis=(0, 2), dtype=float)) + _TINY
    spectra /= levels[:, None].astype(np.float32)
    inputs, errors = spectra[:, :-1], spectra[:, -1]
    for _ in range(3):
        check_cancelled()
        power = np.abs(errors) ** 2
        power = np.mean(power / (power.mean(axis=1, keepdims=True) + _TINY), axis=0)
        covariance = ((inputs / (power + 0.01)).conj() @ spectra.mT).astype(complex)
        loading = 1e-6 * np.einsum("fii->f", covariance[..., :-1])[:, None, None] + _TINY
        gains = np.linalg.solve(
            covariance[..., :-1] + loading * np.eye(len(columns) - 1), covariance[..., -1:]
        )
        errors = spectra[:, -1] - (gains.astype(np.complex64).mT @ inputs)[:, 0]
    return stft, (gains[..., 0] * levels[-1] / levels[:-1]).T.astype(np.complex64)


def _predict(x: np.ndarray, columns: list[int], rows: range, stft: Stft, gains: np.ndarray) -> None:
    margin = stft.fft_size
    for first, last in pairwise([*rows[:: 16 * margin], rows.stop]):
        check_cancelled()
        origin = max(first - margin, 0)
        inputs = x[origin : last + margin, columns[:-1]]
        predicted = stft.filter(
            inputs, lambda spectra: np.sum(spectra * gains[:, None], axis=0, keepdims=True), 1
        )
        x[first:last, columns[-1]] = predicted[first - origin : last - origin, 0]


def _notes(recording: LoadedRecording, findings: DropoutFindings) -> list[str]:
    notes = []
    for state, dropouts in (
        ("There is no sound", findings.dead),
        ("There is no recording", findings.uncovered),
    ):
        channels: dict[str, list[int]] = {}
        for number in sorted({each.channel for each in dropouts}):
            own = [each for each in dropouts if each.channel == number]
            when = " and ".join(f"from {each.start:.2f} to {each.end:.2f} s" for each in own)
            if len(own) > 3:
                when = f"{len(own)} times, for {sum(each.end - each.start for each in own):.1f} s in all"
            channels.setdefault(when, []).append(number)
        notes += [f"{state} in {recording.describe(numbers)} {when}." for when, numbers in channels.items()]
    return notes
