"""Running every preset that comes from a paper, and judging its claims."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bssworkbench._jit.pool import parallel_map
from bssworkbench.base.errors import InputError
from bssworkbench.base.progress import Progress, shared_progress
from bssworkbench.evaluation.claims import ClaimResult, evaluate_claims
from bssworkbench.experiment.files import from_toml, read_toml
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.experiment.run.group import Snapshot, run_experiment
from bssworkbench.experiment.schema import Experiment
from bssworkbench.io.audio import AUDIO_SUFFIXES
from bssworkbench.mixing.sources import FileSource, VoiceSource


@dataclass(frozen=True)
class Reproduction:
    name: str
    experiment: Experiment
    results: tuple[ClaimResult, ...] = ()
    exhibits: str = ""  # HTML of its figures and sound; the runs themselves are too large to keep
    skipped: str = ""  # why it was not run


def paper_presets() -> list[str]:
    return [name for name in preset_paths() if not name.startswith("lessons/")]


def reproduce(
    names: Sequence[str],
    voices: Sequence[Path] = (),
    exhibit: Callable[[Snapshot], str] | None = None,
    progress: Progress | None = None,
) -> list[Reproduction]:
    """Run the presets on all cores. `voices`, one file a speaker, take the place of the bundled ones."""
    reporters = shared_progress(len(names), progress)

    def reproduce_one(index: int) -> Reproduction:
        name, experiment = names[index], from_toml(*read_toml(names[index]))
        needed = sum(isinstance(source, VoiceSource) for source in experiment.sources)
        if voices and len(voices) < needed:
            reporters[index](1.0)
            return Reproduction(name, experiment, skipped=f"it needs {needed} voices, not {len(voices)}")
        if voices:
            experiment = _with_voices(experiment, voices)
        snapshot = run_experiment(experiment, reporters[index])
        results = tuple(evaluate_claims(snapshot))
        return Reproduction(name, experiment, results, exhibit(snapshot) if exhibit else "")

    return parallel_map(reproduce_one, range(len(names)))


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
    return sum(result.outcome == outcome for each in reproductions for result in each.results)


def tally(reproductions: Sequence[Reproduction]) -> str:
    """The outcome in a sentence or two."""
    total = sum(len(each.results) for each in reproductions)
    others = {
        "Known not to reproduce": count(reproductions, "does not reproduce"),
        "Missed": count(reproductions, "misses"),
        "Presets skipped": sum(bool(each.skipped) for each in reproductions),
    }
    rest = "".join(f" {label}: {number}." for label, number in others.items() if number)
    return f"{count(reproductions, 'holds')} of {total} claims hold.{rest}"
