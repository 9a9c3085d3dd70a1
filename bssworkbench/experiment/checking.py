"""The checks on an experiment that reach beyond its own fields."""

from bssworkbench.base.errors import InputError, unknown
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.experiment.editing import stale_edits
from bssworkbench.experiment.figures.registry import view
from bssworkbench.experiment.measures import check_measure
from bssworkbench.experiment.plan import plans
from bssworkbench.experiment.spec import Experiment


def check(experiment: Experiment) -> None:
    """Raise InputError unless every run, edit, view and claim makes sense. Reads no audio."""
    runs = plans(experiment)
    labels = list(dict.fromkeys(label for run in runs for label in (run.variant, run.group) if label))
    for name in experiment.display.views:
        view(name)
    for claim in experiment.claims:
        check_measure(claim.measure)
        if claim.source and claim.source > max(len(run.experiment.sources) or MAX_SOURCES for run in runs):
            raise InputError(f"claims: there is no source {claim.source}")
    named = [label for claim in experiment.claims for label in (*claim.runs, *claim.ratio_to, *claim.minus)]
    for label in named + [edit.only for edit in experiment.edits if edit.only]:
        if label not in labels:
            raise unknown("run", label, labels)
    for index, reason in stale_edits(experiment).items() if experiment.edits else ():
        raise InputError(f"edit at {experiment.edits[index].at}: {reason}")
