"""One colour-blind-safe colour per source, the same in every view and export."""

import colorsys

# Okabe and Ito's palette, with its yellow darkened and its black replaced, to show on light and dark.
_SOURCE_COLOURS = ("#0080C8", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#B5A900", "#9370DB")
_RUN_COLOURS = ("#6A6FDB", "#EE6677", "#2FA89A", "#B8860B", "#B052C0", "#6B9E2E", "#33AADD", "#A0705A")
NEUTRAL = "#888E96"


def colour(index: int | None) -> str:
    """The colour of source `index`, counted from 0; grey for None."""
    return NEUTRAL if index is None else _SOURCE_COLOURS[index % len(_SOURCE_COLOURS)]


def run_colour(index: int) -> str:
    """The colour of one run among several: from another palette, so as not to suggest a source."""
    return _RUN_COLOURS[index % len(_RUN_COLOURS)]


def graded(shade: str, index: int, count: int) -> str:
    """One of `count` grades of a colour, from pale to dark."""
    hue, _, saturation = colorsys.rgb_to_hls(*(part / 255 for part in bytes.fromhex(shade[1:])))
    rgb = colorsys.hls_to_rgb(hue, 0.78 - 0.48 * index / max(1, count - 1), saturation)
    return shade if count == 1 else "#" + bytes(round(255 * part) for part in rgb).hex()
