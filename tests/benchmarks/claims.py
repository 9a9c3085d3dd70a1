"""Do the papers' claims mean anything? python -m tests.benchmarks.claims [PRESET...]

Rounding: no claim or control may change its outcome when the sources' level changes by parts in a million,
which stands in for another processor's arithmetic. Idleness: no claim about learning may hold when the step
size is the smallest allowed, or 0.000001. It exits with 1 if one does.
"""

import sys

from bssworkbench.api import load_experiment
from bssworkbench.evaluation.claims import evaluate_claims
from bssworkbench.evaluation.controls import evaluate_controls
from bssworkbench.evaluation.reproduce import paper_presets
from bssworkbench.experiment.edits import with_overrides
from bssworkbench.experiment.run.group import run_experiment

NUDGES = (0, 1e-6, -2e-6, 3e-6)
NOT_LEARNT = {"laplacian-lead", "residual-kurtosis-ratio", "prediction-gain", "delay-error"}


def faults(experiment):
    trials = []
    for nudge in NUDGES:
        snapshot = run_experiment(experiment.changed(level=experiment.level * (1 + nudge)))
        trials.append(zip(evaluate_claims(snapshot), evaluate_controls(snapshot), strict=True))
    for claim, *outcomes in zip(experiment.claims, *trials, strict=True):
        if len({(result.outcome, control.outcome) for result, control in outcomes}) > 1:
            seen = [f"{result.measured} ({control.summary})" for result, control in outcomes]
            yield f"rounding decides '{claim.paper}': {seen}"
    least = max(1e-6, experiment.algorithm.parameters.declared_as("step_size").low)
    for result in evaluate_claims(run_experiment(with_overrides(experiment, {"step_size": least}))):
        if result.outcome == "holds" and result.claim.measure not in NOT_LEARNT:
            yield f"'{result.claim.paper}' holds without learning: {result.measured}"


if __name__ == "__main__":
    names = sys.argv[1:] or paper_presets()
    found = [f"{name}: {fault}" for name in names for fault in faults(load_experiment(name))]
    print("\n".join(found) or f"No faults in {len(names)} presets.")
    sys.exit(bool(found))
