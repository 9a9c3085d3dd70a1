import importlib
import pkgutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.io import loadmat, savemat

import bssworkbench
from bssworkbench import InputError, load_demixer
from bssworkbench.algorithms import demixers
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.dereverberating import DereverberatingDemixer, Dereverberator
from bssworkbench.algorithms.demixers.feedback import FeedbackDemixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.demixers.kinds import KINDS
from bssworkbench.algorithms.demixers.local_gaussian import LocalGaussianDemixer
from bssworkbench.algorithms.demixers.low_rank import LowRankDemixer
from bssworkbench.algorithms.demixers.mask import MaskDemixer
from bssworkbench.algorithms.demixers.piecewise import PiecewiseDemixer
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.algorithms.demixers.tracking import TrackingDemixer
from bssworkbench.algorithms.demixers.wiener import WienerDemixer
from bssworkbench.dsp.stft import Stft
from bssworkbench.export.saved_demixer import SavedDemixer, _signature
from tests.io.signals import RATE, mixture

random = np.random.default_rng(0)
MATRIX = FirDemixer.from_matrix(random.normal(size=(2, 2)))
FILTERS = FirDemixer(random.normal(size=(2, 2, 9)), 3)
FEEDBACK = FeedbackDemixer(np.ones(2), 0.1 * random.normal(size=(2, 2, 5)) * (1 - np.eye(2))[..., None])
SPECTRAL = SpectralDemixer(random.normal(size=(33, 2, 2)) + 1j * random.normal(size=(33, 2, 2)), 64, 16)
LOW_RANK = LowRankDemixer(
    SPECTRAL.matrices,
    SPECTRAL.matrices.conj(),
    random.random((3, 2)),
    random.random((3, 4, 33)),
    np.ones(33),
    64,
    16,
)
WIENER = WienerDemixer(random.normal(size=(33, 3, 2, 2)) + 1j * random.normal(size=(33, 3, 2, 2)), 64, 16)
WHITE = SPECTRAL.matrices
LOCAL_GAUSSIAN = LocalGaussianDemixer(
    WHITE, np.linalg.inv(WHITE), WIENER.factors @ WIENER.factors.conj().mT, 2, 64, 16
)
MASK = MaskDemixer(WHITE, np.linalg.inv(WHITE), LOCAL_GAUSSIAN.covariances, np.ones((33, 3)), 0, 64, 16)
PIECEWISE = PiecewiseDemixer((MATRIX, SPECTRAL, FILTERS), (2_000, 5_000), 400)
PACKED = np.moveaxis(LOCAL_GAUSSIAN.covariances.real + LOCAL_GAUSSIAN.covariances.imag + np.eye(2), 0, -1)
TRACKING = TrackingDemixer(np.float16([PACKED[:2], PACKED[1:]]), np.array([1.0, 2.0]), -24, 4_000, 64, 16)
DEREVERBERATING = DereverberatingDemixer(
    Dereverberator(0.1 * LOW_RANK.matrices.reshape(11, 3, 2, 2), 2, Stft(64, 16)), PIECEWISE
)
EXAMPLES = [
    MATRIX,
    FILTERS,
    FEEDBACK,
    SPECTRAL,
    LOW_RANK,
    WIENER,
    LOCAL_GAUSSIAN,
    MASK,
    PIECEWISE,
    TRACKING,
    DEREVERBERATING,
]
SAVED = Path(__file__).parent / "saved"


def saved_with(path, demixer=FILTERS, **changes):
    SavedDemixer(demixer, RATE, (1, 3), 3).save(path)
    content = {**np.load(path), **changes}
    np.savez(path, **{key: value for key, value in content.items() if value is not None})
    return path


def test_every_kind_of_demixer_can_be_read():
    for module in pkgutil.iter_modules(demixers.__path__):
        importlib.import_module(f"{demixers.__name__}.{module.name}")
    ours = {cls.kind for cls in Demixer.__subclasses__() if cls.__module__.startswith(bssworkbench.__name__)}
    assert (
        ours
        == {each.kind for each in (*KINDS, PiecewiseDemixer, TrackingDemixer, DereverberatingDemixer)}
        == {example.kind for example in EXAMPLES}
    )


@pytest.mark.parametrize("name", ["w.npz", "w.MAT", "w"])
@pytest.mark.parametrize("demixer", EXAMPLES, ids=lambda demixer: demixer.kind)
def test_a_saved_demixer_gives_the_same_outputs(tmp_path, demixer, name):
    saved = SavedDemixer(demixer, RATE, (3, 1), 3)
    saved.save(tmp_path / name)
    x = mixture(3)[:8_000]
    np.testing.assert_array_equal(load_demixer(tmp_path / name).apply(x, RATE), saved.apply(x, RATE))
    with pytest.raises(InputError, match="exists"):
        saved.save(tmp_path / name)


@pytest.mark.parametrize("name", ["w.npz", "w.mat"])
@pytest.mark.parametrize("demixer", EXAMPLES, ids=lambda demixer: demixer.kind)
def test_a_saved_demixer_still_gives_every_image(tmp_path, demixer, name):
    projected = demixer.project_back([1, 0, 1][: demixer.shape[0]])
    SavedDemixer(projected, RATE, (1, 2), 2).save(tmp_path / name)
    loaded, x = load_demixer(tmp_path / name).demixer, mixture()[:8_000]
    assert loaded.microphones == projected.microphones
    np.testing.assert_array_equal(loaded.images(x), projected.images(x))


@pytest.mark.parametrize(
    "path",
    sorted(path for path in SAVED.glob("*/*") if path.stem != "expected"),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_files_of_every_format_give_what_they_gave(path):
    saved, expected = load_demixer(path), np.load(path.with_name("expected.npz"))
    x = expected[f"{path.stem} input"]
    used = x[:, np.subtract(saved.channels, 1)]
    images = saved.demixer.project_back(0).apply(used - used.mean(axis=0))
    for found, name in ((saved.apply(x, saved.sample_rate), "outputs"), (images, "at microphone 1")):
        wanted = expected[f"{path.stem} {name}"]
        np.testing.assert_allclose(found, wanted, atol=1e-4 * np.abs(wanted).max())


def test_changes_are_followed_only_in_the_recording_that_had_them(tmp_path):
    x, other = (part - part.mean(axis=0) for part in (mixture()[:8_000], mixture()[8_000:16_000]))
    SavedDemixer(PIECEWISE, RATE, (1, 2), 2, _signature(x)).save(tmp_path / "w.mat")
    saved = load_demixer(tmp_path / "w.mat")
    np.testing.assert_allclose(saved.apply(x / 2, RATE), PIECEWISE.apply(x / 2), atol=1e-5)
    np.testing.assert_allclose(saved.apply(other, RATE), FILTERS.apply(other), atol=1e-5)


def test_a_matrix_as_matlab_saves_it_can_be_read(tmp_path):
    matrix = np.array([[1, -0.5], [-0.3, 1]])
    content = {"format": 1.0, "kind": "fir", "sample_rate": 8e3, "channels": [1.0, 2.0], "n_channels": 2.0}
    savemat(tmp_path / "w.mat", {**content, "taps": matrix, "origin": 0.0, "other": {"a": 1}})
    saved = load_demixer(tmp_path / "w.mat")
    np.testing.assert_allclose(saved.apply(mixture(), RATE), mixture() @ matrix.T, atol=1e-12)
    saved.save(tmp_path / "again.mat")
    assert loadmat(tmp_path / "again.mat")["sample_rate"].dtype == float


def test_channels_and_sample_rate_are_checked():
    saved, x = SavedDemixer(FILTERS, RATE, (1, 3), 3), mixture(4)
    expected = FILTERS.apply(x[:, [0, 2]])
    for given, channels in ((x[:, :3], None), (x[:, [0, 2]], None), (x, (1, 3))):
        np.testing.assert_allclose(saved.apply(given, RATE, channels), expected, atol=1e-9)
    for rate, channels, cause in [
        (RATE, None, "takes 2 channels and the recording has 4; choose"),
        (RATE, (1, 2, 3), "takes 2, not 3"),
        (RATE, (1, 5), "no channel 5"),
        (48_000, (1, 3), "for 16,000 Hz"),
    ]:
        with pytest.raises(InputError, match=cause):
            saved.apply(x, rate, channels)


def test_an_unstable_demixer_is_an_error():
    unstable = FirDemixer(np.full((2, 2, 50), 1e308))
    with pytest.raises(InputError, match="unstable"):
        SavedDemixer(unstable, RATE, (1, 2), 2).apply(mixture(), RATE)


@pytest.mark.parametrize(
    ("demixer", "changes", "cause"),
    [
        (FILTERS, {"format": 3}, "newer"),
        (FILTERS, {"format": None}, "not a saved demixer"),
        (FILTERS, {"kind": "firr"}, "did you mean 'fir'"),
        (FILTERS, {"taps": np.full((2, 2, 3), np.nan)}, "taps: should hold finite"),
        (FILTERS, {"taps": np.ones((2, 3, 3))}, "taps: its shape"),
        (FILTERS, {"taps": np.ones((2, 2, 0))}, "taps: its shape"),
        (FILTERS, {"taps": np.array([print], object)}, "cannot be read"),
        (FILTERS, {"origin": 9}, "origin: should be whole, from 0 to 8"),
        (FILTERS, {"channels": [1, 1]}, "chosen twice"),
        (FILTERS, {"channels": [1, 4]}, "channels: should be whole"),
        (FILTERS, {"sample_rate": "fast"}, "sample_rate"),
        (FEEDBACK, {"gains": np.ones(3)}, "gains: its shape"),
        (SPECTRAL, {"fft_size": 128}, "matrices: its shape"),
        (SPECTRAL, {"hop": 0}, "hop"),
        (LOW_RANK, {"bases": np.ones((2, 4, 33))}, "bases: its shape"),
        (MASK, {"weights": np.zeros((33, 3))}, "weights: should be positive"),
        (MASK, {"covariances": -MASK.covariances}, "not positive definite"),
        (FILTERS, {"microphones": [1, 3]}, "microphones: should be whole, from 1 to 2"),
        (SPECTRAL.project_back(1), {"mixing": np.ones((33, 2, 3))}, "mixing: its shape"),
        (PIECEWISE, {"changes": [5_000, 2_000]}, "changes: should be one rising"),
        (TRACKING, {"covariances": -TRACKING.covariances}, "not positive definite"),
        (TRACKING, {"hop": 15}, "hop of 2"),
        (PIECEWISE, {"pieces": 4}, "no 'piece4_kind'"),
        (PIECEWISE, {"piece1_taps": np.ones((3, 2, 1))}, "same outputs"),
        (PIECEWISE, {"piece1_kind": "piecewise"}, "kind of demixer"),
    ],
)
def test_a_wrong_file_is_refused_by_name(tmp_path, demixer, changes, cause):
    with pytest.raises(InputError, match=rf"w\.npz: .*{cause}"):
        load_demixer(saved_with(tmp_path / "w.npz", demixer, **changes))


@pytest.mark.parametrize("name", ["w.npz", "w.mat"])
def test_a_truncated_or_oversized_file_is_refused(tmp_path, monkeypatch, name):
    SavedDemixer(FILTERS, RATE, (1, 2), 2).save(tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    for length in range(0, len(whole) - 8, 61):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(InputError, match=name):
            load_demixer(tmp_path / name)
    SavedDemixer(FirDemixer(np.zeros((4, 2, 2**20))), RATE, (1, 2), 2).save(tmp_path / name, overwrite=True)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2**20))
    with pytest.raises(InputError, match="GB of memory"):
        load_demixer(tmp_path / name)
