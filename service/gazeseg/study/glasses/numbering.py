"""Numbers for things and fixations. Those of an earlier run stay as the user saw and edited them."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

from gazeseg.study.glasses.coding import CodedTrial, Coding, Look
from gazeseg.study.glasses.finding import Sighted


def take_in(coding: Coding, trials: Sequence[CodedTrial], sighted: Sequence[Sighted]) -> None:
    """The trials replace what the coding had for their time. A new fixation gets the AOI that its thing has."""
    ids = count(max((look.id for look in coding.looks()), default=0) + 1)
    settled = set()
    for trial in trials:
        for look, earlier in _with_earlier(trial, coding):
            look.id = earlier.id if earlier else next(ids)
            if earlier and (earlier.aoi or earlier.edited):
                look.aoi, look.edited, look.certainty = earlier.aoi, earlier.edited, earlier.certainty
                if not look.outline and look.frame == earlier.frame:
                    look.outline, look.area_share = earlier.outline, earlier.area_share
                settled.add(look.id)
    coding.trials = [*trials, *(each for each in coding.trials if not any(_overlap(each, new) for new in trials))]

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


def _with_earlier(trial: CodedTrial, coding: Coding) -> Iterator[tuple[Look, Look | None]]:
    """Other options may have changed where fixations begin and end, so it is the one whose middle it holds."""
    middles = {
        look.start_ms + look.duration_ms / 2: look
        for each in coding.trials
        if _overlap(each, trial)
        for look in each.fixations
    }
    times_ms = sorted(middles)
    for look in trial.fixations:
        place = bisect_left(times_ms, look.start_ms)
        is_held = place < len(times_ms) and times_ms[place] <= look.start_ms + look.duration_ms
        yield look, middles[times_ms.pop(place)] if is_held else None
