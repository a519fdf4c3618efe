"""Which image each trial showed."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gazeseg.errors import InvalidRequest
from gazeseg.images import SUFFIXES, ImageInfo
from gazeseg.names import base_name, key_of
from gazeseg.recordings.trial import Trial
from gazeseg.study.options import StimulusOptions, StudyOptions


@dataclass(frozen=True)
class Stimulus:
    name: str
    source: Path | ImageInfo
    is_named: bool = True  # an upload need not be


def entry_name(stimulus: str, options: StudyOptions) -> str | None:
    """Its key in `per_stimulus`, which is the recording's name for it or the file's."""
    for name, entry in options.per_stimulus.items():
        if key_of(stimulus) in (key_of(name), key_of(entry.file or name)):
            return name
    return None


def options_for(stimulus: str, options: StudyOptions) -> StimulusOptions:
    name = entry_name(stimulus, options)
    return StimulusOptions() if name is None else options.per_stimulus[name]


def find_stimuli(path: str | os.PathLike[str]) -> list[Stimulus] | Stimulus:
    path = Path(path)
    if path.is_dir():
        files = (
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")
        )
        return [Stimulus(file.name, file) for file in files]
    if not path.is_file():
        raise InvalidRequest(f"stimuli: there is no {path}")
    return Stimulus(path.name, path)


def match_stimuli(
    trials: Sequence[Trial], stimuli: list[Stimulus] | Stimulus, options: StudyOptions, notes: list[str]
) -> dict[Stimulus, list[Trial]]:
    by_key, named_in = defaultdict(list), defaultdict(set)
    for stimulus in stimuli if isinstance(stimuli, list) else [stimuli]:
        by_key[key_of(stimulus.name)].append(stimulus)
    for trial in trials:
        trial.stimulus = options.stimulus_of_trial.get(trial.name, trial.stimulus)
        if trial.stimulus:
            trial.stimulus = options_for(trial.stimulus, options).file or trial.stimulus
            named_in[trial.file].add(key_of(trial.stimulus))
    some_match = any(key in by_key for keys in named_in.values() for key in keys)

    matched, missing = defaultdict(list), set()
    for trial in trials:
        if trial.stimulus and (found := by_key.get(key_of(trial.stimulus))):
            matched[_only(found, trial.stimulus)].append(trial)
        elif not trial.stimulus and named_in[trial.file]:
            notes.append(f"{trial.file}: trial {trial.name} names no stimulus, and is left out (see stimulus_of_trial)")
        elif isinstance(stimuli, Stimulus) and len(named_in[trial.file]) <= 1 and not (trial.stimulus and some_match):
            matched[stimuli].append(trial)
        elif trial.stimulus:
            missing.add(base_name(trial.stimulus))
        else:
            raise InvalidRequest(
                f"{trial.file} names no stimulus: give one image as `stimuli`, or pass `columns.stimulus`"
            )
    if missing:
        listed = ", ".join(sorted(missing)[:20]) + (f" and {len(missing) - 20} more" if len(missing) > 20 else "")
        if not matched or not (options.skip_missing or isinstance(stimuli, Stimulus)):
            raise InvalidRequest(
                f"there is no image for {listed}: name a folder that has them as `stimuli`, or pass `skip_missing`"
            )
        notes.append(f"there is no image for {listed}, so those trials are left out")
    return dict(sorted(matched.items(), key=lambda item: item[0].name))


def _only(found: list[Stimulus], name: str) -> Stimulus:
    exact = [stimulus for stimulus in found if stimulus.name.casefold() == base_name(name).casefold()]
    if len(exact or found) > 1:
        raise InvalidRequest(
            f"stimuli: {name} could be {' or '.join(str(each.source) for each in exact or found)}: keep one"
        )
    return (exact or found)[0]
