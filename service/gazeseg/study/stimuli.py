"""Which image each trial showed."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gazeseg.errors import InvalidRequest
from gazeseg.images import SUFFIXES, ImageInfo
from gazeseg.names import base_name, key_of
from gazeseg.recordings.trial import Trial
from gazeseg.study.options import Edits, StimulusOptions, StudyOptions


@dataclass(frozen=True)
class Stimulus:
    name: str
    source: Path | ImageInfo
    is_named: bool = True  # an upload need not be


def options_for(names: Iterable[str | None], options: StudyOptions) -> list[StimulusOptions]:
    """The entries of `per_stimulus` under any of these names, the first name's first; then those with such a file."""
    keys = list(dict.fromkeys(key_of(name) for name in names if name))
    entries = options.per_stimulus.items()
    by_name = [entry for key in keys for name, entry in entries if key_of(name) == key]
    by_file = [entry for name, entry in entries if key_of(name) not in keys and key_of(entry.file or name) in keys]
    return by_name + by_file


def edits_for(names: Iterable[str | None], options: StudyOptions) -> Edits:
    """All that are meant for one image, wherever they were given, so that they apply in one order."""
    sources = [*options_for(names, options), options.edits]
    return Edits(
        add=[click for edits in sources for click in edits.add],
        merge=[group for edits in sources for group in edits.merge],
        drop=[number for edits in sources for number in edits.drop],
        name={number: name for edits in sources for number, name in edits.name.items()},
    )


def find_stimuli(path: str | os.PathLike[str]) -> list[Stimulus] | Stimulus:
    path = Path(path)
    if path.is_dir():
        files = (file for file in sorted(path.rglob("*")) if _is_picture(file))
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
    files = {}  # by the recordings' names for them
    for trial in trials:
        trial.stimulus = options.stimulus_of_trial.get(trial.name, trial.stimulus)
        if trial.stimulus:
            renamed = (entry.file for entry in options_for([trial.stimulus], options) if entry.file)
            files[trial.stimulus] = next(renamed, trial.stimulus)
            named_in[trial.file].add(key_of(files[trial.stimulus]))
    some_match = any(key in by_key for keys in named_in.values() for key in keys)

    matched, missing = defaultdict(list), set()
    for trial in trials:
        if trial.stimulus and (found := by_key.get(key_of(files[trial.stimulus]))):
            matched[_only(found, files[trial.stimulus])].append(trial)
        elif not trial.stimulus and named_in[trial.file]:
            notes.append(f"{trial.file}: trial {trial.name} names no stimulus, and is left out (see stimulus_of_trial)")
        elif isinstance(stimuli, Stimulus) and len(named_in[trial.file]) <= 1 and not (trial.stimulus and some_match):
            matched[stimuli].append(trial)
        elif trial.stimulus:
            missing.add(base_name(files[trial.stimulus]))
        else:
            raise InvalidRequest(
                f"{trial.file} names no stimulus: give one image as `stimuli`, or pass `columns.stimulus`"
            )
    if missing:
        listed = ", ".join(sorted(missing)[:20]) + (f" and {len(missing) - 20} more" if len(missing) > 20 else "")
        if not matched and isinstance(stimuli, Stimulus) and isinstance(stimuli.source, ImageInfo):
            raise InvalidRequest(f"the recording shows {listed}: say which of them this image is with `stimulus`")
        advice = f"there is no image for {listed}: name a folder that has them as `stimuli`"
        if not matched:
            raise InvalidRequest(advice)
        if not options.skip_missing and isinstance(stimuli, list):
            raise InvalidRequest(f"{advice}, or pass `skip_missing`")
        notes.append(f"there is no image for {listed}, so those trials are left out")
    return dict(sorted(matched.items(), key=lambda item: item[0].name))


def _is_picture(file: Path) -> bool:
    is_our_labels = file.parent.name == "labels" and (file.parent.parent / "aois.json").exists()
    return file.suffix.lower() in SUFFIXES and not file.name.startswith(".") and not is_our_labels


def _only(found: list[Stimulus], name: str) -> Stimulus:
    exact = [stimulus for stimulus in found if stimulus.name.casefold() == base_name(name).casefold()]
    if len(exact or found) > 1:
        raise InvalidRequest(
            f"stimuli: {name} could be {' or '.join(str(each.source) for each in exact or found)}: keep one"
        )
    return (exact or found)[0]
