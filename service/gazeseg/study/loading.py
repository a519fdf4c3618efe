"""From a study's files to its trials, with no image and no model."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from gazeseg.errors import InvalidRequest
from gazeseg.names import listed
from gazeseg.recordings.participants import names_for, paired, source_of
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.timeline import Trial
from gazeseg.study.accounts import Accounts
from gazeseg.study.options import StudyOptions
from gazeseg.study.repeats import without_copies, without_repeats
from gazeseg.study.scrolling import add_scroll_logs

_FILES_LISTED = 10


def trials_of(readings: Sequence[Reading], options: StudyOptions, accounts: Accounts, notes: list[str]) -> list[Trial]:
    """Each once, with its participant's name, and with the scroll from any log."""
    kept = without_copies(readings, accounts, notes)
    _name_participants(kept, options)
    read = [trial for reading in kept for trial in reading.trials]
    _put_in_order(read)
    trials = without_repeats(read, options.detect, accounts, notes)
    _put_in_order(sorted(trials, key=lambda trial: trial.order))
    for trial in trials:
        trial.stimulus = options.stimulus_of_trial.get(trial.name, trial.stimulus)
    for role in ("scroll_x", "scroll_y"):
        if (name := options.columns.get(role)) and not any(role in reading.roles for reading in readings):
            raise InvalidRequest(f"columns.{role}: no file has a column {name!r}")
    add_scroll_logs(trials, [reading for reading in readings if reading.scrolling])
    return trials


def notes_on_files(readings: Sequence[Reading]) -> list[str]:
    """A note that holds for many files is given once."""
    files_by_note: dict[str, list[str]] = {}
    for reading in readings:
        own = list(reading.notes)
        if not reading.format:
            own = [f"passed over, as {reading.passed_over}" if reading.passed_over else "holds no gaze"]
        for note in own:
            files_by_note.setdefault(note, []).append(str(reading.file.path))
    return [f"{listed(files, _FILES_LISTED)}: {note}" for note, files in files_by_note.items()]


def _put_in_order(trials: Sequence[Trial]) -> None:
    counts = Counter[str]()
    for trial in trials:
        counts[trial.participant] += 1
        trial.order = counts[trial.participant]


def _name_participants(readings: Sequence[Reading], options: StudyOptions) -> None:
    for ending, name in options.participant_of_file.items():
        parts = Path(ending).parts
        own = [reading for reading in readings if reading.file.path.absolute().parts[-len(parts) :] == parts]
        if not own:
            raise InvalidRequest(f"participant_of_file: no recording is called {ending}")
        for reading in own:
            if len(reading.participants) > 1:
                raise InvalidRequest(f"participant_of_file: {reading.file.path} holds several participants")
            reading.participants = {name}
            for trial in reading.trials:
                trial.participant = name
    unnamed = [
        (reading, trial, source_of(reading.file, trial.export))
        for reading in readings
        for trial in reading.trials
        if not trial.participant
    ]
    exports = paired({source for _, _, source in unnamed})
    names = names_for(set(exports.values()))
    for reading, trial, source in unnamed:
        trial.participant, trial.export = names[exports[source]], exports[source]
        reading.participants = reading.participants - {""} | {trial.participant}
