"""The flags that edit AOIs. Each value may start with its image's name and a colon."""

import argparse
import re
from typing import Any

from gazeseg.commands.study_flags import pair, several
from gazeseg.errors import InvalidRequest
from gazeseg.study.options import FrameEdits, StimulusOptions

_NUMBER = r"\d+\.?\d*"
_CLICK = rf"([-+]?)({_NUMBER}),\s*({_NUMBER})"
_REFERENCE = re.compile(rf"@{_NUMBER},\s*{_NUMBER}|[^,]+")


def add_edit_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "editing AOIs",
        "An AOI is its number, its name, or a point in it as @X,Y. With several stimuli, put the image's name first: "
        "--drop photo.jpg:@410,220. A new AOI may end in =NAME. "
        "On a video, say in which frame: --add @40:300,200, or clip.mp4@40:300,200. "
        "CLICKS are X,Y with more as +X,Y, and -X,Y for what is not meant.",
    )
    _adding(group, "--add", "CLICKS", "add the object at these pixels of the image")
    _adding(group, "--add-part", "CLICKS", "add it as a part of the AOI that it lies in")
    _adding(group, "--box", "X,Y,W,H", "draw an AOI; within another, it is a part of that")
    _adding(group, "--ellipse", "X,Y,W,H", "draw the one that fills this box")
    _adding(group, "--polygon", "X,Y,X,Y,…", "draw one by its corners")
    several(group, "--refine", "AOI+X,Y-X,Y", "add what is at +X,Y to it, and take off what is at -X,Y")
    several(group, "--redraw", "AOI+X,Y-X,Y", "make it the object at these clicks instead")
    several(group, "--split", "X,Y,X,Y", "make two of the AOI that holds these two points")
    several(group, "--move", "FIXATION,…=AOI", "for glasses: give these fixations that AOI, a new name, or none")
    several(group, "--merge", "AOI,AOI", "make these one AOI")
    several(group, "--drop", "AOI", "remove an AOI")
    several(group, "--end", "@FRAME:AOI", "in a video: it is gone from this frame on")
    several(group, "--name", "AOI=NAME", "name an AOI")
    several(group, "--category", "AOI,…=CATEGORY", "put AOIs in a category")


def _adding(group: Any, flag: str, form: str, meaning: str) -> None:
    """They all fill one list, so that new AOIs are numbered in the order in which they were typed."""
    shared = {"dest": "added", "nargs": "+", "action": "extend", "default": []}
    group.add_argument(flag, type=lambda text: (flag.removeprefix("--"), text), metavar=form, help=meaning, **shared)


def add_edits(options: argparse.Namespace, study: dict[str, Any]) -> None:
    """To the fields of a study's options."""

    def edits_for(text: str) -> tuple[dict[str, Any], str]:
        stimulus, _, rest = text.rpartition(":")
        at_frame = re.fullmatch(r"(.*)@([0-9]{1,9})", stimulus.strip())
        stimulus = at_frame[1] if at_frame else stimulus
        edits = (
            study["per_stimulus"].setdefault(stimulus, StimulusOptions().model_dump()) if stimulus else study["edits"]
        )
        if at_frame:
            edits = edits["frames"].setdefault(int(at_frame[2]), FrameEdits().model_dump())
        return edits, rest.strip()

    for flag, text in options.added:
        target, _, name = text.partition("=")
        edits, value = edits_for(target)
        edits["add"].append(_outline(flag, value) | {"name": name or None})
    for kind in ("refine", "redraw"):
        for edits, value in map(edits_for, getattr(options, kind)):
            if not (match := re.fullmatch(rf"(.+?)((?:[-+]{_NUMBER},\s*{_NUMBER})+)", value)):
                raise InvalidRequest(f"--{kind}: {value} should be an AOI and clicks, as in 3+410,220-50,60")
            edits[kind].append({"aoi": match[1], **clicks_in(f"--{kind}", match[2])})
    for edits, value in map(edits_for, options.end):
        if "end" not in edits:
            raise InvalidRequest(f"--end: give the number of a frame first, as in @40:{value}")
        edits["end"] += _REFERENCE.findall(value)
    for edits, value in map(edits_for, options.split):
        edits["split"].append(_points("--split", value))
    for fixations, aoi in (pair("--move", text) for text in options.move):
        study["edits"]["move"] |= dict.fromkeys(_REFERENCE.findall(fixations), aoi)
    for edits, value in map(edits_for, options.merge):
        edits["merge"].append(_REFERENCE.findall(value))
    for edits, value in map(edits_for, options.drop):
        edits["drop"] += _REFERENCE.findall(value)
    for target, name in (pair("--name", text) for text in options.name):
        edits, reference = edits_for(target)
        edits["name"][reference] = name
    for target, category in (pair("--category", text) for text in options.category):
        edits, value = edits_for(target)
        edits["category"] |= dict.fromkeys(_REFERENCE.findall(value), category)


def _outline(flag: str, value: str) -> dict[str, Any]:
    if flag.startswith("add"):
        return clicks_in(f"--{flag}", value) | {"as_part": flag == "add-part"}
    points = _points(f"--{flag}", value)
    if flag == "polygon" and len(points) >= 3:
        return {flag: points}
    if flag == "polygon" or len(points) != 2:
        raise InvalidRequest(f"--{flag}: {value} should be {'three or more X,Y' if flag == 'polygon' else 'X,Y,W,H'}")
    return {flag: [*points[0], *points[1]]}


def clicks_in(flag: str, value: str) -> dict[str, Any]:
    if not re.fullmatch(rf"{_CLICK}(\s*[-+]{_NUMBER},\s*{_NUMBER})*", value):
        raise InvalidRequest(f"{flag}: {value} should be X,Y, with any more as +X,Y or -X,Y")
    clicks = re.findall(_CLICK, value)
    return {
        "clicks": [(x, y) for sign, x, y in clicks if sign != "-"],
        "without": [(x, y) for sign, x, y in clicks if sign == "-"],
    }


def _points(flag: str, value: str) -> list[tuple[str, str]]:
    numbers = re.split(r"[,;\s]+", value)
    if len(numbers) % 2 or not all(re.fullmatch(f"-?{_NUMBER}", number) for number in numbers):
        raise InvalidRequest(f"{flag}: {value} should be pairs of numbers, with commas between")
    return list(zip(numbers[::2], numbers[1::2], strict=True))
