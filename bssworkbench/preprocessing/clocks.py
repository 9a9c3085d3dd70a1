"""The stage that brings recorders with different starts and clocks onto one timeline."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field

from bssworkbench.base import limits, storage
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.interpolation import read_between_samples
from bssworkbench.io.audio import in_blocks
from bssworkbench.io.decoding import BLOCK
from bssworkbench.preprocessing.stage import LoadedRecording, Stage
from bssworkbench.preprocessing.synchronisation import (
    MIN_OVERLAP,
    MIN_SAMPLE_RATE,
    FramePairs,
    TimeMap,
    synchronise,
)

_ACOUSTIC_DELAY = 0.015  # seconds, or 5 m: a shorter lag is the sound's own travel
_LONGEST_LEAK = 0.55  # seconds
_WALKING_SLIP = 0.002  # seconds by which a walk may change the delay between two microphones
_MOST_PARTNERS = 4  # that a channel is compared with, so that time grows linearly with the channels
# The factor by which undoing a drift must raise the agreement of two channels.
_SURE_DRIFT, _LIKELY_DRIFT = 1.02, 1.002


class Clock(Settings):
    """A channel's timing against the first channel in use."""

    channel: int = Field(ge=1, le=limits.MAX_CHANNELS)
    start: float | None = setting(
        None, "How long after the first channel it began.", low=-limits.MAX_RECORDING_SECONDS,
        high=limits.MAX_RECORDING_SECONDS, unit="s",
    )  # fmt: skip
    drift: float | None = setting(
        None, "How much faster than the first channel's its clock runs.", low=-2_000, high=2_000, unit="ppm"
    )

    @classmethod
    def of(cls, channel: int, time_map: TimeMap, rate: int) -> Self:
        return cls(channel=channel, start=time_map.inverse().lag / rate + 0.0, drift=1e6 * time_map.drift)

    def time_map(self, rate: int) -> TimeMap:
        """From the first channel's samples to this one's."""
        drift = 1e-6 * (self.drift or 0)
        return TimeMap(-round((self.start or 0) * rate * (1 + drift), 6), drift)


class ClockFindings(Settings):
    clocks: tuple[Clock, ...]  # of each channel in use, with every value stated
    unrelated: tuple[int, ...] = ()  # channels that share no sound with the first, even through others
    late_leak: bool = False  # the tracks are in step, and the offsets are the delays of sound between them


class Link(Settings):
    """How a column of x stood to an earlier one when a demixer was learnt."""

    partner: int = Field(ge=0)
    same_recorder: bool = False
    in_step: bool = False  # they needed no correction
    pattern: tuple[int, ...] = Field(
        default=(), max_length=4_096
    )  # `FramePairs.pattern`, once they were aligned


class LearntTiming(Settings):
    """What a saved demixer knows of its own recording."""

    checksum: int
    findings: ClockFindings
    links: tuple[Link, ...]  # of each column after the first


class ClockAlignment(Stage[ClockFindings]):
    needs_whole = True
    enabled: bool = setting(
        True,
        "Find and correct the start offsets and clock drift of separate recorders.",
        label="Align recorders",
    )
    known: tuple[Clock, ...] = Field(
        default=(), max_length=limits.MAX_CHANNELS
    )  # these replace the estimates
    learnt: LearntTiming | None = None  # only in a saved demixer

    def examine(self, recording: LoadedRecording) -> ClockFindings:
        rate, used, learnt = recording.sample_rate, recording.used, self.learnt
        for clock in self.known:
            if clock.channel not in used[1:]:
                raise InputError(
                    f"preprocessing.clocks.known: channel {clock.channel} should be one in use, and not the "
                    f"first, which the others are timed against; choose from {', '.join(map(str, used[1:]))}"
                )
        if not self.enabled:
            return _Timing(recording).findings()
        numbers = learnt and tuple(clock.channel for clock in learnt.findings.clocks)
        if learnt and (learnt.checksum, numbers) == (recording.checksum, used):
            return learnt.findings
        timing = _Timing(recording)
        if rate >= MIN_SAMPLE_RATE and len(recording.x) >= MIN_OVERLAP * rate:
            timing.repeat(learnt.links) if learnt else timing.discover()
        for clock in self.known:
            timing.overrule(clock)
        return timing.findings()

    def correct(self, recording: LoadedRecording, findings: ClockFindings) -> LoadedRecording:
        maps = [clock.time_map(recording.sample_rate) for clock in findings.clocks]
        if any(each != TimeMap() for each in maps):
            recording = _aligned(recording, maps, findings.late_leak)
        return recording.noting(*_notes(recording, findings))

    def for_demixer(self, recording: LoadedRecording) -> Self:
        """Another recording has other offsets, so what is saved is how the talkers sounded once aligned."""
        if not self.enabled:
            return self
        found, x = recording.found(ClockFindings), recording.x
        clocks = tuple(clock for clock in found.clocks if clock.channel in recording.used)
        timings = [(clock.start, clock.drift) for clock in clocks]
        recorders = [(recording.channels[c.channel - 1].file, c.start, c.drift) for c in clocks]

        def link(k: int) -> Link:
            if recorders[k] in recorders[:k]:
                return Link(partner=recorders.index(recorders[k]), same_recorder=True)
            for j in range(min(k, _MOST_PARTNERS) if recording.sample_rate >= MIN_SAMPLE_RATE else 0):
                frames = FramePairs.of(x[:, j], x[:, k], recording.sample_rate, TimeMap())
                if frames and frames.lag() is not None:
                    return Link(partner=j, in_step=timings[j] == timings[k], pattern=frames.pattern())
            return Link(partner=0, in_step=timings[0] == timings[k])

        links = tuple(map(link, range(1, len(clocks))))
        learnt = LearntTiming(checksum=recording.checksum, findings=found.changed(clocks=clocks), links=links)
        return self.changed(known=(), learnt=learnt)


class _Timing:
    """Columns that share sound, joined into trees. `maps[k]` goes from column `roots[k]` to column k."""

    def __init__(self, recording: LoadedRecording) -> None:
        self.recording, self.rate = recording, recording.sample_rate
        self.infos = [recording.channels[number - 1] for number in recording.used]
        self.signals = [recording.x[: info.rows.stop, k] for k, info in enumerate(self.infos)]
        self.columns = range(len(self.infos))
        self.maps, self.roots = [TimeMap() for _ in self.columns], list(self.columns)
        self.only_leaks, self.searched = True, False

    def discover(self) -> None:
        """Join the channels that are in step, and then search for the timing between the groups."""
        self.searched = True
        for k in self.columns[1:]:
            leaders = sorted(set(self.roots[:k]) - {k - 1})
            for j in [k - 1, *leaders][:_MOST_PARTNERS]:
                if self._in_step(j, k):
                    self._join(j, k, TimeMap())
                    break
        leaders = sorted(set(self.roots))
        tried: set[frozenset[int]] = set()
        while len(tried) < _MOST_PARTNERS * (len(leaders) - 1):
            # Those already joined to the first channel are the most useful partners.
            partners = sorted(leaders, key=lambda j: self.roots[j])
            pairs = ((j, k) for j in partners for k in leaders if self.roots[j] < self.roots[k])
            if not (pair := next((each for each in pairs if frozenset(each) not in tried), None)):
                break
            tried.add(frozenset(pair))
            if frames := self._search(*pair):
                self._join(*pair, frames.time_map)
        # A channel that shares no sound with the first still has the clock of its file.
        by_file = {self.infos[k].file: self.maps[k] for k in reversed(self.columns) if self.roots[k] == 0}
        for k in self.columns:
            if self.roots[k]:
                self.maps[k] = by_file.get(self.infos[self.roots[k]].file, TimeMap()).then(self.maps[k])

    def repeat(self, links: tuple[Link, ...]) -> None:
        """Time another recording so that each talker has the delays that a saved demixer expects."""
        if len(links) != len(self.columns) - 1 or any(link.partner > k for k, link in enumerate(links)):
            raise InputError("preprocessing.clocks.learnt: its links do not suit these channels")
        self.searched = True
        for k, link in enumerate(links, 1):
            j = link.partner
            together = link.same_recorder and self.infos[j].file == self.infos[k].file
            if together or (link.in_step and self._in_step(j, k)):
                self._join(j, k, TimeMap())
            elif frames := self._search(j, k):
                unchanged = not link.pattern or (
                    link.in_step and frames.time_map == TimeMap() and self._same_length(j, k)
                )
                lag = 0 if unchanged else frames.lag_from(link.pattern)
                self._join(j, k, frames.moved(lag if abs(lag) > 0.1 else 0))

    def overrule(self, known: Clock) -> None:
        """Give a channel a stated clock, and with it the channels of its file that are in step with it."""
        k = self.recording.used.index(known.channel)
        found = Clock.of(known.channel, self.maps[k], self.rate)
        stated = found.changed(**known.model_dump(exclude_none=True)).time_map(self.rate)
        together = [j for j in self.columns if self._recorder(j) == self._recorder(k)]
        for j in [k] if 0 in together else together:
            self.maps[j], self.roots[j] = stated, 0
        self.only_leaks = False

    def findings(self) -> ClockFindings:
        used = self.recording.used
        return ClockFindings(
            clocks=tuple(Clock.of(used[k], self.maps[k], self.rate) for k in self.columns),
            unrelated=tuple(used[k] for k in self.columns if self.roots[k] and self.searched),
            late_leak=self.only_leaks and any(each != TimeMap() for each in self.maps),
        )

    def _recorder(self, k: int) -> tuple[str, TimeMap]:
        return self.infos[k].file, self.maps[k]

    def _frames(self, j: int, k: int, time_map: TimeMap) -> FramePairs | None:
        return FramePairs.of(self.signals[j], self.signals[k], self.rate, time_map)

    def _same_length(self, j: int, k: int) -> bool:
        return abs(len(self.signals[j]) - len(self.signals[k])) <= 1

    def _in_step(self, j: int, k: int) -> bool:
        """The quick test that channels of one recorder pass."""
        frames = self._frames(j, k, TimeMap()) if self._same_length(j, k) else None
        if frames is None or (lag := frames.lag()) is None or abs(lag) > _ACOUSTIC_DELAY * self.rate:
            return False
        return frames.coherent_drift()[1] < 1.01

    def _search(self, j: int, k: int) -> FramePairs | None:
        """The frames of two columns in step, under the simplest time map that the evidence allows."""
        if not (found := synchronise(self.signals[j], self.signals[k], self.rate)):
            return None
        frames, evidence = found
        lag_midway = float(frames.time_map(frames.centre)) - frames.centre
        near, same_length = abs(lag_midway) < _ACOUSTIC_DELAY * self.rate, self._same_length(j, k)
        leak = same_length and abs(lag_midway) < _LONGEST_LEAK * self.rate and (near or frames.is_one_way())
        slip = abs(frames.time_map.drift) * np.ptp(frames.times) / self.rate
        # Channels that look like one recorder's need more evidence, and of a kind that walking cannot give.
        sure = evidence > _SURE_DRIFT and (slip > _WALKING_SLIP or frames.echo_persistence() > 0.5)
        if sure or (evidence > _LIKELY_DRIFT and not leak):
            self.only_leaks = False
            return frames
        self.only_leaks &= leak
        together = near and (same_length or abs(lag_midway) < 0.002 * self.rate)
        return self._frames(j, k, TimeMap(0 if together else round(lag_midway)))

    def _join(self, j: int, k: int, between: TimeMap) -> None:
        """Hang the tree of column k on that of column j."""
        to_root, root = self.maps[j].then(between).then(self.maps[k].inverse()), self.roots[k]
        for each in self.columns:
            if self.roots[each] == root:
                self.maps[each], self.roots[each] = to_root.then(self.maps[each]), self.roots[j]


def _aligned(recording: LoadedRecording, maps: list[TimeMap], late_leak: bool) -> LoadedRecording:
    """On the first channel's clock, from the earliest sound of any channel to the last."""
    old, rate, infos = recording.x, recording.sample_rate, list(recording.channels)
    signals = [old[: infos[number - 1].rows.stop, k] for k, number in enumerate(recording.used)]
    first, last = 0, len(signals[0])
    for signal, time_map in zip(signals, maps, strict=True):
        begins, ends = np.rint(
            time_map.inverse()(np.array((0, len(signal)) if late_leak else _sounding(signal)))
        )
        # A few milliseconds are the sound's travel, and not worth a change of the timeline.
        first = int(begins) if begins < first - _ACOUSTIC_DELAY * rate * (not late_leak) else first
        last = int(ends) if ends > last + _ACOUSTIC_DELAY * rate * (not late_leak) else last
    x, overview = storage.zeros((last - first, len(maps)), old.dtype), np.zeros_like(recording.overview)
    for k, (number, signal) in enumerate(zip(recording.used, signals, strict=True)):
        time_map = TimeMap(first).then(maps[k])
        rows = range(*np.rint(time_map.inverse()(np.array([0, len(signal)]))).astype(int))
        infos[number - 1] = replace(infos[number - 1], rows=rows)
        read_between_samples(signal, time_map.lag, 1 + time_map.drift, x[:, k])
        n = len(overview)
        columns = np.floor(time_map((np.arange(n) + 0.5) * len(x) / max(n, 1)) * n / len(old)).astype(int)
        inside = (columns >= 0) & (columns < n)
        overview[inside, number - 1] = recording.overview[columns[inside], number - 1]
    aligned = replace(recording, x=x, channels=tuple(infos), overview=overview, origin=-first)
    if not late_leak:
        return replace(aligned, duration=len(x) / rate)
    delays, region = tuple(infos[number - 1].rows.start for number in recording.used), recording.region
    return replace(
        aligned, delays=delays, region=slice(region.start, region.stop and region.stop + max(delays))
    )


def _sounding(signal: np.ndarray) -> tuple[int, int]:
    """The first and last rows that are not padding."""

    def padding(samples: np.ndarray) -> int:
        for k, block in enumerate(in_blocks(samples)):
            if (differs := block != samples[0]).any():
                return k * BLOCK + int(differs.argmax()) - 1
        return 0

    return padding(signal), len(signal) - padding(signal[::-1])


def by_recorder(
    recording: LoadedRecording, findings: ClockFindings
) -> dict[tuple[str, float, float], list[int]]:
    """The channels in use, by their file, start and drift. The first channel's recorder comes first."""
    recorders: dict[tuple[str, float, float], list[int]] = {}
    for clock in findings.clocks:
        if clock.channel in recording.used:
            key = recording.channels[clock.channel - 1].file, clock.start or 0, clock.drift or 0
            recorders.setdefault(key, []).append(clock.channel)
    return recorders


def _notes(recording: LoadedRecording, findings: ClockFindings) -> Iterator[str]:
    """`recording` is the aligned one."""
    recorders = by_recorder(recording, findings)
    first = recording.describe(next(iter(recorders.values())))
    for (_, start, drift), numbers in recorders.items():
        name = recording.describe(numbers)
        if findings.late_leak and start:
            late, early = (name, first) if start < 0 else (first, name)
            yield (
                f"The sound of {early} reaches {late} {1000 * abs(start):.0f} ms late. "
                "That is allowed for, and each output keeps the timing of its own track."
            )
        elif start or drift:
            began = f"began {abs(start):.3f} s {'later' if start > 0 else 'earlier'}"
            runs = f"runs {abs(drift):.1f} ppm {'fast' if drift > 0 else 'slow'}"
            facts = [began] * (abs(start) > 0.002 or not drift) + [runs] * bool(drift)
            yield f"Against {first}, the recorder of {name} {' and '.join(facts)}; they were aligned."
    if recording.origin and not findings.late_leak:
        seconds = recording.origin / recording.sample_rate
        yield f"The outputs begin with the earliest recorder, {seconds:.3f} s before {first}."
    related = {file for (file, _, _), numbers in recorders.items() if set(numbers) - set(findings.unrelated)}
    if alone := [k for k in findings.unrelated if recording.channels[k - 1].file not in related]:
        yield (
            f"Nothing in common was found between {first} and {recording.describe(alone)}, "
            "so they are taken to begin together."
        )
