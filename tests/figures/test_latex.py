from bssworkbench.evaluation.table import Table
from bssworkbench.figures.latex import as_latex


def test_labels_stay_text_and_numbers_are_typeset():
    table = Table("", ("Run", "ε"), ((r"[a] \input{x} 5% & b_1", -1.234), ("none", float("nan"))))
    assert as_latex(table).splitlines()[3:7] == [
        r"Run & $\varepsilon$ \\",
        r"\midrule",
        r"{[}a] \textbackslash{}input\{x\} 5\% \& b\_1 & $-$1.23 \\",
        r"none & -- \\",
    ]
