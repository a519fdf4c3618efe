"""One made-up recording, written as each tracker's software would."""

import gzip
import json

from helpers import FACE, FOREHEAD, HELMET, PHOTO

OFF_IMAGE = (-100, 200)
# Start, duration and place.
FIXATIONS = [(100, 400, FACE), (540, 300, HELMET), (880, 200, OFF_IMAGE), (1120, 400, FOREHEAD)]
ON_SCREEN = {"screen": (1920, 1080), "image_rect": (704, 284, 512, 512)}


def screen(place):
    return place[0] + 704, place[1] + 284


def samples():
    """Time, fixation number and place, at 250 Hz. The eye is lost between fixations."""
    for t in range(0, 1520, 4):
        yield next(
            ((t, n, place) for n, (start, ms, place) in enumerate(FIXATIONS, 1) if start <= t < start + ms),
            (t, None, None),
        )


def table(header, rows, separator=","):
    return "".join(separator.join("" if cell is None else str(cell) for cell in row) + "\n" for row in [header, *rows])


def plain():
    rows = [("P1", PHOTO.name, start, ms, x + 0.25, y) for start, ms, (x, y) in FIXATIONS]
    return {"gaze.csv": table(["participant", "stimulus", "start_ms", "duration_ms", "x", "y"], rows)}, {}


def own_columns():
    rows = [(t / 1000, *(place or (None, None))) for t, _, place in samples()]
    return {"P1.csv": table(["when", "gx", "gy"], rows)}, {"columns": {"time": "when", "x": "gx", "y": "gy"}}


def tobii():
    header = [
        "Recording timestamp [μs]",
        "Sensor",
        "Participant name",
        "Event",
        "Gaze point X (DACSpx)",
        "Gaze point Y (DACSpx)",
    ]
    header += [
        "Presented Media name",
        *(f"Presented Media {part}" for part in ("position X", "position Y", "width", "height")),
    ]
    header += [
        "Eye movement type",
        "Gaze event duration [ms]",
        "Eye movement type index",
        "Fixation point X",
        "Fixation point Y",
    ]
    rows = [[5_000_000, None, "P1", "ImageStimulusStart", *[None] * 12]]
    for t, n, place in samples():
        point = screen(place) if place else (None, None)
        event = ("Fixation", FIXATIONS[n - 1][1], n, *point) if place else ("EyesNotFound", 40, 1, None, None)
        rows.append(
            [5_000_000 + 1000 * t, "Eye Tracker", "P1", None, *point, PHOTO.name, *ON_SCREEN["image_rect"], *event]
        )
    rows.insert(
        60, [5_230_000, "Mouse", "P1", None, None, None, PHOTO.name, *ON_SCREEN["image_rect"], "Fixation", 400, 9, 5, 5]
    )
    return {"export.tsv": table(header, rows, "\t")}, {}


def eyelink_asc():
    lines = [
        "** CONVERTED FROM P1.edf",
        "MSG 10 DISPLAY_COORDS 0 0 1919 1079",
        "MSG 900 TRIALID 1",
        "START 950 LEFT RIGHT SAMPLES EVENTS",
    ]
    lines += [
        f"MSG 20 !CAL VALIDATION HV9 LR {eye} GOOD ERROR {error} avg. 0.9 max"
        for eye, error in (("LEFT", 0.8), ("RIGHT", 0.3))
    ]
    lines = [*lines[:2], *lines[4:], *lines[2:4], f"MSG 1012 12 !V IMGLOAD CENTER images/{PHOTO.name} 960 540"]
    for t, _, place in samples():
        eye = "{} {} 900".format(*screen(place)) if place else ". . 0.0"
        lines.append(f"{1000 + t}\t{eye}\t{eye}\t.....")
    for start, ms, place in FIXATIONS:
        x, y = screen(place)
        lines += [
            f"EFIX {eye} {1000 + start} {996 + start + ms} {ms} {x + error} {y} 900"
            for eye, error in (("L", 30), ("R", 0))
        ]
    return {"P1.asc": "\n".join([*lines, "END 2600 SAMPLES EVENTS RES 40.1 39.9\n"])}, {}


def eyelink_report():
    header = [
        "RECORDING_SESSION_LABEL",
        "TRIAL_INDEX",
        *(f"CURRENT_FIX_{part}" for part in ("START", "DURATION", "X", "Y")),
        "pic",
    ]
    rows = [("P1", 1, start, ms, *screen(place), PHOTO.name) for start, ms, place in FIXATIONS]
    return {"report.xls": table(header, rows, "\t")}, ON_SCREEN


def pupil_core():
    def point(place):
        return place[0] / 512, 1 - place[1] / 512

    gaze = [(60 + t / 1000, *point(place or FACE), True, 0.99 if place else 0.2) for t, _, place in samples()]
    fixations = [
        (n, 60 + start / 1000, ms, *point(place), True)
        for n, (start, ms, place) in enumerate(FIXATIONS)
        for _ in range(3)
    ]
    folder = "P1/exports/000/surfaces"
    return {
        f"{folder}/gaze_positions_on_surface_poster.csv": table(
            ["gaze_timestamp", "x_norm", "y_norm", "on_surf", "confidence"], gaze
        ),
        f"{folder}/fixations_on_surface_poster.csv": table(
            ["fixation_id", "start_timestamp", "duration", "norm_pos_x", "norm_pos_y", "on_surf"], fixations
        ),
    }, {}


def pupil_cloud():
    header = ["section id", "recording id", "timestamp [ns]", "gaze detected on surface"]
    header += [*(f"gaze position on surface {axis} [normalized]" for axis in "xy"), "blink id"]
    rows = [
        (
            "s",
            "P1",
            1685088813175076015 + t * 10**6,
            place != OFF_IMAGE,
            *(side / 512 for side in place or HELMET),
            None if place else 1,
        )
        for t, _, place in samples()
    ]
    return {"gaze.csv": table(header, rows)}, {}


def gazepoint():
    header = [
        "MEDIA_NAME",
        "TIME(2026/03/01 10:00:00.000)",
        "FPOGX",
        "FPOGY",
        "FPOGS",
        "FPOGD",
        "FPOGID",
        "FPOGV",
        "BPOGX",
        "BPOGY",
        "BPOGV",
        "",
    ]
    rows = []
    for t, n, place in samples():
        (x, y), start = screen(place or FACE), FIXATIONS[(n or 1) - 1][0]
        point, valid = (f"{x / 1920:.5f}", f"{y / 1080:.5f}"), int(place is not None)
        rows.append(
            (PHOTO.stem, t / 1000, *point, start / 1000, (t + 4 - start) / 1000, n or 0, valid, *point, valid, None)
        )
    return {"P1_all_gaze.csv": table(header, rows)}, ON_SCREEN


def smi():
    lines = [
        "[BeGaze]",
        "Subject:\tP1",
        "",
        "Table Header for Fixations:",
        "Event Type,Trial,Number,Start,End,Duration,Location X,Location Y",
    ]
    lines += [
        f"UserEvent,1,1,7000000,# Message: {PHOTO.name}",
        "UserEvent,1,2,7000100,# Message: UE-keypress hunter2.png",
    ]
    for start, ms, place in FIXATIONS:
        times = f"{(7000 + start) * 1000},{(7000 + start + ms) * 1000},{ms * 1000}"
        lines += ["Fixation {},1,1,{},{},{}".format(eye, times, *screen(place)) for eye in "LR"] + [
            f"Saccade L,1,1,{times},1,1,2,2"
        ]
    return {"events.txt": "\n".join(lines)}, ON_SCREEN


def _jspsych_trials():
    data = [dict(zip("txy", (t, *screen(place)), strict=True)) for t, _, place in samples() if place and t % 20 == 0]
    target = {
        "#jspsych-image-keyboard-response-stimulus": dict(
            zip(("x", "y", "width", "height"), ON_SCREEN["image_rect"], strict=True)
        )
    }
    welcome = {
        "subject_id": "P1",
        "stimulus": "<p>Hello,\nthere</p>",
        "trial_index": 0,
        "webgazer_data": "",
        "webgazer_targets": "",
    }
    return [
        welcome,
        welcome
        | {"stimulus": f"img/{PHOTO.name}", "trial_index": 1, "webgazer_data": data, "webgazer_targets": target},
    ]


def jspsych_csv():
    def cell(value):
        return '"' + (value if isinstance(value, str) else json.dumps(value)).replace('"', '""') + '"'

    trials = _jspsych_trials()
    return {"run.csv": table(trials[0], [map(cell, trial.values()) for trial in trials])}, {
        "viewing": {"accuracy_deg": 0.5}
    }


def jspsych_json():
    return {"run.json": json.dumps(_jspsych_trials())}, {"viewing": {"accuracy_deg": 0.5}}


def bids():
    rows = [(900 + t, *(screen(place) if place else ("n/a", "n/a"))) for t, _, place in samples()]
    data = gzip.compress(("\ufeff" + table(rows[0], rows[1:], "\t")).encode())
    sidecar = {"Columns": ["timestamp", "x_coordinate", "y_coordinate"], "StartTime": 2, "timestamp": {"Units": "ms"}}
    monitor = {
        "ScreenResolution": [1920, 1080],
        "ScreenSize": [0.53, 0.3],
        "ScreenDistance": 0.6,
        "ScreenOrigin": ["top", "left"],
    }
    stem = "sub-P1/beh/sub-P1_task-look"
    return {
        **{f"{stem}_recording-{eye}_physio.tsv.gz": data for eye in ("eye1", "eye2")},
        "task-look_physio.json": json.dumps(sidecar),
        "task-look_events.json": json.dumps({"StimulusPresentation": monitor}),
        f"!{stem}_events.tsv": table(["onset", "duration", "stim_file"], [(2, 5, f"images/{PHOTO.name}")], "\t"),
    }, {"image_rect": ON_SCREEN["image_rect"]}


FORMATS = [
    plain,
    own_columns,
    tobii,
    eyelink_asc,
    eyelink_report,
    pupil_core,
    pupil_cloud,
    gazepoint,
    smi,
    jspsych_csv,
    jspsych_json,
    bids,
]


def write(folder, files):
    """Gives the paths to analyse. A name that starts with ! is written but not given."""
    for name, content in files.items():
        (folder / name.lstrip("!")).parent.mkdir(parents=True, exist_ok=True)
        (folder / name.lstrip("!")).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [folder / name for name in files if not name.startswith("!")]
