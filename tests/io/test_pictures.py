import numpy as np
import pytest
from PIL import Image

from bssworkbench.base.errors import InputError, MissingFileError
from bssworkbench.io.pictures import picture_path, read_picture

CAT = Image.open(picture_path("cat")).resize((90, 60))
RGB = np.asarray(CAT) / 255


@pytest.mark.parametrize(
    ("name", "mode", "tolerance"),
    [
        ("a.png", "RGB", 1e-6),
        ("a.png", "RGBA", 1e-6),
        ("a.png", "P", 0.08),
        ("a.gif", "P", 0.08),
        ("a.JPG", "RGB", 0.03),
        ("a.jpg", "CMYK", 0.03),
        ("a.webp", "RGB", 0.03),
        ("a.bmp", "RGB", 1e-6),
        ("a.tif", "RGB", 1e-6),
    ],
)
def test_each_format_gives_the_same_picture(tmp_path, name, mode, tolerance):
    CAT.convert(mode).save(tmp_path / name)
    assert np.abs(read_picture(tmp_path / name, 512) - RGB).mean() < tolerance


def test_a_phone_held_upright_gives_an_upright_picture(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # Orientation: turn it clockwise to view
    Image.fromarray(np.rot90(np.asarray(CAT))).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert np.abs(read_picture(tmp_path / "a.jpg", 512) - RGB).mean() < 0.02


@pytest.mark.parametrize("side", [512, 45])
def test_sixteen_bits_are_neither_clipped_nor_rounded(tmp_path, side):
    ramp = np.tile(np.linspace(40_000, 40_089, 90).astype(np.uint16), (60, 1))
    Image.fromarray(ramp).save(tmp_path / "a.png")
    line = read_picture(tmp_path / "a.png", side)[0, :, 1]
    assert line == pytest.approx(np.linspace(0, 1, min(side, 90)), abs=0.01)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_is_transparent_is_white(tmp_path, mode):
    Image.new(mode, (20, 20), 0).save(tmp_path / "a.png", **{"transparency": 0} if mode == "P" else {})
    assert (read_picture(tmp_path / "a.png", 512) == 1).all()


def test_a_large_jpeg_is_reduced_and_a_huge_png_refused_before_it_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr("bssworkbench.io.pictures.MAX_PIXELS", 10**6)
    for name in ("a.jpg", "a.png"):
        Image.new("L", (2_000, 1_000), 99).save(tmp_path / name)
    assert read_picture(tmp_path / "a.jpg", 100).shape == (50, 100, 3)
    (tmp_path / "a.png").write_bytes((tmp_path / "a.png").read_bytes()[:100])
    with pytest.raises(InputError, match="too large; reduce it to at most"):
        read_picture(tmp_path / "a.png", 100)


def test_a_bad_file_is_named(tmp_path):
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic")
    (tmp_path / "cut.jpg").write_bytes(picture_path("cat").read_bytes()[:9_000])
    for name, message in {"a.heic": "save it as PNG or JPEG", "cut.jpg": "cannot be read.*truncated"}.items():
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            read_picture(tmp_path / name, 512)
    with pytest.raises(MissingFileError):
        read_picture(tmp_path / "gone.png", 512)
