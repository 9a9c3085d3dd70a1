import numpy as np
import pytest
import soundfile

import bssworkbench
from bssworkbench import InputError
from bssworkbench.algorithms.demixers.best_microphones import best_microphones, input_sinr
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.metrics.separation import decibels

RATE = 8_000
random = np.random.default_rng(0)
SOURCES = 0.1 * random.normal(size=(48_000, 2)) * (random.random((60, 2)) ** 3).repeat(800, axis=0)
SOURCES -= SOURCES.mean(axis=0)


def exact(mixing):
    return FirDemixer.from_matrix(np.linalg.inv(mixing)), SOURCES @ np.transpose(mixing)


def podcast(n_microphones):
    """Source n is close to microphone n from the end: x, and images[sample, source, microphone]."""
    random = np.random.default_rng(1)
    taps = 0.06 * random.normal(size=(n_microphones, 2, 40)) * 0.93 ** np.arange(40)
    taps[-1, 0, 0] = taps[-2, 1, 0] = 1
    images = np.stack([FirMatrix(taps[:, [n]]).apply(SOURCES[:, [n]]) for n in range(2)], axis=1)
    return images.sum(axis=1) + 1e-5 * random.normal(size=(len(images), n_microphones)), images


def accuracy(found, wanted):
    return decibels(wanted.var(axis=0) / (found - wanted).var(axis=0)).min()


@pytest.mark.parametrize(
    ("mixing", "expected"),
    [
        ([[1, 0.9], [0.8, 1]], (0, 0)),
        ([[0.2, 1], [1, 0.3]], (1, 0)),
        ([[1, 0.3], [0.003, 0.01]], (0, 1)),  # the second is louder at microphone 1, but clearer at its own
        ([[1, 0], [0, 1]], (0, 1)),
    ],
)
def test_a_source_goes_where_it_stands_out_unless_one_microphone_serves_all(mixing, expected):
    assert best_microphones(*exact(mixing)) == expected


def test_the_ratios_are_those_of_the_images():
    x, images = podcast(2)
    demixer = bssworkbench.separate(x, RATE, "auxiva").state.demixer
    expected = decibels(images.var(axis=0) / images.var(axis=0)[::-1])
    np.testing.assert_allclose(input_sinr(demixer, x), expected[::-1], atol=1.5)


@pytest.mark.parametrize(
    ("name", "n_microphones"), [("auto", 2), ("auto", 3), ("auxiva", 2), ("fastmnmf", 2)]
)
def test_each_talker_comes_out_at_their_own_microphone_in_its_order(name, n_microphones):
    x, images = podcast(n_microphones)
    result = bssworkbench.separate(x, RATE, name, n_sources=2)
    assert result.microphones == (n_microphones - 1, n_microphones)
    assert f"at microphones {n_microphones - 1}, {n_microphones}." in " ".join(result.notes)
    assert accuracy(result.sources, images[:, [1, 0], [-2, -1]]) > 20
    np.testing.assert_array_equal(result.images[:, [0, 1], [-2, -1]], result.sources)
    np.testing.assert_array_equal(result.demixer.apply(x, RATE), result.sources)


def test_a_microphone_is_chosen_by_its_channel_in_the_input():
    x, images = podcast(3)
    x = np.insert(x, 0, 0, axis=1)
    result = bssworkbench.separate(x, RATE, n_sources=2, microphone=2)
    assert result.microphones == (2, 2)
    assert max(accuracy(result.sources[:, ::step], images[..., 0]) for step in (1, -1)) > 20
    for wrong, cause in ((1, r"1 is not among the channels in use \(2, 3, 4\)"), ("best", "auto, all or")):
        with pytest.raises(InputError, match=f"microphone: .*{cause}"):
            bssworkbench.separate(x, RATE, microphone=wrong)


def test_exports_hold_the_other_talkers_or_every_microphone(tmp_path):
    x, images = podcast(2)
    for choice, source, without in (
        ("auto", images[:, 1, 0], images[:, 0].sum(axis=1)),
        ("all", images[:, 1], images[:, 0]),
    ):
        bssworkbench.separate(x, RATE, microphone=choice).save(tmp_path / choice, without=True)
        assert accuracy(soundfile.read(tmp_path / choice / "source-1.wav")[0], source) > 12
        assert accuracy(soundfile.read(tmp_path / choice / "without-1.wav")[0], without) > 12


@pytest.mark.parametrize("version", [1, 2])
def test_scores_are_against_the_images_that_the_outputs_stand_for(tmp_path, version):
    """Format 1 implied the first microphone, and keeps it."""
    x, images = podcast(2)
    for name, signal in (("x", x), ("a", images[:, 0]), ("b", images[:, 1])):
        soundfile.write(tmp_path / f"{name}.wav", signal, RATE, "FLOAT")
    (tmp_path / "e.toml").write_text(
        f'format = {version}\nalgorithm.name = "auto"\n'
        '[recording]\nfiles = ["x.wav"]\nreferences = ["a.wav", "b.wav"]'
    )
    (result,) = bssworkbench.run(tmp_path / "e.toml").runs
    assert result.microphones == (1, version)
    assert min(result.summary()["measures"]["sdr"]) > 15
