"""Rules as users type them."""

from bssworkbench.algorithms.registry import ALGORITHMS, BUILT_IN, PLUGINS

TELLTALE = 'open("ran", "w").close()\n'  # shows that a file was run
EASI = """import numpy as np
import bssworkbench

@bssworkbench.rule("easi", step_size=0.001)
def easi(w, x, step_size):
    y = w @ x
    g = np.tanh(y)
    return w - step_size * (np.outer(y, y) - np.eye(len(y)) + np.outer(g, y) - np.outer(y, g)) @ w
"""
HEAD = "import math\nimport numpy as np\nimport bssworkbench\n"


def forget_plugins():
    """As a new process would have."""
    PLUGINS.clear()
    for name in ALGORITHMS.keys() - BUILT_IN:
        del ALGORITHMS[name]


def code(body, decorator='rule("mine", mu=0.001)', arguments="w, x, mu"):
    """The decorator is on line 4, and the body begins on line 6."""
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    return f"{HEAD}@bssworkbench.{decorator}\ndef mine({arguments}):\n{lines}"
