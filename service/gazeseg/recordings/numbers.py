"""A table's numbers, with a point or a comma for decimals. Where a mark could mean thousands, it does not guess."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

import polars as pl

from gazeseg.errors import InvalidRecording

MISSING = ["", ".", "-", "na", "n/a", "#n/a", "nan", "null", "none", "?"]
_LIKE_THOUSANDS = r"^[-−]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPED = r"^[-−]?\d{1,3}([.,'’\s]\d{3})+([.,]\d+)?$"  # noqa: RUF001
_ADVICE = "save the file without thousands separators"
_MOST_PIXELS = 30_000
_LARGEST = 1e30  # anything beyond marks a missing value, and would overflow sums


@dataclass
class NumberColumn:
    """Converts a piece of the column at a time, and keeps what it has seen of the marks."""

    title: str
    is_position: bool
    decimal_marks: set[str] = field(default_factory=set)  # in a number where it can mean nothing else
    _doubtful_marks: set[str] = field(default_factory=set)
    _least_marked: float = math.inf
    _largest_whole: float = 0
    _has_padding: bool = False  # a mark's last digit is 0

    def convert(self, text: pl.Series, lines: pl.Series) -> pl.Series:
        values = text.cast(pl.Int64, strict=False)
        self._note_whole(values)
        if values.null_count() == text.null_count():
            return values.cast(pl.Float64)
        values = text.str.replace_many([",", "−"], [".", "-"]).cast(pl.Float64, strict=False)
        unread = values.is_null() & text.is_not_null()
        is_wrong = ~text.filter(unread).str.to_lowercase().is_in(MISSING)
        if is_wrong.any():
            # The value is not quoted: it may be gaze, or something that a participant typed.
            problem = (
                f"line {lines.filter(unread).filter(is_wrong)[0]}: the column {self.title!r} should hold a plain number"
            )
            is_grouped = text.filter(unread).filter(is_wrong).str.contains(_GROUPED)[0]
            raise InvalidRecording(f"{problem}: {_ADVICE}" if is_grouped else problem)
        values = values.set((values.abs() > _LARGEST).fill_null(False), None)  # to polars, NaN is the largest number
        for mark in {".", ","} - self.decimal_marks:
            is_marked = text.str.contains(mark, literal=True) & values.is_not_null()
            if is_marked.any():
                self._note_marked(mark, text.filter(is_marked), values.filter(is_marked))
        return values

    def _note_whole(self, values: pl.Series) -> None:
        if self._largest_whole < 1000:
            self._largest_whole = values.drop_nulls().cast(float).abs().to_numpy().max(initial=self._largest_whole)

    def _note_marked(self, mark: str, text: pl.Series, values: pl.Series) -> None:
        sizes = values.abs().to_numpy()
        if not text.str.contains(_LIKE_THOUSANDS).all() or (self.is_position and 1000 * sizes.min() > _MOST_PIXELS):
            self.decimal_marks.add(mark)
            return
        self._doubtful_marks.add(mark)
        self._least_marked = min(self._least_marked, sizes.min())
        self._has_padding |= text.str.ends_with("0").any()

    def check_marks(self, separator: str, decimal_marks: Collection[str]) -> None:
        """`decimal_marks` are those of the whole table, in which no mark can have both meanings."""
        for mark in self._doubtful_marks.difference(decimal_marks):
            # With separators, every whole number is under 1,000, and comes with no padding like that of 1.500.
            fits_the_whole_numbers = 0 < self._largest_whole < 1000 and (
                self._has_padding or self._least_marked < self._largest_whole
            )
            if decimal_marks or mark == separator or self.is_position or fits_the_whole_numbers:
                raise InvalidRecording(
                    f"a mark in the column {self.title!r} could mean decimals or thousands: {_ADVICE}"
                )
