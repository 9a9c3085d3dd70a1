"""What a page shows of one experiment: its views at some moments and its sounds, within a size in bytes."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bssworkbench.algorithms.catalogue import title
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.progress import Progress, part_of
from bssworkbench.dsp.envelope import extremes
from bssworkbench.evaluation.claims import claims_table, evaluate_claims
from bssworkbench.evaluation.comparison import SUMMARY_COLUMNS, compare
from bssworkbench.evaluation.table import Table
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run_config import run_configs
from bssworkbench.experiment.schema import Experiment
from bssworkbench.export.embedding import data_uri, mp3_uri
from bssworkbench.export.figure_files import comparison_figures, featured_runs, view_places
from bssworkbench.export.replay import Replay
from bssworkbench.figures.animation import Panel
from bssworkbench.figures.lanes import Lane, input_columns, output_column
from bssworkbench.figures.model import Figure
from bssworkbench.figures.registry import build_view, shown_views
from bssworkbench.playback.loudness import match_level

_PIXELS, _DPI = (768, 512), 160
_INTERVALS = 32  # between the moments that are drawn; a power of two, so that they can be thinned evenly
_SOUND_SHARE = 0.6  # of the bytes
_KILOBITS = (48, 40, 32, 24, 16)  # a second, which MP3 allows
_KILOBITS_FOR_EXTRAS = 32  # no further row is worth a lower rate than this
_BYTES_PER_KILOBIT = 125 * 4 / 3  # in Base64
_LONGEST = 60.0  # seconds of sound
_MOST_SIGNALS = 8  # in a row
_ENVELOPE_POINTS = 300


class Media:
    """A page's pictures and sounds, each kept once and known by its number."""

    def __init__(self) -> None:
        self.uris: dict[str, int] = {}
        self.size = 0

    def add(self, uri: str) -> int:
        self.size += len(uri) * (uri not in self.uris)
        return self.uris.setdefault(uri, len(self.uris))

    def keep_first(self, count: int) -> None:
        while len(self.uris) > count:
            self.size -= len(self.uris.popitem()[0])

    def add_picture(self, pixels: np.ndarray, opaque: bool) -> int:
        """(height, width, RGBA) as WebP. Lines on nothing are smallest with a palette and no further loss."""
        from PIL import Image

        picture, encoded = Image.fromarray(pixels), io.BytesIO()
        picture = picture.convert("RGB") if opaque else picture.quantize(64, Image.Quantize.FASTOCTREE)
        picture.save(encoded, "WEBP", lossless=not opaque, quality=75 if opaque else 30, method=2)
        return self.add(data_uri("image/webp", encoded.getvalue()))


@dataclass
class Exhibit:
    caption: str = ""
    rule: str = ""  # the algorithm's update, with formulas between dollar signs
    figures: list[Figure | Table] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    seconds: float = 0.0  # of the timeline; a comparison has none
    # In order of time: the seconds, the run's clock, whether it has ended, and each figure's two layers.
    moments: list[dict[str, Any]] = field(default_factory=list)
    sounds: list[tuple[str, list[dict[str, Any]]]] = field(default_factory=list)  # rows, with headings
    sound_seconds: float = 0.0
    is_sound: bool = True  # if not, the first figure is of the signals themselves


def make_exhibit(
    experiment: Experiment, shown: int, media: Media, size: float, progress: Progress
) -> Exhibit:
    """`shown` is the index of the run that is heard first. `media` grows by about `size` bytes at most."""
    if experiment.display.comparison:
        return _of_comparison(experiment, media, progress)
    runs = featured_runs(run_configs(experiment), shown)
    # The mixture and two outputs of each run, at the least rate, should last to the end.
    per_second = (1 + 2 * len(runs)) * _KILOBITS[-1] * _BYTES_PER_KILOBIT
    longest = min(_SOUND_SHARE * size / per_second, _LONGEST / 2)
    replay, limit = Replay(experiment, runs, longest, part_of(progress, 0, 0.3)), media.size + size
    final = replay.final
    names = dict.fromkeys(title(run.settings.algorithm.name) for run in final.runs)
    exhibit = Exhibit(", ".join(names), final.run.method.rule, seconds=replay.seconds)
    exhibit.is_sound = final.run.scene.is_sound
    if exhibit.is_sound:
        _add_sounds(exhibit, replay, runs, media, _SOUND_SHARE * size)
    places = []
    for name, index in view_places(final, shown_views(final), sorted(runs)):
        content = build_view(name, replace(final, selected=index))
        if isinstance(content, Table):
            exhibit.tables.append(content)
        else:
            exhibit.figures.append(content)
            places.append((name, index))
    if experiment.claims:
        exhibit.tables.append(claims_table(evaluate_claims(final)))
    _add_moments(exhibit, replay, places, media, limit, part_of(progress, 0.4, 1))
    return exhibit


def _of_comparison(experiment: Experiment, media: Media, progress: Progress) -> Exhibit:
    comparison = compare(experiment, progress)
    table, figures = comparison.table(), list(comparison_figures(comparison).values())
    summary = Table("", table.header[:SUMMARY_COLUMNS], tuple(row[:SUMMARY_COLUMNS] for row in table.rows))
    pictures = [_layers(Panel(_PIXELS, _DPI, figure), figure, media, {}) for figure in figures]
    return Exhibit(
        figures=figures, tables=[summary], moments=[{"at": 0, "ended": True, "pictures": pictures}]
    )


def _layers(panel: Panel, content: Figure | Table, media: Media, known: dict[int, tuple]) -> list[int]:
    """`known` holds each background that has been encoded, with its number, under its id."""
    check_cancelled()
    frame = panel.frame(content, transparent=True)
    if id(frame.background) not in known:
        known[id(frame.background)] = frame.background, media.add_picture(frame.background, opaque=True)
    return [known[id(frame.background)][1], media.add_picture(frame.data, opaque=False)]


def _add_moments(
    exhibit: Exhibit,
    replay: Replay,
    places: Sequence[tuple[str, int]],
    media: Media,
    limit: float,
    progress: Progress,
) -> None:
    """The end and the start, then halfway between those that there are, for as long as there is room."""
    times = np.linspace(0, replay.seconds, _INTERVALS + 1).tolist()
    snapshots = dict(enumerate(map(replay.at, times)))
    panels = [Panel(_PIXELS, _DPI, figure) for figure in exhibit.figures]
    backgrounds: dict[int, tuple] = {}
    drawn: dict[tuple, list[list[int]]] = {}  # by the runs' history points, which many moments share
    order = sorted(range(1, _INTERVALS), key=lambda k: -(k & -k))
    for count, k in enumerate([_INTERVALS, 0, *order]):
        snapshot = snapshots.pop(k)  # once drawn, it may hold a whole signal
        if (points := tuple((run.now, run.done) for run in snapshot.runs)) not in drawn:
            before = len(media.uris)
            contents = (build_view(name, replace(snapshot, selected=index)) for name, index in places)
            drawn[points] = [
                _layers(*each, media, backgrounds) for each in zip(panels, contents, strict=True)
            ]
            if count >= 2 and media.size > limit:
                media.keep_first(before)
                break
        when = {"at": times[k], "clock": replay.clock(times[k]), "ended": snapshot.done}
        exhibit.moments.append(when | {"pictures": drawn[points]})
        progress(count / _INTERVALS)
    exhibit.moments.sort(key=lambda moment: moment["at"])


def _add_sounds(exhibit: Exhibit, replay: Replay, runs: Sequence[int], media: Media, size: float) -> None:
    """Every run's outputs, cut short if need be, and what else fits; at the best bit rate that then fits."""
    seconds = min(replay.seconds, _LONGEST)
    kilobits = size / _BYTES_PER_KILOBIT / seconds  # a second, for all of the signals
    rows: list[tuple[str, Sequence[Lane], int]] = []
    count = 0
    for heading, lanes, rate in _rows(replay, runs, seconds):
        if len(rows) > len(runs) and (count + len(lanes)) * _KILOBITS_FOR_EXTRAS > kilobits:
            break
        rows.append((heading, lanes, rate))
        count += len(lanes)
    bit_rate = next((each for each in _KILOBITS if each * count <= kilobits), _KILOBITS[-1])
    exhibit.sound_seconds = seconds = seconds * min(1, kilobits / (bit_rate * count))
    for heading, lanes, rate in rows:
        signals = []
        for lane in lanes:
            clip = lane.signal[: max(round(seconds * rate), 1)]
            _, _, peaks = extremes(clip, np.abs(clip), _ENVELOPE_POINTS)
            envelope = "".join(map(str, np.ceil(9 * peaks / (peaks.max() or 1) - 0.1).astype(int)))
            number = media.add(
                mp3_uri(clip, rate, 24_000 if rate > 16_000 and bit_rate >= 40 else 16_000, bit_rate)
            )
            signals.append(
                {"label": lane.label, "colour": lane.colour, "media": number, "envelope": envelope}
            )
        exhibit.sounds.append((heading, signals))


def _rows(replay: Replay, runs: Sequence[int], seconds: float) -> Iterator[tuple[str, Sequence[Lane], int]]:
    """A heading, signals at one level, and their sample rate: the mixture, each run, and then the extras."""
    mixtures: list[tuple[RunState, Lane]] = []
    for index in runs:
        run = replay.final.runs[index]
        microphone, *outputs = replay.lanes(index, seconds)
        if not mixtures:
            yield "Mixture", [microphone], run.scene.sample_rate
        if not any(np.array_equal(run.scene.x, other.scene.x) for other, _ in mixtures):
            mixtures.append((run, microphone))
        yield run.config.label or "As it adapts", outputs[:_MOST_SIGNALS], run.scene.sample_rate
    for run, microphone in mixtures[1:]:
        yield f"Mixture: {run.config.label}", [microphone], run.scene.sample_rate
    run = replay.final.run
    rate = run.scene.sample_rate
    columns = {}
    if run.status != "diverged":
        lanes = output_column(run, as_heard=False).lanes
        in_order = [replace(lanes[k], label=f"Output {i}") for i, k in enumerate(np.argsort(run.order), 1)]
        columns[": ".join(filter(None, ["At the end", run.config.label]))] = in_order
    if run.scene.sources:
        columns["True sources"] = list(input_columns(run.scene)[0].lanes)
    n_samples = max(round(seconds * rate), 1)
    for heading, whole in columns.items():
        clips = [
            replace(lane, signal=np.resize(lane.signal[:n_samples], n_samples))
            for lane in whole[:_MOST_SIGNALS]
        ]
        for clip in clips:
            match_level(clip.signal, rate)
        yield heading, clips, rate
