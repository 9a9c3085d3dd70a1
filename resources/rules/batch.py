import numpy as np

import bssworkbench


@bssworkbench.rule("my-batch", batch=True, step_size=0.3)
def my_batch(w, x, step_size):
    r"""$W \leftarrow W + \mu (I - E[g y^T]) W$"""
    # Called once an iteration.
    # x is the whole mixture: (samples, channels).
    y = x @ w.T
    g = np.tanh(y)
    change = np.eye(len(w)) - g.T @ y / len(y)
    return w + step_size * change @ w
