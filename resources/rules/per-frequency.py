import numpy as np

import bssworkbench


@bssworkbench.rule("my-bins", per_frequency=True, mu=0.5)
def my_bins(w, x, mu):
    r"""$W \leftarrow W + \mu (I - E[g y^H]) W$"""
    # Called for each frequency, once an iteration.
    # x is complex: (frames, channels).
    y = x @ w.T
    g = y / (np.abs(y) + 1e-9)
    change = np.eye(len(w)) - g.T @ y.conj() / len(y)
    return w + mu * change @ w
