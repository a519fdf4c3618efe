"""Each trial's variables, with names and values that differ only in their spelling made one."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

from gazeseg.errors import InvalidRequest
from gazeseg.names import listed
from gazeseg.recordings.numbers import MISSING
from gazeseg.recordings.table import plain
from gazeseg.recordings.timeline import Trial
from gazeseg.study.tables.dictionary import DEFINITIONS

_OF_EVERY_TRIAL = {plain(name): name for name in ("participant", "trial", "stimulus", "trial_order")}
# "None" is a usual level of a condition.
_EMPTY = set(MISSING) - {"none", "-", "?"} | {"undefined"}
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_WITH_THOUSANDS = {
    mark: re.compile(rf"-?[1-9]\d{{0,2}}([{mark} ']\d{{3}})+([{decimal}]\d+)?") for mark, decimal in (",.", ".,")
}


class Variables:
    def __init__(self, trials: Sequence[Trial], notes: list[str]) -> None:
        self.trials, self._notes = trials, notes
        self._names: dict[str, str] = {}  # each one's column, by its plain name
        self._spellings: dict[str, dict[str, str]] = defaultdict(dict)
        recorded = [trial.showing.variables for trial in trials]
        for trial in trials:
            trial.showing.variables = {}
        self.add(recorded, "the recordings")

    def column_for(self, name: str, option: str) -> str:
        """The user may write it as the file does, or as our tables do."""
        columns = {plain(column): column for column in self._names.values()} | self._names | _OF_EVERY_TRIAL
        if (key := plain(name) or name) not in columns:
            known = listed(self._names.values(), 30) or "none: pass a table of them as `variables`"
            raise InvalidRequest(f"{option}: no trial has a variable {name!r}. There are {known}")
        return columns[key]

    def is_known(self, name: str) -> bool:
        return (plain(name) or name) in self._names

    def add(self, rows: Sequence[dict[str, str]], source: str) -> None:
        """A row for each trial."""
        values: dict[str, dict[str, None]] = defaultdict(dict)
        for row in rows:
            for name, value in row.items():
                values[name][value] = None
        for name, own in values.items():
            column = self._column(name)
            tidied, is_changed = self._tidied(column, own), False
            for trial, row in zip(self.trials, rows, strict=True):
                if name in row and (tidy := tidied.get(row[name])):
                    is_changed |= trial.showing.variables.get(column, tidy) != tidy
                    trial.showing.variables[column] = tidy
            if is_changed:
                self._notes.append(f"{column} has other values in {source} than before, and those are taken")

    def _column(self, name: str) -> str:
        if (key := plain(name) or name) not in self._names:
            # The measures' columns keep their meaning, and polars takes some names for patterns.
            column = name.strip()
            while column.casefold() in DEFINITIONS or column in self._names.values() or column.startswith(("^", "*")):
                column = f"trial_{column}"
            self._names[key] = column
        return self._names[key]

    def _tidied(self, column: str, values: Collection[str]) -> dict[str, str]:
        """Without those that mean that there is none."""
        texts = {value: unicodedata.normalize("NFKC", value).strip() for value in values}
        texts = {
            value: text
            for value, text in texts.items()
            if text.casefold() not in _EMPTY and not _SPREADSHEET_ERROR.fullmatch(text)
        }
        numbers = _plain_numbers(texts.values())
        return {value: numbers.get(text) or self._spelling(column, text) for value, text in texts.items()}

    def _spelling(self, column: str, text: str) -> str:
        # A and a may be two conditions, and AA and Aa two genotypes.
        if len(set(text.casefold())) == 1:
            return text
        first = self._spellings[column].setdefault(text.casefold(), text)
        if first != text:
            self._notes.append(f"values of {column} that differ only in letter case are taken for one")
        return first


def value_of(trial: Trial, column: str) -> str | None:
    if column not in _OF_EVERY_TRIAL.values():
        return trial.showing.variables.get(column)
    own = {"participant": trial.participant, "trial": trial.name, "stimulus": trial.stimulus}
    return own.get(column, str(trial.order))


def as_recorded(trial: str) -> str:
    """Its name without the number that tells its repeats apart."""
    return re.sub(r" \(\d+\)$", "", trial)


def number_in(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", text) else None


def _plain_numbers(texts: Collection[str]) -> dict[str, str]:
    """A column's numbers as R and pandas read them. Where all could be read in two ways, as 1,250 can, they stay."""
    numbers = [text for text in texts if re.fullmatch(r"-?\d[\d., ']*", text)]
    readings = []
    for thousands, decimal in (",.", ".,"):
        fits = (
            _WITH_THOUSANDS[thousands].fullmatch(text) or re.fullmatch(rf"-?\d+([{decimal}]\d+)?", text)
            for text in numbers
        )
        if all(fits):
            readings.append({text: re.sub(f"[{thousands} ']", "", text).replace(decimal, ".") for text in numbers})
    if not readings or (len(readings) == 2 and any("," in text for text in numbers)):
        return {}
    return {text: number.removesuffix(".0") for text, number in readings[0].items()}
