import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tomli_w

from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings
from bssworkbench.mixing.filters import DelayMixing, FirMixing
from bssworkbench.mixing.kinds import Mixing, default_mixing
from bssworkbench.mixing.matrix import MatrixMixing
from bssworkbench.mixing.sources import Source

KINDS = ("matrix", "delays", "fir", "room")
S = np.random.default_rng(0).normal(size=(400, 8))


class Holder(Settings):
    mixing: Mixing | None = None
    sources: tuple[Source, ...] = ()


def late(signal, delay):
    return np.r_[np.zeros(delay), signal[: len(signal) - delay]]


@pytest.mark.parametrize("kind", KINDS)
def test_every_size_builds_and_survives_saving(kind):
    mixing = default_mixing(kind, 2)
    for n in (3, 8, 5, 2):
        mixing = mixing.resized(n)
        channel = mixing.build(n, 8000, 0)
        x = channel.apply(S[:, :n])
        assert x.shape[1] >= n
        np.testing.assert_allclose(channel.images(S[:, :n], 1).sum(axis=1), x[:, 1], atol=1e-9)
        text = tomli_w.dumps(Holder(mixing=mixing).model_dump(mode="json", exclude_none=True))
        assert {Holder.parse(tomllib.loads(text)).mixing} == {mixing}


def test_resizing_keeps_what_was_typed_unless_that_is_singular():
    typed = MatrixMixing(values=((1, 0.6), (0.7, 1)))
    assert typed.resized(5).resized(2) == typed
    assert FirMixing().resized(4).resized(2).paths() == FirMixing().paths()
    reversal = np.eye(3)[::-1].tolist()
    for mixing in (
        MatrixMixing(values=reversal),
        DelayMixing(gains=reversal, delays=np.zeros((3, 3)).tolist()),
    ):
        assert mixing.resized(2).n_sources == 2


def test_random_matrices_follow_the_seed_and_may_be_ill_conditioned():
    drawn = np.array([MatrixMixing().matrix(2, seed) for seed in range(200)])
    np.testing.assert_array_equal(drawn[7], np.random.default_rng(7).random((2, 2)))
    assert 300 < np.linalg.cond(drawn).max() <= 1e4


def test_drift_reaches_the_reports_final_matrix():
    start = np.array(
        [
            [0.3046, 0.3028, 0.3784, 0.4966],
            [0.1897, 0.5417, 0.8600, 0.8998],
            [0.1934, 0.1509, 0.8537, 0.8216],
            [0.6822, 0.6979, 0.5936, 0.6449],
        ]
    )
    channel = MatrixMixing(values=start.tolist(), drift=[[-0.08, 0, 0, 0]] * 4).build(4, 16_000, 0)
    end = channel.filters_at(129_980).taps[..., 0]
    np.testing.assert_allclose(end, np.c_[[0, 0, 0, 0.0323], start[:, 1:]], atol=1e-12)
    s = np.random.default_rng(0).normal(size=(130_000, 4))
    np.testing.assert_allclose(channel.apply(s)[[0, 129_980]], [start @ s[0], end @ s[129_980]])


def test_the_floor_does_not_lift_an_entry_that_starts_below_it():
    channel = MatrixMixing(values=((1, -0.5), (0, 1)), drift=((-2, -1), (1, 0))).build(2, 1000, 0)
    np.testing.assert_allclose(channel.filters_at(1000).taps[..., 0], [[0, -1.5], [1, 1]])


def test_delays_and_set_one_are_the_reports_equations():
    a, b = S[:, 0], S[:, 1]
    x = DelayMixing().build(2, 16_000, 0).apply(S[:, :2])
    np.testing.assert_allclose(x.T, [a + 0.4 * late(b, 10), b + 0.8 * late(a, 20)], atol=1e-12)
    x = FirMixing(filters="set-1").build(2, 16_000, 0).apply(S[:, :2])
    direct = a - 0.4 * late(a, 25) + 0.2 * late(a, 45)
    cross = 0.4 * late(b, 20) - 0.2 * late(b, 28) + 0.1 * late(b, 36)
    np.testing.assert_allclose(x[:, 0], direct + cross, atol=1e-12)


def tap(microphone, source, lags=(0,), gains=(1,)):
    return {"microphone": microphone, "source": source, "lags": lags, "gains": gains}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "kind is required"),
        ({"kind": "rom"}, "did you mean 'room'"),
        ({"kind": "matrix", "value": "random"}, "did you mean 'values'"),
        ({"kind": "matrix", "values": [[1, 2], [2, 4]]}, "is singular"),
        ({"kind": "matrix", "values": [[1, 1], [1, 1.00001]]}, "nearly singular"),
        ({"kind": "matrix", "values": [[1, 0], [1, 0]]}, "source 2 reaches no microphone"),
        ({"kind": "matrix", "values": [[1e-9, 0], [0, 1e-9]]}, "silent"),
        ({"kind": "matrix", "values": [[1, 0], [1]]}, "not square"),
        ({"kind": "matrix", "values": np.eye(9).tolist()}, "2 to 8 rows"),
        ({"kind": "matrix", "values": [[1, float("nan")], [0, 1]]}, "values.1.2"),
        ({"kind": "matrix", "values": np.eye(2).tolist(), "drift": np.eye(3).tolist()}, "drift has 3 rows"),
        ({"kind": "delays", "delays": [[0, -3], [1, 0]]}, "delays.1.2: a delay cannot be negative"),
        ({"kind": "delays", "delays": [[0, 10**9], [1, 0]]}, "less than 65536"),
        ({"kind": "delays", "gains": [[1, 1], [1, 1]], "delays": [[0, 2], [5, 7]]}, "singular"),
        ({"kind": "fir", "filters": [tap(1, 1, gains=[0]), tap(2, 2, gains=[0])]}, "all zero"),
        ({"kind": "fir", "filters": [tap(1, 1), tap(1, 2)]}, "microphone 2 hears nothing"),
        ({"kind": "fir", "filters": [tap(1, 1), tap(1, 1), tap(2, 2)]}, "two filters join"),
        ({"kind": "fir", "filters": [tap(1, 1, lags=[0, 1]), tap(2, 2)]}, "2 lags but 1 gains"),
        ({"kind": "room", "talkers": [[7, 1, 1], [2, 2, 1]]}, "talker 1, at .* is outside"),
        ({"kind": "room", "talkers": [[1, 1, 1], [2.95, 1.9, 1.2]]}, "talker 2 is on microphone 1"),
        ({"kind": "room", "microphones": [[1, 1, 1], [1, 1, 1]]}, "microphone 1 is on microphone 2"),
        ({"kind": "room", "rt60": 0.01}, "impossible .* use 0.05 s or more"),
        ({"kind": "room", "rt60": 60}, "rt60"),
        ({"kind": "measured", "files": ["a.npz"], "sources": [3, 3]}, "3 is listed twice"),
    ],
)
def test_bad_mixing_is_refused_by_name(table, message):
    with pytest.raises(InputError, match=message):
        Holder.parse({"mixing": table})


def test_equal_gains_are_separable_when_the_delays_differ():
    assert DelayMixing(gains=((1, 1), (1, 1)), delays=((0, 1), (1, 0))).n_sources == 2


def test_the_number_of_sources_must_match():
    with pytest.raises(InputError, match="for 2 sources, but there are 3"):
        FirMixing().build(3, 16_000, 0)


def test_the_manuals_examples_are_valid():
    manual = (Path(__file__).parents[2] / "docs" / "mixing.md").read_text(encoding="utf-8")
    examples = [
        Holder.parse(tomllib.loads(text)) for text in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    ]
    assert {example.mixing.kind for example in examples if example.mixing} == {*KINDS, "measured"}
