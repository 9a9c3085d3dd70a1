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
    """One channel as MP3, which every browser plays, resampled to `rate`: MP3 takes only the usual ones."""
    import soundfile

    check_cancelled()
    clip = resample(signal * (_PEAK / (peak(signal) or 1)), sample_rate, rate)
    encoded = io.BytesIO()
    soundfile.write(encoded, clip, rate, format="MP3")
    return data_uri("audio/mpeg", encoded.getvalue())


def filled(template: str, **values: Any) -> str:
    """A Jinja template from the resources, with every value escaped."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(resource_text), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template(template).render(values)
