"""The parameters of Der's update in the LP residual domain (section 2.5), which several algorithms offer."""

from typing import Any

from bssworkbench.base.settings import setting


def lp_order_setting(default: int) -> Any:
    return setting(
        default,
        "Above 0, the update is driven by the mixtures' linear prediction residual of this order.",
        low=0,
        high=64,
        label="LP order",
        role="lp_order",
    )


def lp_window_setting() -> Any:
    return setting(
        512,
        "The length of each LP analysis.",
        low=64,
        high=16_384,
        unit="samples",
        label="LP window",
        advanced=True,
        role="lp_window",
    )
