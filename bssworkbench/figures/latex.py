"""A table as LaTeX source, in which every label stays text."""

from bssworkbench.base.numbers import shown
from bssworkbench.evaluation.table import Table

_SPECIAL = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[*"},  # which would be read as part of the last \\
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\n": " ",
    "\r": " ",
    "–": "--",
    # The symbols of our own labels, which pdfLaTeX does not know.
    **{
        symbol: f"$\\{name}$"
        for symbol, name in {"α": "alpha", "β": "beta", "ε": "varepsilon", "μ": "mu"}.items()
    },
}


def as_latex(table: Table) -> str:
    """A `tabular` with the rules of the booktabs package, to \\input into a document."""

    def line(row: tuple[str | float, ...]) -> str:
        return " & ".join(map(_cell, row)) + r" \\"

    columns = "l" + "r" * (len(table.header) - 1)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line(table.header), r"\midrule"]
    lines += [*map(line, table.rows), r"\bottomrule", r"\end{tabular}"]
    return "% Needs \\usepackage{booktabs}\n" + "\n".join(lines) + "\n"


def _cell(value: str | float) -> str:
    text = shown(value).translate(str.maketrans(_SPECIAL))
    return f"$-${text[1:]}" if not isinstance(value, str) and shown(value).startswith("-") else text
