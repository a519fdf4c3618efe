"""The user's own tables of variables, joined to the trials."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from gazeseg.errors import GazesegError, InvalidRequest
from gazeseg.names import best_matches, counted, is_same, key_of, listed, loose_name
from gazeseg.recordings.columns import PARTICIPANT, STIMULUS, TRIAL
from gazeseg.recordings.files import File
from gazeseg.recordings.options import ReadOptions, Role
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.table import Table
from gazeseg.recordings.timeline import Trial
from gazeseg.study.variables import Variables, as_recorded, value_of

_ROLES: dict[Role, tuple[str, ...]] = {
    "participant": (PARTICIPANT, "id"),
    "trial": (TRIAL,),
    "stimulus": (STIMULUS, "file(name)?"),
}
_MOST_COLUMNS = 200
Row = dict[str, str]
Key = tuple[str, ...]


class _Sheet(NamedTuple):
    keys: list[str]  # the columns that say which trials a row is about
    rows: list[Row]

    def key_of(self, row: Row) -> Key:
        return tuple(row.get(name, "") for name in self.keys)

    def doubled(self) -> Key | None:
        """A key that has two different rows."""
        firsts: dict[Key, Row] = {}
        return next((self.key_of(row) for row in self.rows if firsts.setdefault(self.key_of(row), row) != row), None)


def join_table(
    file: File, variables: Variables, options: ReadOptions, image_of: Callable[[Trial], str], notes: list[str]
) -> None:
    """`image_of` gives the name of a trial's image."""
    try:
        sheet = _with_fitting_keys(_read(file, options), variables)
        by_key = {sheet.key_of(row): row for row in sheet.rows}
        wanted, found = _keys_of_trials(sheet, variables, image_of)
        missing = [" and ".join(names) for names, key in zip(wanted, found, strict=True) if key not in by_key]
        if len(missing) == len(found):
            examples = listed(map(" and ".join, by_key), 3)
            raise InvalidRequest(f"no row for any trial: it has {examples}, and they have {listed(missing, 3)}")
        if missing and "trial" in sheet.keys:
            _check_numbering(sheet, variables.trials)
        if "trial_order" in sheet.keys and "stimulus" not in sheet.keys:
            _check_counts(sheet, variables.trials)
    except GazesegError as error:
        raise InvalidRequest(f"variables: {file.path}: {error}") from None
    rows = [{name: value for name, value in by_key.get(key, {}).items() if name not in sheet.keys} for key in found]
    variables.add(rows, str(file.path))
    if missing:
        notes.append(f"{file.path} has no row for {listed(dict.fromkeys(missing), 20)}, whose variables are left empty")
    if unused := by_key.keys() - set(found):
        notes.append(f"{file.path} has {counted(len(unused), 'row')} for no trial, such as {' and '.join(min(unused))}")
    filled = [row for row, key in zip(rows, found, strict=True) if key in by_key]
    if gaps := sorted({name for row in filled for name in row} - set.intersection(*map(set, filled))):
        notes.append(f"{file.path} has empty or merged cells under {listed(gaps, 10)}, which stay empty")


def _read(file: File, options: ReadOptions) -> _Sheet:
    for table in Table.candidates(Reading(file, options)):
        found = {str(role): table.named_or_usual(role, *own) for role, own in _ROLES.items()}
        found["trial_order"] = table.find("trialorder") if found["trial"] is None else None
        if keys := {name: place for name, place in found.items() if place is not None}:
            break
    else:
        raise InvalidRequest("it needs a column called participant, trial or stimulus, and one for each variable")
    titles = {place: title.strip() for place, title in enumerate(table.header) if title.strip()}
    titles |= {place: name for name, place in keys.items()}
    if not 0 < len(titles) - len(keys) <= _MOST_COLUMNS:
        raise InvalidRequest(f"beside {listed(keys, 4)}, it should have 1 to {_MOST_COLUMNS} columns of variables")
    if len(set(titles.values())) < len(titles):
        raise InvalidRequest("two of its columns have the same name")
    names = {place: title if title in keys else f"variable {place}" for place, title in titles.items()}
    rows = []
    for cells in table.read({}, {name: place for place, name in names.items()}, as_typed=True).iter_rows(named=True):
        if not all(cells[name] for name in keys):
            raise InvalidRequest(f"line {cells['line']} does not say which {' and '.join(keys)} it is about")
        rows.append({titles[place]: cells[name] for place, name in names.items() if cells[name]})
    return _Sheet(list(keys), rows)


def _with_fitting_keys(sheet: _Sheet, variables: Variables) -> _Sheet:
    trials = variables.trials
    is_numbered_by_us = any(trial.showing.is_numbered_by_stimulus for trial in trials)
    if "trial" in sheet.keys and is_numbered_by_us and len({trial.stimulus for trial in trials}) > 1:
        sheet = sheet._replace(keys=[name for name in sheet.keys if name != "trial"])
        if "stimulus" not in sheet.keys or sheet.doubled():
            raise InvalidRequest(
                "it is by trial, but the recordings have no trial column. If its numbers are each person's trials in "
                "the recordings' order, from 1, call that column trial_order; or give it a column of stimuli"
            )
    if sheet.doubled():
        # As when trials are numbered anew in each block.
        shared = [name for name in sheet.rows[0] if name not in sheet.keys and variables.is_known(name)]
        sheet = sheet._replace(keys=sheet.keys + shared)
    if doubled := sheet.doubled():
        raise InvalidRequest(f"it has two different rows for {' and '.join(doubled)}")
    return sheet


def _keys_of_trials(
    sheet: _Sheet, variables: Variables, image_of: Callable[[Trial], str]
) -> tuple[list[Key], list[Key]]:
    """Each trial's names, and the same as the table spells them."""
    wanted, found = [], []
    for name in sheet.keys:
        column = variables.column_for(name, "variables")
        finder = _Finder({row.get(name, "") for row in sheet.rows}, is_stimulus=name == "stimulus")
        own = [value_of(trial, column) or "" for trial in variables.trials]
        if name == "trial":
            own = _trial_names(variables.trials, are_told_apart=bool(set(sheet.keys) - {*_ROLES}))
        names = list(map(image_of, variables.trials)) if name == "stimulus" else own
        wanted.append(names)
        found.append([finder.find(first) or finder.find(second) for first, second in zip(names, own, strict=True)])
    return list(zip(*wanted, strict=True)), list(zip(*found, strict=True))


def _trial_names(trials: Sequence[Trial], are_told_apart: bool) -> list[str]:
    """A repeat has its first's name if it has the same messages, and so lies in the same trial of the experiment."""
    messages = {(trial.participant, trial.name): trial.showing.messages for trial in trials if trial.showing.messages}
    return [
        as_recorded(trial.name)
        if are_told_apart or messages.get((trial.participant, as_recorded(trial.name))) is trial.showing.messages
        else trial.name
        for trial in trials
    ]


def _check_numbering(sheet: _Sheet, trials: Sequence[Trial]) -> None:
    """Counting from 0 in one file and from 1 in the other would give each trial its neighbour's values."""
    theirs, ours = ({row["trial"] for row in sheet.rows}, {as_recorded(trial.name) for trial in trials})
    if all(name.isdecimal() for name in theirs | ours):
        first, our_first = min(map(int, theirs)), min(map(int, ours))
        if {first, our_first} == {0, 1} and max(map(int, theirs)) - first == max(map(int, ours)) - our_first:
            raise InvalidRequest(f"its trials count from {first}, and the recordings' from {our_first}: renumber them")


def _check_counts(sheet: _Sheet, trials: Sequence[Trial]) -> None:
    """One trial more or fewer would give each later one its neighbour's values."""
    people = _Finder({row.get("participant", "") for row in sheet.rows}, is_stimulus=False)
    theirs = Counter(who for who, _ in {(row.get("participant", ""), row["trial_order"]) for row in sheet.rows})
    for who, count in Counter(trial.participant for trial in trials).items():
        if (rows := theirs[people.find(who)]) not in (0, count):
            raise InvalidRequest(
                f"it is by trial_order, and has {counted(rows, 'row')} for {who}, whose recordings have "
                f"{counted(count, 'trial')}. Join it by trial or by stimulus"
            )


class _Finder:
    def __init__(self, names: Collection[str], is_stimulus: bool) -> None:
        self._is_stimulus, self._loosely = is_stimulus, key_of if is_stimulus else loose_name
        self._exact = {name.casefold(): name for name in names}
        self._alike = defaultdict(list)
        for name in names:
            self._alike[self._loosely(name)].append(name)

    def find(self, name: str) -> str:
        """Empty if it has none, or several."""
        if not name or name.casefold() in self._exact:
            return self._exact.get(name.casefold(), "")
        found = self._alike[self._loosely(name)]
        if self._is_stimulus:
            found = [each for each in best_matches(name, found) if is_same(name, each)]
        return found[0] if len(found) == 1 else ""
