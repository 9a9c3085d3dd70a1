"""What a finished experiment gives to Python and the command line."""

import json
import math
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bssworkbench.base.errors import InputError, unknown
from bssworkbench.base.memo import remembered
from bssworkbench.evaluation import measures
from bssworkbench.evaluation.claims import ClaimResult
from bssworkbench.evaluation.comparison import RESULTS, Comparison
from bssworkbench.experiment.run.group import Snapshot, finish
from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.schema import Experiment
from bssworkbench.export import figure_files, notebook
from bssworkbench.export import folder as export
from bssworkbench.export.audio import as_recorded, export_run, run_files
from bssworkbench.export.data import cleaned
from bssworkbench.export.pictures import separated_pictures
from bssworkbench.export.saved_demixer import SavedDemixer
from bssworkbench.figures import render
from bssworkbench.figures.comparison import main_figure
from bssworkbench.figures.latex import as_latex
from bssworkbench.figures.registry import VIEWS, build_view, opening_views, view


class Curve(NamedTuple):
    """A measure through a run. It unpacks as ``time, values``, as in ``plt.plot(*curve)``."""

    time: np.ndarray  # (points,): iterations or, for an online algorithm, the experiment's unit of time
    values: np.ndarray  # (points, lines): a line for each source, or just one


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
    has_history: bool = True  # `separate` keeps none, to be quick

    @property
    def sources(self) -> np.ndarray:
        """(samples, sources), aligned with the input, each as one of the `microphones` hears it."""
        return as_recorded(self.state.outputs, self.state.demixer.microphones, self.state.scene.recording)

    @property
    def pictures(self) -> np.ndarray | None:
        """(sources, height, width, RGB) bytes, if pictures were separated. `sources` then has their edges."""
        return separated_pictures(self.state) if self.state.scene.pictures else None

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
    def mixing(self) -> np.ndarray:
        """The estimated mixing, from `sources` to the channels in use.

        A (microphones, sources) matrix if the demixer is one, so that ``sources @ mixing.T`` is the mixture.
        Otherwise (microphones, sources, taps) impulse responses, with lag 0 at ``taps // 2``.
        """
        demixer = self.state.demixer.after_dereverberation(self.state.scene.x[:1])[0]
        return demixer.at_sample(len(self.state.scene.x) - 1).estimated_mixing()

    @property
    def true_sources(self) -> np.ndarray | None:
        """(samples, sources): what was mixed, or else a recording's references; None if neither is known."""
        scene = self.state.scene
        return scene.sources.samples.copy() if scene.sources else scene.references

    @property
    def true_mixing(self) -> np.ndarray | None:
        """A simulation's (microphones, sources) matrix or (microphones, sources, taps) filters; else None."""
        if not (truth := self.state.scene.truth):
            return None
        taps = truth.mixing.filters_at(self.state.now.sample).taps.copy()
        return taps[..., 0] if taps.shape[2] == 1 else taps

    @remembered
    def _with_history(self) -> RunState:
        """The same run, made again if its history was not kept."""
        return self.state if self.has_history else finish(Run(self.state.config, self.state.scene))

    def curve(self, name: str) -> Curve:
        """A measure at each point of the run.

        Parameters
        ----------
        name : str
            Such as "sir" or "crosstalk" for a simulation, "overlap" for a recording, or "cost".

        Returns
        -------
        Curve
            `time` is (points,) and `values` is (points, lines).

        Examples
        --------
        >>> import bssworkbench
        >>> time, sir = bssworkbench.run("lessons/01-cocktail-party").runs[0].curve("sir")
        >>> bool(sir[-1].mean() > sir[0].mean() + 10)
        True
        """
        run = self._with_history
        known = [key for key, each in measures.MEASURES.items() if each.curve and view(key).suits(run)]
        known += run.now.tracks
        if name not in known:
            raise _does_not_apply("curve", name, known, measures.MEASURES)
        return Curve(run.times, measures.curve_values(run, name))

    def plot(self, view: str | None = None, ax: Any = None) -> Any:
        """Draw any of the window's views with matplotlib.

        Parameters
        ----------
        view : str, optional
            Such as "sir", "output-scatter" or "spectra". By default, the one that the window would open with.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new pyplot figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        run = self._with_history
        return _plot(Snapshot(run.config.experiment, (run,)), view, ax)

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
            run.rejected
            or (
                (run.scene.recording or run.settings.recording)
                and not run.config.label
                and run.status != "diverged"
            )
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

    def _repr_html_(self) -> str:
        return notebook.run_html(self.state, self.summary(), self.sources)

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
        return self._first.sources

    @property
    def _first(self) -> Separation:
        if not self.runs:
            raise InputError("a comparison keeps its figures but not its signals")
        return self.runs[0]

    def curve(self, name: str) -> Curve:
        """That of the first run; see `Separation.curve`."""
        return self._first.curve(name)

    def plot(self, view: str | None = None, ax: Any = None) -> Any:
        """As `Separation.plot`, with every run on one plot where the view allows.

        A comparison draws its result against what it swept. `view` is then "sdr", "gain", "sir" or "seconds".
        """
        if self.comparison:
            if view and view not in RESULTS:
                raise unknown("result", view, RESULTS)
            return render.plot(main_figure(self.comparison, view or "sdr"), ax)
        runs = (self._first, *self.runs[1:])
        return _plot(Snapshot(self.experiment, tuple(each.state for each in runs)), view, ax)

    def _repr_html_(self) -> str:
        table = self.comparison.table() if self.comparison else measures.table_of_runs(self.summaries)
        page = notebook.experiment_html(self.experiment.title, self.notes, table, self.claims)
        return page + (self.runs[0]._repr_html_() if len(self.runs) == 1 else "")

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

    def save(
        self, folder: str | Path, overwrite: bool = False, without: bool = False, figures: str | None = None
    ) -> list[str]:
        """Write results.json and each run's files, in run-1, run-2 and so on if there are several.

        Parameters
        ----------
        folder : str or Path
            It is made if need be. All of the files are written, or none.
        overwrite : bool
            Replace earlier results there.
        without : bool
            Also write the mixture less each source.
        figures : {"pdf", "svg", "png"}, optional
            Also write the experiment's views and its waveforms, in figures/.

        Returns
        -------
        list of str
            Notes, such as that a signal was turned down to be safe to play.
        """
        texts = {"results.json": as_json(self.summary()) + "\n"}
        if self.comparison:
            texts["comparison.csv"] = render.as_csv(self.comparison.table())
            texts["comparison.tex"] = as_latex(self.comparison.table())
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
        if figures:
            style = figure_files.FigureStyle.parse({"format": figures})
            files |= figure_files.as_files(self._figures(), style, "figures/")
        export.write_folder(Path(folder), files, overwrite, self.experiment.files)
        return notes

    def _figures(self) -> figure_files.Figures:
        if self.comparison:
            return figure_files.comparison_figures(self.comparison)
        return figure_files.run_figures(Snapshot(self.experiment, tuple(each.state for each in self.runs)))


def _plot(snapshot: Snapshot, name: str | None, axes: Any) -> Any:
    name = name or ("pictures" if snapshot.run.scene.pictures else opening_views(snapshot)[0])
    known = [key for key, each in VIEWS.items() if each.suits(snapshot.run)]
    if name not in known:
        raise _does_not_apply("view", name, known, VIEWS)
    return render.plot(build_view(name, snapshot), axes)


def _does_not_apply(what: str, name: str, known: list[str], every: Container[str]) -> InputError:
    if name not in every:
        return unknown(what, str(name), known)
    return InputError(
        f"the {what} '{name}' does not apply to this run; many need the true sources of a simulation. "
        f"Choose from {', '.join(known)}"
    )


def as_json(data: Any) -> str:
    """Strict JSON, which has no NaN or infinity: those become null."""

    def plain(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: plain(value) for key, value in node.items()}
        if isinstance(node, list | tuple):
            return [plain(item) for item in node]
        return None if isinstance(node, float) and not math.isfinite(node) else node

    return json.dumps(plain(data), indent=2)
