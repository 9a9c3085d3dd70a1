import numpy as np
import pytest

from bssworkbench.evaluation.claims import evaluate_claims
from bssworkbench.evaluation.measures import curve_values, measure
from bssworkbench.experiment.run.group import run_experiment
from tests.experiment.examples import experiment


def test_claims_reduce_runs_as_stated():
    runs = [{"label": "slow", "set": {"step_size": 1e-4}}, {"label": "fast", "set": {"step_size": 4e-4}}]
    timed = {"measure": "sir", "over_time": "time-above", "threshold": 12}
    claims = [
        {"measure": "sir", "source": 2, "runs": ["fast"], "minus": ["slow"], "at_least": -100},
        {**timed, "runs": ["slow"], "at_most": 0},
        {**timed, "threshold": 140, "at_most": 1, "does_not_reproduce": "too much to ask"},
        {"measure": "diverged", "over_runs": "share-below", "threshold": 0.5, "at_least": 100},
    ]
    spec = experiment(
        parameters={"start": "identity"}, runs=runs, claims=[{"paper": "x", **c} for c in claims]
    )
    snapshot = run_experiment(spec)
    slow, fast = snapshot.runs
    difference, time, never, share = evaluate_claims(snapshot)
    assert difference.value == pytest.approx(measure(fast, "sir")[1] - measure(slow, "sir")[1])
    assert np.interp(time.value, slow.times, curve_values(slow, "sir").mean(axis=1)) == pytest.approx(12)
    assert (difference.outcome, time.outcome, never.outcome) == ("holds", "misses", "does not reproduce")
    assert (never.measured, share.measured, share.bound) == ("never", "100%", "≥ 100%")


@pytest.mark.parametrize(
    ("claim", "said"),
    [
        ({"measure": "weight: w21x"}, "no such curve"),
        ({"measure": "overlap"}, "not known here"),
        ({"measure": "sir", "source": 3}, "no source 3"),
        ({"measure": "crosstalk", "source": 2}, "not by source"),
        ({"measure": "sir", "after": 100}, "past the end"),
    ],
)
def test_a_claim_that_cannot_be_measured_misses_and_says_why(claim, said):
    (result,) = evaluate_claims(run_experiment(experiment(claims=[{"paper": "", "at_least": 0, **claim}])))
    assert (result.outcome, result.measured) == ("misses", said)
