import numpy as np

import bssworkbench


@bssworkbench.rule("my-rule", step_size=0.0001)
def my_rule(w, x, step_size):
    r"""$W \leftarrow W + \mu (I - g y^T) W$"""
    # Called for each sample x. Return the next w.
    y = w @ x
    g = np.tanh(y)
    change = np.eye(len(y)) - np.outer(g, y)
    return w + step_size * change @ w
