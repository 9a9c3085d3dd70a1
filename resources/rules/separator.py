import numpy as np

import bssworkbench


@bssworkbench.separator("my-method")
def my_method(x, sample_rate):
    """FOBI: whiten, then rotate by fourth moments."""
    # Any code, from any library. x and the
    # result are (samples, channels).
    powers, axes = np.linalg.eigh(np.cov(x.T))
    z = x @ axes / np.sqrt(powers)
    weighted = z * np.sum(z**2, axis=1, keepdims=True)
    return z @ np.linalg.eigh(weighted.T @ z)[1]
