"""One recording can come as several files: samples and fixations, each eye, or a copy. It must count once."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gazeseg.gaze.frames import FARTHEST
from gazeseg.names import key_of
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.rows import Rows, points_of, span_of, starts_of
from gazeseg.recordings.timeline import Trial
from gazeseg.study.accounts import Accounts

# Two recordings do not have so many places in common by chance.
_TELLING_ROWS = 5


def without_copies(readings: Sequence[Reading], accounts: Accounts, notes: list[str]) -> list[Reading]:
    """Such as p01.xlsx beside p01.csv, which would otherwise be two people."""
    kept, originals = [], dict[bytes, Reading]()
    for reading in readings:
        gaze = [trial.gaze for trial in reading.trials if trial.gaze is not None]
        original = originals.setdefault(_digest(gaze), reading) if gaze and reading.participants == {""} else reading
        path, original_path = reading.file.path, original.file.path
        if original is not reading and path.with_suffix("") == original_path.with_suffix(""):
            notes.append(f"{original_path} and {path} hold the same recording, which counts once")
            for trial in reading.trials:
                accounts.leave_out(trial, "repeated")
            continue
        is_export = any(trial.export for trial in reading.trials)
        if original is not reading and sum(map(len, gaze)) >= _TELLING_ROWS and not is_export:
            notes.append(f"{original_path} and {path} hold the same gaze, but count as two people: is one a copy?")
        kept.append(reading)
    return kept


def without_repeats(trials: Sequence[Trial], detect: bool, accounts: Accounts, notes: list[str]) -> list[Trial]:
    """In the order of participant and name. A participant's trials of one stimulus have different names."""
    by_name, by_gaze = defaultdict(list), dict[tuple[str, str, bytes], Trial]()
    for trial in sorted(_not_in_camera(trials, accounts, notes), key=lambda trial: trial.file):
        stimulus, twin = key_of(trial.stimulus or ""), trial
        if trial.gaze is not None and len(trial.gaze) >= _TELLING_ROWS:
            twin = by_gaze.setdefault((trial.participant, stimulus, _digest([trial.gaze])), trial)
        # Two programs may number one recording's trials differently.
        name = twin.name if twin.format != trial.format else trial.name
        by_name[trial.participant, name, trial.stimulus or ""].append(trial)

    result, taken = [], Counter[tuple[str, str, str]]()
    for key in sorted(by_name):
        for trial in _each_once(by_name[key], detect, accounts, notes):
            own = trial.participant, trial.name, trial.stimulus or ""
            taken[own] += 1
            result.append(replace(trial, name=f"{trial.name} ({taken[own]})") if taken[own] > 1 else trial)
    return result


def _not_in_camera(trials: Sequence[Trial], accounts: Accounts, notes: list[str]) -> list[Trial]:
    """An export has gaze in the scene camera beside the same gaze on a surface."""
    mapped = {trial.participant for trial in trials if trial.space != "camera"}
    kept = []
    for trial in trials:
        if trial.space == "camera" and trial.participant in mapped:
            notes.append(f"{trial.file}: gaze in the scene camera is not used, as there is mapped gaze too")
            accounts.leave_out(trial, "repeated")
        else:
            kept.append(trial)
    return kept


def _each_once(trials: list[Trial], detect: bool, accounts: Accounts, notes: list[str]) -> list[Trial]:
    """`trials` have one participant, name and stimulus."""
    kept: list[Trial] = []
    places: dict[bytes | None, int] = {}
    from_other_files = 0  # those at the front of `kept`
    for number, trial in enumerate(trials):
        if number and trial.file != trials[number - 1].file:
            from_other_files = len(kept)
        alike = (at for at in range(from_other_files) if _is_same_recording(kept[at], trial))
        same = _digest([trial.gaze], with_times=True) if trial.gaze is not None and len(trial.gaze) else None
        # In one file, pictures side by side have the same gaze, and stay two trials.
        is_again = same in places and kept[places[same]].showing.anchor == trial.showing.anchor
        is_again = is_again and kept[places[same]].showing.frame == trial.showing.frame
        at = places[same] if is_again else next(alike, None)
        if at is None:
            places |= {same: len(kept)} if same else {}
            kept.append(trial)
            continue
        files = trial.file if kept[at].file == trial.file else f"{kept[at].file} and {trial.file}"
        notes.append(f"{files}: a recording is there twice, and counts once")
        better, worse = sorted((kept[at], trial), key=lambda each: _rank(each, detect))
        is_replaced = better.fixations is None
        accounts.leave_out(worse, "replaced" if is_replaced else "repeated")
        kept[at] = _joined(better, worse)
    return kept


def _is_same_recording(one: Trial, other: Trial) -> bool:
    if one.gaze is None or other.gaze is None or not len(one.gaze) or not len(other.gaze):
        return one.export is not None and one.export == other.export
    if (len(one.gaze) >= _TELLING_ROWS or one.format != other.format) and _digest([one.gaze]) == _digest([other.gaze]):
        return True
    are_two_eyes = bool(one.eye and other.eye and one.eye != other.eye)
    are_samples_and_fixations = (one.fixations is None) != (other.fixations is None) and one.space == other.space
    is_one_export = one.export is not None and one.export == other.export
    (start, end), (other_start, other_end) = span_of(one.gaze), span_of(other.gaze)
    return (are_two_eyes or are_samples_and_fixations or is_one_export) and not (start > other_end or other_start > end)


def _rank(trial: Trial, detect: bool) -> tuple[bool, float]:
    """First the one with what is wanted, and then the better tracked."""
    wanted = trial.samples if detect else trial.fixations
    return wanted is None, 2 if trial.lost_share is None else trial.lost_share


def _joined(better: Trial, worse: Trial) -> Trial:
    if (better.fixations is None) == (worse.fixations is None):
        return better
    # An export marks no onset, and its samples begin before its first fixation.
    showing = replace(better.showing, onset_ms=min(better.showing.onset_ms, worse.showing.onset_ms))
    return replace(
        better, showing=showing, lost_share=worse.lost_share if better.lost_share is None else better.lost_share
    )


def _digest(gaze: Sequence[Rows], with_times: bool = False) -> bytes:
    """`fmax` gives every NaN one value, whatever its bits."""
    digest = hashlib.blake2b()
    for rows in gaze:
        digest.update(np.fmax(points_of(rows), -FARTHEST).clip(max=FARTHEST).round(4).tobytes())
        if with_times:
            digest.update(np.fmax(starts_of(rows), -np.inf).tobytes())
    return digest.digest()
