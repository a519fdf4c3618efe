"""Trials that the user leaves out. They count for nothing, not even for finding AOIs."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gazeseg.errors import InvalidRequest
from gazeseg.names import counted, is_same
from gazeseg.recordings.timeline import Trial
from gazeseg.study.options import StudyOptions
from gazeseg.study.variables import Variables, value_of

_RULE = re.compile(r"(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Excluded(NamedTuple):
    trial: Trial
    reason: str


def exclude(
    trials: Sequence[Trial], variables: Variables, options: StudyOptions, notes: list[str]
) -> tuple[list[Trial], list[Excluded]]:
    rules = {text: _rule(text, variables) for text in options.exclude}
    if (most := options.max_lost_percent) is not None:
        rules[f"over {most:g}% of its samples were lost"] = lambda trial: 100 * (trial.lost_share or 0) > most
        if without := sum(trial.lost_share is None for trial in trials):
            if without == len(trials):
                raise InvalidRequest("max_lost_percent: the recordings have no samples, so what was lost is not known")
            notes.append(f"`max_lost_percent` cannot apply to {counted(without, 'trial')} with no samples")
    kept, excluded, used = [], [], set()
    for trial in trials:
        if reasons := [reason for reason, applies in rules.items() if applies(trial)]:
            excluded.append(Excluded(trial, "; ".join(reasons)))
            used.update(reasons)
        else:
            kept.append(trial)
    notes += [f"no trial has {text}, so none is left out for that" for text in options.exclude if text not in used]
    if not kept:
        raise InvalidRequest("exclude: every trial is left out")
    if excluded:
        notes.append(f"left out as asked: {len(excluded):,} of {len(trials):,} trials (see excluded.csv)")
    return kept, excluded


def _rule(text: str, variables: Variables) -> Callable[[Trial], bool]:
    if not (match := _RULE.fullmatch(text.strip())):
        raise InvalidRequest(f"exclude: {text} should be like block=practice, correct!=1 or rt>2000")
    column, sign, wanted = variables.column_for(match[1], "exclude"), match[2], match[3]
    limit = _number(wanted)
    if sign in _ORDERS and limit is None:
        raise InvalidRequest(f"exclude: {text} needs a number after {sign}")

    def applies(trial: Trial) -> bool:
        value = value_of(trial, column) or ""
        number = _number(value)
        if sign in _ORDERS:
            if value and number is None:
                raise InvalidRequest(f"exclude: {text} compares numbers, but a trial has {column}={value}")
            return number is not None and limit is not None and bool(_ORDERS[sign](number, limit))
        if column == "stimulus":
            is_equal = is_same(value, wanted)
        else:
            is_equal = value.casefold() == wanted.casefold() or (number is not None and number == limit)
        return is_equal != (sign == "!=")

    return applies


def _number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", text) else None
