"""The library's messages name its own fields, such as `image_rect`. On the command line those are flags."""

import argparse
import re
import shlex
from collections.abc import Callable

from gazeseg.errors import GazesegError

Command = Callable[[argparse.Namespace], None]


def with_flags(text: str) -> str:
    if text.startswith("--study:"):  # that file has the fields
        return text
    text = text.replace("`per_stimulus`", "the image's name, as in --drop photo.jpg:3")
    text = text.replace("put the edit under `frames`", "put @FRAME: first, as in --add @40:300,200")
    text = re.sub(r"`columns\.(\w+=[^`]*)`", lambda pair: f"--column {shlex.quote(pair[1])}", text)
    text = re.sub(r"`columns\.(\w+)`", r"--column \1=NAME", text)
    text = re.sub(r"^columns\.(\w+)\S*:", r"--column \1:", text)
    text = re.sub(
        r"^(?:edits|per_stimulus\..+?)\.(add|refine|redraw|split|move|merge|drop|name|category)\S*:", r"--\1:", text
    )
    text = re.sub(r"^(categories|parts)[.\[]\S*:", r"--\1:", text)
    for pattern in (
        r"`(?:viewing\.)?([a-z_]+)`",
        r"^(?:frame\.|viewing\.)?(categories|examples|parts|aois|stimuli|reference|move|label_frames|correct_drift|class_map|model|screen|image_rect|fixed_regions|by|window|bin_ms|exclude|max_lost_percent|variables|margin_deg|shown_ms)(?=:)",
        r"(?<!\S)(monitor_diagonal_(?:in|cm)|distance_(?:in|cm)|pixels_per_degree|accuracy_deg)\b",
    ):
        text = re.sub(pattern, lambda field: "--" + field[1].replace("_", "-"), text)
    return text.removeprefix("request: ").removeprefix("per_stimulus: ")


def naming_flags(command: Command) -> Command:
    def run(options: argparse.Namespace) -> None:
        try:
            command(options)
        except GazesegError as error:
            raise type(error)(with_flags(str(error))) from None

    return run
