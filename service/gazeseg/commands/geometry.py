"""The flags for `viewing` and `frame`."""

import argparse
from typing import Any

from gazeseg.commands.shell import numbers
from gazeseg.gaze.frames import Frame
from gazeseg.gaze.viewing import Viewing


def add_geometry_flags(parser: argparse.ArgumentParser) -> None:
    viewing = parser.add_argument_group("viewing", "By default a 22 in monitor at 26 in, and a tracker good to 0.5°.")
    for name in Viewing.model_fields:
        viewing.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="N")
    frame = parser.add_argument_group("frame", "By default, points are pixels of the image from its top-left.")
    frame.add_argument("--units", choices=["pixels", "normalized", "height"])
    frame.add_argument("--origin", choices=["top-left", "bottom-left", "center"])
    frame.add_argument("--screen", type=numbers("WxH"), metavar="WxH", help="points refer to a screen of this size")
    frame.add_argument("--image-rect", type=numbers("X,Y,W,H"), metavar="X,Y,W,H", help="where the image was on it")


def geometry_of(options: argparse.Namespace) -> dict[str, dict[str, Any]]:
    return {
        part: {name: getattr(options, name) for name in schema.model_fields if getattr(options, name) is not None}
        for part, schema in (("viewing", Viewing), ("frame", Frame))
    }
