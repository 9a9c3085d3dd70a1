import numpy as np

import bssworkbench


@bssworkbench.rule("my-score", score=True, slope=2.0)
def my_score(y, slope):
    # The natural gradient's g(y), for one number y.
    # A bounded g suits speech, and y**3 suits tones.
    return np.tanh(slope * y)
