"""Names for the participants whose files do not name them. Different files are different people."""

import os
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from gazeseg.recordings.files import File

_EXTENSION = re.compile(r"(\.(csv|tsv|txt|asc|xlsx?|json|dat|tab))?(\.gz)?$", re.IGNORECASE)
# One recording's samples and fixations, side by side.
_PART_OF_EXPORT = re.compile(r"fixations|gaze|samples", re.IGNORECASE)
_KIND = re.compile(r"[ _.-](fixations?|fix|events|samples|gaze|raw)$", re.IGNORECASE)
# Names that tell nobody apart.
_GENERIC = re.compile(r"data|exports?|neon_player|\d{4}-\d\d-\d\d[_ ][\d-]+(_export)?", re.IGNORECASE)


def source_of(file: File, export: Path | None) -> Path:
    """What stands for the participant: the file, or what it shares with the rest of its recording."""
    if file.data is not None:
        return export or file.path
    path = file.path.absolute()
    if export is None and _PART_OF_EXPORT.fullmatch(_EXTENSION.sub("", path.name)):
        export = path.parent
    return Path(os.path.normpath((export or path).absolute()))


def paired(sources: Collection[Path]) -> dict[Path, Path]:
    """p01_samples.csv and p01_fixations.csv are one export, where there are both."""
    stems = {source: _KIND.sub("", _EXTENSION.sub("", source.name)) for source in sources}
    parts = [source for source, stem in stems.items() if stem and stem != _EXTENSION.sub("", source.name)]
    uses = Counter(source.with_name(stems[source]) for source in parts)
    shared = {source: source.with_name(stems[source]) for source in parts if uses[source.with_name(stems[source])] > 1}
    return {source: shared.get(source, source) for source in sources}


def names_for(sources: Collection[Path]) -> dict[Path, str]:
    """Each one's own name, with as many of its folders as it takes to tell it from the others."""
    parts = {source: _telling_parts(source) for source in sources}
    if len(parts) > 1 and len({own[-1] for own in parts.values()}) == 1 and len(set(parts.values())) > 1:
        parts = {source: own[:-1] or own for source, own in parts.items()}  # one file name, in a folder per person
    choices = {source: _choices(source, own) for source, own in parts.items()}
    while True:
        uses = Counter(own[0] for own in choices.values())
        alike = [own for own in choices.values() if uses[own[0]] > 1]
        if not alike:
            return {source: own[0] for source, own in choices.items()}
        for own in alike:
            if len(own) > 1:
                del own[0]


def _telling_parts(source: Path) -> tuple[str, ...]:
    parts = [*source.parent.parts, _EXTENSION.sub("", source.name) or source.name]
    while len(parts) > 1 and _GENERIC.fullmatch(parts[-1]):
        parts.pop()
    # Pupil Capture numbers the recordings within a named folder.
    if len(parts) > 1 and re.fullmatch(r"0\d\d", parts[-1]) and source.is_dir():
        parts[-2:] = ["/".join(parts[-2:])]
    return tuple(parts)


def _choices(source: Path, parts: tuple[str, ...]) -> list[str]:
    """From the shortest. The last is the whole path, which no other has."""
    short = [parts[-1], *(["/".join(parts[-2:])] if len(parts) > 1 else [])]
    return [
        *short,
        *(Path(*source.parts[-count:]).as_posix() for count in range(2, len(source.parts))),
        source.as_posix(),
    ]
