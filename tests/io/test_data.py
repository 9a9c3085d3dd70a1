import csv
import pickle
from functools import partial

import edfio
import numpy as np
import pytest
from scipy.io import loadmat, savemat, whosmat

from bssworkbench.base.errors import InputError, MissingFileError, MissingSettingError
from bssworkbench.io.data import read_data

RATE = 360
X = (np.random.default_rng(0).laplace(size=(400, 3)) * 20).round(3)
T = np.arange(len(X)) / RATE
NAMES = ("Fp1", "Fp 2", "Cz")


def lines(columns, delimiter=",", form="{:.3f}".format):
    return "".join(delimiter.join(map(form, row)) + "\n" for row in columns)


def beside(labels, delimiter=","):
    return "".join(
        f"{a}{delimiter}{b}\n" for a, b in zip(labels, lines(X, delimiter).splitlines(), strict=True)
    )


TIMED, HEAD = np.c_[T, X], "time,Fp1,Fp 2,Cz\n"
CSV = HEAD + lines(TIMED)
NAMED_ROWS = "".join(map("{},{}".format, ("time", *NAMES), lines(TIMED.T).splitlines(True)))
ISO = np.datetime64("2024-01-31T23:59:59.5") + (1e6 * T).astype("timedelta64[us]")
# Each with whether it has the names, and the rate.
TABLES = {
    "plain": (CSV, True, True),
    "no header": (lines(TIMED), False, True),
    "fixed width": (lines(TIMED, "", "{:10.3f}".format), False, True),
    "MATLAB's -ascii": (lines(TIMED, "  ", "{:.7e}".format), False, True),
    "Fortran": (lines(TIMED, " ", "{:.7E}".format).replace("E", "D"), False, True),
    "tabs": (CSV.replace(",", "\t"), True, True),
    "semicolons": (CSV.replace(",", ";").replace(".", ","), True, True),
    "tabs and decimal commas": (CSV.replace(",", "\t").replace(".", ","), True, True),
    "spaces and decimal commas": (lines(TIMED, " ").replace(".", ","), False, True),
    "quoted decimal commas": (lines(TIMED, ",", lambda v: f'"{v:.3f}"'.replace(".", ",")), False, True),
    "Windows": ("\ufeff" + CSV.replace("\n", "\r\n"), True, True),
    "old Mac": (CSV.replace("\n", "\r"), True, True),
    "true minus": (CSV.replace("-", "−"), True, True),
    "titles": ("Subject 12,,,\n2024-01-31\n3,400\n,,,\n" + CSV + "\n,,,\n", True, True),
    "trailing delimiters": (CSV.replace("\n", ",\n"), True, True),
    "numpy's header": ("# made by a script\n# " + CSV, True, True),
    "time last": ("Fp1,Fp 2,Cz,t\n" + lines(np.c_[X, T]), True, True),
    "milliseconds": ("time_ms,Fp1,Fp 2,Cz\n" + lines(np.c_[1000 * T, X]), True, True),
    "Unix time": (HEAD + lines(np.c_[1.7e9 + T, X]), True, True),
    "ISO dates": (HEAD + beside(f"{each}Z" for each in ISO), True, True),
    "clock past midnight": (HEAD + beside(f"'{str(each)[11:23]}'" for each in ISO), True, True),
    "rate in a title": ("%Sample Rate = 360 Hz\nFp1,Fp 2,Cz\n" + lines(X), True, True),
    "no time": ("Fp1,Fp 2,Cz\n" + lines(X), True, False),
    "pandas": (",0,1,2\n" + beside(range(400)), False, False),
    "R": ('"Fp1" "Fp 2" "Cz"\n' + beside((f'"{k}"' for k in range(1, 401)), " "), True, False),
    "markers": ("Marker,Fp1,Fp 2,Cz\n" + beside(np.arange(400) % 7), True, False),
    "labels": ("state,Fp1,Fp 2,Cz\n" + beside(["eyes open"] * 400), True, False),
    "rows": (lines(TIMED.T), False, True),
    "named rows": ("A title\n" + NAMED_ROWS, True, True),
}  # fmt: skip


def saved(folder, text, name="a.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize("form", TABLES)
def test_a_table_is_read_and_written_back_in_its_own_form(tmp_path, form):
    text, has_names, has_rate = TABLES[form]
    path, read = saved(tmp_path, text), partial(read_data, sample_rate=None if has_rate else RATE)
    if not has_rate:
        with pytest.raises(MissingSettingError, match="--sample-rate"):
            read_data(path)
    data = read(path)
    np.testing.assert_allclose(data.x, X, rtol=1e-12)
    assert data.sample_rate == RATE
    assert data.names == (NAMES if has_names else ("Channel 1", "Channel 2", "Channel 3"))
    data.layout.write_channels(tmp_path / "b.csv", X / 8)
    again = read(tmp_path / "b.csv")
    np.testing.assert_allclose(again.x, X / 8, rtol=1e-9)
    assert (again.names, again.sample_rate) == (data.names, RATE)
    data.layout.write_signals(tmp_path / "c.csv", data)
    np.testing.assert_allclose(read_data(tmp_path / "c.csv", RATE).x, X, rtol=1e-9)


@pytest.mark.parametrize(
    "head", ["t (s),a (µV),b [mV],c\n", "t,a,b,c\ns,µV,mV,\n", "'t','a','b','c'\n'(s)','(µV)','(mV)','-'\n"]
)
def test_units_are_read_from_brackets_or_a_row_of_their_own(tmp_path, head):
    data = read_data(saved(tmp_path, head + lines(TIMED)))
    assert (data.names, data.units) == (("a", "b", "c"), ("µV", "mV", ""))


@pytest.mark.parametrize("rate", [0.2, 250.5, 173.61, 2048])
def test_a_rate_need_not_be_whole(tmp_path, rate):
    text = "time (s),a,b,c\n" + lines(np.c_[np.arange(400) / rate, X], form="{:.6f}".format)
    assert read_data(saved(tmp_path, text)).sample_rate == rate


@pytest.mark.parametrize(
    ("stated", "rate"),
    [
        ("1 MHz", 1e6),
        ("2k", 2e3),
        ("10 kS/s", 1e4),
        ("250 samples per second", 250),
        ("250 (Hz);;", 250),
        ("1,5 kHz", 1500),
        ("250 channels: 3", 250),
        ("1.000 Hz", 0),
        ("1 000 Hz", 0),
        ("4 ms", 0),
    ],
)
def test_a_stated_rate_is_read_with_its_unit_or_else_asked_for(tmp_path, stated, rate):
    path = saved(tmp_path, f"Sample rate: {stated}\na;b;c\n" + lines(X, ";").replace(".", ","))
    if rate:
        assert read_data(path).sample_rate == rate
    else:
        with pytest.raises(MissingSettingError):
            read_data(path)


def test_unsteady_times_called_t_are_no_channel_but_a_signal_called_so_is(tmp_path):
    times = T + np.random.default_rng(0).uniform(0, 0.9 / RATE, len(T))
    data = read_data(saved(tmp_path, "t,a,b,c\n" + lines(np.c_[times, X], form="{:.6f}".format)), RATE)
    assert data.names == ("a", "b", "c")
    assert read_data(saved(tmp_path, "r,s,t\n" + lines(X)), RATE).names == ("r", "s", "t")


def test_whole_numbers_between_commas_stay_whole(tmp_path):
    counts = np.abs(X[:, :2]).round()
    for form in ("{:.0f}", "{:04.0f}"):
        data = read_data(saved(tmp_path, "A title\n" + lines(counts, form=form.format)), RATE)
        np.testing.assert_array_equal(data.x, counts)


def with_line(number, text):
    rows = CSV.splitlines()
    return "\n".join([*rows[: number - 1], text, *rows[number:]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (with_line(9, "0.019,1.0,,2.0"), "line 9, column 3 is empty"),
        (with_line(2, "0.000,1.0,#N/A,2.0"), "line 2, column 3: '#N/A' is not a plain number"),
        (with_line(9, "0.019,1.0,NaN,2.0"), "line 9: Fp 2 is nan"),
        (with_line(9, "0.019,1.0,2.0"), "line 9 has 3 cells, and most others have 4"),
        (with_line(9, "0.019,1,0,2.0,3.0"), "line 9 has 5 cells"),
        (with_line(9, '0.019,"1,234.5",1.0,2.0'), "line 9, column 2: '1,234.5' mixes points and commas"),
        (CSV + CSV, "line 402, column 1: 'time' is not a plain number"),
        (HEAD + lines(TIMED).replace("\n", " mV\n"), "line 2, column 4: .* is not a plain number"),
        ("a\tb\n" + "1,234\t999\n12\t2,500\n" * 20, "line 2, column 1: .* decimals or thousands"),
        (lines(TIMED, " ").replace("\n", ";left\n"), "line 1, column 4: .* is not a plain number"),
        ("a;b\n" + "1.234;999\n12;2.500\n" * 20, "decimals or thousands"),
        ("a;b\n" + "1,234;999\n12;2,500\n" * 20, "line 2, column 1: .* decimals or thousands"),
        ("a\tb\n" + "1.234\t999\n12\t2.500\n" * 20, "line 2, column 1: .* decimals or thousands"),
        ("a,b,c\n" + lines(X + 500).replace(".", ","), "commas seem to mark decimals"),
        (lines(X).replace(".", ","), "commas seem to mark decimals"),
        (with_line(2, "0.000,NA,NA,NA"), "line 2, column 2: 'NA' is not a plain number"),
        (with_line(2, "0.000,,,"), "line 2, column 2 is empty"),
        ("Fp1,Fp 2,Cz,seconds\n" + lines(np.c_[X, T + 5 * (T > 0.5)]), "not evenly spaced"),
        (HEAD + lines(np.c_[T + 5 * (T > 0.5), X]), "not evenly spaced, as at line 183"),
        (lines(np.c_[T + 5 * (T > 0.5), X]), "not evenly spaced, as at line 182"),
        (HEAD + lines(TIMED[::-1]), "do not rise at line 3"),
        (HEAD + lines(np.c_[4 * np.arange(400), X]), "rise by 4 in an unknown unit"),
        (lines(X.T) + lines(-X.T[:1, :300]), "line 4, column 301 is empty"),
        (lines(np.ones((600, 600)), form="{:g}".format), "channels; the limit is 512"),
        ("Dear diary,\nnothing today.\n", "no table of numbers"),
        ("1.5\n2.5\n3.5\n", "no table of numbers"),
        ("\0\1\2", "binary data"),
        ("", "empty"),
    ],
    ids=lambda value: value[:30],
)
def test_a_table_that_cannot_be_read_with_certainty_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"a\.csv: .*{cause}"):
        read_data(saved(tmp_path, text))


def test_other_files_are_refused_with_what_to_do(tmp_path):
    (tmp_path / "a.csv").write_bytes(CSV.encode("utf-16"))
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    np.save(tmp_path / "cube.npy", np.ones((3, 4, 50)))
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps(X))
    (tmp_path / "new.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400))
    causes = {
        "a.csv": "save it as CSV UTF-8",
        "objects.npy": "not an NPY file of plain numbers",
        "pickle.npy": "not an NPY file of plain numbers",
        "cube.npy": r"its shape is \(3, 4, 50\)",
        "new.mat": "save it again with -v7",
        saved(tmp_path, CSV, "a.xlsx").name: "save the sheet as CSV",
        saved(tmp_path, CSV, "a.edf").name: "not an EDF or BDF file",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_data(tmp_path / name, RATE)
    with pytest.raises(MissingFileError):
        read_data(tmp_path / "absent.edf")


def test_what_is_passed_over_is_noted(tmp_path):
    data = read_data(saved(tmp_path, "Marker,Fp1,Fp 2,Cz\n" + beside(np.arange(400) % 7) + "0,1.5"), 100)
    assert data.notes == (
        "Not taken for signals: Marker.",
        "The table ends before line 402, which is not a row of numbers.",
    )
    assert "as stated, not the file's 360 Hz" in read_data(saved(tmp_path, CSV), 100).notes[-1]


def test_no_name_becomes_a_formula_and_each_comes_back_whole(tmp_path):
    names = ("=1+1", "-Fp2", "@SUM(A1) x")
    data = read_data(saved(tmp_path, f"=2+2\nnote,{','.join(names)}\n" + beside(["+cmd"] * 400)), RATE)
    data.layout.write_channels(tmp_path / "b.csv", data.x)
    rows = list(csv.reader((tmp_path / "b.csv").read_text().splitlines()))
    assert rows[:2] == [["'=2+2"], ["note", *(f"'{name}" for name in names)]]
    assert rows[2][0] == "'+cmd"
    assert read_data(tmp_path / "b.csv", RATE).names == names


@pytest.mark.parametrize(
    "array",
    [X, X.T, TIMED, TIMED.T, X[None], np.rec.fromarrays(TIMED.T, names="time,a,b,c")],
    ids=["columns", "rows", "timed", "timed rows", "one trial", "named"],
)
def test_an_array_is_read_and_written_either_way_round(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    data = read_data(tmp_path / "a.npy", RATE)
    np.testing.assert_array_equal(data.x, X)
    data.layout.write_channels(tmp_path / "b.npy", 2 * X)
    assert np.load(tmp_path / "b.npy").shape == array.squeeze().shape
    np.testing.assert_array_equal(read_data(tmp_path / "b.npy", RATE).x, 2 * X)


def test_integers_are_written_back_without_rounding(tmp_path):
    np.save(tmp_path / "a.npy", X.astype(np.int16))
    read_data(tmp_path / "a.npy", RATE).layout.write_channels(tmp_path / "b.npy", X)
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), X)


def cell(value):
    holder = np.empty((1, 1), object)
    holder[0, 0] = value
    return holder


LABELS = np.array(NAMES, object)
CHANLOCS = np.array([(name, 0.0) for name in NAMES], [("labels", object), ("theta", object)])
MATS = {
    "plain": {"val": X.T, "Fs": RATE, "labels": np.array(NAMES), "A": np.eye(3)},
    "with times": {"x": X, "t": T, "channel_names": LABELS},
    "EEGLAB": {"EEG": {"data": X.T, "srate": RATE, "chanlocs": CHANLOCS, "times": 1000 * T}},
    "FieldTrip": {"data": {"trial": cell(X.T), "time": cell(T), "fsample": RATE, "label": LABELS}},
    "vectors": {"t": T, "Fp1": X[:, 0], "Fp2": X[:, 1:2], "Cz": X[:, 2]},
}


@pytest.mark.parametrize("form", MATS)
def test_a_mat_file_is_read_and_written_with_its_other_variables(tmp_path, form):
    savemat(tmp_path / "a.mat", MATS[form] | {"subject": "twelve"})
    data = read_data(tmp_path / "a.mat")
    np.testing.assert_array_equal(data.x, X)
    assert (data.sample_rate, data.names[::2]) == (RATE, ("Fp1", "Cz"))
    data.layout.write_channels(tmp_path / "b.mat", 2 * X)
    data.layout.write_signals(tmp_path / "c.mat", data)
    for name, x in (("b.mat", 2 * X), ("c.mat", X)):
        again = read_data(tmp_path / name)
        np.testing.assert_array_equal(again.x, x)
        assert (again.sample_rate, again.names) == (RATE, data.names)
    assert loadmat(tmp_path / "b.mat")["subject"] == "twelve"


def test_other_variables_keep_their_matlab_classes(tmp_path):
    savemat(tmp_path / "a.mat", {"fs": np.uint8(250), "x": X, "good": np.array([True, False])})
    raw = bytearray((tmp_path / "a.mat").read_bytes())
    raw[144] = 6  # the class of fs: a double that is stored as a byte, as MATLAB stores a small whole one
    (tmp_path / "a.mat").write_bytes(raw)
    read_data(tmp_path / "a.mat").layout.write_channels(tmp_path / "b.mat", X)
    assert [kind for *_, kind in whosmat(tmp_path / "b.mat")] == ["double", "double", "logical"]
    savemat(tmp_path / "a.mat", {"x": X, "fs": RATE, "gain": 1 + 2j})
    read_data(tmp_path / "a.mat").layout.write_channels(tmp_path / "b.mat", X)
    assert loadmat(tmp_path / "b.mat")["gain"] == 1 + 2j


@pytest.mark.parametrize("compressed", [True, False])
def test_a_struct_that_would_not_fit_in_memory_is_refused_unread(tmp_path, monkeypatch, compressed):
    variables = {"fs": RATE, "EEG": {"data": np.zeros((2, 1_100_000))}}
    savemat(tmp_path / "a.mat", variables, do_compression=compressed)
    monkeypatch.setattr("bssworkbench.base.limits.free_memory", lambda: 2**20)
    monkeypatch.setattr("scipy.io.loadmat", lambda *_, **__: pytest.fail("it was unpacked"))
    with pytest.raises(InputError, match="GB of memory"):
        read_data(tmp_path / "a.mat")


def test_of_several_matrices_one_must_be_named(tmp_path):
    savemat(tmp_path / "a.mat", {"S": -X, "X": X, "fs": RATE})
    with pytest.raises(MissingSettingError, match=r"several matrices \(S, X\)"):
        read_data(tmp_path / "a.mat")
    np.testing.assert_array_equal(read_data(tmp_path / "a.mat", variable="X").x, X)


@pytest.mark.parametrize("suffix", [".edf", ".bdf"])
def test_edf_keeps_its_header_annotations_trigger_and_slower_signals(tmp_path, suffix):
    file, signal, read = {
        ".edf": (edfio.Edf, edfio.EdfSignal, edfio.read_edf),
        ".bdf": (edfio.Bdf, edfio.BdfSignal, edfio.read_bdf),
    }[suffix]
    signals = [
        signal(x, 12.5, label=name, physical_dimension="uV") for x, name in zip(X.T, NAMES, strict=True)
    ]
    signals += [signal(np.arange(400.0) % 5, 12.5, label="Status"), signal(np.arange(32.0), 1, label="SpO2")]
    notes = [edfio.EdfAnnotation(1.5, None, "eyes closed")]
    file(signals, patient=edfio.Patient(code="P12"), annotations=notes).write(path := tmp_path / f"a{suffix}")
    data = read_data(path)
    np.testing.assert_allclose(data.x, X, atol=0.005)
    assert (data.sample_rate, data.names, data.units) == (12.5, NAMES, ("uV",) * 3)
    assert data.notes == ("Not taken for signals: Status.", "Left out, as their rate is not 12.5 Hz: SpO2.")

    changed = data.x * [1, 0.5, 3]  # the last leaves its physical range
    data.layout.write_channels(tmp_path / "b", changed)
    before, after = read(path), read(tmp_path / "b")
    np.testing.assert_allclose([each.data for each in after.signals[:3]], changed.T, atol=0.015)
    assert (after.patient.code, after.annotations, after.labels) == ("P12", tuple(notes), before.labels)
    for k in (0, 3, 4):
        np.testing.assert_array_equal(after.signals[k].digital, before.signals[k].digital)
    data.layout.write_signals(tmp_path / f"c{suffix}", data)
    np.testing.assert_allclose(read_data(tmp_path / f"c{suffix}").x, X, atol=0.01)

    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="truncated"):
        read_data(path)
