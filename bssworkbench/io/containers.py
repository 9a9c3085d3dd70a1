"""The audio tracks of a container such as MP4 or WebM, decoded by FFmpeg and joined as channels."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import av
import numpy as np

from bssworkbench.base import limits
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError, TruncatedFileError

# Only containers that hold their own audio: FFmpeg would follow a playlist to other files or the network.
_FORMATS = "mov,mp3,aac,matroska,flac,ogg,wav,caf"
# Tracks are compared on their first 30 s at 8 kHz, at lags of up to 0.1 s, which covers any encoder's delay.
_PROBE_RATE, _PROBE_SECONDS, _MAX_LAG = 8_000, 30, 800
_SETTLING = 2  # seconds that are decoded after a seek, before the samples are used
_CODING_NOISE = 0.05  # the largest share of a copy's power that the original may leave unexplained


def _open(path: Path) -> Any:
    return av.open(path, "r", options={"format_whitelist": _FORMATS, "protocol_whitelist": "file"})


def count_tracks(path: Path) -> int:
    """How many audio tracks the file has: 0 if FFmpeg cannot read it."""
    with suppress(av.FFmpegError, OSError), _open(path) as container:
        return len(container.streams.audio)
    return 0


def _frames(container: Any, number: int) -> Iterator[av.AudioFrame]:
    stream = container.streams.audio[number - 1]
    for other in container.streams:
        if other.index != stream.index:
            other.discard = av.stream.Discard.all  # so that the video is not even read
    if container.format.name == "caf" and stream.cctx.name == "alac":
        # ALAC's last packet is short already, and FFmpeg would trim the header's padding from it again.
        stream.cctx.options = {"flags2": "+skip_manual"}
    return container.decode(stream)


@dataclass(frozen=True)
class Track:
    """One audio track's header."""

    path: Path
    number: int  # among the audio tracks, from 1
    codec: str
    lossy: bool
    sample_rate: int
    n_channels: int
    start: float  # in seconds, on the container's clock
    seconds: float
    length_is_stated: bool  # otherwise `seconds` is an estimate

    def blocks(
        self, rate: int, size: int, origin: float, skip: int = 0, exact: bool = True
    ) -> Iterator[np.ndarray]:
        """Float32 (size, channels) blocks at `rate`, from `skip` samples after the time `origin`.

        The last may be shorter. Unless `exact`, the start may be off by Matroska's clock tick, 1 ms.
        """
        silence = max(round((self.start - origin) * rate), 0) - skip
        n_blocks, n_samples = divmod(max(silence, 0), size)
        for _ in range(n_blocks):
            yield np.zeros((size, self.n_channels), np.float32)
        pending = np.zeros((n_samples, self.n_channels), np.float32)
        for block in self._decoded(rate, size, max(-silence, 0), exact):
            pending = np.concatenate([pending, block]) if len(pending) else block
            if len(pending) >= size:
                yield pending[:size]
                pending = pending[size:]
        if len(pending):
            yield pending

    def _decoded(self, rate: int, size: int, skip: int, exact: bool) -> Iterator[np.ndarray]:
        # Interleaved samples, since PyAV miscounts the planes of eight channels or more.
        converter = av.AudioResampler("flt", rate=rate, frame_size=size)
        n_read = 0
        # Each track reads the file for itself, so memory does not depend on how the tracks are interleaved.
        try:
            with _open(self.path) as container:
                frames, stream = _frames(container, self.number), container.streams.audio[self.number - 1]
                placed = rate == self.sample_rate and not (exact and stream.time_base * rate > 1)
                if placed and (seconds := min(skip / rate, self.seconds) - _SETTLING) > 0:
                    container.seek(int((self.start + seconds) / stream.time_base), stream=stream)
                    if (first := next(frames, None)) is None:
                        return
                    frames, n_read = chain([first], frames), round(((first.time or 0) - self.start) * rate)
                    if n_read > skip:  # the index is too coarse, so decode from the beginning
                        yield from replace(self, seconds=0)._decoded(rate, size, skip, exact)
                        return
                for frame in chain(frames, [None]):
                    for converted in converter.resample(frame):
                        check_cancelled()
                        n_read += converted.samples
                        if n_read > skip:
                            yield converted.to_ndarray().reshape(-1, self.n_channels)[skip - n_read :]
        except (av.FFmpegError, OSError, ValueError):
            raise TruncatedFileError(self.path) from None
        if self.length_is_stated and n_read / rate < 0.99 * self.seconds - 0.2:
            raise TruncatedFileError(self.path)


def _read_header(path: Path, number: int) -> Track | None:
    """None for a track that is empty or cannot be decoded."""
    with suppress(av.FFmpegError, StopIteration), _open(path) as container:
        stream = container.streams.audio[number - 1]
        if stream.cctx is None:
            return None
        first = next(_frames(container, number))
        seconds = float((stream.duration or 0) * (stream.time_base or 0)) or (container.duration or 0) / 1e6
        # An MP3 states its length only in the tag that also gives its start; without one, FFmpeg guesses.
        name, codec = container.format.name, stream.cctx.codec
        if name == "caf" and codec.name.startswith("pcm"):  # libsndfile refuses these only if they are cut
            raise TruncatedFileError(path)
        stated = "mp4" in name or name == "caf" or (name == "mp3" and bool(stream.start_time))
        lossy = codec.lossy or not codec.lossless
        rate, n_channels = first.sample_rate, first.layout.nb_channels
        return Track(path, number, codec.name, lossy, rate, n_channels, first.time or 0.0, seconds, stated)
    return None


class Container:
    """A file's usable tracks as one recording: at their lowest rate, each at its own place in time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []  # sentences on what was done; complete once `blocks` has ended
        self.tracks = self._without_copies(self._decodable())
        self.sample_rate = min(track.sample_rate for track in self.tracks)
        self.n_channels = sum(track.n_channels for track in self.tracks)
        self.origin = min(track.start for track in self.tracks)
        end = max(track.start + track.seconds for track in self.tracks)
        self.n_samples = round((end - self.origin) * self.sample_rate)
        self.lossy = any(track.lossy or track.sample_rate != self.sample_rate for track in self.tracks)
        if len(self.tracks) > 1:
            self._describe()

    def blocks(self, size: int, start: int = 0) -> Generator[np.ndarray, None, None]:
        """Float32 (size, channels) blocks from `start` on. A track is silent beyond its own ends."""
        exact = len(self.tracks) > 1  # they must stay in step to the sample
        readers = [track.blocks(self.sample_rate, size, self.origin, start, exact) for track in self.tracks]
        lengths = np.zeros(len(readers), int)
        for blocks in zip_longest(*readers, fillvalue=np.zeros((0, 1), np.float32)):
            lengths += [len(block) for block in blocks]
            yield _side_by_side(self.tracks, blocks)
        for track, missing in zip(self.tracks, (lengths.max() - lengths) / self.sample_rate, strict=True):
            if missing > 0.1:  # less is an encoder's padding
                self._note(track.number, f"ends {missing:.3g} s early, and is silent from there")

    def _note(self, number: int, fact: str) -> None:
        self.notes.append(f"In {self.path.name}, track {number} {fact}.")

    def _decodable(self) -> list[Track]:
        tracks: list[Track] = []
        for number in range(1, count_tracks(self.path) + 1):
            check_cancelled()
            track = _read_header(self.path, number)
            n_channels = sum(each.n_channels for each in (*tracks, track) if each)
            if max(number, n_channels if tracks else 0) > limits.MAX_CHANNELS:
                self.notes.append(
                    f"In {self.path.name}, the tracks from {number} on are left out: "
                    f"the limit is {limits.MAX_CHANNELS} channels."
                )
                break
            if track:
                tracks.append(track)
            else:
                self._note(number, "cannot be decoded, and is left out")
        if not tracks:
            raise InputError(
                f"{self.path}: not audio, or truncated; "
                "WAV, FLAC, AIFF, CAF, Ogg, Opus, MP3, M4A/MP4/MOV and WebM can be read"
            )
        return tracks

    def _without_copies(self, tracks: list[Track]) -> list[Track]:
        """Leave out each track in a second codec that is only a copy or a mix of those in the main one."""
        by_codec = [[each for each in tracks if each.codec == track.codec] for track in tracks]
        main = max(by_codec, key=lambda group: (sum(each.n_channels for each in group), not group[0].lossy))
        if len(main) == len(tracks):
            return tracks
        origin = min(track.start for track in main)
        original = _side_by_side(main, [_excerpt(track, origin) for track in main])
        copies = [each for each in tracks if each not in main and _is_mix(_excerpt(each, origin), original)]
        for track in copies:
            self._note(track.number, "is another encoding of the same sound, and is left out")
        return [track for track in tracks if track not in copies]

    def _describe(self) -> None:
        self.notes.append(
            f"The {len(self.tracks)} audio tracks of {self.path.name} are channels 1 to {self.n_channels}."
        )
        for track in self.tracks:
            if track.sample_rate != self.sample_rate:
                rates = f"from {track.sample_rate:,} to {self.sample_rate:,} Hz"
                self._note(track.number, f"was resampled {rates}, the lowest rate")
            if (late := track.start - self.origin) > 0.1:
                self._note(track.number, f"starts {late:.3g} s late, and is silent until then")


def _side_by_side(tracks: list[Track], blocks: Any) -> np.ndarray:
    """One block of each track as (samples, channels), padded with zeros to the longest."""
    if len(tracks) == 1:
        return blocks[0]
    edges = np.cumsum([0, *(track.n_channels for track in tracks)])
    joined = np.zeros((max(map(len, blocks)), edges[-1]), np.float32)
    for block, first, last in zip(blocks, edges, edges[1:], strict=False):
        joined[: len(block), first:last] = block
    return joined


def _excerpt(track: Track, origin: float) -> np.ndarray:
    check_cancelled()
    seconds = islice(track.blocks(_PROBE_RATE, _PROBE_RATE, origin), _PROBE_SECONDS)
    return np.nan_to_num(np.vstack([np.zeros((0, track.n_channels), np.float32), *seconds]))


def _is_mix(y: np.ndarray, x: np.ndarray) -> bool:
    """Whether each channel of `y` is a weighted sum of those of `x`, but for one delay and coding noise."""
    from scipy.signal import correlate

    n = min(len(x), len(y)) - 2 * _MAX_LAG - 4
    if n < _PROBE_RATE // 2:
        return False
    y = y[_MAX_LAG + 2 :][:n].astype(float)
    loudest = y[:, y.var(axis=0).argmax()]
    lags = sum(correlate(channel[2:][: n + 2 * _MAX_LAG], loudest, "valid") ** 2 for channel in x.T)
    # Five taps around the best lag allow for a fraction of a sample. Every fourth sample is enough to fit.
    taps = np.hstack([x[int(np.argmax(lags)) + k :][:n:4] for k in range(5)]).astype(float)
    residual = y[::4] - taps @ np.linalg.lstsq(taps, y[::4])[0]
    return bool(y.any() and np.all(residual.var(axis=0) <= _CODING_NOISE * y.var(axis=0)))
