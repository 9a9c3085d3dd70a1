"""Any experiment that validates survives saving, and runs to finite output or ends with a named cause."""

import math
import os

import numpy as np
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from bssworkbench.algorithms.registry import ALGORITHMS, method
from bssworkbench.api import checked, parse_experiment
from bssworkbench.base.errors import InputError
from bssworkbench.evaluation.measures import summary
from bssworkbench.experiment.files import experiment_text
from bssworkbench.experiment.run.group import run_experiment
from bssworkbench.experiment.schema import Experiment
from bssworkbench.figures.registry import VIEWS, build_view
from bssworkbench.mixing.kinds import default_mixing
from bssworkbench.mixing.sources import NOISES, TONES

EXAMPLES = int(os.environ.get("BSSWORKBENCH_EXAMPLES", 150))
# Larger values of these only make an example slow.
CAPS = {"passes": 2, "iterations": 6, "taps": 300, "l1": 100, "l2": 200, "lags": 200, "bases": 8}
CAPS |= {"blocks": 8, "offline_iterations": 2}


def values(declared):
    if declared.choices or declared.kind is bool:
        return st.sampled_from(declared.choices or (False, True))
    low, high = declared.low, min(declared.high, CAPS.get(declared.name, 20_000))
    if declared.kind is int:
        return st.integers(math.ceil(low), int(high))
    return st.floats(math.log(low), math.log(high)).map(math.exp) if low > 0 else st.floats(low, high)


@st.composite
def algorithms(draw):
    name = draw(st.sampled_from(list(ALGORITHMS)))
    declared = method(name).parameters.declarations()
    return {"name": name} | {
        d.name: draw(values(d)) for d in declared if d.name in CAPS or draw(st.booleans())
    }


@st.composite
def mixings(draw, n):
    kind = draw(st.sampled_from(["matrix", "delays", "fir", "room"])) if n > 1 else "room"
    table = default_mixing(kind, n).model_dump(mode="json", exclude_none=True)
    if kind == "matrix":
        row = st.lists(st.floats(-10, 10), min_size=n, max_size=n)
        table["values"] = draw(
            st.sampled_from(["identity", "random"]) | st.lists(row, min_size=n, max_size=n)
        )
    if kind == "room":
        table["rt60"] = draw(st.floats(0, 0.5))
        table["microphones"] = [[2.8 + 0.05 * k, 1.9, 1.2] for k in range(draw(st.integers(2, 4)))]
        table["close_distance"] = draw(st.just("off") | st.floats(0.05, 0.9))
        table["diffuse_noise_db"] = draw(st.just("off") | st.floats(-60, 20))
        walk = {
            "talker": st.integers(1, n),
            "path": st.lists(st.tuples(st.floats(0, 6), st.floats(0, 5)), max_size=3),
            "speed": st.floats(0.01, 3),
            "then": st.sampled_from(["turn-back", "stop", "go-round"]),
            "sway": st.floats(0, 0.3),
        }
        table["walks"] = draw(st.lists(st.fixed_dictionaries(walk), max_size=1))
        clock = {
            "microphones": st.just([2]),
            "start": st.floats(-0.2, 0.2),
            "drift": st.floats(-1_000, 1_000),
        }
        table["recorders"] = draw(st.lists(st.fixed_dictionaries(clock), max_size=1))
    return table


@st.composite
def experiments(draw):
    source = st.one_of(
        st.fixed_dictionaries(
            {"kind": st.just("voice"), "name": st.sampled_from(["french", "cards", "russian"])}
        ),
        st.fixed_dictionaries({"kind": st.just("signal"), "name": st.sampled_from([*NOISES, *TONES])}),
    )
    sources = draw(st.lists(source, min_size=1, max_size=3, unique_by=lambda each: each["name"]))
    table = {
        "title": draw(st.text(max_size=20)),
        "duration": draw(st.floats(0.1, 1.5)),
        "sample_rate": draw(st.sampled_from([1_000, 8_000, 16_000, 44_100])),
        "level": 10 ** draw(st.floats(-6, 6)),
        "seed": draw(st.integers(0, 99)),
        "shuffle": draw(st.booleans()),
        "noise": draw(st.booleans()),
        "outputs": draw(st.sampled_from(["raw", "first-microphone"])),
        "sources": [each | {"gain_db": draw(st.floats(-40, 20))} for each in sources],
        "mixing": draw(mixings(len(sources))),
        "algorithm": draw(algorithms()),
    }
    if draw(st.booleans()):
        change = draw(
            st.sampled_from([{"frozen": True}, {"noise": True}, {"mixing": draw(mixings(len(sources)))}])
        )
        table["edits"] = [{"at": draw(st.integers(0, 4_000)), "set": change}]
    try:
        spec = Experiment.parse(table)
        checked(spec)
    except InputError:
        assume(False)
    return spec


@settings(
    max_examples=EXAMPLES,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(experiments())
def test_whatever_validates_is_saved_whole_and_ends_well(spec):
    assert parse_experiment(experiment_text(spec)) == spec
    try:
        snapshot = run_experiment(spec)
    except InputError as cause:
        assert len(str(cause)) > 20
        return
    assert snapshot.done
    assert len(snapshot.run.outputs) == len(snapshot.run.scene.x)
    assert np.isfinite(snapshot.run.outputs).all()
    assert summary(snapshot.run).keys() >= (
        {"sdr"} if spec.has_recorders or len(spec.sources) == 1 else {"sir", "sdr"}
    )
    assert all(build_view(view, snapshot).title for view in VIEWS)
