"""The rows of totals and means that people add to a table in a spreadsheet."""

import polars as pl

_WORDS = "(grand |sub)?totals?|totale|totaal|sum|summe|somme|gesamt(ergebnis|summe)?|mean|average|mittelwert"
# A spreadsheet's subtotals put the group's name first.
_LABEL = rf"(?i)^(.+ (total|ergebnis)|{_WORDS})\s*:?$"


def is_totals(cells: pl.DataFrame, numeric: list[str], textual: list[str], holds_names: bool) -> pl.Series:
    """`label` is the table's first column. Where that `holds_names`, a person or a stimulus may be called Total."""
    label = pl.coalesce("label", *textual, *numeric)
    is_labelled = cells.select(label.str.contains(_LABEL).fill_null(False)).to_series()
    if not is_labelled.any() or not holds_names:
        return is_labelled
    stands_alone = label.ne_missing(label.shift(1)) & label.ne_missing(label.shift(-1))
    has_gaps = pl.any_horizontal(pl.col(name).is_null() & pl.col(name).is_not_null().any() for name in numeric)
    values = [pl.col(name).str.replace(",", ".").cast(float, strict=False) for name in numeric]
    is_largest = pl.all_horizontal(value > value.filter(~is_labelled).max() for value in values).fill_null(False)
    # Sum is also a family name.
    is_name = (label.str.to_lowercase() == "sum") & ~is_largest
    return is_labelled & cells.select(stands_alone & (has_gaps | ~is_name)).to_series()
