"""`bssworkbench reproduce` runs the papers' own controls, in CI, and fails unless every one misses."""

import pytest

from bssworkbench.api import checked, load_experiment
from bssworkbench.base.errors import InputError
from bssworkbench.evaluation import controls
from bssworkbench.evaluation.claims import evaluate_claims
from bssworkbench.evaluation.controls import evaluate_controls
from bssworkbench.experiment.run.group import run_experiment
from tests.experiment.examples import experiment
from tests.experiment.test_files import SAVED

SEPARATES = {"paper": "", "measure": "sir", "at_least": 15, "control": "c"}
UNGUARDED = {"start": "identity", "limit_gain": False}


def controlled(changes, claim=SEPARATES, **rest):
    return experiment(
        parameters=UNGUARDED, claims=[claim], claim_controls=[{"label": "c", "set": changes}], **rest
    )


@pytest.mark.parametrize(
    ("changes", "outcome"),
    [
        ({"step_size": 1e-8}, "misses"),
        ({"seed": 1}, "holds"),
        ({"step_size": 1, "score": "extended", "alpha": 1000}, "diverged"),
        ({"passes": 0.1}, "not measured"),
    ],
)
def test_only_a_sound_run_with_a_number_counts_as_a_miss(changes, outcome):
    snapshot = run_experiment(controlled(changes, {**SEPARATES, "after": 1}))
    assert evaluate_claims(snapshot)[0].outcome == "holds"
    assert evaluate_controls(snapshot)[0].outcome == outcome


def test_a_control_overrides_each_run_and_makes_only_those_that_are_new_and_needed(monkeypatch):
    runs = [
        {"label": "fast", "set": {"step_size": 4e-4}},
        {"label": "slow", "set": {"step_size": 1e-6}},
        {"label": "batch", "set": {"algorithm": "jade"}},
    ]
    claim = {**SEPARATES, "runs": ["fast"], "minus": ["slow"], "at_least": 3}
    made, finish = [], controls.finish
    monkeypatch.setattr(controls, "finish", lambda run: made.append(run) or finish(run))
    for step, new_runs in ((1e-6, 0), (2e-4, 1)):
        (control,) = evaluate_controls(run_experiment(controlled({"step_size": step}, claim, runs=runs)))
        assert (control.summary, len(made)) == ("c: 0 dB, misses", new_runs)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"claim_controls": []}, "unknown claim control 'c'"),
        ({"claim_controls": [{"label": "c"}] * 2}, "two have the same label"),
        ({"claim_controls": [{"label": "c", "set": {"stepsize": 1}}]}, "claim control 'c': .*stepsize"),
        ({"claims": [{**SEPARATES, "given": [1]}]}, "claims.1.given: should name earlier claims"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        evaluate_controls(run_experiment(checked(controlled({}).changed(**changes))))


def test_saved_claims_and_controls_open_and_give_their_numbers():
    snapshot = run_experiment(load_experiment(SAVED / "format-2-controls.toml"))
    assert [each.outcome for each in evaluate_claims(snapshot)] == ["holds", "holds"]
    assert [each and each.outcome for each in evaluate_controls(snapshot)] == ["misses", None]


def test_claims_saved_in_format_1_keep_the_numbers_of_their_release():
    snapshot = run_experiment(load_experiment(SAVED / "format-1-claims.toml"))
    measured = [each.measured for each in evaluate_claims(snapshot)]
    assert measured == ["10.5 samples", "20.2 samples", "-0.372", "-0.807", "5.9 s", "7.93 dB", "31.7 dB"]
    assert evaluate_controls(snapshot) == [None] * 7
