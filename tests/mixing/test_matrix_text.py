import io

import numpy as np
import pytest

from bssworkbench.base.errors import InputError
from bssworkbench.mixing.matrix_text import format_matrix, parse_matrix, read_matrix


@pytest.mark.parametrize(
    "text",
    [
        "1\t0.5\n-0.25\t2\n",
        "\ufeff1,0.5\r\n\r\n-0.25,2\r\n,\r\n",
        "1;0,5\r-0,25;2",
        "1\t0,5\n−0,25\t2",
        "1 0,5\n-0,25 2",
        '"1","0,5"\n"-0,25","2"',
        "sep=;\nMixing matrix 2;;\n;s1;s2\nmic 1;1;0.5\nmic 2;-0.25;2\n",
        ",0,1\n0,1.0,0.5\n1,-0.25,2.0\n",
        "0,1\n1.0,0.5\n-0.25,2.0\n",
        ",1,0.5,\n,-0.25,2,\n",
        "1 .5; -.25 2",
        "A = [1, 0.5; -0.25, 2];  % as measured",
        "A = [1 0.5; % near\n     -0.25 ...\n 2];",
        ">> A\n\nA =\n\n    1.0000    0.5000\n   -0.2500    2.0000\n\n",
        "A =\n\n   1.0e+03 *\n\n    0.0010    0.0005\n   -0.00025    0.0020\n",
        "array([[ 1.  ,  0.5 ],\n       [-0.25,  2.  ]], dtype=float32)",
        "# 2 by 2\n1e0 5e-1\n-2.5E-01 +2\n",
    ],
)
def test_a_matrix_as_people_save_it(text):
    np.testing.assert_allclose(parse_matrix(text), [[1, 0.5], [-0.25, 2]])


def test_numpy_and_our_own_text_read_back():
    generator = np.random.default_rng(0)
    for size in range(2, 9):
        matrix = generator.normal(size=(size, size)) * 10.0 ** generator.integers(-5, 4)
        np.savetxt(saved := io.StringIO(), matrix, delimiter=",")
        for text in (
            str(matrix),
            repr(matrix),
            str(matrix.tolist()),
            saved.getvalue(),
            format_matrix(matrix),
        ):
            np.testing.assert_allclose(parse_matrix(text), matrix, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no numbers"),
        ("1,0,5\n0,25,2", "not square"),
        ("1,,0\n0,1,0\n0,0,1", "row 1, column 2 is empty"),
        ("1\t0.5\nNaN\t2", "row 2, column 1: 'NaN' is not a number"),
        ("1\t#DIV/0!\n0\t2", "'#DIV/0!' is not a number"),
        ("1\t50 %\n0\t2", "'50 %' is not a number"),
        ("1\t1e999\n0\t2", "too large"),
        ("1,000\t2\n3\t4", "decimals or thousands"),
        ("0,5\t2\n0.3\t4", "one decimal mark"),
        ("A = [1 2; 3 4]'", "transpose"),
        ("A = [1 2; 3 4] * 0.5", "not a number"),
        ("1 " * 40_000, "too long"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_ambiguous_or_wrong_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_matrix(text)


def test_a_file_is_named_in_its_message(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("1;0,5\r\n0;1\r\n", encoding="utf-8-sig")
    assert read_matrix(path) == ((1, 0.5), (0, 1))
    path.write_text("1\t0\n0\t1", encoding="utf-16")
    with pytest.raises(InputError, match=r"a\.csv: not UTF-8"):
        read_matrix(path)
