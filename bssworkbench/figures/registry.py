"""Every view by name, and those that a run opens with when its experiment names none."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from bssworkbench.base.errors import unknown
from bssworkbench.evaluation.curves import is_feedback_pair
from bssworkbench.evaluation.measures import MEASURES, lookup
from bssworkbench.evaluation.table import Table
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.figures import (
    activity,
    components,
    convergence,
    directions,
    filters,
    signals,
    surfaces,
    tables,
    waveforms,
)
from bssworkbench.figures.model import Figure


def has_truth(run: RunState) -> bool:
    return run.scene.truth is not None


@dataclass(frozen=True)
class View:
    title: str  # in the menu
    build: Callable[[Snapshot], Figure | Table]
    suits: Callable[[RunState], bool] = lambda run: True
    per_run: bool = False  # it shows the selected run only


def _curve(name: str) -> View:
    return View(lookup(name).title, partial(convergence.curve_figure, name), lookup(name).is_known)


def _track(quantity: str) -> View:
    def suits(run: RunState) -> bool:
        return any(name.startswith(f"{quantity}: ") for name in run.now.tracks)

    return View(f"{quantity.capitalize()}s", partial(convergence.track_figure, quantity), suits, per_run=True)


def _has_interference(run: RunState) -> bool:
    return MEASURES["sir"].is_known(run)


def _in_room(run: RunState) -> bool:
    return getattr(run.settings.mixing, "kind", "") == "room"


VIEWS = {
    **{name: _curve(name) for name, entry in MEASURES.items() if entry.curve},
    "feedback-error": replace(_curve("feedback-error"), suits=lambda run: is_feedback_pair(run.now)),
    "clarity": replace(_curve("clarity"), suits=lambda run: has_truth(run) and run.settings.may_reverberate),
    "prediction-error": replace(_curve("prediction-error"), suits=lambda run: run.settings.dereverberates),
    "cost": replace(_curve("cost"), suits=lambda run: "cost" in run.history[-1].tracks),
    "delays": _track("delay"),
    "weights": _track("weight"),
    "overall": View("Overall P = W A", filters.overall_taps, has_truth, per_run=True),
    "demixer": View("Demixer W", filters.demixer_taps, per_run=True),
    "mixing": View("Mixing A", filters.mixing_taps, has_truth, per_run=True),
    "overall-response": View(
        "Response of P = W A", filters.overall_response, _has_interference, per_run=True
    ),
    "bands": View("Output 1, band by band", filters.bands, _has_interference, per_run=True),
    "demixer-gain": View("Demixer gain by frequency", filters.demixer_gain),
    "room": View("Room and directivity", filters.floor_plan, _in_room, per_run=True),
    "mixture-scatter": View("Scatter of the mixtures", signals.mixture_scatter, per_run=True),
    "output-scatter": View("Scatter of the outputs", signals.output_scatter, per_run=True),
    "cost-surface": View("Cost surface", surfaces.cost_surface, surfaces.suits_cost_surface),
    "delay-surface": View("Delay surface", surfaces.delay_surface, surfaces.suits_delay_surface),
    "histogram": View("Output histograms", signals.histogram, per_run=True),
    "assignment": View(
        "Which output carries each source", convergence.assignment_figure, _has_interference, per_run=True
    ),
    "densities": View("Densities that the scores assume", signals.assumed_densities, signals.has_score),
    "squashing": View("Squashing functions", signals.squashing_functions, signals.has_score),
    "source-histogram": View("Source histograms", signals.source_histogram, has_truth),
    "residual-histogram": View("LP residual: histogram", partial(signals.residual_figure, 0), has_truth),
    "residual-waveform": View("LP residual: waveform", partial(signals.residual_figure, 1), has_truth),
    "autocorrelation": View("Autocorrelation", signals.autocorrelation, has_truth),
    "spectra": View("Spectra", signals.spectra),
    "activity": View("Who speaks when", activity.activity_figure, per_run=True),
    "directions": View(
        "Talkers' directions", directions.directions_figure, lambda run: run.separates, per_run=True
    ),
    "correlation-factors": View("Correlation factors", tables.correlation_factors, has_truth),
    "dry-sdr": View("SDR to dry source (dB)", tables.dry_sdr, has_truth),
    "recorders": View("Recorders' clocks", tables.recorders, lambda run: bool(run.scene.recorded_truth)),
    "convergence-times": View("Time to converge", tables.convergence_times, _has_interference),
    "results": View("Results table", tables.results, lambda run: run.scene.has_references),
}
# Data that is not sound has views of its own, and shares the few that speak of no talker or room.
_SHARED_WITH_DATA = ("cost", "mixture-scatter", "output-scatter", "histogram", "demixer")
_MOST_DRAWN = 32  # channels, in those


def _for_content(name: str, suits: Callable[[RunState], bool], run: RunState) -> bool:
    shared = name in _SHARED_WITH_DATA and (name == "cost" or run.scene.x.shape[1] <= _MOST_DRAWN)
    return (run.scene.is_sound or shared) and suits(run)


def _is_data(run: RunState) -> bool:
    return not run.scene.is_sound


VIEWS = {
    name: replace(each, suits=partial(_for_content, name, each.suits)) for name, each in VIEWS.items()
} | {
    "component-weights": View("Component's weights", components.weights, _is_data, per_run=True),
    "component-spectrum": View("Component's spectrum", components.spectrum, _is_data, per_run=True),
    "input-waveforms": View("Waveforms of the input", waveforms.inputs, per_run=True),
    "waveforms": View("Waveforms of the outputs", waveforms.outputs, per_run=True),
}


def view(name: str) -> View:
    if name not in VIEWS:
        raise unknown("view", name, VIEWS)
    return VIEWS[name]


def build_view(name: str, snapshot: Snapshot) -> Figure | Table:
    chosen = view(name)
    if not chosen.suits(snapshot.run):
        return Figure(chosen.title, message="This view does not apply to this run.")
    return chosen.build(snapshot)


def opening_views(snapshot: Snapshot) -> tuple[str, ...]:
    """The experiment's own views that suit the run, or else a curve and the taps."""
    run = snapshot.run
    own = tuple(name for name in snapshot.experiment.display.views if view(name).suits(run))
    if own:
        return own
    if not run.scene.is_sound:
        return ("component-weights", "component-spectrum")
    if run.scene.live:
        return ("activity", "demixer", "directions")
    if run.scene.recorded_truth:
        return ("results", "recorders")
    if run.settings.dereverberates and not run.online:
        first = "clarity" if view("clarity").suits(run) else "prediction-error"
        return (first, ("sir" if run.scene.truth else "activity") if run.separates else "spectra")
    if not run.scene.truth:
        return ("results" if run.scene.has_references else "overlap", "activity")
    if _in_room(run):
        return ("sir" if _has_interference(run) else "results", "room")
    return ("crosstalk" if run.now.overall().n_taps == 1 else "sir", "overall")
