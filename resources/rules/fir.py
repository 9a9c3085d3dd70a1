import numpy as np

import bssworkbench


@bssworkbench.rule("my-fir", taps=32, mu=0.0001, passes=8)
def my_fir(w, x, y, mu):
    r"""$\Delta w_{ijk} = -\mu g(y_i(t)) y_j(t - k)$"""
    # w is (outputs, channels, taps). x[j, k] and
    # y[j, k] are those of k samples ago.
    g = np.sign(y[:, 0])
    for i in range(len(w)):
        for j in range(len(w)):
            if i != j:
                w[i, j] -= mu * g[i] * y[j]
    return w
