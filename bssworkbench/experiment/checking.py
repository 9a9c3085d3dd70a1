"""The checks on an experiment that reach beyond its own fields."""

from bssworkbench.base.errors import InputError, unknown
from bssworkbench.experiment.figures.registry import view
from bssworkbench.experiment.measures import check_measure
from bssworkbench.experiment.plan import LIVE_KEYS, is_live, plans
from bssworkbench.experiment.spec import Experiment


def check(experiment: Experiment) -> None:
    """Raise InputError unless every run, edit, view and claim makes sense. Reads no audio."""
    runs = plans(experiment)
    labels = list(dict.fromkeys(label for run in runs for label in (run.variant, run.group) if label))
    for name in experiment.display.views:
        view(name)
    for claim in experiment.claims:
        check_measure(claim.measure)
    named = [label for claim in experiment.claims for label in (*claim.runs, *claim.ratio_to, *claim.minus)]
    for label in named + [edit.only for edit in experiment.edits if edit.only]:
        if label not in labels:
            raise unknown("run", label, labels)
    for run in {run.variant: run for run in runs}.values():
        settings = run.experiment.changed(edits=())
        for edit in run.experiment.edits:
            try:
                if not is_live(edit.set):
                    raise InputError(f"only {', '.join(LIVE_KEYS)} can change mid-run")
                settings = settings.with_changes(edit.set)
            except InputError as error:
                raise InputError(f"edit at {edit.at}: {error}") from None
