"""The report: one HTML file that needs nothing else."""

import base64
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import polars as pl
from jinja2 import Environment

from gazeseg.engine import Engine
from gazeseg.names import counted, file_stems
from gazeseg.study.accounts import REASONS
from gazeseg.study.aois.outlining import Analysed
from gazeseg.study.methods import assumptions, kinds_of, methods_of
from gazeseg.study.options import StudyOptions
from gazeseg.study.review import least_sure
from gazeseg.study.tables.building import Measured
from gazeseg.study.tables.dictionary import DEFINITIONS
from gazeseg.study.tables.output import Tables
from gazeseg.study.tables.summaries import GROUP

_DEFINED = {
    "Hit ratio": "hit_ratio",
    "Fixations": "fixation_count",
    "Visits": "visits",
    "Dwell": "dwell_ms",
    "Dwell share": "dwell_share",
    "First fixated at": "time_to_first_fixation_ms",
    "Area": "area_share",
}
_DEFINED_FOR_VIDEO = {
    "Visible": "visible_ms",
    "Share of that": "visible_dwell_share",
    "From appearing": "time_from_appearance_ms",
}
_EXCLUDED_LISTED = 200
_TRANSITIONS_LISTED = 6


class Shown(NamedTuple):
    """A figure."""

    name: str
    stimulus: str | None
    caption: str
    data: bytes
    is_chart: bool  # an SVG, and not a JPEG

    @property
    def url(self) -> str:
        return _data_url("svg+xml" if self.is_chart else "jpeg", self.data)


def render_report(
    stimuli: Sequence[Analysed],
    tables: Tables,
    measured: Measured,
    figures: Sequence[Shown],
    notes: list[str],
    options: StudyOptions,
    inputs: Sequence[Path],
    engine: Engine,
) -> str:
    figures_of, summaries = defaultdict(list), defaultdict(list)
    for figure in figures:
        figures_of[figure.stimulus].append(figure)
    for row in tables["summary"]:
        summaries[row["stimulus"]].append(row)
    scanpaths, trials, transitions = (
        measured.looks.scanpaths,
        tables.frames["trials"],
        _commonest(tables.frames["transitions"]),
    )
    template = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(
        Path(__file__).with_name("report.html").read_text("utf-8")
    )
    assumed = assumptions(scanpaths)
    defined = _DEFINED | (_DEFINED_FOR_VIDEO if any(each.film for each in stimuli) else {})
    return template.render(
        counts={
            "participant": len(tables.frames["quality"]),
            **kinds_of(stimuli),
            "trial": len(trials),
            "AOI": len(measured.looks.aois),
            "fixation": len(tables.frames["fixations"]),
        },
        counted=counted,
        in_an_aoi=trials["in_an_aoi"].sum() / max(len(tables.frames["fixations"]), 1),
        by=measured.by,
        groups=_groups(measured),
        figures=figures_of[None],
        categories=tables.get("category_summary"),
        has_labels=any(aoi.has_models_category for each in stimuli for aoi in each.outlines),
        doubts=[
            (doubt, _data_url("jpeg", doubt.thumbnail(engine)) if options.figures else None)
            for doubt in least_sure(stimuli)
        ],
        has_windows=bool(options.window),
        notes=_without_folders(notes, inputs),
        assumed=assumed,
        people_with_assumed_error={
            each.trial.participant for each in scanpaths if "accuracy_deg" in each.scale.assumed
        },
        quality=tables["quality"],
        excluded=tables.get("excluded", []),
        most_excluded=_EXCLUDED_LISTED,
        files=tables["files"],
        reasons=REASONS,
        drift=tables.get("drift"),
        stimuli=[
            {
                "name": (name := each.stimulus.name),
                "trials": len(each.scanpaths),
                "is_long": each.image.height > 1.6 * each.image.width,
                "is_video": each.film is not None,
                "review": f"review/{quote(stem)}.mp4" if each.film and options.figures else None,
                "recordings": each.world.review_paths if each.world and options.figures else {},
                "figures": figures_of[name],
                "aois": summaries[name],
                "moves": transitions.get(name, []),
            }
            for each, stem in zip(stimuli, file_stems([each.stimulus.name for each in stimuli]), strict=True)
        ],
        definitions={words: DEFINITIONS[column].text for words, column in defined.items()},
        methods=methods_of(stimuli, tables, options),
    )


def _data_url(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _groups(measured: Measured) -> list[dict[str, Any]]:
    counts = measured.looks.trials.group_by(GROUP).agg(participants=pl.col("participant").n_unique(), trials=pl.len())
    return [row | {"name": measured.groups[row[GROUP]]} for row in counts.sort(GROUP).rows(named=True)]


def _commonest(transitions: pl.DataFrame) -> dict[str, list[tuple[Any, ...]]]:
    moves = transitions.group_by("stimulus", "from_aoi", "to_aoi", maintain_order=True).agg(pl.col("count").sum())
    moves = moves.sort("count", descending=True, maintain_order=True)
    return {name: own.drop("stimulus").head(_TRANSITIONS_LISTED).rows() for (name,), own in moves.group_by("stimulus")}


def _without_folders(notes: list[str], inputs: Sequence[Path]) -> list[str]:
    """A report is passed on, and should not show where the files lay."""
    for folder in sorted({path.parent for path in inputs if path.is_absolute() and path.parent.name}, reverse=True):
        notes = [note.replace(f"{folder}{os.sep}", f"{folder.name}{os.sep}") for note in notes]
    return notes
