"""Every table's columns, and what each means. `dictionary.csv` and the report are written from this."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gazeseg.study import accounts


class Definition(NamedTuple):
    unit: str
    text: str


_TRIAL = ("participant", "trial", "stimulus")
MEASURES = (
    "fixation_count", "total_fixation_ms", "mean_fixation_ms", "time_to_first_fixation_ms", "first_fixation_ms",
    "visits", "revisits", "dwell_ms",
)  # fmt: skip
MEANS = {name: f"mean_{name.removeprefix('mean_')}" for name in (*MEASURES, "dwell_share")}
COMPARED = ("dwell_share", "dwell_ms", "fixation_count", "time_to_first_fixation_ms")
_AOI = ("part", "aoi_id", "aoi_name", "category", "parent_id")
_OF_TRIAL = ("trial_order", "trial_duration_ms", "no_aoi_ms")
_METRICS = (*_TRIAL, "aoi", *MEASURES, *_AOI, "dwell_share", "area_share", "first_visit_order", *_OF_TRIAL)
_WINDOW = ("window", "window_start_ms", "window_end_ms")
_CATEGORIES = (*_TRIAL, "category", "aois", *MEASURES, "dwell_share", "area_share", *_OF_TRIAL)
# The variables follow these.
COLUMNS = {
    "fixations": (
        *_TRIAL, "start_ms", "duration_ms", "x", "y", "aoi", "on_image", "aoi_id", "aoi_name", "category", "part",
        "part_id", "part_category",
    ),
    "metrics": _METRICS,
    "summary": (
        "stimulus", "aoi", "area_px", "participants", "hit_ratio", *MEANS.values(), *_AOI, "area_share", "trials",
        "label_confidence",
    ),
    "transitions": (*_TRIAL, "from_aoi", "to_aoi", "count", "from_category", "to_category"),
    "quality": (
        "participant", "trials", "fixations", "off_image", "without_position", "in_an_aoi", "lost_samples_percent",
        "accuracy_deg", "trials_excluded",
    ),
    "trials": (
        *_TRIAL, *_OF_TRIAL, "end_is_known", "fixations", "in_an_aoi", "no_aoi_fixation_ms", "lost_samples_percent",
        "aoi_sequence",
    ),
    "visits": (*_TRIAL, "visit", "aoi", *_AOI, "start_ms", "end_ms", "dwell_ms"),
    "files": accounts.COLUMNS,
    "windows": (*_METRICS, *_WINDOW),
    "timecourse": (
        *_TRIAL, "aoi", *_AOI, "bin", "bin_start_ms", "bin_end_ms", "fixation_count", "total_fixation_ms", "dwell_ms",
        "dwell_share",
    ),
    "categories": _CATEGORIES,
    "category_windows": (*_CATEGORIES, *_WINDOW),
    "category_summary": (
        "category", "window", "stimuli", "participants", "participants_who_looked", "trials",
        *(f"{prefix}_{name}" for name in COMPARED for prefix in ("mean", "low", "high")),
    ),
    "category_participants": (
        "participant", "category", "window", "stimuli", "trials", *(MEANS[name] for name in COMPARED),
    ),
    "excluded": (*_TRIAL, "reason", "lost_samples_percent"),
    "drift": ("participant", "file", "recording", "trials", "fixations", "x_deg", "y_deg", "x_px", "y_px"),
}  # fmt: skip
VISIBILITY = ("visible_ms", "visible_dwell_share", "appeared_ms", "time_from_appearance_ms")
# Those that a study with video adds.
VIDEO_COLUMNS = {
    **dict.fromkeys(("metrics", "windows", "categories", "category_windows"), VISIBILITY),
    "timecourse": VISIBILITY[:2],
    "summary": tuple(f"mean_{name}" for name in VISIBILITY),
}
GLASSES_COLUMNS: dict[str, tuple[str, ...]] = {"fixations": ("fixation_id", "frame", "certainty")}

_UNITS_AND_TEXTS = {
    "participant": ("", "Who looked"),
    "trial": ("", "The trial's name. With the participant and the stimulus, it identifies one showing"),
    "stimulus": ("", "The image's or video's file name"),
    "trial_order": ("", "The trial's place among its participant's, from 1, by the order in the files"),
    "trial_duration_ms": ("ms", "From the onset to the stimulus's end, or to the last gaze where no end is known"),
    "end_is_known": ("", "Whether the recording or an option says when the stimulus ended"),
    "no_aoi_ms": ("ms", "The time of the trial or window that lay in no visit to any AOI, lost gaze included"),
    "no_aoi_fixation_ms": ("ms", "The time in fixations that went to no AOI, on the image or beside it"),
    "aoi_sequence": ("", "The whole AOIs in the order of their visits, separated by >"),
    "aoi": ("", "The whole AOI's name, or its number if it has none. On a part's row, that of its whole"),
    "part": ("", "The name, kind or number of the part that the row is about, or that the fixation lay in; else empty"),
    "aoi_id": ("", "The AOI's number within its stimulus. On a part's row, the part's"),
    "aoi_name": ("", "The name of the AOI that aoi_id numbers, if it has one"),
    "category": ("", "The category of the AOI that aoi_id numbers, or the category that the row is about"),
    "parent_id": ("", "For a part, the number of the AOI that it lies in"),
    "part_id": ("", "The number of the deepest part that the fixation lay in"),
    "label_confidence": ("0 to 1", "Where the model set the category or found that none fits: how sure it was"),
    "part_category": ("", "That part's category"),
    "aois": ("", "How many of the stimulus's AOIs have the category, without parts of those"),
    "area_px": (
        "px",
        "The AOI's area, with any margin. In a video, its mean while visible; with glasses, while fixated",
    ),
    "area_share": ("0 to 1", "The area of the AOI or category as a share of the image's"),
    "start_ms": ("ms", "When the fixation or visit began, from the onset"),
    "end_ms": ("ms", "When the visit ended, from the onset"),
    "duration_ms": ("ms", "The fixation's time on the stimulus"),
    "x": ("px", "From the image's left edge"),
    "y": ("px", "From the image's top edge"),
    "fixation_id": ("", "The number by which the gallery shows the fixation, and an edit moves it"),
    "frame": ("", "The frame of the scene video, from 0, that x, y and the AOI are of; empty if there is none"),
    "certainty": ("0 to 1", "For putting fixations in the order in which to check their AOIs; not a probability"),
    "on_image": ("", "Whether the fixation lay within the image"),
    "fixation_count": (
        "",
        "The fixations in the AOI. One that crosses a window's or bin's border counts where it began",
    ),
    "total_fixation_ms": ("ms", "The time in those fixations. One that crosses a border is shared out"),
    "mean_fixation_ms": (
        "ms",
        "The mean duration of the fixations that are counted. In a summary, its mean over trials",
    ),
    "time_to_first_fixation_ms": ("ms", "From the onset to the first moment of a fixation in the AOI; empty if none"),
    "first_fixation_ms": ("ms", "That fixation's duration, or its time within the window"),
    "visits": ("", "Runs of fixations in the AOI, each ended by one elsewhere or by over 500 ms with none"),
    "revisits": ("", "The visits that were not the trial's first to the AOI"),
    "dwell_ms": ("ms", "The time in visits, each from its first fixation's start to its last one's end"),
    "dwell_share": ("0 to 1", "Dwell as a share of the trial, window or bin"),
    "visible_ms": ("ms", "The time of the trial, window or bin in which the AOI was on the screen"),
    "visible_dwell_share": ("0 to 1", "Dwell while the AOI was on the screen, as a share of that time"),
    "appeared_ms": ("ms", "From the onset to when the AOI was first on the screen in the trial or window"),
    "time_from_appearance_ms": ("ms", "From then to the first fixation in the AOI; 0 if gaze was there already"),
    "first_visit_order": ("", "1 for the AOI that was visited first, 2 for the next, and so on; parts among parts"),
    "visit": ("", "The visit's place in the trial, from 1; parts' visits are counted apart from wholes'"),
    "window": ("", "The window's name"),
    "window_start_ms": ("ms", "Where the window began in this trial, from the onset"),
    "window_end_ms": ("ms", "Where it ended, which is no later than the trial did"),
    "bin": ("", "The bin's place in the trial, from 1"),
    "bin_start_ms": ("ms", "Where the bin began, from the onset"),
    "bin_end_ms": ("ms", "Where it ended. The last bin ends with the trial"),
    "from_aoi": ("", "The whole AOI of a visit"),
    "to_aoi": ("", "The other whole AOI that was visited next, whatever lay between on no AOI"),
    "from_category": ("", "The first one's category"),
    "to_category": ("", "The second one's category"),
    "count": ("", "How often that happened in the trial"),
    "participants": ("", "How many people the row is about"),
    "participants_who_looked": ("", "How many of them fixated it, and so have a time to first fixation"),
    "stimuli": ("", "How many stimuli have the category"),
    "trials": ("", "How many trials the row is about"),
    "trials_excluded": ("", "How many more were left out as asked"),
    "hit_ratio": ("0 to 1", "The share of participants with a fixation in the AOI"),
    "fixations": ("", "How many fixations the row is about"),
    "in_an_aoi": ("", "The fixations that went to an AOI"),
    "lost_samples_percent": (
        "%",
        "The samples with no position, or whose rows are missing; for a participant, the mean over trials",
    ),
    "accuracy_deg": ("degrees", "The tracker's error that was allowed for"),
    "reason": ("", "Why the trial was left out"),
    "file": ("", "The recording's file"),
    "recording": ("", "The recording's name, where a file holds several"),
    "format": ("", "The file's format; empty if it holds no gaze"),
    "samples_read": ("", "The samples in the file"),
    "fixations_read": ("", "The fixations in the file"),
    "fixations_detected": ("", "The fixations that gazeseg found in its samples"),
    "fixations_used": ("", "Those of either kind that lay on an image while it was shown"),
    "ignored_columns": ("", "The file's columns that nothing was taken from"),
    "x_deg": ("degrees", "The offset to the right that was taken off"),
    "y_deg": ("degrees", "The offset downwards that was taken off"),
    "x_px": ("px", "The offset to the right, in mean image pixels"),
    "y_px": ("px", "The offset downwards, in mean image pixels"),
    **{reason: ("", f"Fixations that were left out: {words}") for reason, words in accounts.REASONS.items()},
}
DEFINITIONS = {name: Definition(*parts) for name, parts in _UNITS_AND_TEXTS.items()}
_OVER = "The mean of {} over the trials that have it; across stimuli, the mean of the participants' means"
DEFINITIONS = {
    mean: Definition(DEFINITIONS[name].unit, _OVER.format(name))
    for name, mean in (*MEANS.items(), *((name, f"mean_{name}") for name in VISIBILITY))
} | DEFINITIONS
DEFINITIONS |= {
    f"{end}_{name}": Definition(DEFINITIONS[name].unit, f"The {end} end of the 95% confidence interval of mean_{name}")
    for name in COMPARED
    for end in ("low", "high")
}
_VARIABLE = Definition("", "A trial variable, from the recordings or a table of variables")


def dictionary_rows(columns: Mapping[str, Sequence[str]]) -> Iterator[dict[str, str]]:
    """`columns` has each table's."""
    for table, names in columns.items():
        for name in names:
            ours = (*COLUMNS[table], *VIDEO_COLUMNS.get(table, ()), *GLASSES_COLUMNS.get(table, ()))
            unit, text = DEFINITIONS[name] if name in ours else _VARIABLE
            yield {"table": f"{table}.csv", "column": name, "unit": unit, "definition": text}
