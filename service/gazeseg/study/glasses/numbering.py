"""Numbers for things and fixations. Those of an earlier run stay as the user saw and edited them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np

from gazeseg.study.glasses.coding import CodedTrial, Coding, Look
from gazeseg.study.glasses.finding import Sighted


def take_in(coding: Coding, trials: Sequence[CodedTrial], sighted: Sequence[Sighted]) -> None:
    _number_things(coding, sighted, _replace_trials(coding, trials))


def _replace_trials(coding: Coding, trials: Sequence[CodedTrial]) -> set[int]:
    """In place of what the coding had for their time. Gives the fixations whose AOI that settles."""
    ids = count(max((look.id for look in coding.looks()), default=0) + 1)
    replaced = [each for each in coding.trials if any(_overlap(each, new) for new in trials)]
    for old in replaced:
        coding.set_aside.setdefault(old.key, []).extend(old.fixations)
    settled = set()
    for key in dict.fromkeys(trial.key for trial in trials):
        looks = [look for trial in trials if trial.key == key for look in trial.fixations]
        aside = {look.id: look for look in coding.set_aside.pop(key, [])}
        # A trial's onset or end may have cut it. Otherwise a number must never come to mean another fixation.
        by_start = {round(each.start_ms, 2): number for number, each in aside.items()}
        by_end = {round(each.end_ms, 2): number for number, each in aside.items()}
        for look, earlier in list(_with_earlier(looks, aside.values())):
            same = aside.pop(by_start.get(round(look.start_ms, 2)) or by_end.get(round(look.end_ms, 2), 0), None)
            look.id = same.id if same else next(ids)
            if earlier and (earlier.aoi or earlier.edited):
                look.aoi, look.edited, look.certainty = earlier.aoi, earlier.edited, earlier.certainty
                if not look.outline and look.frame == earlier.frame:
                    look.outline, look.area_share = earlier.outline, earlier.area_share
                settled.add(look.id)
        if aside:
            coding.set_aside[key] = list(aside.values())
    coding.trials = [*trials, *(each for each in coding.trials if not any(each is old for old in replaced))]
    return settled


def _number_things(coding: Coding, sighted: Sequence[Sighted], settled: set[int]) -> None:
    """Any other fixation gets the AOI that its thing has, or a new one."""
    on_objects: dict[int | None, Counter[int]] = defaultdict(Counter)
    on_things: dict[int | None, Counter[int]] = defaultdict(Counter)
    for each in sighted:
        if each.look.id in settled and each.thing is not None:
            on_objects[each.seen][each.look.aoi] += 1
            on_things[each.thing][each.look.aoi] += 1
    new = [each for each in sighted if each.look.id not in settled and each.thing is not None]
    unknown = Counter(each.thing for each in new if each.thing not in on_things)
    numbers = {thing: coding.new_aoi() for thing, _ in unknown.most_common()}
    for each in new:
        if each.thing in numbers:
            each.look.aoi = numbers[each.thing]
            continue
        # The user may have parted two things that were taken for one.
        votes = on_objects.get(each.seen) or on_things[each.thing]
        each.look.aoi = min(votes, key=lambda aoi: (-votes[aoi], not aoi, aoi))
        each.look.certainty = round((each.look.certainty or 0) * votes[each.look.aoi] / votes.total(), 3)


def _overlap(one: CodedTrial, other: CodedTrial) -> bool:
    return one.key == other.key and one.onset_ms < other.end_ms and other.onset_ms < one.end_ms


def _with_earlier(looks: Sequence[Look], earlier: Iterable[Look]) -> Iterator[tuple[Look, Look | None]]:
    """Other options can change where fixations begin and end. It is the one that is most nearly the same time."""
    earlier = list(earlier)
    starts, ends = np.array([(each.start_ms, each.end_ms) for each in earlier]).reshape(-1, 2).T
    for look in looks:
        shared = np.minimum(ends, look.end_ms) - np.maximum(starts, look.start_ms)
        is_near = shared >= np.minimum(ends - starts, look.duration_ms) / 2
        likeness = is_near * (shared + 1) / (np.maximum(ends, look.end_ms) - np.minimum(starts, look.start_ms) + 1)
        yield look, earlier[likeness.argmax()] if is_near.any() else None
