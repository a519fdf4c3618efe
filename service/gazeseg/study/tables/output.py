"""Tables as their users get them: rounded, as rows for Python, and as CSV."""

import io
import re
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

Row = dict[str, Any]
_DECIMALS, _SHARE_DECIMALS = 3, 6
# A spreadsheet would run a text that starts so. A negative number is safe.
_FORMULA = "^[=+@\t\r-]"
_NUMBER = r"^-(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


class Tables(Mapping[str, list[Row]]):
    """Each is made into rows only when it is asked for."""

    def __init__(self, frames: Mapping[str, pl.DataFrame]) -> None:
        self.frames = {name: _rounded(frame) for name, frame in frames.items()}
        self._rows: dict[str, list[Row]] = {}

    def __getitem__(self, name: str) -> list[Row]:
        if name not in self._rows:
            self._rows[name] = [_with_whole_numbers(row) for row in self.frames[name].iter_rows(named=True)]
        return self._rows[name]

    def __contains__(self, name: object) -> bool:
        return name in self.frames

    def __iter__(self) -> Iterator[str]:
        return iter(self.frames)

    def __len__(self) -> int:
        return len(self.frames)


def to_csv(frame: pl.DataFrame) -> bytes:
    titles = _as_text(pl.Series(frame.columns, dtype=pl.String))
    cells = [
        (_as_text(column) if column.dtype == pl.String else column).alias(title)
        for column, title in zip(frame, titles, strict=True)
    ]
    file = io.BytesIO()
    # Without scientific notation, whole numbers have no point.
    pl.DataFrame(cells).write_csv(file, float_scientific=False, line_terminator="\r\n")
    return file.getvalue()


def _as_text(texts: pl.Series) -> pl.Series:
    risky = [text for text in texts.unique().drop_nulls() if re.match(_FORMULA, text) and not re.match(_NUMBER, text)]
    return texts.replace(risky, [f"'{text}" for text in risky]) if risky else texts


def _rounded(frame: pl.DataFrame) -> pl.DataFrame:
    """Adding zero makes a negative zero plain."""
    return frame.with_columns(
        column.round(_SHARE_DECIMALS if column.name.endswith("_share") else _DECIMALS).fill_nan(None) + 0.0
        for column in frame
        if column.dtype.is_float()
    )


def _with_whole_numbers(row: Row) -> Row:
    return {name: int(value) if type(value) is float and value.is_integer() else value for name, value in row.items()}
