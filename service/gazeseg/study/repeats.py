"""One recording can come as several files: samples and fixations, or each eye. It must count once."""

import itertools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from gazeseg.recordings.trial import Rows, Trial


def without_repeats(trials: Iterable[Trial], notes: list[str]) -> list[Trial]:
    def key(trial: Trial) -> tuple[str, str, str]:
        return trial.participant, trial.name, trial.stimulus or ""

    result = []
    for _, group in itertools.groupby(sorted(trials, key=lambda trial: (key(trial), trial.file)), key):
        kept: list[Trial] = []
        for trial in group:
            for at, other in enumerate(kept):
                if joined := _joined(other, trial):
                    notes.append(f"{other.file} and {trial.file} hold the same recording, which counts once")
                    kept[at] = joined
                    break
            else:
                kept.append(trial)
        result += [
            replace(trial, name=f"{trial.name} ({number})") if number > 1 else trial
            for number, trial in enumerate(kept, 1)
        ]
    return result


def _joined(first: Trial, second: Trial) -> Trial | None:
    if first.file == second.file and first is not second and not _equal(first.fixations, second.fixations):
        return None
    if (
        (first.eye and second.eye and first.eye != second.eye)
        or _equal(first.fixations, second.fixations)
        or _equal(first.samples, second.samples)
    ):
        return min(first, second, key=lambda trial: 2 if trial.lost_share is None else trial.lost_share)
    for events, samples in ((first, second), (second, first)):
        if (
            samples.fixations is None
            and events.samples is None
            and (events.format, events.space) == (samples.format, samples.space)
        ):
            return replace(
                events,
                samples=samples.samples,
                lost_share=samples.lost_share,
                onset_ms=min(events.onset_ms, samples.onset_ms),
            )
    return None


def _equal(one: Rows | None, other: Rows | None) -> bool:
    if one is None or other is None or len(one) != len(other):
        return False
    return all(np.allclose(one[name], other[name], equal_nan=True) for name in one.dtype.names or ())
