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
    cross_covariance,
    directions,
    filters,
    geometry,
    pictures,
    signals,
    spread,
    surfaces,
    tables,
    waveforms,
)
from bssworkbench.figures.glossary import measure_meaning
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
    "spread": View("SIR of each run", spread.spread_figure, _has_interference),
    "overall": View("Overall P = W A", filters.overall_taps, has_truth, per_run=True),
    "demixer": View("Demixer W", filters.demixer_taps, per_run=True),
    "mixing": View("Mixing A", filters.mixing_taps, has_truth, per_run=True),
    "overall-response": View(
        "Response of P = W A", filters.overall_response, _has_interference, per_run=True
    ),
    "bands": View("Output 1, band by band", filters.bands, _has_interference, per_run=True),
    "demixer-gain": View("Demixer gain by frequency", filters.demixer_gain),
    "room": View("Room and directivity", filters.floor_plan, _in_room, per_run=True),
    "mixture-scatter": View("Scatter of the mixtures", geometry.mixture_scatter, per_run=True),
    "contrast": View("Contrast against angle", geometry.contrast, geometry.is_two_by_two, per_run=True),
    "mixing-arrows": View(
        "Mixing A as arrows", geometry.mixing_arrows, geometry.has_mixing_matrix, per_run=True
    ),
    "output-scatter": View("Scatter of the outputs", signals.output_scatter, per_run=True),
    "cost-surface": View("Cost surface", surfaces.cost_surface, geometry.is_two_by_two),
    "delay-surface": View("Delay surface", surfaces.delay_surface, surfaces.suits_delay_surface),
    "cross-covariance": View(
        "Cross-covariance", cross_covariance.cross_covariance_figure, cross_covariance.suits
    ),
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
_SHARED_WITH_PICTURES = (
    "sir", "crosstalk", "assignment", "overall", "mixing", "mixing-arrows", "contrast", "cost-surface",
    "source-histogram", "densities",
)  # fmt: skip
_MOST_DRAWN = 32  # channels, in those


def _for_content(name: str, suits: Callable[[RunState], bool], run: RunState) -> bool:
    shared = name in _SHARED_WITH_DATA and (name == "cost" or run.scene.x.shape[1] <= _MOST_DRAWN)
    shared |= name in _SHARED_WITH_PICTURES and run.scene.pictures is not None
    return (run.scene.is_sound or shared) and suits(run)


def _has_waves(run: RunState) -> bool:
    return not run.scene.pictures


def _is_data(run: RunState) -> bool:
    return not (run.scene.is_sound or run.scene.pictures)


VIEWS = {
    name: replace(each, suits=partial(_for_content, name, each.suits)) for name, each in VIEWS.items()
} | {
    "component-weights": View("Component's weights", components.weights, _is_data, per_run=True),
    "component-spectrum": View("Component's spectrum", components.spectrum, _is_data, per_run=True),
    "input-waveforms": View("Waveforms of the input", waveforms.inputs, _has_waves, per_run=True),
    "waveforms": View("Waveforms of the outputs", waveforms.outputs, _has_waves, per_run=True),
    "pictures": View(
        "Pictures", pictures.pictures_figure, lambda run: bool(run.scene.pictures), per_run=True
    ),
}

# The window's list of views: each group, and a line on each of its views.
GROUPS = {
    "How well it separates": {
        "sir": "Each source's power over the others', as the run goes",
        "spread": "Where each run or seed ends, which tells skill from luck",
        "crosstalk": "How far P = W A is from one entry to a row",
        "attenuation": "The wanted path's largest tap over the others'",
        "fidelity": "Whether an output sounds as its microphone does",
        "overlap": "How alike the outputs' spectrograms are",
        "clarity": "Direct sound over late echoes",
        "prediction-error": "What is left when the echoes are removed",
        "assignment": "Shows when sources swap outputs",
        "bands": "Which source wins at each frequency",
    },
    "Geometry": {
        "mixture-scatter": "Each source lies along one arm of the cloud",
        "contrast": "It peaks where an axis lies along a source",
        "mixing-arrows": "Each column of A is one source's direction",
        "output-scatter": "Independent outputs lie along the axes",
        "cost-surface": "The hills that a 2 × 2 matrix climbs",
        "delay-surface": "The true peak among the false ones",
        "cross-covariance": "Its peaks should lie at the true delays",
        "room": "Talkers, microphones and where each output listens",
        "directions": "Where the demixer takes each talker to be",
    },
    "Matrices and filters": {
        "overall": "From sources to outputs; one entry to a row is the aim",
        "demixer": "From microphones to outputs",
        "mixing": "From sources to microphones",
        "overall-response": "Wanted and leaked sound at each frequency",
        "demixer-gain": "Where the demixer amplifies noise",
        "peak-gain": "The demixer's largest gain, as the run goes",
        "noise-gain": "Its mean gain for noise, as the run goes",
    },
    "Inside the algorithm": {
        "cost": "What the algorithm itself minimises",
        "delays": "The cross paths' delays, as they adapt",
        "weights": "The cross paths' weights, as they adapt",
        "feedback-error": "Their distance from the exact solution",
        "densities": "The sources as each score function takes them",
        "squashing": "The integrals of those densities",
    },
    "Signals": {
        "pictures": "The sources, the mixtures and the outputs",
        "component-weights": "How much of it is in each channel",
        "component-spectrum": "Its power at each frequency",
        "input-waveforms": "What the microphones or channels hold",
        "waveforms": "The present demixer, applied to the whole signal",
        "activity": "The turns of each output",
        "spectra": "Before and after; whitening flattens them",
        "autocorrelation": "Whitening narrows its peak",
        "histogram": "Separated speech is more peaked than a Gaussian",
        "source-histogram": "The true sources beside the assumed densities",
        "residual-histogram": "Speech is more peaked after linear prediction",
        "residual-waveform": "Speech before and after linear prediction",
    },
    "Tables": {
        "results": "The measures of each source or run",
        "dry-sdr": "With the room's echoes counted as distortion",
        "correlation-factors": "How much each run whitens the speech",
        "convergence-times": "Updates and computing time",
        "recorders": "True and corrected starts and drifts",
    },
}
LINES = {name: line for group in GROUPS.values() for name, line in group.items()}
_IN_FULL = {
    "contrast": "For the output that cancels this angle, 1 − E|u| / E|Gaussian| at unit variance. It is "
    "furthest from 0 where one source is cancelled, since a mixture is nearer to Gaussian than its parts.",
    "cost-surface": "How likely the mixtures are, for Laplacian sources and these rows of W, relative to "
    "the best. The brightest points separate.",
    "delay-surface": "The outputs' entropy with the right weights and these delays, ranked among all the "
    "delays shown. Only the brightest peak separates.",
}
_SQUARES = "A square's area is its entry's size, and a hollow one is negative."


def view(name: str) -> View:
    if name not in VIEWS:
        raise unknown("view", name, VIEWS)
    return VIEWS[name]


def build_view(name: str, snapshot: Snapshot) -> Figure | Table:
    chosen = view(name)
    if not chosen.suits(snapshot.run):
        return Figure(chosen.title, message="This view does not apply to this run.")
    content = chosen.build(snapshot)
    if isinstance(content, Table):
        return content
    meaning = measure_meaning(name) or _IN_FULL.get(name) or (f"{LINES[name]}." if name in LINES else "")
    is_hinton = any(series.style == "squares" for series in content.series)
    return replace(content, meaning=f"{meaning} {_SQUARES}" if is_hinton else meaning)


def opening_views(snapshot: Snapshot) -> tuple[str, ...]:
    """The experiment's own views that suit the run, or else a curve and the taps."""
    run = snapshot.run
    own = tuple(name for name in snapshot.experiment.display.views if view(name).suits(run))
    if own:
        return own
    if run.scene.pictures:
        return ("sir", "overall") if run.scene.truth else ("mixture-scatter", "output-scatter")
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


def shown_views(snapshot: Snapshot) -> tuple[str, ...]:
    """What is published of a run. The window shows data and pictures below its views, so they are added."""
    scene = snapshot.run.scene
    signals = () if scene.is_sound else ("pictures",) if scene.pictures else ("waveforms",)
    return tuple(dict.fromkeys(signals + opening_views(snapshot)))
