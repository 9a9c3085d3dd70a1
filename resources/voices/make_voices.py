"""Make the bundled voices from Debian's packages. README.md, beside this script, says how to run it."""

import sys
from pathlib import Path

import numpy as np
import soundfile
from G722 import G722

RATE = 16_000
SECONDS = 30
ENGLISH = "en_US_f_Allison"

# name: (Asterisk speaker, prompts joined in this order)
PROMPTS = {
    "english": (ENGLISH, ["demo-instruct"]),
    "french": ("fr_CA_f_June", ["demo-instruct"]),
    "italian": ("it_IT_m_Carlo", ["demo-instruct"]),
    "russian": ("ru_RU_f_IvrvoiceRU", ["demo-instruct"]),
    "english-1": (ENGLISH, ["priv-callee-options"]),
    "english-2": (ENGLISH, ["demo-congrats"]),
    "english-3": (ENGLISH, ["basic-pbx-ivr-main", "demo-thanks"]),
    "english-4": (ENGLISH, ["demo-echotest", "demo-nogo"]),
    "english-5": (ENGLISH, ["conf-adminmenu-18", "dir-intro"]),
    "english-6": (ENGLISH, ["vm-options", "tt-allbusy", "queue-periodic-announce"]),
    "english-7": (ENGLISH, ["demo-abouttotry", "demo-moreinfo", "vm-intro"]),
    "english-8": (ENGLISH, ["vm-msginstruct", "confbridge-mute-extended", "vm-review"]),
}
POCKETSPHINX = ("librivox", "cards")


def decode(prompt: Path) -> np.ndarray:
    return np.array(G722(RATE, 64_000).decode(prompt.read_bytes()), np.int16)


def save(name: str, pieces: list[np.ndarray]) -> None:
    voice = np.concatenate(pieces)[: SECONDS * RATE]
    soundfile.write(Path(__file__).with_name(f"{name}.flac"), voice, RATE, "PCM_16", compression_level=1)


def main(share: Path) -> None:
    for name, (speaker, prompts) in PROMPTS.items():
        save(name, [decode(share / "asterisk/sounds" / speaker / f"{prompt}.g722") for prompt in prompts])
    for name in POCKETSPHINX:
        files = sorted((share / "pocketsphinx/test/data" / name).glob("*.wav"))
        save(name, [soundfile.read(file, dtype="int16")[0] for file in files])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
