"""EyeLink's ASC: lines of messages, events and samples. A trial's image may be named after the trial has ended."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from gazeseg.names import MEDIA_FILE, base_name
from gazeseg.recordings.files import File
from gazeseg.recordings.options import ReadOptions
from gazeseg.recordings.trial import InvalidRecording, Trial, fixation_rows, sample_rows

TITLE = "EyeLink ASC"
_ONSET = r"IMGLOAD|SYNCTIME|(DISPLAY|STIM|STIMULUS|IMAGE|PICTURE)[ _]?(ON|ONSET|START)\b"
_LOAD = re.compile(r"!V IMGLOAD (CENTER|TOP_LEFT|FILL) (.+?\.\w{3,4})((?: -?[\d.]+)*)$", re.IGNORECASE)


def recognises(file: File) -> bool:
    return any(
        re.match(r"\s*(\*\* CONVERTED FROM|(MSG|START|EFIX\s+[LR])\s+\d)", line, re.IGNORECASE) for line in file.head
    )


@dataclass
class _Block:
    """From one TRIALID to the next, or one recording where there are no such messages."""

    trial: Trial
    started_ms: float | None = None
    onset_ms: float | None = None
    fixations: dict[str, list[list[float]]] = field(default_factory=lambda: defaultdict(list))
    samples: "array[float]" = field(default_factory=lambda: array("d"))
    accuracy: dict[str, float] = field(default_factory=dict)


class _Reader:
    def __init__(self, file: File, options: ReadOptions) -> None:
        self._participant = file.participant
        self._is_onset = re.compile(
            re.escape(options.onset_message) if options.onset_message else _ONSET, re.IGNORECASE
        ).search
        self.blocks: list[_Block] = []
        self._block = _Block(Trial(self._participant, ""))
        self._has_ids = self._recording = False
        self._eyes = 1
        self._screen: list[float] | None = None
        self._accuracy: dict[str, float] = {}
        self.pixels_per_degree: float | None = None

    def take(self, fields: list[str]) -> None:
        kind = fields[0].upper()
        if kind[0].isdigit():
            if self._recording and len(fields) >= 3 * self._eyes:  # calibration prints rows of numbers too
                self._sample(fields)
        elif kind == "MSG":
            self._message(_number(fields[1]), fields[2:])
        elif kind == "EFIX" and len(fields) >= 7:
            start, _, duration, x, y = map(_number, fields[2:7])
            self._block.fixations[fields[1].upper()].append([start, duration, x, y])
        elif kind == "START":
            if not self._has_ids:
                self._begin(str(len(self.blocks) + 1))
            self._recording, self._eyes = True, max(sum(word.upper() in ("LEFT", "RIGHT") for word in fields), 1)
            self._block.accuracy = dict(self._accuracy)
            if self._block.started_ms is None:
                self._block.started_ms = _number(fields[1])
        elif kind == "END":
            self._recording = False
            if (
                len(fields) > 4
                and fields[-3].upper() == "RES"
                and (scale := (_number(fields[-2]) + _number(fields[-1])) / 2) > 0
            ):
                self._block.trial.viewing["pixels_per_degree"] = self.pixels_per_degree = scale

    def _begin(self, name: str) -> None:
        self._block = _Block(Trial(self._participant, name, frame={"screen": self._screen} if self._screen else {}))
        self.blocks.append(self._block)

    def _sample(self, fields: list[str]) -> None:
        x, y = _number(fields[1]), _number(fields[2])
        if self._eyes == 2 and (other_x := _number(fields[4])) == other_x:
            other_y = _number(fields[5])
            x, y = ((x + other_x) / 2, (y + other_y) / 2) if x == x else (other_x, other_y)
        self._block.samples.extend((_number(fields[0]), x, y))

    def _message(self, time_ms: float, words: list[str]) -> None:
        if len(words) > 1 and re.fullmatch(r"-?\d+", words[0]):  # how long before the message its event was
            time_ms, words = time_ms - int(words[0]), words[1:]
        text, trial = " ".join(words), self._block.trial
        if text.upper().startswith("TRIALID"):
            self._has_ids = True
            self._begin(" ".join(words[1:]) or str(len(self.blocks) + 1))
        elif match := re.match(r"(?:GAZE|DISPLAY)_COORDS\D*?((?: -?[\d.,]+){4})$", text, re.IGNORECASE):
            left, top, right, bottom = map(_number, match[1].split())
            self._screen = trial.frame["screen"] = [right - left + 1, bottom - top + 1]
        elif match := re.match(r"!CAL VALIDATION .* (LEFT|RIGHT) \w+ ERROR ([\d.,]+) avg", text, re.IGNORECASE):
            self._accuracy[match[1][0].upper()] = _number(match[2])
        elif match := _LOAD.match(text):
            _place(trial, match[1].upper(), [float(number) for number in match[3].split()])
            trial.stimulus = base_name(match[2])
        elif MEDIA_FILE.search(text):
            trial.stimulus = trial.stimulus or base_name(
                " ".join(words[3:]) if "TRIAL_VAR" in text.upper() else words[-1]
            )
        if self._recording and self._block.onset_ms is None and self._is_onset(text):
            self._block.onset_ms = time_ms


def read(file: File, options: ReadOptions) -> Iterator[Trial]:
    reader = _Reader(file, options)
    with file.text() as text:
        for number, line in enumerate(text, 1):
            try:
                if fields := line.split():
                    reader.take(fields)
            except (ValueError, IndexError):
                if line.endswith("\n"):  # only the last line of a file that was cut may be incomplete
                    raise InvalidRecording(f"line {number} cannot be read") from None
    has_events = any(block.fixations for block in reader.blocks)
    for block in reader.blocks:
        if block.started_ms is None:
            continue
        trial = block.trial
        trial.onset_ms = block.started_ms if block.onset_ms is None else block.onset_ms
        if block.onset_ms is None:
            trial.notes.append(
                "times count from the start of recording, as no message marks the onset (see `onset_message`)"
            )
        trial.samples = sample_rows(block.samples) if block.samples else None
        # Each eye lists each fixation, so one is taken: the more accurate, or else the better tracked.
        eye = min(
            block.fixations or block.accuracy,
            key=lambda eye: (block.accuracy.get(eye, math.inf), -len(block.fixations.get(eye, ()))),
            default="",
        )
        if has_events:
            trial.fixations = fixation_rows(block.fixations[eye])
        if eye in block.accuracy:
            trial.viewing["accuracy_deg"] = block.accuracy[eye]
        if reader.pixels_per_degree:
            trial.viewing.setdefault("pixels_per_degree", reader.pixels_per_degree)
        yield trial


def _place(trial: Trial, how: str, numbers: list[float]) -> None:
    screen, share = trial.frame.get("screen"), 0.5 if how == "CENTER" else 0
    if how == "FILL" and screen:
        trial.frame["image_rect"] = [0, 0, *screen]
    elif len(numbers) >= 4:
        x, y, width, height = numbers[:4]
        trial.frame["image_rect"] = [x - share * width, y - share * height, width, height]
    elif len(numbers) >= 2:
        trial.image_anchor = (numbers[0], numbers[1], share)
    elif screen:
        trial.image_anchor = (share * screen[0], share * screen[1], share)


def _number(text: str) -> float:
    return math.nan if text == "." else float(text.replace(",", "."))
