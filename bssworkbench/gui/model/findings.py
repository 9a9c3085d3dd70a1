"""What was found in a recording, as plain data: each finding's words, and the changes that overrule it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.schema import Experiment
from bssworkbench.metrics.verdict import Verdict
from bssworkbench.preprocessing.channels import ChannelFindings
from bssworkbench.preprocessing.clipping import ClipLevels, ClippingFindings
from bssworkbench.preprocessing.clocks import Clock, ClockFindings, by_recorder
from bssworkbench.preprocessing.derived import DerivedFindings
from bssworkbench.preprocessing.dropouts import Dropout, DropoutFindings
from bssworkbench.preprocessing.overview import whole_overview
from bssworkbench.preprocessing.stage import LoadedRecording, channel_list

Changes = dict[str, Any]  # to an experiment, by dotted key
Fault = Literal["dead", "clipped", "unrecorded"]
Stretches = dict[Fault, list[tuple[float, float]]]  # starts and ends, in seconds

_MOST_STRETCHES = 6  # that are listed


@dataclass(frozen=True)
class Number:
    """A value that can be typed over. An emptied field gives None."""

    name: str
    tip: str
    value: float
    changes: Callable[[float | None], Changes]


@dataclass(frozen=True)
class Action:
    """A button, which is hidden while it has no changes to make."""

    text: str
    tip: str
    changes: Changes


Row = tuple[str | Number | Action, ...]


@dataclass(frozen=True)
class Finding:
    key: str  # the same for as long as it is about the same thing
    text: str
    rows: tuple[Row, ...]
    stated: bool = False  # the user has overruled it
    fault: Fault | None = None  # its marks on the recording's outline


@dataclass(frozen=True)
class Conclusion:
    """What a finished run came to. Making one takes a pass over the signal."""

    run: RunState
    verdict: Verdict
    n_sources: int
    microphones: tuple[int, ...]  # each output's channel number; none for raw outputs
    microphones_note: str
    moves: tuple[float, ...]  # in seconds from the beginning of the recording

    @staticmethod
    def is_due(run: RunState) -> bool:
        """A simulation has true measures instead, unless its input is given back in place of a failure."""
        return (
            run.done and run.separates and bool(run.scene.recording or run.settings.recording or run.rejected)
        )

    @classmethod
    def of(cls, run: RunState) -> Self:
        demixer, scene = run.demixer, run.scene
        first = scene.recording.first_row if scene.recording else 0
        changes = [rows.start for _, rows in demixer.stretches(len(scene.x))[1:]]
        microphones = tuple(scene.channels[m] for m in demixer.microphones or ())
        moves = tuple((first + change) / scene.sample_rate for change in changes)
        return cls(run, run.verdict, demixer.shape[0], microphones, run.microphones_note, moves)


def list_findings(settings: Experiment, loaded: LoadedRecording) -> list[Finding]:
    """All that the stages found, or that the user has stated in their place. A clean recording has none."""
    kinds = (_channels, _clocks, _dead_stretches, _clipping) if loaded.is_sound else ()
    return [finding for kind in kinds for finding in kind(settings, loaded)]


def faulty_stretches(loaded: LoadedRecording) -> Stretches:
    """Clipping is located to within a column of the overview."""
    dropouts, overview = loaded.found(DropoutFindings), whole_overview(loaded)
    clipped = np.zeros(len(overview), bool)
    for levels in loaded.found(ClippingFindings).levels:
        (low, high), (least, most) = levels.bounds, overview[:, levels.channel - 1].T
        clipped |= (least <= low) | (most >= high)
    edges = np.flatnonzero(np.diff(np.r_[False, clipped, False])) * loaded.duration / max(len(overview), 1)
    return {
        "unrecorded": [(each.start, each.end) for each in dropouts.uncovered],
        "dead": [(each.start, each.end) for each in dropouts.dead],
        "clipped": list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True)),
    }


def channel_problems(loaded: LoadedRecording) -> dict[int, str]:
    """What is wrong with each faulty channel, such as "dead" or "mix of 3, 4"."""
    reports = enumerate(loaded.found(ChannelFindings).reports, 1)
    problems = {number: report.problem for number, report in reports if report.problem}
    for each in loaded.found(DerivedFindings).channels:
        kind = {"processed": "processed mix", "copy": "delayed copy"}.get(each.kind, each.kind)
        problems[each.channel] = f"{kind} of {', '.join(map(str, each.origins))}"
    return problems


def channels_in_use(settings: Experiment, loaded: LoadedRecording) -> tuple[int, ...]:
    """Just after an edit, the settings are ahead of the loaded recording."""
    return (settings.recording and settings.recording.channels) or loaded.used


def choosing_channels(
    settings: Experiment, loaded: LoadedRecording, channels: Sequence[int] | None
) -> Changes:
    """Use `channels`, or with None the usable ones, and drop what was stated about any that may go."""
    used = tuple(channels or ())
    # A clock is stated against the first channel in use.
    known = settings.preprocessing.clocks.known if used[:1] == channels_in_use(settings, loaded)[:1] else ()
    return {
        "recording.channels": channels,
        "preprocessing.clocks.known": [clock for clock in known if clock.channel in used],
        "microphone": settings.microphone if settings.microphone in used else None,
    }


def _automatic(changes: Changes, stated: bool) -> Action:
    return Action("Automatic", "Go back to what is found in the recording.", changes if stated else {})


def _channels(settings: Experiment, loaded: LoadedRecording) -> Iterator[Finding]:
    if not settings.recording:
        return
    choosing, problems = partial(choosing_channels, settings, loaded), channel_problems(loaded)
    if chosen := settings.recording.channels:
        rows = ((_automatic(choosing(None), True),),)
        yield Finding("channels", f"You chose {channel_list(sorted(chosen))}.", rows, stated=True)
    elif left_out := [k for k in range(1, len(loaded.channels) + 1) if k not in loaded.used]:

        def row(number: int) -> Row:
            problem = problems.get(number, "too short")
            use = Action("Use anyway", f"Use channel {number}.", choosing((*loaded.used, number)))
            return f"{number} is {'a ' * (' of ' in problem)}{problem}", use

        text = "A channel is left out:" if len(left_out) == 1 else f"{len(left_out)} channels are left out:"
        yield Finding("channels", text, tuple(map(row, left_out)))


def _clocks(settings: Experiment, loaded: LoadedRecording) -> Iterator[Finding]:
    stage, found = settings.preprocessing.clocks, loaded.found(ClockFindings)
    known = {clock.channel: clock for clock in stage.known}
    (_, in_step), *others = by_recorder(loaded, found).items()
    first = loaded.describe([k for k in in_step if k not in known] or in_step)

    def stating(numbers: list[int], **values: float | None) -> Changes:
        """What is stated of one channel holds for the others of its recorder."""
        clock = known.get(numbers[0], Clock(channel=numbers[0])).changed(**values)
        rest = [each for each in stage.known if each.channel not in numbers]
        return {"preprocessing.clocks.known": rest + [clock] * ((clock.start, clock.drift) != (None, None))}

    def finding(recorder: tuple[str, float, float], numbers: list[int]) -> Finding | None:
        (file, start, drift), name = recorder, loaded.describe(numbers)
        stated, state = any(number in known for number in numbers), partial(stating, numbers)
        tip = "Take it to begin with the first channel, and to keep in step."
        ignore = Action("Ignore", tip, state(start=0, drift=0) if start or drift else {})
        key = f"clock {numbers[0]}"
        if found.late_leak and start and not stated:
            late, early = (name, first) if start < 0 else (first, name)
            text = f"The sound of {early} reaches {late} {1000 * abs(start):.0f} ms late, as in a call."
            shift = Action("It is a late start", "Move the whole track instead.", state(start=start))
            return Finding(key, text, ((shift, ignore),))
        if stated:
            text = f"You set the timing of {name}."
        elif set(numbers) <= set(found.unrelated) and file:
            text = f"Nothing in common was found between {first} and {name}. Give the start if you know it."
        elif start or drift:
            text = f"The recorder of {name} was aligned with {first}."
        else:
            return None
        tips = {each.name: f"{each.help} Empty it to have it found." for each in Clock.declarations()}
        begins = Number(f"Start of {name}", tips["start"], round(start, 4), lambda to: state(start=to))
        runs = Number(f"Drift of {name}", tips["drift"], round(drift, 1), lambda to: state(drift=to))
        actions = ignore, _automatic(state(start=None, drift=None), stated)
        rows = ("Began later by (s)", begins), ("Clock fast by (ppm)", runs), actions
        return Finding(key, text, rows, stated)

    # A channel of the first recorder's file that was stated to be in step has joined its group.
    joined = [(("", 0.0, 0.0), [number]) for number in in_step if number in known]
    for recorder, numbers in (*joined, *others) if stage.enabled else ():
        if numbers[0] in channels_in_use(settings, loaded)[1:] and (each := finding(recorder, numbers)):
            yield each


def _dead_stretches(settings: Experiment, loaded: LoadedRecording) -> Iterator[Finding]:
    stage, key = settings.preprocessing.dropouts, "preprocessing.dropouts.known"
    stated = stage.known is not None
    dead = loaded.found(DropoutFindings).dead if stage.known is None else stage.known
    if not (stage.enabled and (dead or stated)):
        return

    channels = sorted({each.channel for each in dead})

    def row(index: int) -> Row:
        stretch, before, after = dead[index], dead[:index], dead[index + 1 :]

        def edge(name: str, blank: float) -> Number:
            def changes(to: float | None) -> Changes:
                return {key: (*before, stretch.changed(**{name: blank if to is None else to}), *after)}

            tip = f"{Dropout.model_fields[name].description} In seconds."
            value = round(getattr(stretch, name), 2)
            return Number(f"{name.capitalize()} of dead stretch {index + 1}", tip, value, changes)

        remove = Action("×", "Take this stretch as it was recorded.", {key: (*before, *after)})
        caption = "From" if len(channels) == 1 else f"Ch. {stretch.channel}"
        return caption, edge("start", 0), "to", edge("end", loaded.duration), "s", remove

    listed = sorted(sorted(range(len(dead)), key=lambda k: dead[k].start - dead[k].end)[:_MOST_STRETCHES])
    name = loaded.describe(channels) if set(channels) <= set(loaded.used) else channel_list(channels)
    if not dead:
        text = "You set that no stretch is dead."
    elif stated:
        text = f"You set where there is no sound in {name}."
    else:
        text = f"There is no sound in {name} for a time. It is predicted from the other channels."
    if len(dead) > len(listed):
        text += f" These are the longest of {len(dead)} stretches."
    ignore = Action("Ignore all", "Take every stretch as it was recorded.", {key: ()} if dead[1:] else {})
    rows = (*map(row, listed), (ignore, _automatic({key: None}, stated)))
    yield Finding("dead", text, rows, stated, "dead" if dead else None)


def _clipping(settings: Experiment, loaded: LoadedRecording) -> Iterator[Finding]:
    stage, found = settings.preprocessing.clipping, loaded.found(ClippingFindings)
    key, stated = "preprocessing.clipping.known", bool(stage.known)
    ignored = [each.channel for each in stage.known if not (each.low or each.high)]
    clipped = [each.channel for each in found.levels if each.channel not in ignored]
    if not (stage.enabled and (clipped or stated)):
        return
    sentences = []
    if clipped:
        extent = f"{'up to ' * (len(clipped) > 1)}{100 * max(found.shares):.2g}%"
        sentences.append(f"Peaks are clipped in {loaded.describe(clipped)}: {extent} of the samples.")
    if ignored:
        sentences.append(f"You left the peaks of {channel_list(ignored)} as they are.")
    left_alone = {key: [ClipLevels(channel=number) for number in ignored + clipped]}
    ignore = Action("Do not repair", "Leave the peaks as they were recorded.", left_alone if clipped else {})
    text = " ".join(sentences) or "You set the levels of clipping."
    rows = ((ignore, _automatic({key: ()}, stated)),)
    yield Finding("clipping", text, rows, stated, "clipped" if clipped else None)
