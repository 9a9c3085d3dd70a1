"""The bundled voices: real speech at 16 kHz, credited in resources/voices/README.md."""

from pathlib import Path

from bssworkbench.base.errors import unknown
from bssworkbench.base.locations import bundled

VOICES = {
    "english": "A woman speaking English",
    "french": "A woman speaking French",
    "italian": "A man speaking Italian",
    "russian": "A woman speaking Russian",
    "librivox": "A man reading Jane Austen",
    "cards": "A man naming playing cards",
    **{f"english-{n}": f"The English-speaking woman, passage {n}" for n in range(1, 9)},
}


def voice_path(name: str) -> Path:
    if name not in VOICES:
        raise unknown("voice", name, VOICES)
    return bundled("resources") / "voices" / f"{name}.flac"
