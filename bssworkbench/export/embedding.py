"""Sound and pictures as data URIs, and the templates of the pages that hold them."""

import base64
import io
from typing import Any

import numpy as np

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.locations import resource_text
from bssworkbench.io.audio import peak, resample

_PEAK = 0.7  # leaves room for the encoder's overshoot


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def sound_uri(signal: np.ndarray, sample_rate: int, rate: int = 16_000) -> str:
    """One channel at a fixed peak."""
    return mp3_uri(signal * (_PEAK / (peak(signal) or 1)), sample_rate, rate)


def mp3_uri(signal: np.ndarray, sample_rate: int, rate: int, kilobits: int | None = None) -> str:
    """One channel as MP3, which every browser plays, resampled to `rate`: MP3 takes only the usual ones.

    With `kilobits` a second, for a `rate` from 16 to 24 kHz, its size is known beforehand.
    """
    import soundfile

    check_cancelled()
    encoded, options = io.BytesIO(), {}
    if kilobits:  # libsndfile maps the levels 0 to 1 onto 160 to 8 kbit/s, and rounds down
        options = {"bitrate_mode": "CONSTANT", "compression_level": (159.5 - kilobits) / 152}
    soundfile.write(encoded, resample(signal, sample_rate, rate), rate, format="MP3", **options)
    return data_uri("audio/mpeg", encoded.getvalue())


def filled(template: str, **values: Any) -> str:
    """A Jinja template from the resources, with every value escaped."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(resource_text), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template(template).render(values)
