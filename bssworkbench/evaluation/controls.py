"""Controls: changes to an experiment under which a claim must miss, which shows that it can."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.base.errors import InputError, unknown
from bssworkbench.evaluation.claims import ClaimResult, evaluate_claim, reads
from bssworkbench.experiment.edits import with_overrides
from bssworkbench.experiment.run.group import Snapshot, finish
from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run_config import RunConfig, run_configs
from bssworkbench.experiment.schema import Claim, Experiment, Variant


@dataclass(frozen=True)
class ControlResult:
    result: ClaimResult  # of the claim, on the control's runs
    # Only "misses" vouches for the claim: any claim misses on a broken run, or without a number.
    outcome: Literal["misses", "holds", "diverged", "not measured"]

    @property
    def summary(self) -> str:
        return f"{self.result.claim.control}: {self.result.measured}, {self.outcome}"


def check_controls(experiment: Experiment) -> None:
    """Raise InputError unless each claim's control is declared, once."""
    labels = [control.label for control in experiment.claim_controls]
    if len(set(labels)) < len(labels):
        raise InputError("claim_controls: two have the same label")
    for claim in experiment.claims:
        if claim.control and claim.control not in labels:
            raise unknown("claim control", claim.control, labels)


def evaluate_controls(snapshot: Snapshot) -> list[ControlResult | None]:
    """For each claim of a finished experiment; None if it has no control.

    Only the runs that a control's claims read are made, and none that has been made already.
    """
    experiment = snapshot.experiment
    made = {_settings_of(run.config): run for run in snapshot.runs}
    found: dict[Claim, ControlResult] = {}
    for control in experiment.claim_controls:
        claims = [claim for claim in experiment.claims if claim.control == control.label]
        if not claims:
            continue
        configs = _configs(experiment, control, claims)
        new = {key: config for config in configs if (key := _settings_of(config)) not in made}
        made |= zip(new, parallel_map(lambda config: finish(Run(config)), new.values()), strict=True)
        runs = [replace(made[_settings_of(config)], config=config) for config in configs]
        found |= {claim: _judged(claim, experiment, runs) for claim in claims}
    return [found.get(claim) for claim in experiment.claims]


def _configs(experiment: Experiment, control: Variant, claims: list[Claim]) -> list[RunConfig]:
    """The runs that the claims read, with the control's changes, which the other runs need not suit."""

    def needed(configs: list[RunConfig]) -> list[RunConfig]:
        return [config for config in configs if any(reads(claim, config) for claim in claims)]

    variants = {config.variant for config in needed(run_configs(experiment))}
    fewer = experiment.changed(runs=[run for run in experiment.runs if run.label in variants])
    try:
        configs = run_configs(with_overrides(fewer, control.set))
        labels = {label for config in configs for label in (config.variant, config.group)}
        for claim in claims:
            if lost := sorted({*claim.runs, *claim.ratio_to, *claim.minus} - labels):
                raise InputError(f"it leaves no run '{lost[0]}'")
    except InputError as error:
        raise InputError(f"claim control '{control.label}': {error}") from None
    return needed(configs)


def _settings_of(config: RunConfig) -> str:
    return config.experiment.model_dump_json()


def _judged(claim: Claim, experiment: Experiment, runs: list[RunState]) -> ControlResult:
    own = tuple(run for run in runs if reads(claim, run.config))
    result = evaluate_claim(claim, Snapshot(experiment, own))
    if any(run.status == "diverged" for run in own):
        return ControlResult(result, "diverged")
    if np.isnan(result.value):
        return ControlResult(result, "not measured")
    return ControlResult(result, "holds" if result.outcome == "holds" else "misses")
