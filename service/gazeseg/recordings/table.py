"""Tables as people save them: any separator, a title above the header, decimal commas, names in any case."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import IO
from unicodedata import normalize

import polars as pl

from gazeseg.recordings.files import File
from gazeseg.recordings.numbers import NumberColumn
from gazeseg.recordings.options import ReadOptions, Role
from gazeseg.recordings.trial import InvalidRecording

SEPARATORS = "\t,;|"
_CHUNK_CHARACTERS = 2**23
_TOTALS = r"(?i)^\s*((grand |sub)?totals?|sum|summe|gesamt)\s*:?\s*$"


def plain(name: str) -> str:
    """Makes `Gaze point X [DACS px]` and `gaze_point_x (DACSpx)` both `gazepointxdacspx`."""
    return re.sub(r"[\W_]", "", name.casefold().replace("μ", "u"))


def split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:100_000].replace("\0", "")], delimiter=separator, skipinitialspace=True), [])


@dataclass
class Table:
    file: File
    header: list[str]
    separator: str
    skipped: int  # lines before the data

    @classmethod
    def candidates(cls, file: File) -> Iterator["Table"]:
        """Every way to read one of the first lines as a header."""
        for number, line in enumerate(file.head[:100], 1):
            for separator in SEPARATORS:
                if len(header := split(line, separator)) > 1:
                    yield cls(file, header, separator, number)

    @cached_property
    def names(self) -> list[str]:
        return [plain(name) for name in self.header]

    def find(self, *patterns: str) -> int | None:
        """The place of the first column whose plain name matches, trying the patterns in turn."""
        return next(
            (at for pattern in patterns for at, name in enumerate(self.names) if re.fullmatch(pattern, name)), None
        )

    def has(self, *patterns: str) -> bool:
        return all(self.find(pattern) is not None for pattern in patterns)

    def role(self, role: Role, options: ReadOptions, *patterns: str) -> int | None:
        """The column that the user named for `role`, or else the usual one."""
        if role not in options.columns:
            return self.find(*patterns)
        if (place := self.find(re.escape(plain(options.columns[role])))) is None:
            raise InvalidRecording(f"it has no column {options.columns[role]!r} for {role}")
        return place

    def read(self, numbers: Mapping[str, int | None], texts: Mapping[str, int | None]) -> pl.DataFrame:
        """The columns at these places under these names, with nulls for one that is None. Empty rows are left out."""
        numeric = {name: NumberColumn(self.header[place]) for name, place in numbers.items() if place is not None}
        places = {name: place for name, place in {**numbers, **texts}.items() if place is not None}
        textual = [name for name in texts if name in places]
        parts, lines = [], self.skipped
        # A spreadsheet's totals row is named in the first column. Where that holds names, one could be this.
        is_totals = pl.col("c0").str.contains(_TOTALS).fill_null(False) & (0 not in texts.values())
        for chunk in self._chunks(sorted({0, *places.values()})):
            cells = chunk.with_row_index("line", lines + 1).filter(~is_totals)
            cells = cells.select("line", **{name: pl.col(f"c{at}").str.strip_chars() for name, at in places.items()})
            cells = cells.filter(self._is_data(numeric, textual))
            lines += len(chunk)
            self.file.check_size("rows", lines)
            values = {name: column.convert(cells[name], cells["line"]) for name, column in numeric.items()}
            parts.append(cells.select(pl.col(textual).replace("", None).cast(pl.Categorical), **values))
        if not any(map(len, parts)):
            raise InvalidRecording("it has a header but no rows")
        for column in numeric.values():
            column.check_separators(self.separator)
        frame = pl.concat(parts)
        absent = [name for name in (*numbers, *texts) if name not in places]
        return frame.with_columns(
            *(_one_spelling(frame[name]) for name in textual),
            *(pl.lit(None, pl.Float64 if name in numbers else pl.String).alias(name) for name in absent),
        )

    def _is_data(self, numeric: Mapping[str, NumberColumn], textual: list[str]) -> pl.Expr:
        """Not an empty row, a row of units, or the header again, as joined files have it."""
        if not numeric:
            return pl.any_horizontal(pl.col(textual).fill_null("") != "")
        is_header = pl.any_horizontal(pl.col(name).eq_missing(column.title.strip()) for name, column in numeric.items())
        return pl.any_horizontal(pl.col(list(numeric)).str.contains(r"\d").fill_null(False)) & ~is_header

    def _chunks(self, places: list[int]) -> Iterator[pl.DataFrame]:
        """A piece at a time, so that memory follows the columns that are used and not the file."""
        header = self.separator.join(f"c{place}" for place in range(len(self.header)))
        opens_quote: Callable[[str], object] = re.compile(f'(?:^|[\n{re.escape(self.separator)}])"').search
        with self.file.text() as text:
            for _ in range(self.skipped):
                text.readline()
            while chunk := text.read(_CHUNK_CHARACTERS) + text.readline():
                is_quoted = '"' in chunk and opens_quote(chunk)
                if is_quoted and chunk.count('"') % 2:
                    chunk += _until_quote_closes(text)
                try:
                    yield pl.read_csv(
                        f"{header}\n{chunk}".encode(),
                        columns=places,
                        separator=self.separator,
                        quote_char='"' if is_quoted else None,
                        comment_prefix="# ",
                        infer_schema=False,
                        truncate_ragged_lines=True,
                    )
                except pl.exceptions.PolarsError:
                    raise InvalidRecording(
                        "its rows cannot be split: look for a quotation mark that is not closed"
                    ) from None


def _one_spelling(names: pl.Series) -> pl.Series:
    """Names that differ only in letter case, in how an accent is stored, or as 1 and 1.0, are one name."""
    spellings: dict[str, str] = {}
    changes = {}
    for name in names.drop_nulls().unique(maintain_order=True):
        tidy = re.sub(r"^(\d+)[.,]0$", r"\1", normalize("NFC", name))
        if (first := spellings.setdefault(tidy.casefold(), tidy)) != name:
            changes[name] = first
    return names.cast(pl.String).replace(changes).cast(pl.Categorical) if changes else names


def _until_quote_closes(text: IO[str]) -> str:
    lines = []
    for line in iter(text.readline, ""):
        lines.append(line)
        if line.count('"') % 2:
            break
    return "".join(lines)
