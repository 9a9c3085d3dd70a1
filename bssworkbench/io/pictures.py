"""Picture files, as arrays of (height, width, RGB) from 0 to 1; and the bundled pictures."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bssworkbench.base.errors import InputError, MissingFileError, unknown
from bssworkbench.base.limits import MAX_PIXELS, require_memory
from bssworkbench.base.locations import bundled

if TYPE_CHECKING:
    from PIL.Image import Image

# Credited in resources/pictures/README.md.
PICTURES = {
    "cat": "A cat, by Stefan van der Walt",
    "coffee": "A cup of coffee, by Rachel Michetti",
    "astronaut": "Eileen Collins, by NASA",
    "rocket": "A launch, by SpaceX",
}
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".webp", ".gif", ".bmp", ".tif", ".tiff")
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")  # for some others, Pillow starts outside programs
_UNREADABLE_SUFFIXES = (".heic", ".heif", ".avif", ".svg")
_TOO_LARGE = f"too large; reduce it to at most {MAX_PIXELS // 10**6} megapixels"


def picture_path(name: str) -> Path:
    if name not in PICTURES:
        raise unknown("picture", name, PICTURES)
    return bundled("resources") / "pictures" / f"{name}.jpg"


def are_pictures(paths: Iterable[Path]) -> bool:
    """By their names. Formats that cannot be read count, so that `read_picture` can say what to do."""
    found = {path.suffix.lower() in (*PICTURE_SUFFIXES, *_UNREADABLE_SUFFIXES) for path in paths}
    return found == {True}


def read_picture(path: Path, side: int) -> np.ndarray:
    """Upright, on white where it is transparent, and reduced to at most `side` pixels each way."""
    from PIL import Image, ImageOps

    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=_FORMATS) as file,
        ):
            file.draft(None, (side, side))  # a JPEG can be decoded at as little as an eighth of its size
            if file.width * file.height > MAX_PIXELS:
                raise InputError(f"{path}: {_TOO_LARGE}")
            require_memory(16 * file.width * file.height, f"reading {path}")
            image = _opaque(ImageOps.exif_transpose(file))
            image.thumbnail((side, side), Image.Resampling.BICUBIC)
    except InputError:
        raise
    except FileNotFoundError:
        raise MissingFileError(path) from None
    except Image.DecompressionBombError:
        raise InputError(f"{path}: {_TOO_LARGE}") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{path}: not a picture that can be read; save it as PNG or JPEG") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:  # Pillow raises each for a damaged file
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    pixels = np.asarray(image, np.float32)
    if not np.isfinite(pixels).all():
        raise InputError(f"{path}: some of its pixels are not numbers")
    if image.mode == "RGB":
        return pixels / 255
    return np.repeat((pixels - pixels.min())[..., None] / (np.ptp(pixels) or 1), 3, axis=2)


def _opaque(image: "Image") -> "Image":
    """As RGB or, for grey of more than 8 bits, which converting would clip, as floats."""
    from PIL import Image

    if image.mode.startswith(("I", "F")):
        return Image.fromarray(np.asarray(image, np.float32))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def fitted(picture: np.ndarray, height: int, width: int) -> np.ndarray:
    """Scaled to cover that size, and cropped about its middle."""
    from PIL import Image, ImageOps

    planes = [ImageOps.fit(Image.fromarray(picture[..., k]), (width, height)) for k in range(3)]
    return np.stack([np.asarray(plane) for plane in planes], axis=2)


def write_png(path: Path, picture: np.ndarray) -> None:
    """`picture` holds bytes."""
    from PIL import Image

    Image.fromarray(picture).save(path, "PNG")
