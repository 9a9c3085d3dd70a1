"""Testing a paper's claims on the runs of an experiment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bssworkbench.base.errors import InputError
from bssworkbench.base.numbers import shown
from bssworkbench.evaluation.measures import MEASURES, curve_values, lookup, measure
from bssworkbench.evaluation.table import Table
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run_config import RunConfig
from bssworkbench.experiment.schema import Claim, Experiment

ClaimOutcome = Literal["holds", "misses", "does not reproduce", "pending"]


@dataclass(frozen=True)
class ClaimResult:
    claim: Claim
    value: float
    unit: str
    outcome: ClaimOutcome  # "does not reproduce" is a miss that the preset itself declares and explains
    obstacle: str = ""  # why there is no value, in a few words
    unfounded: bool = False  # its number is within bounds, but a claim that it takes as given misses

    @property
    def measured(self) -> str:
        if np.isnan(self.value):
            return self.obstacle or "–"
        if np.isinf(self.value):
            number = "never" if _is_timed(self.claim) and self.unit != "×" else "∞"
        else:
            number = self._with_unit(self.value)
        return f"{number}, but its premise misses" if self.unfounded else number

    @property
    def bound(self) -> str:
        low, high = self.claim.at_least, self.claim.at_most
        if low is not None and high is not None:
            return self._with_unit(low) if low == high else f"{shown(low)} to {self._with_unit(high)}"
        return f"≥ {self._with_unit(low)}" if low is not None else f"≤ {self._with_unit(high or 0)}"

    def _with_unit(self, value: float) -> str:
        return shown(value) + (self.unit if self.unit in ("", "×", "%") else f" {self.unit}")


def check_claims(experiment: Experiment) -> None:
    """Raise InputError unless each claim names a measure that can be reduced as it asks."""
    for number, claim in enumerate(experiment.claims, 1):
        if any(premise >= number for premise in claim.given):
            raise InputError(f"claims.{number}.given: should name earlier claims, by their positions from 1")
        over_time = claim.over_time != "final" or claim.after is not None or claim.before is not None
        if not lookup(claim.measure).curve and over_time:
            raise InputError(
                f"claims: {claim.measure} is not a curve, so it takes no over_time, after or before"
            )


def evaluate_claims(snapshot: Snapshot) -> list[ClaimResult]:
    """Until the runs end every claim is pending, with its value so far where that is cheap."""
    results: list[ClaimResult] = []
    for claim in snapshot.experiment.claims:
        result = evaluate_claim(claim, snapshot)
        if result.outcome == "holds" and any(results[k - 1].outcome != "holds" for k in claim.given):
            result = replace(result, outcome=_miss(claim), unfounded=True)
        results.append(result)
    return results


def claims_table(results: Sequence[ClaimResult]) -> Table:
    rows = tuple(
        (each.claim.paper, each.claim.what, each.bound, each.measured, each.outcome) for each in results
    )
    return Table("", ("The paper says", "Measure", "Bound", "We get", "Outcome"), rows)


def reads(claim: Claim, config: RunConfig) -> bool:
    """Whether the claim's number depends on this run."""
    return not claim.runs or _is_among(config, (*claim.runs, *claim.ratio_to, *claim.minus))


def evaluate_claim(claim: Claim, snapshot: Snapshot) -> ClaimResult:
    """By its own number alone, whatever it takes as given."""

    def over(labels: tuple[str, ...]) -> float:
        return _over_runs(claim, [_of_run(claim, run) for run in _chosen(snapshot, labels)])

    value = np.float64(np.nan)
    if snapshot.done or (lookup(claim.measure).curve and snapshot.run.position):
        with np.errstate(all="ignore"):
            value = np.float64(over(claim.runs))
            value = value / over(claim.ratio_to) if claim.ratio_to else value
            value = value - over(claim.minus) if claim.minus else value
    low = -np.inf if claim.at_least is None else claim.at_least
    high = np.inf if claim.at_most is None else claim.at_most
    outcome: ClaimOutcome = "holds" if low <= value <= high else _miss(claim)
    runs, obstacle = _chosen(snapshot, claim.runs), ""
    if snapshot.done and np.isnan(value):
        obstacle = next(filter(None, (_obstacle(claim, run) for run in runs)), "")
    outcome = outcome if snapshot.done else "pending"
    return ClaimResult(claim, float(value), _unit(claim, runs[0]), outcome, obstacle)


def _miss(claim: Claim) -> ClaimOutcome:
    return "does not reproduce" if claim.does_not_reproduce else "misses"


def _obstacle(claim: Claim, run: RunState) -> str:
    values = measure(run, claim.measure)
    if claim.measure not in MEASURES and claim.measure not in run.now.tracks:
        return "no such curve"
    if np.isnan(values).all():
        return "not known here"
    if claim.source and claim.source > len(values):
        return f"no source {claim.source}" if len(values) > 1 else "not by source"
    return "past the end" if (claim.after or 0) > run.times[-1] else ""


def _chosen(snapshot: Snapshot, labels: tuple[str, ...]) -> list[RunState]:
    return [run for run in snapshot.runs if not labels or _is_among(run.config, labels)]


def _is_among(config: RunConfig, labels: tuple[str, ...]) -> bool:
    return config.variant in labels or config.group in labels


def _is_timed(claim: Claim) -> bool:
    return claim.over_time.startswith("time") or claim.measure in ("length", "time-to-diverge")


def _unit(claim: Claim, run: RunState) -> str:
    if claim.unit is not None:
        return claim.unit
    if claim.ratio_to or claim.over_runs == "max/min" or claim.over_time == "first/final":
        return "×"
    if claim.over_runs.startswith("share"):
        return "%"
    return run.time_unit if _is_timed(claim) else lookup(claim.measure).unit


def _of_run(claim: Claim, run: RunState) -> float:
    if lookup(claim.measure).curve:
        values, times = curve_values(run, claim.measure), run.times
    else:
        values, times = measure(run, claim.measure)[None], run.times[-1:]
    if claim.source:
        values = values[:, claim.source - 1 : claim.source]
    after, before = claim.after or 0, np.inf if claim.before is None else claim.before
    within = (times >= after) & (times <= before)
    if not values[within].size:
        return np.nan
    line, times = getattr(np, claim.over_sources)(values[within], axis=1), times[within]
    if claim.over_time in ("final", "first"):
        return line[-1 if claim.over_time == "final" else 0]
    if claim.over_time in ("mean", "median", "min", "max"):
        return getattr(np, claim.over_time)(line)
    if claim.over_time == "first/final":
        return line[0] / line[-1]
    if claim.over_time == "time-of-max":
        return np.nan if np.isnan(line).any() else times[line.argmax()]
    assert claim.threshold is not None
    if claim.over_time == "relapse":  # how far it falls back below the threshold, once it has passed it
        passed = np.logical_or.accumulate(line > claim.threshold)
        return np.max(passed * (claim.threshold - line), initial=0)
    margin = (line - claim.threshold) * (1 if claim.over_time == "time-above" else -1)
    if not (margin > 0).any():
        return np.inf
    first = int(np.argmax(margin > 0))
    # The crossing lies between two recorded points.
    return np.interp(0, margin[first - 1 : first + 1], times[first - 1 : first + 1]) if first else times[0]


def _over_runs(claim: Claim, values: Sequence[float]) -> float:
    array = np.array(values, dtype=float)
    if claim.over_runs == "max/min":
        return array.max() / array.min()
    if claim.over_runs.startswith("share"):
        assert claim.threshold is not None
        return 100 * np.mean(
            array < claim.threshold if claim.over_runs == "share-below" else array > claim.threshold
        )
    return getattr(np, claim.over_runs)(array)
