import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from bssworkbench._jit.blas import serial_blas


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_callers_setting_returns_after_the_outermost_block():
    np.ones((2, 2)) @ np.ones(2)
    with threadpool_limits(2, "blas"):
        before = threads()
        with serial_blas():
            with serial_blas():
                pass
            assert threads() <= {1}
        assert threads() == before
