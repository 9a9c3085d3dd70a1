"""A rule gives the numbers that its Python gives, however it is run; and its mistakes are named."""

import re

import numpy as np
import pytest

import bssworkbench
from bssworkbench._jit import tracing, user_code
from bssworkbench.algorithms.own.templates import template
from bssworkbench.algorithms.registry import ALGORITHMS, method
from bssworkbench.algorithms.scores import tanh
from bssworkbench.evaluation.battery import CheckFailed
from tests.algorithms.own.rules import EASI, HEAD, code
from tests.algorithms.trials import start
from tests.experiment.examples import MATRIX, SET_1, experiment

SOURCES = np.random.default_rng(0).laplace(size=(4_000, 2))
X = SOURCES @ [[1, 0.5], [0.6, 1]]
GRADIENT = "y = w @ x\nreturn w + mu * (np.eye(len(y)) - np.outer({}, y)) @ w"


def load(text):
    return bssworkbench.load_plugin("mine.py", code=text)[-1]


def by_hand(function, x, *parameters):
    w, outputs = np.eye(x.shape[1]), []
    for sample in x / np.sqrt(np.mean(x**2)):
        outputs.append(w @ sample)
        w = function(w, sample, *parameters)
    return np.array(outputs)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (EASI, ""),
        (code("y = w @ x\nfor i in np.argsort(y)[:1]:\n    w[i] -= mu * y[i] * x\nreturn w"), ""),
        (code("from scipy.special import erf\n" + GRADIENT.format("erf(y)")), "Python, .* numba cannot"),
        (code("seen.append(1)\n" + GRADIENT.format("np.tanh(y)")) + "seen = []", "Python, .* a list"),
        (code(GRADIENT.format("Own.a * np.tanh(y)")) + "class Own:\n    a = 2", "Python, .* from outside"),
    ],
    ids=["unrolled", "numba", "python", "memory", "object"],
)
def test_a_rule_runs_as_it_is_written(text, note):
    name = load(text)
    algorithm = start(name, 50 * X[:500], silence_gate=False)
    expected = by_hand(method(name).function, X[:500], 0.001)
    np.testing.assert_allclose(algorithm.process(50 * X[:500]), expected, atol=1e-6)
    assert re.search(note, algorithm.explanation()) if note else not algorithm.explanation()


@pytest.mark.parametrize(
    "body",
    [
        GRADIENT.format("np.sign(y) + y**3 / (1 + np.abs(y)) ** 1.5"),
        GRADIENT.format("np.where(y > 0, np.exp(-y), np.clip(y, -0.5, 2)) * (y < 1).astype(float)"),
        GRADIENT.format("y / np.linalg.norm(y) - y.mean() + np.maximum(y, 0).max()"),
        GRADIENT.format("np.array([math.tanh(v) if v > 0 else max(v, -0.3) for v in y[:1]] * 3)"),
        "y = w.dot(x)\nreturn w + mu * (np.linalg.inv(w).T - 2 * np.tanh(y)[:, None] * x[None, :])",
        "y = np.dot(w, x).reshape(-1, 1)\nm = np.eye(3)\nm -= y @ y.T\nw += mu * m.T @ w\nreturn w",
        "m = np.outer(x, w @ x)\nnp.fill_diagonal(m, 0)\nreturn w - mu * (m + np.diag(np.diag(w))) @ w",
        "d = np.zeros((3, 3))\nfor i in range(3):\n    d[i, i - 1] = x[i] * np.sum(w[i] ** 2)\nreturn w + d",
        "m = np.outer(x, x) - np.eye(3)\nm[0] = 0\nreturn w + mu * m @ w",
        "m = 2 * np.eye(3) - np.outer(x, w[0]) / 3\nreturn w + mu * (-m @ w + w @ m + m.T @ w + (m + 1) @ w)",
    ],
)
def test_usual_numpy_is_unrolled_to_the_same_numbers(body):
    function = method(load(code(body))).function
    update = user_code.unrolled(
        lambda w, x, p: function(w, x, p[0]), {"w": (3, 3), "x": (3,), "p": (1,)}, np.tanh
    )
    for w, x in zip(*map(np.random.default_rng(0).standard_normal, [(9, 3, 3), (9, 3)]), strict=True):
        expected = function(w.copy(), x, 0.3)
        update.py_func(w, x, np.array([0.3]))
        np.testing.assert_allclose(w, expected, rtol=1e-9, atol=1e-12)


def test_a_rule_that_would_unroll_to_too_much_is_left_to_numba():
    n = tracing.MOST_LINES
    assert user_code.unrolled(lambda w: np.tanh(w), {"w": (n,)}, tanh) is None


@pytest.mark.parametrize(
    ("name", "mixing", "parameters"),
    [
        ("per-sample", MATRIX, {}),
        ("score", MATRIX, {}),
        ("batch", MATRIX, {}),
        ("separator", MATRIX, {}),
        ("fir", SET_1, {}),
        ("per-frequency", SET_1, {"fft_size": 256}),
    ],
)
def test_every_template_separates(name, mixing, parameters):
    run = bssworkbench.run(experiment(load(template(name)), mixing, parameters, duration=6)).runs[0]
    assert min(run.summary()["measures"]["sir"]) > 12 and "Python" not in " ".join(run.notes)


def test_all_frequencies_at_once_give_what_one_at_a_time_gives():
    body = "y = x @ w.mT\ng = y / (abs(y) + 1e-9)\nreturn w + mu * (w - g.mT @ y.conj() / y.shape[-2] @ w)"
    results = []
    for batch in (False, True):
        load(code(body, f'rule("mine", per_frequency=True, batch={batch}, mu=0.3, fft_size=32)'))
        results.append(bssworkbench.separate(X, 8_000, "mine", iterations=5).sources)
    np.testing.assert_allclose(*results, atol=1e-4)


def test_a_score_of_either_sign_is_the_built_in_natural_gradient():
    usual = start("natural-gradient", X, score="tanh", start="identity", limit_gain=False).process(X)
    for sign in "+-":
        load(code(f"return {sign}2 * np.tanh(y)", 'rule("mine", score=True)', "y"))
        np.testing.assert_allclose(start("mine", X).process(X), usual, atol=1e-6)


def test_every_number_gets_a_slider_and_any_parameter_reaches_the_function():
    decorator = 'rule("mine", mu=1, keep=0.9, n=3, shift=(0, -1.0, 1), on=True, kind=["a", "b"], passes=3)'
    body = "return w * (1 + 1e-6 * (mu + keep + n + shift + on + (kind == 'b') + late))"
    load(code(body, decorator, "w, x, mu, keep, n, shift, on, kind, *, late=0.25"))
    declared = {each.name: each for each in method("mine").parameters.declarations()}
    assert all(declared[name].log or declared[name].linear for name in ("mu", "keep", "n", "shift", "late"))
    assert declared["mu"].role == "step_size" and declared["passes"].default == 3
    algorithm = start("mine", X, mu=500.5, silence_gate=False)  # beyond its slider, whose range is a guess
    algorithm.parameters = algorithm.parameters.changed(kind="b", n=4)
    algorithm.process(X[:1])
    assert algorithm.state.w[0, 0] == pytest.approx(1 + 1e-6 * 507.65, abs=1e-12)
    with pytest.raises(bssworkbench.InputError, match="shift"):
        algorithm.parameters.changed(shift=2)


BATCH, OUTSIDE = 'rule("mine", batch=True, mu=0.1)', 'separator("mine", mu=1)'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (code("y = w @ x\nreturn (w"), "line 7: SyntaxError"),
        (code("y = w\u00a0@ x"), "line 6: .*no-break space"),
        (code("y = w @ x\nreturn w - g"), "line 7: NameError: name 'g'"),
        (code("y = w @ x\nreturn y"), r"line 7: .*returns shape \(2,\), but w has shape \(2, 2\)"),
        (code("y = w @ x\nw -= mu * np.outer(y, y)"), "line 7: the function returns nothing"),
        (code("return w, x"), "line 6: .*returns 2 things"),
        (code("return 1j * w"), "complex"),
        (code("return mu * np.outer(x, x)"), "line 6: .*the change in w"),
        (code("g = np.log(x)\nreturn w + mu * g"), "line 6: this gives NaN.* in log"),
        (code("g = np.sqrt(6 - x)\nreturn w + 1e-9 * g"), "line 6: this gives NaN.* in sqrt"),
        (code("if x[0] < 6:\n    return w"), "returns nothing"),
        (code("return w * np.nan"), "line 6: the function returns NaN"),
        (code("x -= 1\nreturn w"), "line 6: .*may not be changed in place"),
        (code("x -= x.mean(0)\nreturn w", BATCH), "line 6: .*may not be changed in place"),
        (code("return w @ x", BATCH), "line 6: ValueError: matmul"),
        (code("for i in range(3):\n    w[i] *= 1\nreturn w"), "line 7: IndexError"),
        (code("while True:\n    pass"), "line [67]: this loop does not seem to end"),
        (code("while True: pass"), "line 6: this loop does not seem to end"),
        (code("return w", 'rule("fastica", mu=1)'), "line 4: .*'fastica' is a built-in"),
        (code("return w") + code("return w"), "line 10: .*another algorithm called 'mine'"),
        (code("return w", 'rule("mine")'), "line 4: 'mu' has no value"),
        (code("return w", 'rule("mine", mu=1, nu=2)'), "gives 'nu', but the function has no such"),
        (code("return w", 'rule("mine", name=1)', "w, x, name"), "cannot be called 'name'"),
        (code("return w", 'rule("mine", mu=(5, 0, 1))'), "mu: should be less"),
        (code("return w", 'rule("mine", mu=None)'), "mu: should be a number"),
        (code("return w", arguments="x, w, mu"), "w, x, in that order"),
        (code("return w", arguments="w, mu"), "first arguments should be w, x"),
        (code("return w", "rule"), "line 4: the decorator needs a name"),
        (HEAD, "adds no algorithm"),
        (code("return w") + "raise SystemExit", "line 7: the code calls exit"),
        (code("return x[:100]", OUTSIDE, "x, rate, mu"), r"shape \(100, 2\), not \(4000, sources\)"),
        (code("return x * np.nan", OUTSIDE, "x, rate, mu"), "NaN"),
        (code("import absent", OUTSIDE, "x, rate, mu"), "line 6: ModuleNotFoundError"),
    ],
    ids=lambda value: value.removeprefix(HEAD)[-30:],
)
def test_a_mistake_is_named_with_its_line(text, message, monkeypatch):
    monkeypatch.setattr("bssworkbench.algorithms.own.online._MOST_LINES", 10_000)
    x = X.copy()
    x[2_000, 0] = 12  # one loud sample, which the first trials do not meet
    with pytest.raises(bssworkbench.InputError, match=f"mine.py.*{message}"):
        bssworkbench.separate(x, 8_000, load(text), preprocessing={"clipping": {"enabled": False}})


@pytest.mark.parametrize("text", [EASI, template("batch")], ids=["per-sample", "batch"])
def test_too_large_a_step_is_divergence_and_no_error(text):
    run = bssworkbench.run(experiment(load(text), parameters={"step_size": 50})).runs[0].summary()
    assert run["status"] == "diverged" and "smaller step size" in run["notes"][-1]


def test_a_failed_file_adds_and_replaces_nothing():
    load(code("return w"))
    before = dict(ALGORITHMS)
    with pytest.raises(bssworkbench.InputError):
        load(EASI + code("return 2 * w") + "1 / 0")
    assert before == ALGORITHMS


def test_a_notebook_may_run_a_cell_again_or_change_a_global():
    cell, text = {"SCALE": 1.0}, code(GRADIENT.format("SCALE * np.tanh(y)"))
    exec(text, cell)
    made, first = experiment("mine", parameters={"passes": 1}), start("mine", X).process(X)
    cell["SCALE"] = 2.0
    assert not np.allclose(start("mine", X).process(X), first)
    exec(code("return w + 0 * nu", 'rule("mine", nu=0.5)', "w, x, nu"), cell)
    table = bssworkbench.run(made).runs[0].summary()["algorithm"]
    assert (table["nu"], table["passes"], "mu" in table) == (0.5, 1, False)


def test_an_outside_method_is_measured_on_its_own_outputs_even_if_no_filter_gives_them(tmp_path):
    @bssworkbench.separator("oracle")
    def oracle(x, sample_rate, n_sources):
        x[:] = 0
        return 7 * three.T[::-1, :-10]

    three = np.random.default_rng(1).laplace(size=(32_000, 3))
    mixing = np.array([[1, 0.5], [0.6, 1], [0.8, -0.8]])
    result = bssworkbench.separate(three @ mixing, 8_000, "oracle", 3, microphone=1)
    images = (three * mixing[:, 0])[:, ::-1]
    assert np.linalg.norm(result.sources - images) < 0.05 * np.linalg.norm(images)
    assert "nearest fixed filters" in " ".join(result.notes)
    result.save(tmp_path)
    assert bssworkbench.load_demixer(tmp_path / "demixer.npz").apply(three @ mixing, 8_000).shape == (
        32_000,
        3,
    )
    best = bssworkbench.separate(three @ mixing, 8_000, "oracle", 3)
    assert np.abs(np.corrcoef(three.T, best.sources.T)[:3, 3:]).max(axis=1).min() > 0.99


def test_the_battery_passes_easi_and_names_what_another_rule_lacks():
    assert str(bssworkbench.check_algorithm(method(load(EASI)).function)).count("passed") == 9
    load(code("return w + 1e-3 * np.random.rand()", 'rule("mine", batch=True, iterations=2)', "w, x"))
    with pytest.raises(CheckFailed, match=r"(?s)FAILED  separates.*SIR gains.*FAILED  repeats.*seed any"):
        bssworkbench.check_algorithm("mine")
