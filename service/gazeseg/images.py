"""Image files in, the upright RGB picture that a viewer saw out."""

import io
import struct
from dataclasses import dataclass, field

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from gazeseg.errors import InvalidImage, TooLarge
from gazeseg.windows import Window

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")
SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"}
ANIMATED = "it is animated, and only its first frame is used. To use them all, save it as a video"
DEFAULT_MAX_PIXELS = 100_000_000
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, KeyError, OverflowError, struct.error)


@dataclass(frozen=True)
class ImageInfo:
    """An encoded image. While it holds the file's `data`, it outlasts the cache: the image is encoded again."""

    id: str
    width: int
    height: int
    data: bytes | None = field(default=None, repr=False, compare=False)

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height


@dataclass(frozen=True)
class Picture:
    """`width` and `height` are the upright file's. `rgb` may be smaller, where less detail was asked for."""

    rgb: Image.Image
    width: int
    height: int

    def part(self, window: Window, size: tuple[int, int]) -> Image.Image:
        """The window, stretched to `size`. What it holds beyond the picture is black."""
        box = np.multiply(window, np.tile(np.divide(self.rgb.size, (self.width, self.height)), 2))
        if min(window) >= 0 and window.right <= self.width and window.bottom <= self.height:
            return self.rgb.resize(size, Image.Resampling.BILINEAR, tuple(box.clip(0, np.tile(self.rgb.size, 2))))
        corner, far_corner = np.floor(box[:2]), np.ceil(box[2:])
        padded = self.rgb.crop((*corner, *far_corner))
        return padded.resize(size, Image.Resampling.BILINEAR, tuple(box - np.tile(corner, 2)))


def read_picture(data: bytes, max_pixels: int = DEFAULT_MAX_PIXELS, enough_side: int | None = None) -> Picture:
    """Decodes a file. With `enough_side`, a large JPEG is decoded at a fraction that keeps sides that long."""
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, max_pixels)
    too_large = TooLarge(f"image: over the limit of {max_pixels / 1e6:g} megapixels (GAZESEG_MAX_MEGAPIXELS)")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        width, height = image.size
        if width * height > max_pixels:
            raise too_large
        if enough_side:
            image.draft("RGB", (enough_side, enough_side))
        # Pillow turns a TIFF upright by itself, and drops the tag on loading.
        image.load()
        if image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
            width, height = height, width
        ImageOps.exif_transpose(image, in_place=True)
        return Picture(_as_seen(image), width, height)
    except TooLarge, Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        cause = "not a JPEG, PNG, WebP, BMP or TIFF file, or its header is damaged" if data else "the file is empty"
        raise InvalidImage(f"image: {cause}") from None
    except _DAMAGE as error:
        raise InvalidImage(f"image: the file is truncated or damaged ({error})") from None


def is_animated(data: bytes) -> bool:
    """For a file that `read_picture` takes, which gives only its first frame."""
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    return image.format in ("PNG", "WEBP") and getattr(image, "is_animated", False)


def to_png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1, icc_profile=None)
    return file.getvalue()


def _as_seen(image: Image.Image) -> Image.Image:
    """8-bit RGB, with white behind whatever is transparent."""
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(min=0)
        peak = float(values.max())
        white = next((full for full in (1, 255, 65535) if peak <= full), peak)
        image = Image.fromarray((values * (255 / white)).round().astype(np.uint8))
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")
