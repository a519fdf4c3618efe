import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from gazeseg.errors import InvalidImage, TooLarge
from gazeseg.images import FORMATS, read_picture
from helpers import PHOTO_BYTES, photo, saved

UPRIGHT = photo().crop((100, 0, 400, 200))
UNDO = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


def distance(data, expected):
    picture = read_picture(data)
    assert (picture.width, picture.height) == picture.rgb.size == expected.size
    return np.abs(np.asarray(picture.rgb, float) - np.asarray(expected.convert("RGB"))).mean()


def oriented(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", UNDO)
def test_exif_orientation_is_applied(kind, orientation):
    assert (
        distance(
            saved(UPRIGHT.transpose(Image.Transpose[UNDO[orientation]]), kind, exif=oriented(orientation)), UPRIGHT
        )
        < 4
    )


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("L", "JPEG"),
        ("L", "BMP"),
        ("LA", "PNG"),
        ("P", "PNG"),
        ("P", "TIFF"),
        ("1", "TIFF"),
        ("CMYK", "JPEG"),
        ("CMYK", "TIFF"),
        ("RGBA", "WEBP"),
    ],
)
def test_colour_modes(mode, kind):
    image = UPRIGHT.convert(mode)
    assert distance(saved(image, kind), image) < 4


@pytest.mark.parametrize(
    ("dtype", "white", "kind"),
    [("<u2", 65535, "PNG"), (">u2", 65535, "TIFF"), ("i4", 65535, "TIFF"), ("f4", 1, "TIFF")],
)
def test_deep_grey_is_scaled_and_not_clipped(dtype, white, kind):
    grey = UPRIGHT.convert("L")
    assert distance(saved(Image.fromarray((np.asarray(grey) * (white / 255)).astype(dtype)), kind), grey) < 0.01


def test_what_is_transparent_shows_white_whatever_hides_there():
    image = Image.new("RGBA", (40, 40), (255, 0, 0, 0))
    palette = Image.new("P", (40, 40), 0)
    for data in (saved(image), saved(image, "TIFF"), saved(palette, transparency=0)):
        assert distance(data, Image.new("RGB", (40, 40), "white")) == 0


def test_a_reduced_decode_keeps_the_full_upright_size():
    picture = read_picture(saved(UPRIGHT.resize((3000, 2000)), "JPEG", exif=oriented(6)), enough_side=500)
    assert (picture.width, picture.height, picture.rgb.size) == (2000, 3000, (500, 750))


@pytest.mark.parametrize("kind", FORMATS)
def test_truncation_is_named(kind):
    data = saved(UPRIGHT, kind)
    with pytest.raises(InvalidImage, match="truncated"):
        read_picture(data[: len(data) // 2], enough_side=64)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty"), (b"<html>", "not a JPEG"), (saved(UPRIGHT, "EPS"), "not a JPEG")],
    ids=["empty", "html", "eps"],
)
def test_non_images_are_named(data, cause):
    with pytest.raises(InvalidImage, match=cause):
        read_picture(data)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [10_001, 20_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    header = saved(Image.new("1", (side, side)))[:200]
    with pytest.raises(TooLarge, match="100 megapixels"):
        read_picture(header)
    assert read_picture(PHOTO_BYTES, 512 * 512).width == 512


@pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")  # Pillow sees the damage too
@pytest.mark.parametrize("kind", FORMATS)
@given(damage=st.lists(st.tuples(st.integers(0, 199), st.integers(0, 255)), min_size=1, max_size=5))
def test_damaged_files_give_a_picture_or_our_own_error(kind, damage):
    data = bytearray(saved(ImageOps.fit(UPRIGHT, (24, 16)), kind, exif=oriented(6)))
    for place, value in damage:
        data[place % len(data)] = value
    with contextlib.suppress(InvalidImage, TooLarge):
        assert read_picture(bytes(data), 10**6).rgb.mode == "RGB"
