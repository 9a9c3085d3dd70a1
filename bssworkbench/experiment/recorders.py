"""A simulated room as separate recorders capture it, each with its own start and clock."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bssworkbench.base.errors import InputError
from bssworkbench.dsp.interpolation import read_between_samples
from bssworkbench.mixing.room import RoomMixing
from bssworkbench.preprocessing.clocks import Clock, ClockFindings
from bssworkbench.preprocessing.pipeline import Preprocessing
from bssworkbench.preprocessing.recording import load_tracks
from bssworkbench.preprocessing.stage import ChannelInfo, LoadedRecording
from bssworkbench.preprocessing.synchronisation import TimeMap


@dataclass(frozen=True)
class Recorders:
    """The true timing of each microphone. The room's sound begins with the earliest recorder."""

    names: tuple[str, ...]  # the letter of each microphone's recorder
    maps: tuple[TimeMap, ...]  # from the samples of the room's sound to each microphone's own
    sample_rate: int

    @classmethod
    def of(cls, room: RoomMixing, sample_rate: int) -> Self:
        recorders = room.all_recorders
        names = tuple(room.recorder_of(k + 1) for k in range(len(room.positions)))
        to_first = TimeMap(round(min(each.start for each in recorders.values()) * sample_rate))
        clocks = (Clock(channel=1, start=recorders[n].start, drift=recorders[n].drift) for n in names)
        return cls(names, tuple(to_first.then(clock.time_map(sample_rate)) for clock in clocks), sample_rate)

    def record(self, x: np.ndarray, stages: Preprocessing) -> LoadedRecording:
        """The (samples, microphones) sound as the recorders' files hold it, and then through the stages."""
        lengths = [round(float(time_map(len(x)))) for time_map in self.maps]
        if min(lengths) < len(x) / 10:
            raise InputError(
                f"recorders: {self.names[np.argmin(lengths)]} starts too late for "
                f"{len(x) / self.sample_rate:g} s of sound; bring the starts closer, or lengthen the duration"
            )
        tracks, channels = np.zeros((max(lengths), x.shape[1])), []
        for k, (name, time_map, length) in enumerate(zip(self.names, self.maps, lengths, strict=True)):
            _read(x[:, k], time_map.inverse(), tracks[:length, k])
            channels.append(ChannelInfo(f"microphone {k + 1}", range(length), f"file {name}"))
        return load_tracks(tracks, self.sample_rate, "the room's recording", tuple(channels), stages)

    def in_step_with(self, recording: LoadedRecording, column: int, signals: np.ndarray) -> np.ndarray:
        """(samples, n) signals in the room, timed as one column of the preprocessed recording is.

        They take its recorder's errors and then the correction that it was given, right or wrong.
        """
        number = recording.used[column]
        clock = next(each for each in recording.found(ClockFindings).clocks if each.channel == number)
        to_track = TimeMap(recording.first_row - recording.origin).then(clock.time_map(self.sample_rate))
        timed = np.empty((len(recording.x), signals.shape[1]))
        for signal, out in zip(signals.T, timed.T, strict=True):
            _read(signal, to_track.then(self.maps[number - 1].inverse()), out)
        return timed

    def true_clock(self, number: int, against: int) -> Clock:
        """What alignment should find for one microphone against another. They count from 1."""
        return Clock.of(
            number, self.maps[against - 1].inverse().then(self.maps[number - 1]), self.sample_rate
        )


def _read(signal: np.ndarray, time_map: TimeMap, out: np.ndarray) -> None:
    read_between_samples(signal, time_map.lag, 1 + time_map.drift, out)
