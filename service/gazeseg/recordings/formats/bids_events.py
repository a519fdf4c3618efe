"""What a BIDS events file says was shown."""

import math
import re
from bisect import bisect_left
from typing import Any

import numpy as np

from gazeseg.errors import InvalidRecording
from gazeseg.recordings.columns import stimulus_column
from gazeseg.recordings.files import File
from gazeseg.recordings.formats.bids_files import inherited
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Message, Showing

_SOUND = re.compile(r"\.(wav|mp3|ogg|flac|aiff?)$", re.IGNORECASE)
_RESPONSE = re.compile(r"response|key|press|button|click|trigger", re.IGNORECASE)


def showings_of(reading: Reading, name: str) -> list[Showing]:
    """An event of no duration lasts until the next change of display."""
    events = [event for event in _events(reading) if not _SOUND.search(event["stimulus"] or "")]
    changes = np.array([event["onset"] for event in events if not _is_response(event)] + [math.inf])
    showings: list[Showing] = []
    kinds = [
        Message(1000 * each["onset"], each["variables"]["trial_type"])
        for each in events
        if "trial_type" in each["variables"]
    ]
    reading.messages.update(message.text for message in kinds)
    latest: dict[str, Showing] = {}
    for event in events:
        stimulus, onset = event["stimulus"], event["onset"]
        # A response's row may repeat the picture that it was to.
        if not stimulus or (stimulus in latest and 1000 * onset < latest[stimulus].end_ms):
            continue
        end = onset + event["duration"] if event["duration"] else changes[np.searchsorted(changes, onset, "right")]
        trial = f"{name}/{event['trial'] or len(showings) + 1}"
        latest[stimulus] = Showing(trial, stimulus, round(1000 * onset, 6), round(1000 * end, 6))
        latest[stimulus].variables = event["variables"]
        latest[stimulus].messages = kinds[bisect_left(kinds, (1000 * onset,)) : bisect_left(kinds, (1000 * end + 1,))]
        showings.append(latest[stimulus])
    if not showings:
        reading.note("no events file names its stimuli, so all of it is one trial")
    return showings or [Showing(f"{name}/1")]


def _is_response(event: dict[str, Any]) -> bool:
    kind = event["variables"].get("trial_type", "")
    return bool(_RESPONSE.search(kind)) and not (event["stimulus"] and event["duration"] is None)


def _events(reading: Reading) -> list[dict[str, Any]]:
    """In order of time, from the most particular file."""
    if not (paths := inherited(reading.file, "events", ".tsv")):
        return []
    of_events = Reading(File(paths[-1]), reading.options, roles=reading.roles)
    try:
        table = next((table for table in Table.candidates(of_events) if table.has("onset", "duration")), None)
        if table is None:
            raise InvalidRecording("it needs the columns onset and duration")
        numbers = {"onset": table.find("onset"), "duration": table.find("duration")}
        texts = {"stimulus": stimulus_column(table, "stimfile"), "trial": table.role("trial")}
        taken = {*numbers.values(), *texts.values()}
        others = {f"variable {at}": at for at in range(len(table.header)) if at not in taken}
        frame = table.read(numbers, texts | others) if table.first_rows else None
    except InvalidRecording as error:
        raise InvalidRecording(f"{paths[-1].name}: {error}") from None
    events = [] if frame is None else frame.drop_nulls("onset").sort("onset", maintain_order=True).rows(named=True)
    # BIDS gives this one in seconds.
    titles = {key: re.sub("^response_time$", "response_time_s", table.header[at].strip()) for key, at in others.items()}
    for event in events:
        event["variables"] = {title: event[key] for key, title in titles.items() if event[key]}
    return events
