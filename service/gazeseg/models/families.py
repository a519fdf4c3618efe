"""What sets the kinds of model apart, on the requests' side of the queue."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gazeseg.errors import InvalidRequest
from gazeseg.gaze.frames import Size
from gazeseg.models.bundle import Bundle, Manifest
from gazeseg.models.candidates import Candidate, Decode, Prompt
from gazeseg.models.cfps import objects as cfps
from gazeseg.models.gaze import objects as gaze
from gazeseg.models.inputs import fitted_size, stretched
from gazeseg.models.irisnet import objects as irisnet
from gazeseg.windows import Window, tiles_of


class Family(NamedTuple):
    find_objects: Callable[[Decode, Prompt, Manifest], list[Candidate]]
    takes_negative_clicks: bool = False
    keeps_shape: bool = False
    looks_closer: bool = False  # was trained on crops, so it takes tiles and second looks


FAMILIES = {
    "gaze": Family(gaze.find_objects, takes_negative_clicks=True, looks_closer=True),
    "cfps": Family(cfps.find_objects),
    "irisnet": Family(irisnet.find_objects, keeps_shape=True),
}


def network_input(rgb: Image.Image, manifest: Manifest) -> NDArray[np.uint8]:
    side = manifest.input_side
    return stretched(rgb, fitted_size(rgb.size, side) if FAMILIES[manifest.family].keeps_shape else (side, side))


def tiles_for(image: Size, manifest: Manifest) -> list[Window]:
    return tiles_of(image) if FAMILIES[manifest.family].looks_closer else [Window.whole(image)]


def check_clicks(bundle: Bundle, positive: list[bool]) -> None:
    if not all(positive) and not FAMILIES[bundle.manifest.family].takes_negative_clicks:
        raise InvalidRequest(f"clicks: the model {bundle.name} cannot use negative clicks. Leave them out, or use gaze")
