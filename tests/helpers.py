import io
import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco

ROOT = Path(__file__).parents[1]
PHOTO = ROOT / "service/gazeseg/web/static/astronaut.jpg"
PHOTO_BYTES = PHOTO.read_bytes()
# Places in the photograph.
FACE, FOREHEAD, SUIT, HELMET, SHUTTLE, BACKDROP = (225, 125), (228, 80), (150, 330), (400, 440), (412, 160), (330, 40)
SCANPATH = [FACE, HELMET, FOREHEAD, BACKDROP, SHUTTLE]


def needs(program):
    if not shutil.which(program):
        message = f"needs {program}: on Debian or Ubuntu, `apt-get install {program}`"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(message)
    return shutil.which(program)


def public_data(name):
    """A folder of the public data sets, which docs/training.md says how to get."""
    folder = Path(os.environ.get("GAZESEG_TEST_DATA", "/nonexistent"), name)
    if not folder.is_dir():
        pytest.skip(f"needs {name} in the folder that GAZESEG_TEST_DATA names")
    return folder


def photo():
    return Image.open(io.BytesIO(PHOTO_BYTES)).convert("RGB")


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def another_photo(number):
    """The same picture as other bytes, and so another id."""
    return PHOTO_BYTES + b"\0" * (number + 1)


def points(*pairs, **extra):
    return [{"x": x, "y": y, **extra} for x, y in pairs]


def pixels(rle):
    """By COCO's own decoder, whose way of handing over its array is deprecated in NumPy 2."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "__array__ implementation", DeprecationWarning)
        return coco.decode(dict(rle)) > 0


def iou(first, second):
    first, second = np.asarray(first) > 0, np.asarray(second) > 0
    return (first & second).sum() / (first | second).sum()


def gaze(*looks, hz=250, start_ms=0):
    """Samples for (place, milliseconds) pairs. A place of None is a lost eye."""
    places = [place or (None, None) for place, ms in looks for _ in range(round(ms * hz / 1000))]
    return [{"t_ms": start_ms + index * 1000 / hz, "x": x, "y": y} for index, (x, y) in enumerate(places)]


def looks(*places, start_ms=0):
    """Fixations of 200 ms, every 220 ms."""
    return [{"start_ms": start_ms + 220 * n, "duration_ms": 200, "x": x, "y": y} for n, (x, y) in enumerate(places)]


def aoi_file(*annotations, file_name=PHOTO.name, size=(512, 512)):
    """COCO's content, for one image."""
    images = [{"id": 7, "file_name": file_name, "width": size[0], "height": size[1]}]
    categories = [{"id": 1, "name": "left"}, {"id": 2, "name": "right"}]
    return {
        "images": images,
        "categories": categories,
        "annotations": [{"image_id": 7, **each} for each in annotations],
    }


def error_of(response, status):
    assert response.status_code == status, response.text
    return response.json()["error"]
