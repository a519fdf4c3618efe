"""Trials that the user leaves out. They count for nothing, not even for finding AOIs."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gazeseg.errors import InvalidRequest
from gazeseg.names import counted, is_same, listed, loose_name
from gazeseg.recordings.timeline import Trial
from gazeseg.study.options import StudyOptions
from gazeseg.study.variables import Variables, as_recorded, number_in, value_of

_RULE = re.compile(r"(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TRUTHS = {"true": "1", "false": "0"}


class Excluded(NamedTuple):
    trial: Trial
    reason: str


class Rule(NamedTuple):
    column: str
    fitting: set[str]  # the values for which a trial is left out
    unfit: set[str]  # those that it cannot compare


def exclude(
    trials: Sequence[Trial], variables: Variables, options: StudyOptions, notes: list[str]
) -> tuple[list[Trial], list[Excluded]]:
    rules = {text: _rule(text, trials, variables, notes) for text in options.exclude}
    most = options.max_lost_percent
    if most is not None and (without := sum(trial.lost_share is None for trial in trials)):
        if without == len(trials):
            raise InvalidRequest("max_lost_percent: the recordings have no samples, so what was lost is not known")
        notes.append(f"`max_lost_percent` cannot apply to {counted(without, 'trial')} with no samples")
    kept, excluded = [], []
    for trial in trials:
        values = {text: value_of(trial, rule.column) or "" for text, rule in rules.items()}
        reasons = [text for text, value in values.items() if value in rules[text].fitting]
        if most is not None and round(100 * (trial.lost_share or 0), 6) > most:
            reasons.append(f"over {most:g}% of its samples were lost")
        if reasons:
            excluded.append(Excluded(trial, "; ".join(reasons)))
            continue
        kept.append(trial)
        for text, value in values.items():
            if value in rules[text].unfit:
                raise InvalidRequest(f"exclude: {text} compares numbers, but a trial has {rules[text].column}={value}")
    if not kept:
        raise InvalidRequest("exclude: every trial is left out")
    if excluded:
        notes.append(f"left out as asked: {len(excluded):,} of {len(trials):,} trials (see excluded.csv)")
    return kept, excluded


def _rule(text: str, trials: Sequence[Trial], variables: Variables, notes: list[str]) -> Rule:
    if not (match := _RULE.fullmatch(text.strip())):
        raise InvalidRequest(f"exclude: {text} should be like block=practice, correct!=1 or rt>2000")
    column, sign, wanted = variables.column_for(match[1], "exclude"), match[2], match[3]
    values = {value_of(trial, column) or "" for trial in trials}
    if sign in _ORDERS:
        if (limit := number_in(wanted)) is None:
            raise InvalidRequest(f"exclude: {text} needs a number after {sign}")
        numbers = {value: number for value in values if (number := number_in(value)) is not None}
        fitting = {value for value, number in numbers.items() if _ORDERS[sign](number, limit)}
        unfit = values - numbers.keys() - {"", "None"}
    else:
        equal = _equal_to(wanted, values, column)
        fitting, unfit = (values - equal if sign == "!=" else equal), set()
    if not fitting:
        notes.append(f"no trial has {text}, so none is left out for that. They have {listed(sorted(values), 5)}")
    return Rule(column, fitting, unfit)


def _equal_to(wanted: str, values: set[str], column: str) -> set[str]:
    """By the strictest likeness that any value has, so that 1.1 is not also the code 1.10."""
    if column == "stimulus":
        return {value for value in values if is_same(value, wanted)}
    likenesses: list[Callable[[str], object]] = [str, str.casefold, _meaning]
    if _meaning(wanted) in (0, 1) and any(value.casefold() in _TRUTHS for value in values):
        likenesses = [_meaning]
    names = {value: {value, as_recorded(value) if column == "trial" else value} for value in values}
    for likeness in likenesses:
        if equal := {value for value in values if likeness(wanted) in map(likeness, names[value])}:
            return equal
    return set()


def _meaning(text: str) -> float | str:
    number = number_in(_TRUTHS.get(text.casefold(), text))
    return loose_name(text) if number is None else number
