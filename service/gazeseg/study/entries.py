"""The entries of `per_stimulus`. Each is under a recording's name for a stimulus, or under its image's."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from gazeseg.errors import InvalidRequest
from gazeseg.names import best_matches, best_of_same, is_same, key_of
from gazeseg.study.options import Edits, FrameEdits, SceneEdits, StimulusOptions, StudyOptions


class Entries:
    def __init__(self, options: StudyOptions) -> None:
        self._options = options
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for name in options.per_stimulus:
            self._by_key[key_of(name)].append(name)

    def file_for(self, recorded: str | None) -> str | None:
        return next((entry.file for entry in self._under(recorded) if entry.file), None)

    def place_for(self, recorded: str | None, image: str) -> StimulusOptions:
        """The recording's own name comes first, since one image may be shown in several places under several names."""
        others = (entry for entry in self._options.per_stimulus.values() if entry.file and is_same(entry.file, image))
        for entries in (self._under(recorded), self._under(image), others):
            for entry in entries:
                if entry.file or entry.image_rect or entry.fixed_regions is not None:
                    return entry
        return _NONE

    def edits(self, shown: Mapping[str, Collection[str]], notes: list[str]) -> dict[str, Edits]:
        """All that are meant for each image, wherever they were given, so that they apply in one order.

        `shown` has the recordings' names for each image.
        """
        if self._options.edits.has_edits and len(shown) > 1:
            raise InvalidRequest("edits: the study has several stimuli, so say which with `per_stimulus`")
        image_called = {name: image for image, names in shown.items() for name in names}
        sources: dict[str, list[Edits]] = {image: [] for image in shown}
        for name, entry in self._options.per_stimulus.items():
            images = best_of_same(entry.file or name, shown) or sorted(
                {image_called[each] for each in best_of_same(name, image_called)}
            )
            if entry.has_edits and len(images) != 1:
                problem = f"{name} could be {' or '.join(images)}" if images else f"no trial shows {name}"
                hint = f". If that is a frame of a video, write @{name}" if name.isdecimal() else ""
                raise InvalidRequest(f"per_stimulus: {problem}, for which there are edits{hint}")
            if images:
                sources[images[0]].append(entry)
            else:
                notes.append(f"no trial shows {name}, so its entry in per_stimulus is not used")
        return {image: _together(Edits(), [*own, self._options.edits]) for image, own in sources.items()}

    def _under(self, name: str | None) -> list[StimulusOptions]:
        """The closest first."""
        names = [each for each in self._by_key.get(key_of(name), ()) if is_same(name, each)] if name else []
        closest = best_matches(name or "", names)
        return [self._options.per_stimulus[each] for each in sorted(names, key=lambda each: each not in closest)]


_NONE = StimulusOptions()


def _together[Kind: SceneEdits](together: Kind, sources: Iterable[Kind]) -> Kind:
    """Adds them to `together`."""
    for edits in sources:
        for kind in type(together).model_fields:
            earlier, own = getattr(together, kind), getattr(edits, kind)
            if kind == "frames":
                own = {at: _together(FrameEdits(), [earlier.get(at, FrameEdits()), each]) for at, each in own.items()}
            setattr(together, kind, earlier | own if isinstance(own, dict) else earlier + own)
    return together
