"""`gazeseg track`: objects through one video."""

import argparse
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

from gazeseg.commands.edit_flags import clicks_in
from gazeseg.commands.flag_names import naming_flags
from gazeseg.commands.shell import add_detail_flag, add_model_flags
from gazeseg.errors import InvalidRequest
from gazeseg.folder import UNFINISHED, check_tracking_folder
from gazeseg.names import counted
from gazeseg.progress import progress_bars
from gazeseg.segmenter import Segmenter


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("video", type=Path, metavar="VIDEO")
    group = parser.add_argument_group(
        "objects", "Frames count from 0. A value may end in =NAME. A later one with the same name corrects that object."
    )
    for flag, form, meaning in (
        ("--click", "FRAME:X,Y", "an object, with more clicks as +X,Y, and -X,Y for what is not meant"),
        ("--mask", "FRAME:FILE", "a PNG of one object in white, or of several by their numbers"),
    ):
        shared: dict[str, Any] = {"dest": "objects", "nargs": "+", "action": "extend", "default": []}
        group.add_argument(flag, type=partial(_with_flag, flag), metavar=form, help=meaning, **shared)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in the folder")
    parser.add_argument("--review", action="store_true", help="also write review.mp4, with the outlines on it")
    add_detail_flag(parser)
    add_model_flags(parser)


def _with_flag(flag: str, text: str) -> tuple[str, str]:
    return flag, text


@naming_flags
def run(options: argparse.Namespace) -> None:
    if not options.objects:
        raise InvalidRequest("say what to follow, with --click FRAME:X,Y or --mask FRAME:FILE")
    objects = [_prompt(flag, text) for flag, text in options.objects]
    check_tracking_folder(options.out, options.overwrite)
    with Segmenter(model=options.model, device=options.device) as segmenter:
        tracking = segmenter.track(
            options.video, objects, detail=options.detail, progress=True, checkpoints=options.out / UNFINISHED
        )
    with progress_bars(options.video.name, True) as progress:
        if kept := tracking.write(options.out, options.overwrite, options.review, progress):
            print(f"The earlier AOI file is kept as {kept}", file=sys.stderr)
    found = f"{counted(len(tracking.names), 'object')} through {counted(len(tracking), 'frame')}"
    print(f"Followed {found}. The masks are in {options.out / 'labels'}")


def _prompt(flag: str, text: str) -> dict[str, Any]:
    if not (match := re.fullmatch(r"\s*([0-9]{1,9})\s*:\s*(.+)", text)):
        raise InvalidRequest(f"{flag}: {text} should start with a frame's number and a colon, as in 0:{text}")
    value, _, name = (match[2], "", "") if flag == "--mask" and Path(match[2]).exists() else match[2].partition("=")
    prompt = {"frame": int(match[1]), "name": name.strip() or None}
    if flag == "--mask":
        return prompt | {"mask": Path(value).expanduser()}
    points = clicks_in(flag, value.strip())
    clicks = [{"x": x, "y": y, "positive": kind == "clicks"} for kind, own in points.items() for x, y in own]
    return prompt | {"clicks": clicks}
