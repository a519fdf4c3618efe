"""What SMI's exports share: facts above the header, and messages. Those log keystrokes, which are never read out."""

import math
import re
from collections.abc import Mapping
from typing import Any

from gazeseg.names import MEDIA_FILE
from gazeseg.recordings.messages import Block, Picture, showings_in
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Message, Showing

_OTHER_FILE = re.compile(r"\.(rtf|pdf|html?|txt|swf)$|^(https?://|url\b)", re.IGNORECASE)


def message_of(time_us: float, cell: str) -> Message | None:
    text = " ".join(cell.partition(":")[2].split())[:1000]
    return None if text.upper().startswith("UE-") else Message(time_us / 1000, text)


def block_of(name: str, start_ms: float, end_ms: float, messages: list[Message], table: Table) -> Block:
    """Experiment Center sends the name of each stimulus as it appears, be it a picture or a text."""
    pictures = [
        Picture(t_ms, text if MEDIA_FILE.search(text) else "")
        for t_ms, text in messages
        if MEDIA_FILE.search(text) or _OTHER_FILE.search(text)
    ]
    stimulus = table.facts.get("stimulus")
    table.reading.messages.update(message.text for message in messages)
    start_ms = min(start_ms, *(picture.t_ms for picture in pictures[:1]), math.inf)
    return Block(name, start_ms, end_ms, True, messages, pictures, [stimulus] if stimulus else [])


def showings_of(block: Block, table: Table) -> list[Showing]:
    (showings,) = showings_in([block], table.reading)
    for number, showing in enumerate(showings, 1):
        showing.trial = block.name if len(showings) == 1 else f"{block.name}/{number}"
        showing.frame |= frame_of(table.facts)
        showing.viewing |= viewing_of(table.facts)
        showing.lead_in_ms = math.inf if block.pictures else showing.lead_in_ms  # it records through calibration too
    return showings


def frame_of(facts: Mapping[str, str]) -> dict[str, Any]:
    screen = _numbers(facts.get("calibrationarea", ""))
    return {"screen": screen} if len(screen) == 2 and all(screen) else {}


def viewing_of(facts: Mapping[str, str]) -> dict[str, float]:
    size, distance = _numbers(facts.get("stimulusdimensionmm", "")), _numbers(facts.get("headdistancemm", ""))
    if len(size) != 2 or len(distance) != 1 or not all(size + distance):
        return {}
    return {"monitor_diagonal_cm": math.hypot(*size) / 10, "distance_cm": distance[0] / 10}


def _numbers(text: str) -> list[float]:
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", text)]
