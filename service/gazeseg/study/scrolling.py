"""Gives each trial the scroll that a log beside its recording has."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gazeseg.errors import InvalidRecording
from gazeseg.names import key_of
from gazeseg.recordings.reading import Reading, Scrolling
from gazeseg.recordings.rows import Rows, has_column, in_force, rows_of, span_of, with_columns
from gazeseg.recordings.timeline import Trial

_SLACK_MS = 60_000
_TOP = rows_of(t_ms=[-np.inf], scroll_x=0, scroll_y=0)


def add_scroll_logs(trials: Sequence[Trial], logs: Sequence[Reading]) -> None:
    by_name = defaultdict(list)
    for trial in trials:
        if trial.gaze is not None and len(trial.gaze):
            for name in (None, trial.name):
                for stimulus in {None, key_of(trial.stimulus) if trial.stimulus else None}:
                    by_name[trial.participant.casefold(), name, stimulus].append(trial)
    has_stimuli = any(trial.stimulus for trial in trials)
    logged = set()
    for log in logs:
        path, is_used = log.file.path, False
        owner = _owner(path, trials) if any(not each.participant for each in log.scrolling) else ""
        for scrolling in log.scrolling:
            stimulus = key_of(scrolling.stimulus) if scrolling.stimulus and has_stimuli else None
            own = by_name[(scrolling.participant or owner).casefold(), scrolling.trial, stimulus]
            try:
                _apply(scrolling, own)
            except InvalidRecording as error:
                raise InvalidRecording(f"{path}: {error}") from None
            is_used = is_used or bool(own)
        # A log has only changes, so whoever is not in one of several people did not scroll.
        is_shared = not owner and not _has_a_name(path, trials)
        logged |= {trial.participant.casefold() for trial in trials} if is_shared else {owner, *_people_in(log)}
        if not is_used:
            raise InvalidRecording(f"{path}: no recording has the participant, trial and stimulus that it names")
    for trial in trials:
        if trial.participant.casefold() in logged and trial.gaze is not None and not has_column(trial.gaze, "scroll_y"):
            trial.fixations, trial.samples = (_scrolled(gaze, _TOP) for gaze in (trial.fixations, trial.samples))


def check_all_scroll(trials: Sequence[Trial], stimulus: str) -> None:
    """Of one stimulus. If some scrolled it, a recording with no scroll cannot be placed on it."""
    with_gaze = [(trial, trial.gaze) for trial in trials if trial.gaze is not None and len(trial.gaze)]
    if not any(has_column(gaze, "scroll_y") and gaze["scroll_y"].any() for _, gaze in with_gaze):
        return
    for trial, gaze in with_gaze:
        if not has_column(gaze, "scroll_y") and trial.space != "image":
            raise InvalidRecording(
                f"{trial.file}: others scrolled {stimulus}, but it has no scroll for {trial.participant}. "
                "Add their log, which needs only its header if they never scrolled"
            )


def _people_in(log: Reading) -> set[str]:
    return {each.participant.casefold() for each in log.scrolling if each.participant}


def _owner(log: Path, trials: Sequence[Trial]) -> str:
    """That of the recording with the log's name, as p01.csv for p01_scroll.csv; or else of the only one near it."""

    files = {(Path(trial.file), trial.participant.casefold()) for trial in trials}
    beside = {(path, who) for path, who in files if path.parent == log.parent}
    for candidates, needs_name in ((beside, True), (files, True), (beside, False), (files, False)):
        name = _words(log.stem)
        people = {
            who for path, who in candidates if name in (_words(path.stem), _words(who)) or not (needs_name or name)
        }
        if len(people) == 1:
            return people.pop()
    if len(everyone := {who for _, who in files}) == 1:
        return everyone.pop()
    raise InvalidRecording(
        f"{log}: it does not say whose scrolling it is. Give it a participant column, "
        "or its recording's name, as in p01_scroll.csv for p01.csv"
    )


def _has_a_name(log: Path, trials: Sequence[Trial]) -> bool:
    """Whether the log has the name of a recording or a participant."""
    names = {name for trial in trials for name in (Path(trial.file).stem, trial.participant)}
    return bool(_words(log.stem)) and _words(log.stem) in map(_words, names)


def _words(name: str) -> str:
    return re.sub(r"scroll(s|ing)?|log|events|gaze|fixations|samples|[\W_]", "", name.casefold())


def _apply(scrolling: Scrolling, trials: list[Trial]) -> None:
    spans = sorted(span_of(trial.gaze) for trial in trials if trial.gaze is not None)
    if not spans:
        return
    if np.isnan(spans).any():
        raise InvalidRecording("its recording has no start times, so the two cannot be matched")
    if any(start < end for (_, end), (start, _) in itertools.pairwise(spans)):
        raise InvalidRecording("its recording's clock starts again with each trial, so it needs a trial column too")
    changes = _on_gaze_clock(scrolling, min(spans[0][0], *(trial.showing.onset_ms for trial in trials)), spans[-1][1])
    for trial in trials:
        # A new page opens at its top.
        own = changes if len(trials) == 1 else changes[changes["t_ms"] >= trial.showing.onset_ms]
        own = np.concatenate([_TOP, own])
        trial.fixations, trial.samples = (_scrolled(gaze, own) for gaze in (trial.fixations, trial.samples))


def _on_gaze_clock(scrolling: Scrolling, first_ms: float, last_ms: float) -> Rows:
    changes = scrolling.changes
    moved = changes["t_ms"][(changes["scroll_x"] != 0) | (changes["scroll_y"] != 0)]
    if not len(moved):
        return changes
    if scrolling.has_unit:
        factors = [1.0] if moved[-1] >= first_ms and moved[0] <= last_ms + _SLACK_MS else []
    else:
        # Units are a thousand apart, so only one puts the last change well within the recording.
        earliest, latest = first_ms + (last_ms - first_ms) / 100, last_ms + (last_ms - first_ms)
        factors = [factor for factor in (1000.0, 1.0, 1e-3, 1e-6) if earliest <= moved[-1] * factor <= latest]
    if len(factors) != 1:
        raise InvalidRecording(
            "its times miss those of the gaze. They must be on the same clock, with their unit in the column's name, "
            "as in time_ms"
        )
    return with_columns(changes, t_ms=changes["t_ms"] * factors[0])


def _scrolled(gaze: Rows | None, changes: Rows) -> Rows | None:
    if gaze is None:
        return None
    if has_column(gaze, "scroll_y"):
        raise InvalidRecording("its recording's scroll is known already, from a column or from another log")
    now = in_force(changes, gaze)
    return with_columns(gaze, scroll_x=now["scroll_x"], scroll_y=now["scroll_y"])
