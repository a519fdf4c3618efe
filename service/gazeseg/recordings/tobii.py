"""Tobii Pro Lab's data export: a row per sample, on which each fixation is repeated."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gazeseg.recordings.columns import all_known, first, fixations_in, groups, samples_in, unit_in
from gazeseg.recordings.options import ReadOptions
from gazeseg.recordings.table import Table
from gazeseg.recordings.trial import MS_PER_UNIT, InvalidRecording, Rows, Trial, fixation_rows

TITLE = "Tobii Pro Lab"
_ON_SCREEN = "(dacspx|px)?"
_RECT = ("left", "top", "shown_width", "shown_height")


def recognises(table: Table, options: ReadOptions) -> bool:
    return table.has("recordingtimestamp.*", "(gaze|fixation)pointx.*")


def read(table: Table, options: ReadOptions) -> Iterator[Trial]:
    on_screen = table.has(f"(gaze|fixation)pointx{_ON_SCREEN}")
    space = _ON_SCREEN if on_screen else "mcsnorm"
    if not table.has(f"(gaze|fixation)pointx{space}", f"(gaze|fixation)pointy{space}"):
        raise InvalidRecording("export Gaze point or Fixation point, X and Y, in DACS px or MCS norm")
    time = table.find("recordingtimestamp.*")
    numbers = {
        "t": time,
        **{axis: table.find(f"gazepoint{axis}{space}") for axis in "xy"},
        **{f"fixation_{axis}": table.find(f"fixationpoint{axis}{space}") for axis in "xy"},
        "duration": table.find("(gazeevent|eyemovementevent)duration.*"),
        "index": table.find("eyemovementtypeindex"),
        "accuracy": table.find("averagevalidationaccuracy(degrees|deg)?", "averagecalibrationaccuracy(degrees|deg)?"),
        **{side: table.find(f"recordingresolution{side}(px)?") for side in ("width", "height")},
        **{
            name: table.find(f"presentedmedia{part}{_ON_SCREEN}")
            for name, part in zip(_RECT, ("positionx", "positiony", "width", "height"), strict=True)
        },
    }
    texts = {
        "participant": table.role("participant", options, "participantname"),
        "recording": table.find("recordingname"),
        "stimulus": table.role("stimulus", options, "presentedmedianame", "presentedstimulusname"),
        "shown": table.find("presentedstimulusname"),
        **{
            name: table.find(pattern)
            for name, pattern in (("sensor", "sensor"), ("kind", "eyemovementtype"), ("event", "event"))
        },
    }
    frame = table.read(numbers, texts).filter(pl.col("t").is_not_null())
    is_gaze = (_lower("sensor") == "eye tracker") if texts["sensor"] is not None else pl.col("event").is_null()
    unit = unit_in(table.names[time or 0]) or options.time_unit or _unit_of(frame.filter(is_gaze)["t"])
    duration_unit = numbers["duration"] is not None and unit_in(table.names[numbers["duration"]])
    frame = frame.with_columns(
        pl.col("t") * MS_PER_UNIT[unit],
        pl.col("duration") * MS_PER_UNIT[duration_unit or "ms"],
        is_gaze=is_gaze.fill_null(False),
    )
    has_fixations = all(numbers[name] is not None for name in ("fixation_x", "fixation_y"))
    # Glasses have a scene camera and no screen on which media are presented.
    is_head_worn = table.has("gazepoint3dx.*") and texts["stimulus"] is None

    for (participant, recording), rows in groups(frame, "participant", "recording"):
        starts = rows.filter(_lower("event").str.ends_with("stimulusstart"))["t"].to_numpy()
        # Mouse and motion-sensor rows carry fixation labels too.
        gaze = rows.filter("is_gaze")
        gaze = gaze.with_columns(starts=pl.Series(np.searchsorted(starts, gaze["t"].to_numpy(), "right")))
        gaze = gaze.with_columns(showing=pl.struct("stimulus", "starts").rle_id())
        if gaze["stimulus"].is_not_null().any():
            gaze = gaze.filter(pl.col("stimulus").is_not_null())
        if not len(gaze):
            yield Trial(
                participant or table.file.participant, recording or "1", fixations=fixation_rows([]), lost_share=1
            )
        for number, (_, part) in enumerate(groups(gaze, "showing"), 1):
            onset = first(part, "t")
            if (started := first(part, "starts")) and onset - starts[started - 1] < 1000:
                onset = starts[started - 1]
            known = {"screen": all_known(part, "width", "height"), "image_rect": all_known(part, *_RECT)}
            yield Trial(
                participant or table.file.participant,
                f"{recording}/{number}" if recording else str(number),
                first(part, "stimulus"),
                onset,
                _fixations(part) if has_fixations else None,
                samples_in(part) if numbers["x"] is not None else None,
                space="camera" if is_head_worn else "screen" if on_screen else "image",
                frame={name: value for name, value in known.items() if value} if on_screen else {"units": "normalized"},
                viewing={"accuracy_deg": accuracy} if (accuracy := first(part, "accuracy")) else {},
                recording=recording or "",
            )


def _fixations(part: pl.DataFrame) -> Rows:
    """A fixation that reaches into the stimulus before or after counts for its time within this one."""
    rows = part.with_columns(run=pl.struct("kind", "index", "fixation_x", "fixation_y").rle_id())
    step = rows.select(pl.col("t").diff().median()).item() or 0
    rows = rows.filter(pl.col("fixation_x").is_not_null() & (_lower("kind") == "fixation").fill_null(True))
    seen = pl.col("t").max() - pl.col("t").min() + step
    stated = pl.col("duration").first()
    fixations = rows.group_by("run", maintain_order=True).agg(
        pl.col("t").min(),
        pl.col("fixation_x", "fixation_y").first(),
        duration=pl.when(stated <= seen + 2 * step).then(stated).otherwise(seen),
    )
    return fixations_in(fixations, x="fixation_x", y="fixation_y")


def _lower(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.to_lowercase()


def _unit_of(times: pl.Series) -> str:
    """Trackers run at 30 to 1200 Hz, so a step of over 200 cannot be milliseconds."""
    return "us" if len(times) > 1 and np.median(np.diff(times.to_numpy())) > 200 else "ms"
