from pathlib import Path
from types import SimpleNamespace

import pytest
import soundfile

from bssworkbench.cli import main
from tests.io.signals import RATE, mixture
from tests.test_api import EXPERIMENT


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds a.wav, two voices on three channels, and e.toml."""
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", mixture()[:, [0, 0, 1]], RATE)
    Path("e.toml").write_text(EXPERIMENT)

    def command(line, *more):
        with pytest.raises(SystemExit) as ended:
            main([*line.split(), *more])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code or 0, out=out, err=err)

    return command
