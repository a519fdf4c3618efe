"""What `gazeseg inspect` says of a file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gazeseg.errors import InvalidRequest
from gazeseg.names import listed
from gazeseg.recordings.glasses import plain
from gazeseg.recordings.glasses.recording import SCENE
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.timeline import Trial
from gazeseg.study.accounts import REASONS
from gazeseg.study.entries import Entries
from gazeseg.study.options import StudyOptions
from gazeseg.study.placing import check_units, frame_fields, needs_rect, questions

_SPACES = {
    "screen": "on the screen",
    "surface": "on the image, unless `screen` or `image_rect` is given",
    "image": "on the image",
    "camera": "in the scene camera",
}
_LONGEST_TEXT = 80


def overview(reading: Reading, options: StudyOptions, most: int) -> Iterator[tuple[str, list[str]]]:
    """Titles, each with its lines. A list is cut after `most` items."""
    trials = reading.trials
    yield "Format", [reading.format or "not a recording"]
    if people := sorted(reading.participants - {""}):
        yield f"Participants ({len(people):,})", [listed(map(_short, people), most)]
    if trials:
        stimuli = Counter(trial.stimulus or "(none named)" for trial in trials)
        yield (
            f"Stimuli ({len(stimuli):,})",
            [listed((f"{_short(name)} ×{count}" for name, count in stimuli.items()), most)],
        )
        yield f"Trials ({len(trials):,})", _cut(map(_trial_line, trials[:most]), len(trials), most)
        yield "Gaze", _gaze_lines(reading)
    if reading.roles:
        yield "Roles", [", ".join(f"{role}={_short(name)}" for role, name in reading.roles.items())]
    if reading.units:
        yield "Units", [", ".join(f"{_short(title)} in {unit}" for title, unit in reading.units.items())]
    if reading.ignored_columns:
        # All of them, since one may be what --column needs.
        yield "Other columns" if reading.roles else "Columns", [", ".join(map(_short, reading.ignored_columns))]
    if reading.variables:
        lines = (f"{_short(name)}: {listed(map(_short, values), 3)}" for name, values in reading.variables.items())
        yield f"Variables ({len(reading.variables):,})", _cut(lines, len(reading.variables), 4 * most)
    if kinds := _kinds(reading.messages):
        lines = (f"{own.total():,} × {listed(map(_short, own), max(most // 2, 1))}" for own in kinds)
        yield f"Messages ({len(kinds):,} kinds)", _cut(lines, len(kinds), 4 * most)
    if reading.notes:
        yield "Notes", list(reading.notes)
    if trials and trials[0].stimulus == SCENE and trials[0].space == "camera":
        yield "Still needed", ["nothing, and no `stimuli`"]
    elif trials:
        yield "Still needed", _still_needed(trials, options) or ["nothing"]


def _trial_line(trial: Trial) -> str:
    showing, parts = trial.showing, []
    if trial.gaze is not None:
        parts.append(f"{len(trial.gaze):,} {'samples' if trial.fixations is None else 'fixations'}")
    parts.append(f"onset at {showing.onset_ms:.0f} ms")
    if showing.end_ms < float("inf"):
        parts.append(f"shown for {showing.end_ms - showing.onset_ms:.0f} ms")
    if rect := showing.frame.get("image_rect"):
        parts.append("at " + ",".join(f"{number:g}" for number in rect))
    elif showing.anchor:
        parts.append(f"{'centred' if showing.anchor.share else 'corner'} at {showing.anchor.x:g},{showing.anchor.y:g}")
    names = " / ".join(_short(name) for name in (trial.participant, trial.name, trial.stimulus) if name)
    return f"{names}: {', '.join(parts)}"


def _gaze_lines(reading: Reading) -> list[str]:
    left_out = [f"{count:,} {REASONS[reason]}" for reason, count in reading.left_out.items() if count]
    counts = f"{reading.samples:,} samples, {reading.fixations:,} fixations"
    lines = [counts + (f"; and {', '.join(left_out)}" if left_out else "")]
    for trial in reading.trials:
        frame = trial.showing.frame
        screen = " of {:g}×{:g}".format(*frame["screen"]) if "screen" in frame and trial.space == "screen" else ""
        lines.append(
            f"{frame.get('units', 'pixels')} from the {frame.get('origin', 'top-left')}, {_SPACES[trial.space]}{screen}"
        )
    return list(dict.fromkeys(lines))


def _still_needed(trials: Sequence[Trial], options: StudyOptions) -> list[str]:
    entries = Entries(options)
    needed: list[str] = []
    for trial in trials:
        fields = frame_fields(trial, options, entries.place_for(trial.stimulus, ""), [])
        needed += questions(trial, fields, options)
        if needs_rect(trial, fields):
            unless = ", unless it is {:g}×{:g} like the screen".format(*fields["screen"]) if "screen" in fields else ""
            needed.append(f"`image_rect`, where the image was on the screen{unless}")
    if not any(trial.stimulus for trial in trials):
        needed.append("one image as `stimuli`, or `columns.stimulus`, as it names no stimulus")
        if plain.recognises(Path(trials[0].file)) or plain.recognises(Path(trials[0].file).parent):
            needed[-1] += ". Neither, if the video beside it is from a head-worn camera"
    try:
        check_units(trials, options)
    except InvalidRequest as error:
        needed.append(str(error).removeprefix(f"{trials[0].file}: "))
    return list(dict.fromkeys(needed))


def _kinds(messages: Counter[str]) -> list[Counter[str]]:
    """Messages that differ only in their numbers are one kind. The commonest comes first."""
    kinds: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in messages.items():
        kinds[re.sub(r"-?[\d.]*\d", "0", text)][text] = count
    return sorted(kinds.values(), key=lambda own: -own.total())


def _cut(lines: Iterable[str], count: int, most: int) -> list[str]:
    return [*list(lines)[:most], *([f"and {count - most:,} more"] if count > most else [])]


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
