"""The user's changes to a head-worn study's AOIs."""

from collections import Counter
from collections.abc import Iterable

from gazeseg.errors import InvalidRequest
from gazeseg.names import listed
from gazeseg.study.glasses.coding import Coding, Look
from gazeseg.study.options import Edits

_POSSIBLE = ("move", "merge", "drop", "name", "category")


def check_kinds(edits: Edits) -> None:
    if others := [kind for kind in Edits.model_fields if getattr(edits, kind) and kind not in _POSSIBLE]:
        raise InvalidRequest(f"{others[0]}: head-worn recordings have no one picture to draw on: use `move` or `merge`")


def edit(coding: Coding, edits: Edits, notes: list[str]) -> set[int]:
    """In the order of `_POSSIBLE`. Gives the AOIs whose category the user set or took away."""
    looks = {str(look.id): look for trial in coding.trials for look in trial.fixations}
    for fixation, target in edits.move.items():
        if (look := looks.get(fixation.strip())) is None:
            raise InvalidRequest(
                f"move: there is no fixation {fixation}: see fixation_id in fixations.csv, or the gallery"
            )
        _put(look, _target(coding, target.strip(), notes))
    for group in edits.merge:
        kept, *merged = dict.fromkeys(_find(coding, reference, "merge") for reference in group)
        for number in merged:
            aoi, other = coding.aois[kept], coding.aois.pop(number)
            aoi.name = aoi.name or other.name
            if not aoi.category and other.category:
                coding.aois[kept] = other.model_copy(update={"name": aoi.name})
            for look in _looks_on(coding, number):
                look.aoi = kept
            _retire(coding, number, kept)
    # Edits in a study file come again with every run.
    dropped = {str(number) for number, into in coding.merged.items() if not into}
    for number in {_find(coding, each, "drop") for each in edits.drop if each.strip() not in dropped}:
        del coding.aois[number]
        _retire(coding, number, 0)
        for look in _looks_on(coding, number):
            _put(look, 0)
    # All are found first, so that two can swap their names.
    named = {_find(coding, reference, "name"): name for reference, name in edits.name.items()}
    for number, name in named.items():
        coding.aois[number].name = name.strip() or None
    categorised = {_find(coding, reference, "category"): category for reference, category in edits.category.items()}
    for number, category in categorised.items():
        coding.aois[number].category = category.strip() or None
    for title, uses in Counter((aoi.name or str(number)).casefold() for number, aoi in coding.aois.items()).items():
        if uses > 1:
            raise InvalidRequest(
                f"name: two AOIs would be called {title!r}. Merge them, or give both that as a category"
            )
    coding.edited |= edits.has_edits
    return set(categorised)


def _retire(coding: Coding, number: int, into: int) -> None:
    coding.merged = {gone: into if now == number else now for gone, now in coding.merged.items()} | {number: into}


def _put(look: Look, aoi: int) -> None:
    look.aoi, look.edited, look.certainty = aoi, True, 1 if aoi else None


def _looks_on(coding: Coding, number: int) -> Iterable[Look]:
    return (look for look in coding.looks() if look.aoi == number)


def _target(coding: Coding, reference: str, notes: list[str]) -> int:
    if not reference:
        return 0
    if reference.isdecimal() or _named(coding, reference):
        return _find(coding, reference, "move")
    coding.aois[number := coding.new_aoi()].name = reference
    notes.append(f"no AOI was called {reference!r}, so it is the new AOI {number}")
    return number


def _named(coding: Coding, name: str) -> int | None:
    return next((number for number, aoi in coding.aois.items() if (aoi.name or "").casefold() == name.casefold()), None)


def _find(coding: Coding, reference: str, kind: str) -> int:
    reference = reference.strip()
    if reference.isdecimal() and int(reference) in coding.aois:
        if _named(coding, reference) not in (None, int(reference)):
            raise InvalidRequest(f"{kind}: {reference} is one AOI's number and another's name")
        return int(reference)
    if reference.isdecimal() and kind == "merge" and coding.merged.get(int(reference)) in coding.aois:
        return coding.merged[int(reference)]
    if reference and (number := _named(coding, reference)):
        return number
    titles = listed((aoi.name or str(number) for number, aoi in coding.aois.items()), 30) or "none"
    raise InvalidRequest(f"{kind}: there is no AOI {reference}; there are {titles}")
