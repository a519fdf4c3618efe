"""Which image each trial showed."""

import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gazeseg.errors import InvalidRequest
from gazeseg.images import SUFFIXES, ImageInfo
from gazeseg.names import best_matches, is_video, key_of, listed, parse_name
from gazeseg.recordings.timeline import Trial
from gazeseg.study.accounts import Accounts
from gazeseg.study.entries import Entries
from gazeseg.study.options import StudyOptions

_NAMES_LISTED = 20
_NAMES_COMPARED = 100
_LONGEST_NAME = 10  # words


@dataclass(frozen=True)
class Stimulus:
    name: str  # with its folders, where another image has the same file name
    source: Path | ImageInfo
    is_named: bool = True  # an upload need not be
    uploaded_as: str = ""  # with any folders
    video: bytes | None = field(default=None, repr=False, compare=False)  # an uploaded one

    @property
    def is_video(self) -> bool:
        return self.video is not None or (isinstance(self.source, Path) and is_video(self.name))

    @property
    def path(self) -> str:
        return self.source.absolute().as_posix() if isinstance(self.source, Path) else self.uploaded_as


def find_stimuli(path: str | os.PathLike[str]) -> list[Stimulus] | Stimulus:
    path = Path(path)
    if path.is_dir():
        files = [file for file in sorted(path.rglob("*")) if _is_stimulus(file)]
        uses = Counter(file.name.casefold() for file in files)
        return [
            Stimulus(file.relative_to(path).as_posix() if uses[file.name.casefold()] > 1 else file.name, file)
            for file in files
        ]
    if not path.is_file():
        raise InvalidRequest(f"stimuli: there is no {path}")
    return Stimulus(path.name, path)


def match_stimuli(
    trials: Sequence[Trial],
    stimuli: list[Stimulus] | Stimulus,
    options: StudyOptions,
    entries: Entries,
    accounts: Accounts,
    notes: list[str],
) -> dict[Stimulus, list[Trial]]:
    images = stimuli if isinstance(stimuli, list) else [stimuli]
    _complete_names(trials, images)
    recorded = dict.fromkeys(trial.stimulus for trial in trials if trial.stimulus)
    wanted = {name: entries.file_for(name) or name for name in recorded}
    found = _images_for(wanted, images)
    if isinstance(stimuli, Stimulus) and not found and len(set(map(key_of, wanted.values()))) == 1:
        found = dict.fromkeys(wanted, stimuli)
        notes.append(f"the recordings name {next(iter(wanted.values()))}, and {stimuli.name} is used for it")
    if not options.ignore_folders:
        unrenamed = [trial for trial in trials if trial.stimulus in found and not entries.file_for(trial.stimulus)]
        found = _one_stimulus_an_image(found, unrenamed)

    files_with_names = {trial.file for trial in trials if trial.stimulus}
    matched, missing, unnamed = defaultdict(list), set(), defaultdict(list)
    for trial in trials:
        if trial.stimulus in found:
            matched[found[trial.stimulus]].append(trial)
            continue
        if trial.stimulus:
            missing.add(wanted[trial.stimulus])
        elif trial.file in files_with_names:
            unnamed[trial.file].append(trial.name)
        elif isinstance(stimuli, Stimulus):
            matched[stimuli].append(trial)
            continue
        else:
            raise InvalidRequest(
                f"{trial.file} names no stimulus: give one image as `stimuli` and only its recordings, "
                "or pass `columns.stimulus`"
            )
        accounts.leave_out(trial, "no_image")
    for file, names in unnamed.items():
        notes.append(
            f"{file}: no stimulus is named for trial {listed(names, _NAMES_LISTED)}, left out (see stimulus_of_trial)"
        )
    if missing:
        notes.append(_on_missing(sorted(missing), bool(matched), stimuli, options))
    return dict(sorted(matched.items(), key=lambda item: item[0].name))


def _complete_names(trials: Sequence[Trial], stimuli: Sequence[Stimulus]) -> None:
    """A message does not say where a name with spaces begins, so it is the longest that an image has."""
    keys = {key_of(stimulus.name) for stimulus in stimuli}
    for trial in trials:
        if trial.stimulus and trial.stimulus == trial.showing.stimulus:
            words = trial.showing.words_before.split()[-_LONGEST_NAME:]
            names = (" ".join([*words[at:], trial.stimulus]) for at in range(len(words)))
            has_folder = bool(parse_name(trial.stimulus).folders)
            trial.stimulus = next((name for name in names if key_of(name) in keys and not has_folder), trial.stimulus)


def _on_missing(missing: list[str], some_match: bool, stimuli: list[Stimulus] | Stimulus, options: StudyOptions) -> str:
    """A note, unless the study cannot go on."""
    names = listed(missing, _NAMES_LISTED)
    if not some_match and isinstance(stimuli, Stimulus) and isinstance(stimuli.source, ImageInfo):
        raise InvalidRequest(f"the recording shows {names}: say which of them this image is with `stimulus`")
    problem = f"there is no image for {names}"
    if any(map(is_video, missing)):
        problem = f"there is no image or video for {names} (a video is not its still picture)"
    advice = f"{problem}: name a folder that has them as `stimuli`"
    if not some_match and isinstance(stimuli, Stimulus):
        raise InvalidRequest(f"{advice}. If they are all {stimuli.name}, pass `columns.stimulus=`")
    if not some_match:
        raise InvalidRequest(advice)
    if not options.skip_missing and isinstance(stimuli, list):
        raise InvalidRequest(f"{advice}, or pass `skip_missing`")
    return f"{problem}, so those trials are left out"


def _images_for(wanted: dict[str, str], stimuli: Sequence[Stimulus]) -> dict[str, Stimulus]:
    """By the recordings' names for them. `wanted` has the file that each of those means."""
    by_key: dict[str, dict[str, Stimulus]] = defaultdict(dict)
    for stimulus in stimuli:
        by_key[key_of(stimulus.path)][stimulus.path] = stimulus
    folders = {parse_name(stimulus.path).folders[:1] for stimulus in stimuli} - {()}
    found = {}
    for name, file in wanted.items():
        candidates, own = by_key[key_of(file)], parse_name(file)
        paths = best_matches(file, candidates)
        if own.folders[:1] in folders:  # its folder is among the images', so one in another is another picture
            paths = [path for path in paths if own.shared_folders(parse_name(path))]
        if len(paths) > 1:
            choices = " or ".join(str(candidates[path].source) for path in paths[:_NAMES_LISTED])
            raise InvalidRequest(
                f"stimuli: {file} could be {choices}: keep one, or name its file in a study file's per_stimulus"
            )
        if paths:
            found[name] = candidates[paths[0]]
    return found


def _one_stimulus_an_image(found: dict[str, Stimulus], trials: Sequence[Trial]) -> dict[str, Stimulus]:
    """happy/cat.jpg and sad/cat.jpg cannot both be one cat.jpg. It is the one whose name fits better, if any."""
    users: dict[Stimulus, dict[str, Trial]] = defaultdict(dict)
    for trial in trials:
        if trial.stimulus:
            users[found[trial.stimulus]].setdefault(trial.stimulus, trial)
    kept = dict(found)
    for stimulus, own in users.items():
        for one, other in itertools.combinations(list(own)[:_NAMES_COMPARED], 2):
            if one not in kept or other not in kept or not _are_different(own[one], own[other]):
                continue
            better = best_matches(stimulus.path, [one, other])
            if len(better) != 1:
                raise InvalidRequest(
                    f"{one} and {other} would both be {stimulus.name}. Put each image in a folder of that name within "
                    "`stimuli`, or pass `ignore_folders` if they are one picture"
                )
            del kept[other if better == [one] else one]
    return kept


def _are_different(one: Trial, other: Trial) -> bool:
    names = []
    for trial in (one, other):
        # Some programs keep a copy of the stimuli for each session.
        name = parse_name(trial.stimulus or "")
        names.append(
            name._replace(folders=tuple(each for each in name.folders if each != trial.participant.casefold()))
        )
    name, other_name = names
    if one.file == other.file:
        extensions = {each.extension.replace("jpeg", "jpg") for each in names} - {""}
        return name.folders_differ(other_name) or len(extensions) > 1
    # Two computers keep one experiment in different places.
    is_absolute = any(re.match(r"[/\\]|\w+:", trial.stimulus or "") for trial in (one, other))
    return name.folders_differ(other_name) and not (is_absolute and name.shared_folders(other_name))


def _is_stimulus(file: Path) -> bool:
    if not (file.suffix.lower() in SUFFIXES or is_video(file.name)) or file.name.startswith("."):
        return False
    ours = (folder for folder in file.parents[:2] if folder.name in ("labels", "review"))
    return not any((folder.parent / "aois.json").exists() for folder in ours)
