"""Each trial's variables: those in its recording, and those in the user's own tables."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from gazeseg.errors import GazesegError, InvalidRequest
from gazeseg.names import best_matches, is_same, key_of, listed
from gazeseg.recordings.columns import PARTICIPANT, STIMULUS, TRIAL
from gazeseg.recordings.files import File
from gazeseg.recordings.numbers import MISSING
from gazeseg.recordings.options import ReadOptions, Role
from gazeseg.recordings.reading import Reading
from gazeseg.recordings.table import Table, plain
from gazeseg.recordings.timeline import Trial
from gazeseg.study.tables.dictionary import DEFINITIONS

_KEYS: dict[Role, tuple[str, ...]] = {
    "participant": (PARTICIPANT, "id"),
    "trial": (TRIAL,),
    "stimulus": (STIMULUS, "file(name)?"),
}
# "None" is a usual level of a condition.
_EMPTY = set(MISSING) - {"none", "-", "?"} | {"undefined"}
_MOST_COLUMNS = 200
Key = tuple[str, ...]  # the participant, trial or stimulus that a row is about


class Variables:
    """Names and values that differ only in their spelling are made one."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self._trials = trials
        self._names: dict[str, str] = {}  # each one's column, by its plain name
        self._spellings: dict[str, dict[str, str]] = defaultdict(dict)
        self._tidied: dict[tuple[str, str], tuple[str, str | None]] = {}
        for trial in trials:
            recorded, trial.showing.variables = trial.showing.variables, {}
            self._set(trial, recorded.items())

    def column_for(self, name: str, option: str) -> str:
        """The user may write it as the file does, or as our tables do."""
        if plain(name) in _KEYS:
            return plain(name)
        columns = {plain(column): column for column in self._names.values()} | self._names
        if plain(name) not in columns:
            known = listed(self._names.values(), 30) or "none: pass a table of them as `variables`"
            raise InvalidRequest(f"{option}: no trial has a variable {name!r}. There are {known}")
        return columns[plain(name)]

    def is_known(self, name: str) -> bool:
        return plain(name) in self._names

    def join(self, file: File, options: ReadOptions, image_of: Callable[[Trial], str], notes: list[str]) -> None:
        """`image_of` gives the name of a trial's image."""
        try:
            roles, rows = _read(file, options)
        except GazesegError as error:
            raise InvalidRequest(f"variables: {file.path}: {error}") from None
        by_key: dict[Key, dict[str, str]] = {}
        for key, values in rows:
            if by_key.setdefault(key, values) != values:
                raise InvalidRequest(f"variables: {file.path} has two different rows for {' and '.join(key)}")
        finders = [_Finder(role, {key[at] for key in by_key}) for at, role in enumerate(roles)]
        missing, has_any = dict[str, None](), False
        for trial in self._trials:
            names = {"participant": trial.participant, "trial": trial.name, "stimulus": image_of(trial)}
            key = tuple(
                finder.find(names[finder.role]) or finder.find(value_of(trial, finder.role)) for finder in finders
            )
            if key not in by_key:
                missing[" and ".join(names[role] for role in roles)] = None
                continue
            before, has_any = dict(trial.showing.variables), True
            self._set(trial, by_key[key].items())
            if changed := [name for name, value in before.items() if trial.showing.variables[name] != value]:
                notes.append(f"{file.path} gives other values for {changed[0]} than the recordings, and is followed")
        if not has_any:
            examples = listed(map(" and ".join, by_key), 3)
            raise InvalidRequest(
                f"variables: {file.path} has no row for any trial: it has {examples}, "
                f"and they have {listed(missing, 3)}"
            )
        if missing:
            notes.append(f"{file.path} has no row for {listed(missing, 20)}, whose variables are left empty")

    def _set(self, trial: Trial, pairs: Iterable[tuple[str, str]]) -> None:
        tidy = [self._tidied.get(pair) or self._tidied.setdefault(pair, self._tidy(*pair)) for pair in pairs]
        trial.showing.variables |= {name: value for name, value in tidy if value is not None}

    def _tidy(self, name: str, value: str) -> tuple[str, str | None]:
        if (key := plain(name) or name) not in self._names:
            # The measures' columns keep their meaning.
            column = name.strip()
            while column.casefold() in DEFINITIONS or column in self._names.values():
                column = f"trial_{column}"
            self._names[key] = column
        value = re.sub(r"^(-?\d+),(\d{1,2}|\d{4,})$", r"\1.\2", value.strip())
        value = re.sub(r"^(-?\d+)\.0$", r"\1", value)
        if value.casefold() in _EMPTY:
            return self._names[key], None
        spellings = self._spellings[key]
        # Single letters, as in a and A, may be two conditions.
        return self._names[key], value if len(value) == 1 else spellings.setdefault(value.casefold(), value)


def value_of(trial: Trial, column: str) -> str | None:
    own = {"participant": trial.participant, "trial": trial.name, "stimulus": trial.stimulus}
    return own[column] if column in own else trial.showing.variables.get(column)


def _read(file: File, options: ReadOptions) -> tuple[list[Role], list[tuple[Key, dict[str, str]]]]:
    """What its rows are about, and the rows."""
    for table in Table.candidates(Reading(file, options)):
        found = {
            role: table.find(*own) if table.named(role) is None else table.named(role) for role, own in _KEYS.items()
        }
        if roles := [role for role, place in found.items() if place is not None]:
            break
    else:
        raise InvalidRequest("it needs a column called participant, trial or stimulus, and one for each variable")
    titles = {f"variable {at}": title.strip() for at, title in enumerate(table.header) if at not in found.values()}
    titles = {name: title for name, title in titles.items() if title}
    if not 0 < len(titles) <= _MOST_COLUMNS:
        raise InvalidRequest(f"it should have 1 to {_MOST_COLUMNS} columns of variables")
    places = {str(role): found[role] for role in roles} | {name: int(name.split()[1]) for name in titles}
    rows = []
    for row in table.read({}, places).iter_rows(named=True):
        if not all(key := tuple(row[role] for role in roles)):
            raise InvalidRequest(f"line {row['line']} does not say which {' and '.join(roles)} it is about")
        rows.append((key, {title: row[name] for name, title in titles.items() if row[name]}))
    return roles, rows


class _Finder:
    """From a trial's name for its participant, its stimulus or itself to a table's name for that."""

    def __init__(self, role: Role, names: set[str]) -> None:
        self.role, self._exact = role, {name.casefold(): name for name in names}
        self._alike = defaultdict(list)
        for name in names:
            self._alike[self._loosely(name)].append(name)

    def find(self, name: str | None) -> str:
        """Empty if it has none, or several."""
        if not name or name.casefold() in self._exact:
            return self._exact.get((name or "").casefold(), "")
        found = self._alike[self._loosely(name)]
        if self.role == "stimulus":
            found = [each for each in best_matches(name, found) if is_same(name, each)]
        return found[0] if len(found) == 1 else ""

    def _loosely(self, name: str) -> str:
        """A spreadsheet drops leading zeros, and BIDS adds sub-."""
        if self.role == "stimulus":
            return key_of(name)
        return re.sub(r"(?<!\d)0+(?=\d)", "", name.casefold().removeprefix("sub-"))
