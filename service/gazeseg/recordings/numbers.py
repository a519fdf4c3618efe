"""A table's numbers, with a point or a comma for decimals. Where a mark could mean thousands, it does not guess."""

from dataclasses import dataclass

import polars as pl

from gazeseg.recordings.trial import InvalidRecording

_MISSING = ["", ".", "-", "na", "n/a", "#n/a", "nan", "null", "none", "?"]
_LIKE_THOUSANDS = r"^-?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass
class NumberColumn:
    """Converts a piece of the column at a time, and keeps what it has seen of the marks."""

    title: str
    _has_decimals: bool = False
    _has_commas: bool = False
    _largest_marked: float = 0
    _largest_whole: float | None = None

    def convert(self, text: pl.Series, lines: pl.Series) -> pl.Series:
        values = text.str.replace_many([",", "−"], [".", "-"]).cast(pl.Float64, strict=False)
        unread = values.is_null() & text.is_not_null()
        if len(wrong := lines.filter(unread).filter(~text.filter(unread).str.to_lowercase().is_in(_MISSING))):
            # The value is not quoted: it may be gaze, or something that a participant typed.
            raise InvalidRecording(f"line {wrong[0]}: the column {self.title!r} should hold a plain number")
        values = values.set(~values.is_finite().fill_null(True), None)
        if not self._has_decimals:
            is_marked = text.str.contains("[.,]") & values.is_not_null()
            marked, whole = text.filter(is_marked), values.filter(~is_marked).drop_nulls().abs().to_numpy()
            self._has_decimals = not marked.str.contains(_LIKE_THOUSANDS).all()
            self._has_commas |= marked.str.contains(",", literal=True).any()
            self._largest_marked = values.filter(is_marked).abs().to_numpy().max(initial=self._largest_marked)
            self._largest_whole = whole.max(initial=self._largest_whole or 0) if len(whole) else self._largest_whole
        return values

    def check_separators(self, separator: str) -> None:
        """Three digits after every mark are suspect beside larger whole numbers, or where the mark needed quotes."""
        if self._has_decimals or not self._largest_marked:
            return
        if (self._has_commas and separator == ",") or self._largest_marked < (self._largest_whole or 0) < 1000:
            raise InvalidRecording(
                f"a mark in the column {self.title!r} could mean decimals or thousands: "
                "save the file without thousands separators"
            )
