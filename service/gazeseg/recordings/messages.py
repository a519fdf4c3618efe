"""When each stimulus was shown, from the messages that an experiment sent to its tracker."""

import bisect
import itertools
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gazeseg.errors import InvalidRecording
from gazeseg.names import MEDIA_FILE
from gazeseg.recordings.columns import several_stimuli
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import Column, Rows, named_rows
from gazeseg.recordings.timeline import Anchor, Message, Showing

START = "START"  # as `onset_message`: the start of recording
_SHOWN = "(DISPLAY|STIM|STIMULUS|IMAGE|IMG|PICTURE|SCENE)[ _]?"
# The most telling first.
_ONSETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(STIM|STIMULUS|IMAGE|IMG|PICTURE|SCENE)[ _]?(ON|ONSET|START)\b",
        r"DISPLAY[ _]?(ON|ONSET|START)\b",
        "SYNCTIME",
    )
]
_END = re.compile(rf"!V CLEAR|BLANK[ _]?SCREEN|DISPLAY[ _]BLANK|^BLANK$|{_SHOWN}(OFF|OFFSET|END)\b", re.IGNORECASE)
# Messages about one change of display come this close together, which is less than a frame.
_TOGETHER_MS = 6
# A program may take this long over the messages that go with an onset, or with a trial's end.
_SOON_MS = 100
# A blank this soon after recording starts came before the stimulus.
_SHORTEST_UNMARKED_MS = 300


class Picture(NamedTuple):
    """A message that a picture was put on the screen."""

    t_ms: float
    name: str  # empty for a display that is no stimulus
    label: str = ""  # the words before its name
    rect: tuple[float, float, float, float] | None = None
    anchor: Anchor | None = None
    frame: int | None = None  # of a video, from 0

    @property
    def has_place(self) -> bool:
        return bool(self.rect or self.anchor)


@dataclass
class Block:
    """One trial, or one recording where trials are not marked."""

    name: str
    start_ms: float
    end_ms: float
    is_trial: bool = True
    messages: list[Message] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    stimuli: list[str] = field(default_factory=list)  # where no message says when they were shown


class _Markers(NamedTuple):
    """The messages that the user named. None stands for the usual ones."""

    onset: re.Pattern[str] | None
    end: re.Pattern[str] | None


def named_pictures(messages: Sequence[Message], reading: Reading) -> list[Picture]:
    """From messages such as `show cat.jpg`, but not `image_off cat.jpg`."""
    end_message, pictures = (reading.options.end_message or "").casefold(), []
    for t_ms, text in messages:
        if MEDIA_FILE.search(text) and not _END.search(text) and not (end_message and end_message in text.casefold()):
            name = re.split("[ =]", text)[-1]
            pictures.append(Picture(t_ms, name, text.removesuffix(name).strip(":= ")))
    return pictures


def showings_in(blocks: Sequence[Block], reading: Reading, are_backgrounds: bool = False) -> list[list[Showing]]:
    """For each block. Backgrounds are pictures that are named at another time than they were shown."""
    options, texts = reading.options, {message.text for block in blocks for message in block.messages}
    reading.has_messages = True
    end = pattern_for("end_message", options.end_message, texts)
    texts = {text for text in texts if not (end and end.search(text))}
    onset = None if options.onset_message == START else pattern_for("onset_message", options.onset_message, texts)
    found = []
    for block in blocks:
        showings = _Cues(block, _Markers(onset, end), reading, are_backgrounds).showings()
        showings = [showing for showing in showings if showing.stimulus != ""]
        for showing in showings:
            showing.messages = block.messages
            if showing.onset_ms == showings[0].onset_ms:
                showing.lead_in_ms = block.start_ms
        found.append(showings)
    return found


def message_pattern(wanted: str, texts: Collection[str]) -> re.Pattern[str] | None:
    """The strictest that any of the texts fits, so that `trigger 1` is not also `trigger 10`."""
    literal = re.escape(" ".join(wanted.split()))
    patterns = (re.compile(form, re.IGNORECASE) for form in (f"^{literal}$", rf"(?<!\w){literal}(?!\w)", literal))
    return next((pattern for pattern in patterns if any(map(pattern.search, texts))), None)


def pattern_for(option: str, wanted: str | None, texts: Collection[str]) -> re.Pattern[str] | None:
    pattern = message_pattern(wanted, texts) if wanted else None
    if wanted and pattern is None:
        raise InvalidRecording(f"`{option}`: no message in its trials has {wanted!r}: `gazeseg inspect` lists them")
    return pattern


class _Cues:
    """What one block's messages say."""

    def __init__(self, block: Block, markers: _Markers, reading: Reading, are_backgrounds: bool) -> None:
        self._block, self._reading = block, reading
        self._onset_message = reading.options.onset_message
        self._ends = _times(block, markers.end or _END)
        self._displays = _displays(block.pictures, reading)
        self._are_backgrounds = are_backgrounds
        self._onsets = self._named_onsets(markers) if self._onset_message else self._usual_onsets()

    def showings(self) -> list[Showing]:
        block = self._block
        if self._onset_message and not self._onsets:
            self._reading.note("trials without the `onset_message` are left out")
            return []
        before = [display for display in self._displays if display[0].t_ms < block.start_ms]
        during = [display for display in self._displays if block.start_ms <= display[0].t_ms < block.end_ms]
        if during and not self._are_backgrounds and (during[0][0].has_place or len(during) > 1 or not self._onsets):
            return self._by_pictures(during, before[-1] if before else [])
        pictures = (during or self._displays or [[]])[-1]
        return self._by_onsets(pictures)

    def _named_onsets(self, markers: _Markers) -> list[float]:
        block = self._block
        if markers.onset is None:
            return [block.start_ms]
        marks = (each for each in block.messages if markers.onset.search(each.text) and each.t_ms < block.end_ms)
        times = sorted(mark.t_ms for mark in marks if not (markers.end and markers.end.search(mark.text)))
        if times and times[-1] < block.start_ms:  # it was shown before the recording began
            return [block.start_ms]
        return [time for time in times if time >= block.start_ms]

    def _usual_onsets(self) -> list[float]:
        during = [each for each in self._block.messages if self._block.start_ms <= each.t_ms < self._block.end_ms]
        marks = [message for pattern in _ONSETS for message in during if pattern.search(message.text)]
        # Another wording marks another display, such as a question.
        times = sorted({mark.t_ms for mark in marks if _wording(mark.text) == _wording(marks[0].text)})
        other = next((mark for mark in marks if _wording(mark.text) != _wording(marks[0].text)), None)
        if other and abs(other.t_ms - times[0]) > _SOON_MS and not self._displays:
            self._reading.note(
                f"times count from {_wording(marks[0].text)!r}, and not from {_wording(other.text)!r} "
                "(see `onset_message`)"
            )
        return times

    def _by_onsets(self, pictures: list[Picture]) -> list[Showing]:
        """Where the messages that name the stimulus do not say when it was shown."""
        block = self._block
        spans: list[tuple[float, float]] = []
        for at, onset in enumerate(self._onsets):
            if spans and onset < spans[-1][1]:
                continue
            end = self._end_after(onset + (_SOON_MS if self._onset_message == START else _TOGETHER_MS))
            if not block.is_trial:
                end = min([end, *(later for later in self._onsets[at + 1 : at + 9] if later > onset + _SOON_MS)])
            spans.append((onset, end))
        spans = spans or [self._unmarked_span()]
        showings, stimuli = [], self._stimuli(len(spans))
        for number, (onset, end) in enumerate(spans, 1):
            name = block.name if block.is_trial or len(spans) < 2 else f"{block.name}/{number}"
            showings += [_showing(name, picture, onset, end) for picture in pictures]
            if not pictures:
                showings.append(Showing(name, stimuli[number - 1], onset, end))
        return showings

    def _stimuli(self, count: int) -> list[str | None]:
        """For each showing: the one that is named, or one each."""
        named: list[str | None] = list(self._block.stimuli) or [None]
        if len(named) != count and len(set(named)) > 1:
            raise InvalidRecording(
                f"trial {self._block.name} names {len(named)} stimuli, but marks {count} onsets: "
                "name the message that comes with each as `onset_message`"
            )
        return named if len(named) == count else named[:1] * count

    def _unmarked_span(self) -> tuple[float, float]:
        block = self._block
        end = self._end_after(block.start_ms + _SHORTEST_UNMARKED_MS)
        has_two_blanks = self._end_after(end + _SHORTEST_UNMARKED_MS) < block.end_ms - _SHORTEST_UNMARKED_MS
        if has_two_blanks or end - block.start_ms < (block.end_ms - block.start_ms) / 4:
            raise InvalidRecording(
                f"trial {block.name}: the screen is cleared, but no message says when the stimulus appeared. "
                f"Name it with `onset_message`; {START} is the start of recording"
            )
        if not self._reading.options.columns.get("onset"):
            self._reading.note(
                "times count from the start of each trial, as no message marks the onset (see `onset_message`)"
            )
        return block.start_ms, end

    def _by_pictures(self, displays: list[list[Picture]], earlier: list[Picture]) -> list[Showing]:
        """Each display lasts until the next, or until the screen is cleared."""
        onsets = self._display_onsets([display[0].t_ms for display in displays])
        if earlier and onsets[0] > self._block.start_ms + _SOON_MS:
            displays, onsets = [earlier, *displays], [self._block.start_ms, *onsets]
        showings: list[Showing] = []
        showing_now: dict[tuple[str, str], Showing] = {}
        places: dict[int, list[Picture]] = {}
        for display, onset, next_onset in zip(displays, onsets, [*onsets[1:], math.inf], strict=True):
            end = min(self._end_after(max(onset, display[-1].t_ms) + _TOGETHER_MS), next_onset)
            showing_before, showing_now = showing_now, {}
            for picture in display:
                showing = showing_before.pop((picture.label, picture.name), None)
                # A program clears the screen before it draws again, so that alone does not end a showing.
                if showing is None or showing.end_ms < onset - _TOGETHER_MS:
                    showing = _showing(self._block.name, picture, onset, end)
                    showings.append(showing)
                showing.end_ms = end
                showing_now[picture.label, picture.name] = showing
                places.setdefault(id(showing), []).append(picture)
        for showing in showings:
            showing.moves, showing.video_frames = _moves(places[id(showing)]), _video_frames(places[id(showing)])
        return [showing for showing in showings if showing.end_ms > showing.onset_ms]

    def _display_onsets(self, times: list[float]) -> list[float]:
        """A marked onset is that of the nearest display. One that the user did not name must be close to it."""
        onsets, marked = list(times), set()
        halfway = [(time + later) / 2 for time, later in itertools.pairwise(times)]
        for mark in self._onsets:
            nearest = bisect.bisect_left(halfway, mark)
            if nearest in marked:
                continue
            if self._onset_message or abs(times[nearest] - mark) <= _SOON_MS:
                onsets[nearest] = mark
                marked.add(nearest)
            elif len(times) == 1:
                self._reading.note(
                    "times count from the message that names each picture, though another message marks an onset "
                    "at another time (see `onset_message`)"
                )
        return onsets

    def _end_after(self, time_ms: float) -> float:
        at = bisect.bisect_right(self._ends, time_ms)
        return min(self._ends[at], self._block.end_ms) if at < len(self._ends) else self._block.end_ms


def _displays(pictures: Sequence[Picture], reading: Reading) -> list[list[Picture]]:
    """The pictures that were on the screen together. Of two in one place, the later covers the earlier."""
    displays: list[list[Picture]] = []
    for picture in sorted(pictures, key=lambda picture: picture.t_ms):
        if displays and picture.t_ms - displays[-1][0].t_ms <= _TOGETHER_MS:
            displays[-1].append(picture)
        else:
            displays.append([picture])
    for display in displays:
        unplaced = {picture.name: picture.label for picture in display if not picture.has_place}
        if len(set(unplaced.values())) > 1 and "stimulus" not in reading.options.columns:
            raise several_stimuli("messages", list(unplaced.values()))
    return [list({(each.rect, each.anchor): each for each in display}.values()) for display in displays]


def pictures_come_last(blocks: Sequence[Block], fixation_starts: Column) -> bool:
    """Some programs name the picture when the trial is over, only as a background for a viewer."""
    with_pictures = [block for block in blocks if block.pictures]
    return sum(_comes_last(block, fixation_starts) for block in with_pictures) > len(with_pictures) / 2


def _comes_last(block: Block, fixation_starts: Column) -> bool:
    sent = min(picture.t_ms for picture in block.pictures)
    if sent >= block.end_ms:
        return True
    if sent - block.start_ms < block.end_ms - sent:
        return False
    if any(sent + _SOON_MS / 2 < time < block.end_ms for time in _times(block, _END)):
        return False
    first, after, last = np.searchsorted(fixation_starts, [block.start_ms, sent, block.end_ms])
    return bool(after == last) if first < last else block.end_ms - sent < 2 * _SOON_MS


def _showing(trial: str, picture: Picture, onset_ms: float, end_ms: float) -> Showing:
    frame = {"image_rect": picture.rect} if picture.rect else {}
    return Showing(
        trial, picture.name, onset_ms, end_ms, frame=frame, anchor=picture.anchor, words_before=picture.label
    )


def _moves(pictures: list[Picture]) -> Rows | None:
    first = pictures[0]
    if first.rect:
        places = [(each.t_ms, *each.rect) for each in pictures if each.rect]
    elif first.anchor:
        # It is shown at its own size, so only the shift matters.
        alike = ((each.t_ms, each.anchor) for each in pictures if each.anchor)
        places = [(t_ms, x, y, 1, 1) for t_ms, (x, y, share) in alike if share == first.anchor.share]
    else:
        return None
    return named_rows(places, "t_ms", "left", "top", "width", "height") if len(places) > 1 else None


def _video_frames(pictures: list[Picture]) -> Rows | None:
    frames = [(each.t_ms, each.frame) for each in pictures if each.frame is not None]
    return named_rows(frames, "t_ms", "frame") if frames else None


def _times(block: Block, pattern: re.Pattern[str]) -> list[float]:
    return sorted(message.t_ms for message in block.messages if pattern.search(message.text))


def _wording(text: str) -> str:
    """Without its numbers, or a picture's name."""
    return " ".join(word for word in re.sub(r"\d", "", text).upper().split() if not MEDIA_FILE.search(word))
