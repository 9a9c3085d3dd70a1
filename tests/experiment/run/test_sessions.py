"""Whatever is done to a running preset, what it saves opens again and repeats the numbers that were shown.

This is the window's random driver without the window: one thread, so that a seed fixes every step.
"""

import os
import random
from contextlib import suppress

import numpy as np
import pytest

from bssworkbench.algorithms.registry import ALGORITHMS
from bssworkbench.api import load_experiment, parse_experiment
from bssworkbench.base.errors import InputError
from bssworkbench.evaluation.claims import evaluate_claims
from bssworkbench.experiment.edits import rewound
from bssworkbench.experiment.files import experiment_text
from bssworkbench.experiment.lessons.steps import step_experiment, with_set_up
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.experiment.run.group import RunGroup
from bssworkbench.experiment.run.transport import Transport
from bssworkbench.figures.registry import VIEWS, build_view
from bssworkbench.mixing.kinds import default_mixing

SESSIONS = int(os.environ.get("BSSWORKBENCH_SESSIONS", 40))
FIRST = int(os.environ.get("BSSWORKBENCH_FIRST_SESSION", 0))
SPARE_SOURCES = [{"kind": "signal", "name": name} for name in ("uniform", "sine", "laplacian")]


def table(settings):
    return settings.model_dump(mode="json", exclude_none=True)


def shortened(preset):
    """Half a second of sound and a few runs, with the scripted edits moved to suit."""
    spec = load_experiment(preset)
    spaced = "multiple-decorrelation" in experiment_text(spec)  # its measurements need the whole length
    duration = spec.duration if spaced else 0.5
    edits = [edit.changed(at=round(edit.at * duration / spec.duration)) for edit in spec.edits]
    sweep = spec.sweep.changed(seeds=min(2, spec.sweep.seeds))
    return spec.changed(duration=duration, edits=edits, sweep=sweep)


class Session:
    def __init__(self, seed):
        self.random = random.Random(seed)
        names = [name for name in preset_paths() if load_experiment(name).mixing]
        self.lesson = shortened(names[seed % len(names)])
        self.versions = [step_experiment(self.lesson, 0)]  # as the window opens it
        self.scripted = self.versions[0].edits
        self.transport = Transport()
        self.transport.install(RunGroup(self.versions[0]))

    @property
    def group(self):
        return self.transport.group

    def act(self):
        acts = {self.advance: 8, self.edit: 8, self.look_back: 2, self.select: 2, self.undo: 2, self.reset: 1}
        with suppress(InputError):  # a refusal, which must leave all as it was
            self.random.choices(list(acts), acts.values())[0]()
        assert self.group.experiment == self.versions[-1]

    def advance(self):
        self.transport.resume_here()
        lead = self.group.lead
        self.group.advance_to(lead.position + self.random.randint(1, 3_000 if lead.online else 2))

    def look_back(self):
        self.transport.look_at(self.random.randint(0, self.group.lead.position))

    def select(self):
        self.transport.select(self.random.randrange(len(self.group.runs)))

    def edit(self):
        changes = self._change(self.transport.snapshot().run.settings)
        spec, goes_on = self.transport.edit(changes, self.scripted)
        if not goes_on:
            self.transport.restart(RunGroup(spec), False)
        self.versions.append(spec)

    def undo(self):
        if len(self.versions) > 1:
            if not self.transport.adopt(self.versions[-2]):
                self.transport.restart(RunGroup(self.versions[-2]), False)
            self.versions.pop()

    def reset(self):
        spec = rewound(self.versions[-1], self.scripted)
        self.transport.restart(RunGroup(spec), False)
        self.versions.append(spec)

    def _change(self, settings):
        """One of those that the window's editors make."""
        choose, n = self.random.choice, len(settings.sources)
        sources = [table(source) for source in settings.sources]
        sources = sources[:-1] if n > 2 and choose([True, False]) else [*sources, SPARE_SOURCES[n % 3]]
        room = table(default_mixing("room", n))
        room["microphones"] = [[2.8 + 0.05 * k, 1.9, 1.2] for k in range(choose([n, n + 1]))]
        room["talkers"][0][1] += choose([0, 0.1, 0.5])
        room["walks"] = choose([[], [{"talker": 1, "path": [[1, 4]]}]])
        declared = choose(settings.algorithm.parameters.declarations() or [None])
        return choose(
            [
                {"algorithm.name": choose([name for name in ALGORITHMS if name != "auto"])},
                {"algorithm.name": choose(["natural-gradient", "feedback", "mdp", "online-iva"])},
                *[{f"algorithm.{declared.name}": self._value(declared)} if declared else {"noise": True}] * 3,
                {"mixing": table(default_mixing(choose(["matrix", "delays", "fir"]), n))},
                {"mixing": room | {"rt60": 0.0}},
                {"sources": sources, "mixing": table(settings.mixing.resized(min(8, len(sources))))},
                {"frozen": not settings.frozen},
                choose([{"noise": not settings.noise}, {"noise_db": -20}]),
                choose([{"seed": 5}, {"duration": 0.3}, {"sample_rate": 8_000}, {"outputs": "raw"}]),
            ]
        )

    def _value(self, declared):
        if declared.choices or declared.kind is bool:
            return self.random.choice(declared.choices or (False, True))
        value = (declared.default or 4) * self.random.choice([0.1, 0.5, 2, 30 if declared.live else 1])
        return declared.kind(min(max(value, declared.low), declared.high))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + SESSIONS))
def test_what_was_shown_is_what_is_saved(seed):
    session = Session(seed)
    for _ in range(25):
        session.act()
        snapshot = session.transport.snapshot()
        evaluate_claims(snapshot)
        build_view(session.random.choice(list(VIEWS)), snapshot)
        saved = (
            with_set_up(session.lesson, 0, session.versions[-1])
            if session.lesson.steps
            else session.versions[-1]
        )
        text = experiment_text(saved)
        assert parse_experiment(text) == saved and step_experiment(saved, 0) == session.versions[-1]
        assert experiment_text(parse_experiment(text)) == text
    session.transport.resume_here()
    for run, again in zip(session.group.runs, RunGroup(session.versions[-1]).runs, strict=True):
        again.advance_to(run.position)
        assert (again.position, again.settings) == (run.position, run.settings)
        np.testing.assert_array_equal(again.state().outputs, run.state().outputs)
