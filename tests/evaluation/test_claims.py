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


def judged(*claims, **settings):
    snapshot = run_experiment(experiment(claims=[{"paper": "", **each} for each in claims], **settings))
    return snapshot.run, evaluate_claims(snapshot)


def test_a_curve_that_rises_and_falls_has_a_peak_and_a_relapse():
    remixed = [{"at": 24_000, "set": {"frozen": True, "mixing.values": [[1, -0.6], [-0.7, 1]]}}]
    sir = {"measure": "sir", "at_least": 0}
    run, (peak, relapse, none, ratio) = judged(
        {**sir, "over_time": "time-of-max"},
        {**sir, "over_time": "relapse", "threshold": 12},
        {**sir, "over_time": "relapse", "threshold": 140},
        {**sir, "over_time": "first/final"},
        edits=remixed,
    )
    line = curve_values(run, "sir").mean(axis=1)
    assert 0 < peak.value <= 1.5 and np.interp(peak.value, run.times, line) == line.max()
    assert relapse.value == pytest.approx(12 - line[-1]) and relapse.value > 5
    assert none.measured == "0 dB"  # what has never risen cannot relapse
    assert (ratio.value, ratio.unit) == (pytest.approx(line[0] / line[-1]), "×")
    assert 1.5 <= measure(run, "time-to-diverge")[0] < 1.55


def test_a_claim_misses_when_its_premise_does():
    true, false = ({"measure": "diverged", "at_most": most} for most in (0, -1))
    _, results = judged(true, false, {**true, "given": [1]}, {**true, "given": [2]}, {**true, "given": [4]})
    assert [each.outcome for each in results] == ["holds", "misses", "holds", "misses", "misses"]
    assert results[3].measured == "0, but its premise misses"
