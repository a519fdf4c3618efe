"""SMI BeGaze's event export: several kinds of row, each eye apart. It logs keystrokes, which are never read out."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from gazeseg.names import MEDIA_FILE, base_name
from gazeseg.recordings.options import ReadOptions
from gazeseg.recordings.table import Table, plain, split
from gazeseg.recordings.trial import InvalidRecording, Trial, fixation_rows

TITLE = "SMI BeGaze"
_COLUMNS = ("start", "duration", "locationx", "locationy")


def recognises(table: Table, options: ReadOptions) -> bool:
    return table.has("eventtype", "trial", *_COLUMNS)


def read(table: Table, options: ReadOptions) -> Iterator[Trial]:
    pairs = (line.strip('"').partition(":") for line in table.file.head[: table.skipped])
    facts = {plain(name): value.strip(' \t,;|"') for name, _, value in pairs}
    places, trial_at = [table.names.index(name) for name in _COLUMNS], table.names.index("trial")
    fixations: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    shown: dict[str, list[tuple[float, str]]] = defaultdict(list)
    with table.file.text() as text:
        for number, line in enumerate(text, 1):
            if not (match := re.match(r"\W*(?:fixation ?([lrb])|(userevent))\b", line, re.IGNORECASE)):
                continue
            cells = split(line.rstrip("\n"), table.separator)
            try:
                trial = cells[trial_at].strip()
                if match[1]:
                    start, duration, x, y = (float(cells[place].replace(",", ".")) for place in places)
                    fixations[trial][match[1].upper()].append([start / 1000, duration / 1000, x, y])
                elif MEDIA_FILE.search(
                    message := cells[4].partition(":")[2].strip()
                ) and not message.upper().startswith("UE-"):
                    shown[trial].append((float(cells[3]) / 1000, base_name(message)))
            except (ValueError, IndexError):
                raise InvalidRecording(f"line {number} cannot be read") from None

    screen = [float(side) for side in re.findall(r"\d+", facts.get("calibrationarea", ""))]
    for trial in dict.fromkeys([*fixations, *shown]):
        eyes = {eye: fixation_rows(rows) for eye, rows in fixations[trial].items()}
        better_tracked = max(eyes.values(), key=lambda rows: rows["duration_ms"].sum(), default=fixation_rows([]))
        rows = eyes.get("B", better_tracked)
        showings = shown[trial] or [(rows["start_ms"][0], facts.get("stimulus", ""))]
        showing_of = np.maximum(np.searchsorted([onset for onset, _ in showings], rows["start_ms"], "right") - 1, 0)
        for index, (onset, stimulus) in enumerate(showings):
            yield Trial(
                facts.get("subject") or table.file.participant,
                trial if len(showings) == 1 else f"{trial}/{index + 1}",
                stimulus or None,
                onset,
                rows[showing_of == index],
                frame={"screen": screen} if len(screen) == 2 else {},
                notes=[] if shown[trial] else ["times count from the first fixation, as no message marks the onset"],
            )
