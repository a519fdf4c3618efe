"""EyeLink's interest area files, `.ias`. Their shapes are in pixels of the screen."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gazeseg.core.aoi_file import MOST_ANNOTATIONS, box_ring, ellipse_ring, nested, next_number, shape_of_polygons
from gazeseg.core.objects import SceneObject
from gazeseg.core.scene import Scene
from gazeseg.errors import InvalidRequest
from gazeseg.recordings.files import File
from gazeseg.study.scanpaths import Scanpath

_LINE = re.compile(
    r"(?P<before>.*?)\b(?P<shape>RECTANGLE|ELLIPSE|FREEHAND)\s+(?P<id>\d{1,9})\s+(?P<rest>.*)", re.IGNORECASE
)
_NUMBER = r"-?\d{1,6}(?:\.\d+)?"
_EDGES = re.compile(rf"((?:{_NUMBER}(?:\s+|$)){{4}})(.*)")
_CORNERS = re.compile(rf"((?:{_NUMBER}\s*,\s*{_NUMBER}(?:\s+|$)){{3,}})(.*)")


class InterestArea(NamedTuple):
    number: int
    label: str
    ring: list[float]


def read_interest_areas(file: File) -> list[InterestArea]:
    areas = []
    with file.text() as text:
        for number, line in enumerate(text, 1):
            if line.strip() and not line.lstrip().startswith("#"):
                try:
                    areas.append(_area_of(line.strip()[:100_000]))
                except InvalidRequest as error:
                    raise InvalidRequest(f"aois: {file.path}, line {number}: {error}") from None
            if len(areas) > MOST_ANNOTATIONS:
                raise InvalidRequest(f"aois: {file.path} has over {MOST_ANNOTATIONS:,} interest areas")
    return areas


def scene_of(areas: Sequence[InterestArea], scanpaths: Sequence[Scanpath]) -> Scene:
    """A label that several share, as a word may be, is their category, and their names get their numbers."""
    rects = {tuple(np.round(scanpath.image_rect, 1)) for scanpath in scanpaths}
    if len(rects) > 1:
        raise InvalidRequest("aois: interest areas are on the screen, but the image was shown in several places on it")
    (left, top, width, height), image = scanpaths[0].image_rect, scanpaths[0].image
    uses = Counter(area.label for area in areas)
    aois: dict[int, SceneObject] = {}
    for area in areas:
        ring = (np.reshape(area.ring, (-1, 2)) - (left, top)) * (image[0] / width, image[1] / height)
        number = area.number if 0 < area.number < 2**16 and area.number not in aois else next_number(aois)
        aois[number] = aoi = SceneObject(number, shape_of_polygons([ring.ravel().tolist()], image), "drawn")
        if area.label and (uses[area.label] > 1 or area.label.isdecimal()):
            aoi.name, aoi.category = f"{area.label} {number}", area.label if uses[area.label] > 1 else None
        else:
            aoi.name = area.label or None
    return nested(list(aois.values()))


def _area_of(line: str) -> InterestArea:
    if not (match := _LINE.fullmatch(line)):
        raise InvalidRequest("it is no RECTANGLE, ELLIPSE or FREEHAND with a number")
    if len(re.findall(_NUMBER, match["before"])) > 1:
        raise InvalidRequest("it holds only for a time, and an AOI on a picture holds for the whole trial")
    shape = match["shape"].upper()
    if not (parts := (_CORNERS if shape == "FREEHAND" else _EDGES).fullmatch(match["rest"])):
        raise InvalidRequest("it needs left, top, right and bottom, or for FREEHAND three or more pairs of X,Y")
    ring = [float(number) for number in re.findall(_NUMBER, parts[1])]
    if shape != "FREEHAND":
        left, top, right, bottom = ring
        ring = (box_ring if shape == "RECTANGLE" else ellipse_ring)(left, top, right - left, bottom - top)
    return InterestArea(int(match["id"]), " ".join(parts[2].split()).strip('"'), ring)
