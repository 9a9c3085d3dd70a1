"""Measurements as every interface prints them."""

import math


def shown(value: str | float) -> str:
    """Three significant figures, or all of a whole or large number; a dash for one that is unknown."""
    if isinstance(value, str):
        return value
    if not math.isfinite(value):
        return "–"
    value = round(value, 9) + 0  # so that rounding noise reads 0, not 2e-16 or -0
    return f"{value:,.0f}" if abs(value) >= 999.5 or value == round(value) else f"{value:.3g}"
