"""Running the presets that come from papers: their claims, the claims' controls, and other speakers."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.base.errors import InputError
from bssworkbench.base.progress import Progress, shared_progress
from bssworkbench.evaluation.claims import ClaimResult, evaluate_claims
from bssworkbench.evaluation.controls import ControlResult, evaluate_controls
from bssworkbench.experiment.files import from_toml, read_toml
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.experiment.run.group import Snapshot, run_experiment
from bssworkbench.experiment.schema import Experiment
from bssworkbench.io.audio import AUDIO_SUFFIXES
from bssworkbench.mixing.sources import FileSource, VoiceSource


@dataclass(frozen=True)
class Finding:
    """All that is known of one claim."""

    result: ClaimResult
    control: ControlResult | None = None
    survey: tuple[bool, ...] = ()  # whether it held, for each draw of other speakers

    @property
    def held(self) -> str:
        return f"{sum(self.survey)} of {len(self.survey)}" if self.survey else "–"


@dataclass(frozen=True)
class Reproduction:
    name: str
    experiment: Experiment
    findings: tuple[Finding, ...] = ()
    exhibits: str = ""  # HTML of its figures and sound; the runs themselves are too large to keep
    skipped: str = ""  # why it was not run


def paper_presets() -> list[str]:
    return [name for name in preset_paths() if not name.startswith("lessons/")]


def reproduce(
    names: Sequence[str],
    voices: Sequence[Path] = (),
    exhibit: Callable[[Snapshot], str] | None = None,
    progress: Progress | None = None,
    survey: Sequence[Path] = (),
    draws: int = 10,
) -> list[Reproduction]:
    """Run presets or saved experiments, and their controls, on all cores.

    `voices`, one file a speaker, take the place of the bundled ones. With a `survey` of more such files, each
    experiment is also run, without its controls, on so many `draws` of speakers from them.
    """
    reporters = shared_progress(len(names), progress)

    def reproduce_one(index: int) -> Reproduction:
        name, experiment = names[index], from_toml(*read_toml(names[index]))
        needed = sum(isinstance(source, VoiceSource) for source in experiment.sources)
        if voices and len(voices) < needed:
            reporters[index](1.0)
            return Reproduction(name, experiment, skipped=f"it needs {needed} voices, not {len(voices)}")
        groups = list(islice(speaker_groups(survey, needed), draws))
        own, controlled, *drawn = shared_progress(2 + len(groups), reporters[index])
        snapshot = run_experiment(_with_voices(experiment, voices) if voices else experiment, own)
        findings = list(map(Finding, evaluate_claims(snapshot), evaluate_controls(snapshot)))
        controlled(1.0)
        for group, reporter in zip(groups, drawn, strict=True):
            results = evaluate_claims(run_experiment(_with_voices(experiment, group), reporter))
            findings = [
                replace(finding, survey=(*finding.survey, result.outcome == "holds"))
                for finding, result in zip(findings, results, strict=True)
            ]
        return Reproduction(name, snapshot.experiment, tuple(findings), exhibit(snapshot) if exhibit else "")

    return parallel_map(reproduce_one, range(len(names)))


def speaker_groups(files: Sequence[Path], size: int) -> Iterator[tuple[Path, ...]]:
    """Groups dealt from shuffles of the files, so that all speak about equally often. None comes twice."""
    generator = np.random.default_rng(0)
    seen: set[tuple[Path, ...]] = set()
    possible = math.perm(len(files), size) if size else 0
    while len(seen) < possible:
        deck = [files[index] for index in generator.permutation(len(files))]
        for start in range(0, len(deck) - size + 1, size):
            if (group := tuple(deck[start : start + size])) not in seen:
                seen.add(group)
                yield group


def voice_files(folder: Path) -> list[Path]:
    """The audio files in a folder, in order of name. Hidden ones, such as macOS's "._a.wav", are not."""
    try:
        visible = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    files = [path for path in visible if path.suffix.lower() in AUDIO_SUFFIXES]
    if len(files) < 2:
        raise InputError(f"{folder}: at least 2 audio files are needed, one a speaker, not {len(files)}")
    return files


def _with_voices(experiment: Experiment, files: Sequence[Path]) -> Experiment:
    unused = iter(files)
    sources = [
        FileSource(path=next(unused), gain_db=source.gain_db) if isinstance(source, VoiceSource) else source
        for source in experiment.sources
    ]
    return experiment.changed(sources=sources)


def count(reproductions: Sequence[Reproduction], outcome: str) -> int:
    return sum(finding.result.outcome == outcome for each in reproductions for finding in each.findings)


def passes(reproductions: Sequence[Reproduction]) -> bool:
    """Whether no claim misses undeclared, and every control misses."""
    controls = [finding.control for each in reproductions for finding in each.findings if finding.control]
    return not count(reproductions, "misses") and all(control.outcome == "misses" for control in controls)


def tally(reproductions: Sequence[Reproduction]) -> str:
    """The outcome in a few sentences."""
    findings = [finding for each in reproductions for finding in each.findings]
    others = {
        "Known not to reproduce": count(reproductions, "does not reproduce"),
        "Missed": count(reproductions, "misses"),
        "Presets skipped": sum(bool(each.skipped) for each in reproductions),
    }
    sentences = [f"{count(reproductions, 'holds')} of {len(findings)} claims hold."]
    sentences += [f"{label}: {number}." for label, number in others.items() if number]
    if controls := [finding.control.outcome for finding in findings if finding.control]:
        sentences.append(f"{controls.count('misses')} of {len(controls)} controls miss, as all should.")
    if shares := [float(np.mean(finding.survey)) for finding in findings if finding.survey]:
        always, most = shares.count(1), sum(0.5 < share < 1 for share in shares)
        sentences.append(
            f"With other speakers, {always} claims hold in every draw, {most} more in most draws, "
            f"and {len(shares) - always - most} in half or fewer."
        )
    return " ".join(sentences)
