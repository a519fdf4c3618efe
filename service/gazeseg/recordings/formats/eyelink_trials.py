"""Which of an ASC file's messages and time belong to which trial. Programs order their messages differently."""

import bisect
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gazeseg.names import MEDIA_FILE
from gazeseg.recordings.formats.eyelink_lines import Recording, Session
from gazeseg.recordings.messages import Block
from gazeseg.recordings.timeline import Message

_TRIAL_ID = re.compile(r"TRIALID\b\W*(.*)", re.IGNORECASE)
_TRIAL_START = re.compile(r"(?:START_TRIAL|TRIAL_START)\b\W*(.*)", re.IGNORECASE)
_TRIAL_END = re.compile(r"(TRIAL_RESULT|STOP_TRIAL|END_TRIAL|TRIAL_END)\b", re.IGNORECASE)
_VARIABLE = re.compile(r"(!V TRIAL_VAR|TRIAL_VAR|VAR) ", re.IGNORECASE)
# A message this close to a trial's mark was sent with it.
_WITH_MARK_MS = 500


class _Beginning(NamedTuple):
    message: int  # the place of the trial's first
    t_ms: float
    name: str | None = None  # where a message marks the trial


def blocks_in(session: Session) -> Iterator[tuple[Block, Recording]]:
    """Each trial, and the last recording that it has a part of."""
    messages, recordings = session.messages, session.recordings
    marks = _marks(messages, _TRIAL_ID) or _marks(messages, _TRIAL_START)
    beginnings = list(_named_afterwards(session, marks) if _come_last(session, marks) else _beginnings(session, marks))
    if _names_come_first(messages, beginnings):
        beginnings = [_with_earlier_messages(beginning, session) for beginning in beginnings]
    following = [*beginnings[1:], _Beginning(len(messages), math.inf)]
    for number, (beginning, after) in enumerate(zip(beginnings, following, strict=True), 1):
        first = bisect.bisect_right(recordings, beginning.t_ms, key=lambda recording: recording.end_ms)
        last = bisect.bisect_left(recordings, after.t_ms, key=lambda recording: recording.start_ms) - 1
        if last < first:
            continue
        own = messages[beginning.message : after.message]
        start_ms, end_ms = max(recordings[first].start_ms, beginning.t_ms), min(recordings[last].end_ms, after.t_ms)
        results = [each.t_ms for each in own if each.t_ms > start_ms and _TRIAL_END.match(each.text)]
        name = beginning.name or (f"unmarked {number}" if marks and beginning.name is None else str(number))
        yield Block(name, start_ms, min([end_ms, *results[-1:]]), beginning.name is not None, own), recordings[last]


def _marks(messages: Sequence[Message], pattern: re.Pattern[str]) -> list[_Beginning]:
    matches = ((at, message, pattern.match(message.text)) for at, message in enumerate(messages))
    return [_Beginning(at, message.t_ms, match[1]) for at, message, match in matches if match]


def _between(marks: list[_Beginning], first: int, after: int) -> list[_Beginning]:
    start, end = (bisect.bisect_left(marks, at, key=lambda mark: mark.message) for at in (first, after))
    return marks[start:end]


def _beginnings(session: Session, marks: list[_Beginning]) -> Iterator[_Beginning]:
    """A trial's mark may come before its recording starts, just after, or with many others in one recording."""
    messages = session.messages
    previous, is_in_trial = None, False
    for recording in session.recordings:
        before = _between(marks, previous.last_message if previous else 0, recording.first_message)
        within = _between(marks, recording.first_message, recording.last_message)
        opening = _Beginning(recording.first_message, recording.start_ms)
        # A marked trial goes on into the next recording, as after a drift check, unless it was wound up.
        if previous and any(map(_winds_up, messages[previous.first_message : recording.first_message])):
            is_in_trial = False
        if within and not before and _names_recording(recording, within, messages):
            within[0] = opening._replace(name=within[0].name)
        elif not (before or within or is_in_trial):
            yield opening
            yield from _after_results(recording, messages)
        yield from before + within
        previous, is_in_trial = recording, is_in_trial or bool(before or within)
    yield from _between(marks, session.recordings[-1].last_message, len(messages))


def _winds_up(message: Message) -> bool:
    return bool(_TRIAL_END.match(message.text) or (_VARIABLE.match(message.text) and MEDIA_FILE.search(message.text)))


def _names_recording(recording: Recording, within: list[_Beginning], messages: Sequence[Message]) -> bool:
    is_id = bool(_TRIAL_ID.match(messages[within[0].message].text))
    return is_id and (len(within) == 1 or within[0].t_ms - recording.start_ms <= _WITH_MARK_MS)


def _after_results(recording: Recording, messages: Sequence[Message]) -> Iterator[_Beginning]:
    """Where only the trials' ends are marked."""
    ends = [at for at in range(recording.first_message, recording.last_message) if _TRIAL_END.match(messages[at].text)]
    return (_Beginning(at + 1, messages[at].t_ms) for at in ends[:-1])


def _come_last(session: Session, marks: list[_Beginning]) -> bool:
    """Whether each recording is followed by its mark."""
    recordings = session.recordings
    return len(marks) == len(recordings) and all(
        mark.message >= recording.last_message for mark, recording in zip(marks, recordings, strict=True)
    )


def _named_afterwards(session: Session, marks: list[_Beginning]) -> Iterator[_Beginning]:
    for recording, mark in zip(session.recordings, marks, strict=True):
        yield _Beginning(recording.first_message, recording.start_ms, mark.name)


def _names_come_first(messages: Sequence[Message], beginnings: list[_Beginning]) -> bool:
    """Whether each picture is named before its trial begins: the first is, and no such message follows the last."""
    early = {_naming(message) for message in messages[: beginnings[0].message]} - {None}
    later = {_naming(message) for message in messages[beginnings[0].message :]} - {None}
    last = {_naming(message) for message in messages[beginnings[-1].message :]} - {None}
    return bool(early - last) and (bool(early & later) or not later)


def _naming(message: Message) -> str | None:
    """The words before a picture's name."""
    words = message.text.split()
    return next(
        (re.sub(r"\d", "", " ".join(words[:at])) for at, word in enumerate(words) if MEDIA_FILE.search(word)), None
    )


def _with_earlier_messages(beginning: _Beginning, session: Session) -> _Beginning:
    """Back to the end of the trial or recording before. Within a recording, only those that came with the mark."""
    at, messages, recordings = beginning.message, session.messages, session.recordings
    ended = bisect.bisect_right(recordings, beginning.t_ms, key=lambda recording: recording.end_ms)
    earliest = recordings[ended - 1].last_message if ended else 0
    is_recording = ended < len(recordings) and recordings[ended].start_ms < beginning.t_ms - _WITH_MARK_MS
    while at > earliest:
        t_ms, text = messages[at - 1]
        is_another_trials = any(pattern.match(text) for pattern in (_TRIAL_END, _TRIAL_ID, _TRIAL_START))
        if is_another_trials or (is_recording and t_ms < beginning.t_ms - _WITH_MARK_MS):
            break
        at -= 1
    return beginning._replace(message=at)
