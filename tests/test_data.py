"""Data that is not sound, from the input to the exported files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.linalg import hadamard
from scipy.signal import lfilter
from sklearn.decomposition import FastICA

import bssworkbench
from bssworkbench import InputError, read_data, separate
from bssworkbench.algorithms.auto.matrix import retry_gaussian_rows
from bssworkbench.algorithms.base import Problem
from bssworkbench.base.locations import bundled
from bssworkbench.cli import main
from bssworkbench.experiment.files import save_experiment
from presets.lessons.data import make_data

ECG, EEG = (bundled("presets") / f"lessons/data/synthetic-{name}" for name in ("foetal-ecg.csv", "eeg.edf"))
SAVED = Path(__file__).parent / "experiment" / "saved"


def mixed(n_sources, n_channels, n_samples=4_000, seed=0):
    random = np.random.default_rng(seed)
    s, a = random.laplace(size=(n_samples, n_sources)), random.normal(size=(n_sources, n_channels))
    return s, a, s @ a


def matches(s, y):
    """For each source, its correlation with the output most like it."""
    return np.abs(np.corrcoef(s.T, y.T)[: s.shape[1], s.shape[1] :]).max(axis=1)


def command(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return ended.value.code or 0


def test_the_foetal_beat_is_as_clear_as_scikit_learn_makes_it_and_nothing_is_said_of_rooms():
    _, x, foetus = make_data.foetal_ecg()
    result = separate(ECG)
    theirs = FastICA(random_state=0, max_iter=1_000).fit_transform(x)
    assert matches(foetus[:, :1], result.sources) > max(0.9, matches(foetus[:, :1], theirs) - 0.005)
    assert (result.sources.shape, result.verdict) == ((2_500, 8), "separated")
    assert not {"talker", "clock", "microphone", "clipping", "dead"} & set(" ".join(result.notes).split())


def test_removing_the_first_component_of_the_lesson_takes_the_blinks_and_leaves_the_brain():
    with_blinks, brain = make_data.eeg()
    result = bssworkbench.run("lessons/17-eye-blink", {"remove": [1]}).runs[0]
    assert result.sources.shape[1] == 18
    assert result.summary()["components"][0]["channel"] in ("Fp1", "Fp2")
    assert np.std(result.cleaned() - brain - (with_blinks - brain).mean(axis=0)) < 0.1 * np.std(
        with_blinks - brain
    )


@pytest.mark.parametrize("rate", [1 / 60, 250.5, 1_000, 2e6])
def test_any_rate_and_any_units_give_the_same_components(rate):
    s, _, x = mixed(3, 3)
    result = separate(x * [1e-13, 1e-6, 1e3] + [0, 1e-4, 0], rate)
    assert result.sample_rate == rate
    assert matches(s, result.sources).min() > 0.995


def test_256_channels_give_256_components():
    random = np.random.default_rng(0)
    s = random.laplace(size=(4_000, 256)) ** 3
    result = separate(s @ random.normal(size=(256, 256)), 500, "fastica", iterations=15)
    assert np.median(matches(s, result.sources)) > 0.95
    assert "4,000 samples are few for 256 components" in result.notes[-1]


@pytest.mark.parametrize(
    "stored",
    [
        lambda x: x,
        np.float32,
        lambda x: x.round(2),
        lambda x: np.int16(300 * x),
        lambda x: np.char.mod("%.5g", x).astype(float),
        lambda x: np.float32(x + 1e4),
    ],
)
def test_the_rank_is_found_through_rounding(stored):
    x = mixed(6, 6)[2]
    assert separate(stored(x), 100, "pca").sources.shape[1] == 6
    referenced = stored(x - x.mean(axis=1, keepdims=True))
    assert separate(np.c_[referenced, referenced[:, 0]], 100, "pca").sources.shape[1] == 5


def test_components_left_as_nearly_gaussian_blends_are_retried_and_real_noise_is_left_alone():
    s = mixed(40, 40, 10_000)[0]
    blends = np.eye(40)
    blends[8:, 8:] = hadamard(32) / np.sqrt(32)
    w = retry_gaussian_rows(blends, Problem(s, 100, 40))
    assert matches(s, s @ w.T).min() > 0.99
    np.testing.assert_array_equal(w[:8], blends[:8])
    noise = np.random.default_rng(0).normal(size=(5_000, 4))
    np.testing.assert_array_equal(retry_gaussian_rows(np.eye(4), Problem(noise, 100, 4)), np.eye(4))


def test_a_faint_source_is_not_taken_for_rounding():
    s, a, _ = mixed(4, 4)
    assert matches(s, separate(s * [1, 1, 1, 3e-3] @ a, 100).sources).min() > 0.99


@pytest.mark.parametrize("algorithm", ["auto", "jade", "natural-gradient"])
def test_cleaning_subtracts_a_source_from_every_channel_and_keeps_the_rest(algorithm):
    s, a, x = mixed(3, 5, 20_000)
    x = np.c_[x + np.arange(5), np.full(len(x), 7.0)]
    result = separate(x, 100, algorithm, **({"passes": 10} if algorithm == "natural-gradient" else {}))
    np.testing.assert_allclose(result.cleaned(), x, atol=1e-9)
    np.testing.assert_allclose(result.cleaned([1, 2, 3]), np.tile(x.mean(axis=0), (len(x), 1)), atol=1e-6)
    number = 1 + matches(result.sources, s[:, :1]).argmax()
    image = np.outer(s[:, 0], np.r_[a[0], 0])
    assert np.std(result.cleaned([number]) - (x - image)) < 0.1 * np.std(image)
    shares = [each["variance"] for each in result.summary()["components"]]
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1, abs=0.02)


def test_the_verdict_doubts_what_is_still_mixed_or_cannot_be_told_apart():
    random, x = np.random.default_rng(1), mixed(12, 12, seed=1)[2]
    noise = random.normal(size=(4_000, 3))
    coloured = np.column_stack(
        [lfilter([1], [1, -pole], noise[:, k]) for k, pole in enumerate((-0.7, 0, 0.9))]
    )
    coloured = coloured @ random.normal(size=(3, 3))
    assert separate(x, 100).verdict == separate(coloured, 100, "sobi").verdict == "separated"
    assert "still mixed" in separate(x, 100, "pca").notes[-1]
    assert "Gaussian" in separate(coloured, 100).notes[-1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"algorithm": "auxiva"}, "auxiva: this algorithm is for sound"),
        ({"dereverberate": True}, "dereverberation is for sound"),
        ({"remove": [4]}, "there is no component 4; they are 1 to 3"),
        ({"n_sources": 4}, "only 3 independent signals"),
        ({"content": "sound"}, "100 Hz is outside the limits"),
        ({"sample_rate": 8_000, "remove": [1]}, "remove: is for data"),
        ({"sample_rate": None}, "sample_rate: must be a number"),
        ({"x": np.outer(np.arange(500) % 7, [1, 2])}, "hold one signal"),
        ({"x": np.ones((600, 513))}, "513 channels; the limit is 512"),
    ],
)
def test_what_does_not_apply_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        separate(**{"x": mixed(3, 4)[2], "sample_rate": 100} | arguments)


def test_a_table_can_be_sound_and_fast_data_need_not_be(tmp_path):
    np.save(tmp_path / "a.npy", x := mixed(2, 2, 8_000)[2])
    separate(tmp_path / "a.npy", 8_000, "jade", content="sound").save(tmp_path / "sound")
    separate(x, 8_000, "jade", content="data").save(tmp_path / "data")
    assert (tmp_path / "sound/source-1.wav").exists()
    assert np.load(tmp_path / "data/components.npy").shape == (8_000, 2)


def test_audio_named_dat_is_still_sound_and_a_table_may_have_any_name(tmp_path):
    soundfile.write(tmp_path / "a.dat", x := mixed(2, 2)[2] / 50, 8_000, format="WAV")
    np.savetxt(tmp_path / "a.log", x)
    assert "components" not in separate(tmp_path / "a.dat", algorithm="jade").summary()
    assert separate(tmp_path / "a.log", 100, "jade", content="data").cleaned() == pytest.approx(x)


def test_the_command_writes_the_whole_recording_in_its_format_and_the_demixer_repeats_it(tmp_path, capsys):
    options = ["--remove", "1", "--end", 20, "--set", "preprocessing.filters.lowpass=40", "--json"]
    assert command("separate", EEG, "-o", tmp_path / "a", "--channels", "1,2,3,4,5,6,7,8", *options) == 0
    summary = json.loads(capsys.readouterr().out)
    assert [Path(name).name for name in summary["files"]] == ["cleaned.edf", "components.edf", "weights.csv"]
    before, after, parts = map(read_data, (EEG, tmp_path / "a/cleaned.edf", tmp_path / "a/components.edf"))
    assert (after.names, after.units, parts.x.shape) == (before.names, before.units, (5_120, 8))
    np.testing.assert_array_equal(after.x[:, 8:], before.x[:, 8:])
    assert after.x[-2_000:, 0].std() < 0.3 * before.x[-2_000:, 0].std()
    weights = np.loadtxt(
        tmp_path / "a/weights.csv", delimiter=",", skiprows=1, usecols=range(2, 10), encoding="utf-8"
    )
    assert np.std(parts.x[:, 1:] @ weights[:, 1:].T - after.x[:, :8], axis=0).max() < 0.05

    for name in ("demixer.npz", "demixer.mat"):
        assert command("apply", tmp_path / "a" / name, EEG, "-o", tmp_path / name, "--remove", "1") == 0
        np.testing.assert_allclose(read_data(tmp_path / name / "cleaned.edf").x, after.x, atol=0.05)


def test_each_gives_the_stated_rate_only_to_files_without_one(tmp_path, capsys):
    (folder := tmp_path / "in").mkdir()
    shutil.copy(ECG, folder / "ecg.csv")
    np.save(folder / "plain.npy", mixed(3, 3)[2])
    (folder / "README.txt").write_text("Recorded on Monday.")
    assert command("separate", "--each", folder, "-o", tmp_path / "out", "--json") == 1
    assert "--sample-rate" in json.loads(capsys.readouterr().out)["recordings"][1]["notes"][0]
    assert command("separate", "--each", folder, "-o", tmp_path / "out", "--json", "--sample-rate", 12.5) == 0
    rows = json.loads(capsys.readouterr().out)["recordings"]
    assert [(row["sample_rate"], row["resumed"]) for row in rows] == [(250, True), (12.5, False)]
    assert command("separate", "--each", folder, "-o", tmp_path / "other", "--remove", "1") == 1
    assert "numbered anew" in capsys.readouterr().err


def test_an_experiment_and_a_demixer_saved_in_format_2_give_the_same_components(tmp_path):
    x = mixed(3, 3)[2]
    np.save(tmp_path / "a.npy", x)
    experiment = bssworkbench.load_experiment(shutil.copy(SAVED / "format-2-data.toml", tmp_path))
    save_experiment(experiment, tmp_path / "again.toml")
    assert bssworkbench.load_experiment(tmp_path / "again.toml") == experiment
    result = bssworkbench.run(experiment).runs[0]
    assert (result.sample_rate, result.summary()["removed"]) == (250.5, [2])
    assert "Filtered: high-pass at 1 Hz, notch at 50 Hz." in result.notes
    demixer = bssworkbench.load_demixer(SAVED / "format-2-data.npz")
    assert demixer.sample_rate == 250.5
    np.testing.assert_allclose(demixer.apply(x, 250.5), result.sources, atol=1e-3)


def test_users_own_rules_and_methods_take_data():
    @bssworkbench.separator("theirs")
    def theirs(x, sample_rate):
        return FastICA(random_state=0).fit_transform(x)

    s, _, x = mixed(3, 4)
    result = separate(x, 100, "theirs")
    assert matches(s, result.sources).min() > 0.99
    np.testing.assert_allclose(result.cleaned([1, 2, 3]).std(axis=0), 0, atol=1e-6)
