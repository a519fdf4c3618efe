"""Tables as people save them: any separator, a title above the header, decimal commas, names in any case."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import IO

import polars as pl

from gazeseg.recordings.files import File
from gazeseg.recordings.options import ReadOptions, Role
from gazeseg.recordings.trial import InvalidRecording

SEPARATORS = "\t,;|"
_CHUNK_CHARACTERS = 2**23
_MISSING = ["", ".", "-", "na", "n/a", "#n/a", "nan", "null", "none", "?"]
_LIKE_THOUSANDS = r"^-?[1-9]\d{0,2},\d{3}$"


def plain(name: str) -> str:
    """ "Gaze point X [DACS px]" and "gaze_point_x (DACSpx)" are both "gazepointxdacspx"."""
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
        numeric = {name: place for name, place in numbers.items() if place is not None}
        textual = {name: place for name, place in texts.items() if place is not None}
        doubts = {name: _Doubt() for name in numeric}
        parts, rows = [], 0
        for chunk in self._chunks(sorted({*numeric.values(), *textual.values()})):
            cells = chunk.select(
                **{name: pl.col(f"c{place}").str.strip_chars() for name, place in (numeric | textual).items()}
            )
            is_data = ~cells.select(pl.all_horizontal(pl.all().fill_null("") == "")).to_series()
            # Joined files repeat their header.
            is_data &= (
                ~cells.select(
                    pl.any_horizontal(pl.col(name).eq_missing(self.header[at].strip()) for name, at in numeric.items())
                ).to_series()
                if numeric
                else True
            )
            cells = cells.with_row_index("line", self.skipped + rows + 1).filter(is_data)
            rows += len(chunk)
            values = {name: self._numbers(cells, name, place, doubts[name]) for name, place in numeric.items()}
            parts.append(
                cells.select(
                    **values, **{name: pl.col(name).replace("", None).cast(pl.Categorical) for name in textual}
                )
            )
        for name, doubt in doubts.items():
            if doubt.like_thousands and not doubt.decimal_commas and (doubt.without_comma or self.separator == ","):
                raise InvalidRecording(
                    f"a comma in the column {self.header[numeric[name]]!r} could mark decimals or thousands: "
                    "save the file without thousands separators"
                )
        if not any(map(len, parts)):
            raise InvalidRecording("it has a header but no rows")
        absent = {
            name: pl.lit(None, pl.Float64 if name in numbers else pl.String)
            for name in (*numbers, *texts)
            if name not in numeric | textual
        }
        return pl.concat(parts).with_columns(**absent)

    def _numbers(self, cells: pl.DataFrame, name: str, place: int, doubt: "_Doubt") -> pl.Series:
        text = cells[name]
        has_comma = text.str.contains(",", literal=True)
        commas = text.filter(has_comma)
        doubt.note(commas, text.filter(~has_comma).cast(pl.Float64, strict=False))
        values = (text.str.replace(",", ".", literal=True) if len(commas) else text).cast(pl.Float64, strict=False)
        unread = cells.filter(values.is_null() & text.is_not_null())
        unread = unread.filter(~pl.col(name).str.to_lowercase().is_in(_MISSING))
        if len(unread):
            # The value is not quoted: it may be gaze, or something that a participant typed.
            raise InvalidRecording(
                f"line {unread['line'][0]}: the column {self.header[place]!r} should hold a plain number"
            )
        return values.set(values.is_finite().not_().fill_null(False), None)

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


@dataclass
class _Doubt:
    """What a column's commas say about whether "1,234" is about one or over a thousand."""

    like_thousands: bool = False
    decimal_commas: bool = False
    without_comma: bool = False

    def note(self, with_comma: pl.Series, others: pl.Series) -> None:
        like_thousands = with_comma.str.contains(_LIKE_THOUSANDS)
        self.like_thousands |= like_thousands.any()
        self.decimal_commas |= not like_thousands.all()
        self.without_comma |= others.count() > 0


def _until_quote_closes(text: IO[str]) -> str:
    lines = []
    for line in iter(text.readline, ""):
        lines.append(line)
        if line.count('"') % 2:
            break
    return "".join(lines)
