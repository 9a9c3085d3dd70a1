"""What a finished experiment gives to Python and the command line."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bssworkbench.base.errors import InputError
from bssworkbench.base.memo import remembered
from bssworkbench.evaluation import measures
from bssworkbench.evaluation.claims import ClaimResult
from bssworkbench.evaluation.comparison import Comparison
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.schema import Experiment
from bssworkbench.export import folder as export
from bssworkbench.export.audio import as_recorded, export_run, run_files
from bssworkbench.export.data import cleaned
from bssworkbench.export.saved_demixer import SavedDemixer
from bssworkbench.figures.render import as_csv


@dataclass(frozen=True, eq=False, repr=False)
class Separation:
    """The result of one run, as `separate` and `run` give it.

    Examples
    --------
    >>> import bssworkbench
    >>> x = np.random.default_rng(0).laplace(size=(8_000, 2)) @ [[1, 0.5], [0.5, 1]]
    >>> result = bssworkbench.separate(x, 8_000, "jade")
    >>> result.sources.shape, result.summary()["status"]
    ((8000, 2), 'converged')
    """

    state: RunState

    @property
    def sources(self) -> np.ndarray:
        """(samples, sources), aligned with the input, each as one of the `microphones` hears it."""
        return as_recorded(self.state.outputs, self.state.demixer.microphones, self.state.scene.recording)

    @property
    def microphones(self) -> tuple[int, ...] | None:
        """For each source, the input channel (from 1) at which it is given. None for raw outputs."""
        microphones = self.state.demixer.microphones
        return microphones and tuple(self.state.scene.channels[m] for m in microphones)

    @remembered
    def images(self) -> np.ndarray:
        """(samples, sources, microphones): every source as each of the channels in use hears it."""
        scene = self.state.scene
        return as_recorded(self.state.demixer.images(scene.x), None, scene.recording)

    @property
    def heard(self) -> np.ndarray | None:
        """An online algorithm's own output as it adapted, in its last pass; None for a batch one."""
        return self.state.heard

    @property
    def sample_rate(self) -> float:
        """Of `sources`, in hertz. For sound it is an int."""
        return self.state.scene.exact_rate

    def cleaned(self, remove: Iterable[int] | None = None) -> np.ndarray:
        """The channels of data that is not sound, without some of its components.

        Parameters
        ----------
        remove : iterable of int, optional
            Components, counted from 1. By default, those given to `separate` or ticked in the experiment.

        Returns
        -------
        ndarray, shape (samples, channels)
            Every channel of the input, in its own units. Those in use have passed through any filters.
        """
        run, loaded = self.state, self.state.scene.recording
        if loaded is None or loaded.is_sound:
            raise InputError(
                "cleaned: is for data that is not sound; subtract `images`, or pass content='data'"
            )
        return cleaned(
            run.decomposition, loaded, run.removed if remove is None else np.ravel([*remove]).tolist()
        )

    @property
    def demixer(self) -> SavedDemixer:
        """What was learnt, to save or to apply to another recording."""
        return SavedDemixer.of(self.state)

    @property
    def verdict(self) -> str:
        """One of "separated", "doubtful" and "failed", judged from the input and the sources alone."""
        return self.state.verdict.outcome

    @property
    def _reports_verdict(self) -> bool:
        """A simulation has true measures instead, and a sweep has too many runs to judge each unasked."""
        run = self.state
        return bool(
            run.rejected or (run.scene.recording and not run.config.label and run.status != "diverged")
        )

    @property
    def notes(self) -> list[str]:
        """Sentences on what was done to the input and what was chosen; last, a recording's verdict."""
        run, recording = self.state, self.state.scene.recording
        notes = [
            *(recording.notes if recording else ()),
            *filter(None, [run.explanation, run.changes_note, run.microphones_note]),
        ]
        late = run.config.experiment.edits[run.edits_applied :]
        if late and run.status != "diverged":
            notes.append(f"The run ended at {run.position:,}, so no edit from {late[0].at:,} on was made.")
        return [*notes, run.verdict.sentence] if self._reports_verdict else notes

    def summary(self) -> dict[str, Any]:
        """The outcome as plain data. `measures` has all that can be known, by name, a value per source."""
        run = self.state
        found = {
            "label": run.config.label,
            "algorithm": run.settings.algorithm.table(),
            "status": run.status,
            "sample_rate": self.sample_rate,
            "samples": len(run.scene.x)
            - max(run.scene.recording.delays if run.scene.recording else (), default=0),
            "channels": list(self.demixer.channels),
            "microphones": self.microphones and list(self.microphones),
            "seconds": run.seconds,
            "notes": [*self.notes, *([run.remedy] if run.status == "diverged" else [])],
        }
        if (loaded := run.scene.recording) and not loaded.is_sound:
            found["components"] = [
                {
                    "variance": share,
                    "channel": loaded.channels[loaded.used[m] - 1].name,
                    "kurtosis": peakiness,
                }
                for share, m, peakiness in zip(
                    run.decomposition.variances.tolist(),
                    run.decomposition.shares.argmax(axis=0).tolist(),
                    measures.measure(run, "kurtosis").tolist(),
                    strict=True,
                )
            ]
            found["removed"] = list(run.removed)
        if self._reports_verdict:
            found["verdict"] = self.verdict
        with np.errstate(all="ignore"):
            found["measures"] = measures.summary(run)
            if run.scene.has_references and run.bss_metrics:
                found["references"] = list(run.scene.source_names)
                found["outputs"] = [int(k) + 1 if k >= 0 else None for k in run.bss_metrics.estimate]
        return found

    def save(self, folder: str | Path, overwrite: bool = False, without: bool = False) -> list[str]:
        """Write the sources and the demixer; for data, its components, weights and cleaned channels.

        Parameters
        ----------
        folder : str or Path
            It is made if need be. All of the files are written, or none.
        overwrite : bool
            Replace earlier results there.
        without : bool
            Also write the mixture less each source.

        Returns
        -------
        list of str
            Notes, such as that a signal was turned down to be safe to play.
        """
        return export_run(self.state, Path(folder), overwrite, without)

    def __repr__(self) -> str:
        return f"<Separation by {self.state.settings.algorithm.name}: {self.state.status}>"


@dataclass(frozen=True, eq=False)
class Results:
    """The results of a whole experiment, as `run` gives them.

    Attributes
    ----------
    runs : tuple of Separation
        One for each run. A comparison keeps none.
    claims : tuple of ClaimResult
        For each of the experiment's claims: the `claim`, what was `measured`, and the `outcome`.
    comparison : Comparison or None
        For a comparison. Its ``table()`` has a `header` and `rows`.

    Examples
    --------
    >>> import bssworkbench
    >>> {each.outcome for each in bssworkbench.run("der-2001/fig-14").claims}
    {'holds'}
    """

    experiment: Experiment = field(repr=False)
    runs: tuple[Separation, ...]
    summaries: tuple[dict[str, Any], ...] = field(repr=False)
    claims: tuple[ClaimResult, ...] = field(default=(), repr=False)
    comparison: Comparison | None = field(default=None, repr=False)

    @property
    def sources(self) -> np.ndarray:
        """Those of the first run."""
        if not self.runs:
            raise InputError("a comparison keeps its figures but not its signals")
        return self.runs[0].sources

    @property
    def notes(self) -> list[str]:
        """Sentences on the experiment as a whole."""
        seeds = self.experiment.sweep.seeds
        if seeds == 1 or self.experiment.shuffle or not self.experiment.mixing:
            return []
        outcomes = [as_json(each["measures"]) for each in self.summaries]  # as text, where NaN equals NaN
        if all(outcome == outcomes[i - i % seeds] for i, outcome in enumerate(outcomes)):
            return ["Every seed gave the same run, as nothing here is drawn at random; set shuffle = true."]
        return []

    def summary(self) -> dict[str, Any]:
        """The title, the runs and the claims as plain data, as ``bssworkbench run --json`` prints them."""
        claims = [
            {"paper": v.claim.paper, "what": v.claim.what, "value": v.value, "unit": v.unit, "bound": v.bound,
             "outcome": v.outcome}
            for v in self.claims
        ]  # fmt: skip
        return {"title": self.experiment.title, "runs": list(self.summaries), "claims": claims}

    def save(self, folder: str | Path, overwrite: bool = False, without: bool = False) -> list[str]:
        """Write results.json and each run's files, in run-1, run-2 and so on if there are several.

        Parameters
        ----------
        folder : str or Path
            It is made if need be. All of the files are written, or none.
        overwrite : bool
            Replace earlier results there.
        without : bool
            Also write the mixture less each source.

        Returns
        -------
        list of str
            Notes, such as that a signal was turned down to be safe to play.
        """
        texts = {"results.json": as_json(self.summary()) + "\n"}
        if self.comparison:
            texts["comparison.csv"] = as_csv(self.comparison.table())
        files: export.Files = {name: export.text_writer(text) for name, text in texts.items()}
        notes = []
        for number, run in enumerate(self.runs, 1):
            prefix = f"run-{number}/" if len(self.runs) > 1 else ""
            if run.state.status == "diverged":
                notes.append(f"Run {number} diverged, so none of its files were written.")
                continue
            own, said = run_files(run.state, without)
            files |= {prefix + name: write for name, write in own.items()}
            notes += [f"Run {number}: {note}" if prefix else note for note in said]
        export.write_folder(Path(folder), files, overwrite, self.experiment.files)
        return notes


def as_json(data: Any) -> str:
    """Strict JSON, which has no NaN or infinity: those become null."""

    def plain(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: plain(value) for key, value in node.items()}
        if isinstance(node, list | tuple):
            return [plain(item) for item in node]
        return None if isinstance(node, float) and not math.isfinite(node) else node

    return json.dumps(plain(data), indent=2)
