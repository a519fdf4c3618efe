"""A made-up recording, written as each tracker's software would. A writer gives files, and the options they need."""

import gzip
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from helpers import FACE, FOREHEAD, HELMET, PHOTO

OFF_IMAGE = (-100, 200)
# Start, duration and place.
FIXATIONS = [(100, 400, FACE), (540, 300, HELMET), (880, 200, OFF_IMAGE), (1120, 400, FOREHEAD)]
ON_SCREEN = {"screen": (1920, 1080), "image_rect": (704, 284, 512, 512)}
RECT = ON_SCREEN["image_rect"]
STEP_MS = 4


class Shown(NamedTuple):
    stimulus: str
    onset: int
    end: int


class Sample(NamedTuple):
    t: int
    number: int | None  # of its fixation, from 1
    place: tuple | None
    shown: Shown | None


@dataclass
class Recording:
    """Times are ms on one clock, and places are pixels of a 512 px image. The eye is lost between fixations."""

    who: str = "P1"
    showings: list = field(default_factory=lambda: [Shown(PHOTO.name, 0, 1520)])
    fixations: list = field(default_factory=lambda: FIXATIONS)

    def samples(self, first=0, last=None):
        for t in range(first, self.showings[-1].end if last is None else last, STEP_MS):
            looks = ((n, place) for n, (start, ms, place) in enumerate(self.fixations, 1) if start <= t < start + ms)
            shown = next((shown for shown in self.showings if shown.onset <= t < shown.end), None)
            yield Sample(t, *next(looks, (None, None)), shown)

    def on(self, shown):
        """Its fixations there, from the onset, and cut at both ends."""
        spans = ((max(start, shown.onset), min(start + ms, shown.end), place) for start, ms, place in self.fixations)
        return [(start - shown.onset, end - start, place) for start, end, place in spans if end > start]

    def duration(self, sample):
        return self.fixations[sample.number - 1][1]

    def start(self, sample):
        return self.fixations[sample.number - 1][0]


ONE = Recording()


def screen(place):
    return (place[0] + RECT[0], place[1] + RECT[1]) if place else (None, None)


def table(header, rows, separator=","):
    return "".join(separator.join("" if cell is None else str(cell) for cell in row) + "\n" for row in [header, *rows])


def named_table(rows, separator="\t"):
    """From a dictionary for each row."""
    header = list(dict.fromkeys(name for row in rows for name in row))
    return table(header, [[row.get(name) for name in header] for row in rows], separator)


def with_events(recording, event, sample_row):
    """A row for each sample, and for the start and the end of each showing."""
    rows = [(sample.t, 2, sample_row(sample)) for sample in recording.samples()]
    rows += [(shown.end, 0, event(shown, shown.end, "End")) for shown in recording.showings]
    rows += [(shown.onset, 1, event(shown, shown.onset, "Start")) for shown in recording.showings]
    return [row for _, _, row in sorted(rows, key=lambda row: row[:2])]


def plain(recording=ONE):
    rows = [
        (recording.who, shown.stimulus, start, ms, x + 0.25, y)
        for shown in recording.showings
        for start, ms, (x, y) in recording.on(shown)
    ]
    return {"gaze.csv": table(["participant", "stimulus", "start_ms", "duration_ms", "x", "y"], rows)}, {}


def plain_on_one_clock(recording=ONE):
    rows = [
        (number, shown.stimulus, shown.onset / 1000, shown.onset + start, shown.onset + start + ms, *place)
        for number, shown in enumerate(recording.showings, 1)
        for start, ms, place in recording.on(shown)
    ]
    return {f"{recording.who}.csv": table(["Trial", "Image", "Stimulus onset (s)", "Start", "End", "X", "Y"], rows)}, {}


def own_columns(recording=ONE):
    rows = [
        ((t - shown.onset) / 1000, *(place or (None, None)), shown.stimulus)
        for t, _, place, shown in recording.samples()
        if shown
    ]
    options = {"columns": {"time": "when", "x": "gx", "y": "gy"}}
    return {f"{recording.who}.csv": table(["when", "gx", "gy", "slide"], rows)}, options


def _pro_lab_rows(recording, clock):
    def event(shown, t, side):
        return {clock: 5_000_000 + 1000 * t, "Participant name": recording.who, "Event": f"ImageStimulus{side}"}

    def row(sample):
        x, y = screen(sample.place)
        parts = (f"Presented Media {part}" for part in ("position X", "position Y", "width", "height"))
        media = (
            {"Presented Media name": sample.shown.stimulus, **dict(zip(parts, RECT, strict=True))}
            if sample.shown
            else {}
        )
        return {
            clock: 5_000_000 + 1000 * sample.t,
            "Sensor": "Eye Tracker",
            "Participant name": recording.who,
            "Gaze point X (DACSpx)": x,
            "Gaze point Y (DACSpx)": y,
            **media,
            "Eye movement type": "Fixation" if sample.place else "EyesNotFound",
            "Gaze event duration [ms]": recording.duration(sample) if sample.place else 40,
            "Eye movement type index": sample.number or 1,
            "Fixation point X": x,
            "Fixation point Y": y,
        }

    rows = with_events(recording, event, row)
    mouse = {"Sensor": "Mouse", "Eye movement type": "Fixation", "Fixation point X": 5, "Fixation point Y": 5}
    return [*rows[:30], rows[29] | mouse | {"Event": None}, *rows[30:]]


def tobii(recording=ONE):
    return {"export.tsv": named_table(_pro_lab_rows(recording, "Recording timestamp [μs]"))}, {}


def tobii_by_computer_clock(recording=ONE):
    return {"export.tsv": named_table(_pro_lab_rows(recording, "Computer timestamp"))}, {}


def tobii_snapshots(recording=ONE):
    def event(shown, t, side):
        name = f"{Path(shown.stimulus).stem} Interval{side}"
        return {"Recording timestamp": 1000 * t, "Participant name": recording.who, "Event": name}

    def row(sample):
        own = {"Recording timestamp": 1000 * sample.t, "Sensor": "Eye Tracker", "Participant name": recording.who}
        own |= {
            "Eye movement type": "Fixation",
            "Gaze event duration": 9999,
            "Fixation point X": 7,
            "Fixation point Y": 7,
        }
        if sample.shown and sample.place:
            name = Path(sample.shown.stimulus).stem
            own[f"Mapped eye movement type index [{name}]"] = sample.number
            own |= {
                f"Mapped fixation {axis} [{name}] [MCS px]": at for axis, at in zip("XY", sample.place, strict=True)
            }
        return own

    return {"export.tsv": named_table(with_events(recording, event, row))}, {}


def tobii_studio_2(recording=ONE):
    def event(shown, t, side):
        return {"Timestamp": t, "Event": f"Image{side}", "Descriptor": shown.stimulus}

    def row(sample):
        x, y = sample.place if sample.place and sample.shown else (None, None)
        return {
            "Timestamp": sample.t,
            "FixationIndex": sample.number,
            **dict(zip(("GazePointX", "GazePointY"), screen(sample.place) if sample.place else (0, 0), strict=True)),
            "StimuliName": sample.shown.stimulus if sample.shown else "No Media",
            "MappedFixationPointX": x,
            "MappedFixationPointY": y,
            "FixationDuration": recording.duration(sample) if sample.place else None,
        }

    title = f"Data properties:\n\nRecording resolution:\t 1920 x 1080\nParticipant:\t {recording.who}\n\n"
    return {"Rec 01-All-Data.tsv": title + named_table(with_events(recording, event, row))}, {}


def tobii_studio_3(recording=ONE):
    def event(shown, t, side):
        return {"ParticipantName": recording.who, "RecordingTimestamp": t, "StudioEvent": f"Image{side}"}

    def row(sample):
        x, y = sample.place if sample.place and sample.shown else (None, None)
        parts = ("MediaPosX (ADCSpx)", "MediaPosY (ADCSpx)", "MediaWidth", "MediaHeight")
        return {
            "ParticipantName": recording.who,
            "RecordingTimestamp": sample.t,
            **({"MediaName": sample.shown.stimulus, **dict(zip(parts, RECT, strict=True))} if sample.shown else {}),
            "FixationIndex": sample.number,
            "GazeEventType": "Fixation" if sample.place else "Unclassified",
            "GazeEventDuration": recording.duration(sample) if sample.place else 40,
            "FixationPointX (MCSpx)": x,
            "FixationPointY (MCSpx)": y,
            "GazePointX (MCSpx)": x,
            "GazePointY (MCSpx)": y,
            **dict(zip(("GazePointX (ADCSpx)", "GazePointY (ADCSpx)"), screen(sample.place), strict=True)),
        }

    return {"export.tsv": named_table(with_events(recording, event, row))}, {}


def imotions_text(recording=ONE):
    rows = []
    for sample in recording.samples():
        coming = next(shown for shown in recording.showings if shown.end > sample.t)
        x, y = screen(sample.place) if sample.place else (-1, -1)
        row = {"Name": recording.who, "StimulusName": Path(coming.stimulus).stem, "EventSource": "ET"}
        row |= {
            "SlideType": "TestImage" if sample.shown else "BlackInterslide",
            "Timestamp": sample.t,
            "GazeX": x,
            "GazeY": y,
        }
        if sample.place:
            row |= {"FixationSeq": sample.number, "FixationX": x, "FixationY": y}
            row |= {
                "FixationStart": recording.start(sample) - coming.onset,
                "FixationDuration": recording.duration(sample),
            }
        rows += [row, row | {"EventSource": "Emotient FACET", "GazeX": 5}] if sample.t % 40 == 0 else [row]
    return {"001.txt": "#Study : Looking\n\n" + named_table(rows)}, ON_SCREEN


def imotions_sensors(recording=ONE):
    def event(shown, t, side):
        return {"Timestamp": t, "SlideEvent": f"{side}Media", "SourceStimuliName": Path(shown.stimulus).stem}

    def row(sample):
        coming = next(shown for shown in recording.showings if shown.end > sample.t)
        x, y = screen(sample.place)
        own = {"Timestamp": sample.t, "Duration": 60_000, "SourceStimuliName": Path(coming.stimulus).stem}
        own |= {"ET_GazeLeftx": x or -1, "ET_GazeLefty": y or -1, "Gaze X": x, "Gaze Y": y}
        if sample.place:
            own |= {"Fixation Index": sample.number, "Fixation X": x, "Fixation Y": y}
            own |= {"Fixation Start": recording.start(sample), "Fixation Duration": recording.duration(sample)}
        return own

    title = f"#INFO,,\n#Respondent Name,{recording.who},Id: 7\n#DATA,,\n"
    return {"001.csv": title + named_table(with_events(recording, event, row), ",")}, ON_SCREEN


def eyelink_asc(recording=ONE):
    """One unbroken recording of two eyes, of which the right is the better validated."""
    lines = []
    for number, shown in enumerate(recording.showings, 1):
        load = f"MSG {1012 + shown.onset} 12 !V IMGLOAD CENTER images/{shown.stimulus} 960 540"
        lines += [(shown.onset - 0.5, f"MSG {1000 + shown.onset} TRIALID {number}"), (shown.onset, load)]
        lines.append((shown.end - 1, f"MSG {1000 + shown.end} !V CLEAR 0 0 0"))
    for sample in recording.samples():
        eye = "{} {} 900".format(*screen(sample.place)) if sample.place else ". . 0.0"
        lines.append((sample.t, f"{1000 + sample.t}\t{eye}\t{eye}\t....."))
    for start, ms, place in recording.fixations:
        x, y = screen(place)
        for eye, error in (("L", 30), ("R", 0)):
            lines.append((start + ms, f"EFIX {eye} {1000 + start} {996 + start + ms} {ms} {x + error} {y} 900"))
    head = ["** CONVERTED FROM P1.edf", "MSG 10 DISPLAY_COORDS 0 0 1919 1079"]
    head += [
        f"MSG 20 !CAL VALIDATION HV9 LR {eye} avg. 0.9 max" for eye in ("LEFT GOOD ERROR 0.8", "RIGHT GOOD ERROR 0.3")
    ]
    body = ["START 950 LEFT RIGHT SAMPLES EVENTS", *(line for _, line in sorted(lines, key=lambda line: line[0]))]
    end = f"END {1080 + recording.showings[-1].end} SAMPLES EVENTS RES 40.1 39.9\n"
    return {f"{recording.who}.asc": "\n".join([*head, *body, end])}, {}


def eyelink_asc_with_variables(recording=ONE):
    """A recording for each trial, whose image is named after it has ended."""
    lines = ["MSG 10 DISPLAY_COORDS 0 0 1919 1079"]
    for number, shown in enumerate(recording.showings):
        zero = 100_000 * (number + 1)
        lines += [f"START {zero - 50} LEFT EVENTS", f"MSG {zero - 40} TRIALID {number}", f"MSG {zero} SYNCTIME"]
        for start, ms, place in recording.on(shown):
            lines.append("EFIX L {} {} {} {} {} 900".format(zero + start, zero + start + ms - 1, ms, *screen(place)))
        end = zero + shown.end - shown.onset
        lines += [
            f"END {end} EVENTS",
            f"MSG {end + 5} !V TRIAL_VAR scene {shown.stimulus}",
            f"MSG {end + 9} TRIAL_RESULT 0",
        ]
    return {f"{recording.who}.asc": "\n".join(lines) + "\n"}, ON_SCREEN


def eyelink_report(recording=ONE):
    header = ["RECORDING_SESSION_LABEL", "TRIAL_INDEX", "TRIAL_START_TIME", "IP_START_TIME"]
    header += [*(f"CURRENT_FIX_{part}" for part in ("START", "DURATION", "X", "Y")), "pic"]
    rows = [
        (
            recording.who,
            number,
            900_000 + shown.onset,
            900_700 + shown.onset,
            700 + start,
            ms,
            *screen(place),
            shown.stimulus,
        )
        for number, shown in enumerate(recording.showings, 1)
        for start, ms, place in recording.on(shown)
    ]
    return {"report.xls": table(header, rows, "\t")}, ON_SCREEN


def pupil_core(recording=ONE):
    """An export for each showing, which marks no onset."""

    def point(place):
        return place[0] / 512, 1 - place[1] / 512

    files = {}
    for number, shown in enumerate(recording.showings):
        samples = recording.samples(shown.onset, shown.end)
        gaze = [(60 + t / 1000, *point(place or FACE), True, 0.99 if place else 0.2) for t, _, place, _ in samples]
        fixations = [
            (n, 60 + (shown.onset + start) / 1000, ms, *point(place), True)
            for n, (start, ms, place) in enumerate(recording.on(shown))
            for _ in range(3)
        ]
        folder, surface = f"{recording.who}/exports/00{number}/surfaces", Path(shown.stimulus).stem
        files[f"{folder}/gaze_positions_on_surface_{surface}.csv"] = table(
            ["gaze_timestamp", "x_norm", "y_norm", "on_surf", "confidence"], gaze
        )
        files[f"{folder}/fixations_on_surface_{surface}.csv"] = table(
            ["fixation_id", "start_timestamp", "duration", "norm_pos_x", "norm_pos_y", "on_surf"], fixations
        )
    return files, {}


def pupil_cloud(recording=ONE):
    header = ["section id", "recording id", "timestamp [ns]", "gaze detected on surface"]
    header += [*(f"gaze position on surface {axis} [normalized]" for axis in "xy"), "blink id", "poster"]
    rows = [
        (
            f"s{shown.onset}",
            recording.who,
            1685088813175076015 + t * 10**6,
            place != OFF_IMAGE,
            *(side / 512 for side in place or HELMET),
            None if place else 1,
            shown.stimulus,
        )
        for t, _, place, shown in recording.samples()
        if shown
    ]
    return {"gaze.csv": table(header, rows)}, {"columns": {"stimulus": "poster"}}


def gazepoint(recording=ONE):
    header = ["MEDIA_NAME", "TIME(2026/03/01 10:00:00.000)", "FPOGX", "FPOGY", "FPOGS", "FPOGD", "FPOGID", "FPOGV"]
    header += ["BPOGX", "BPOGY", "BPOGV", ""]
    rows = []
    for sample in recording.samples():
        if shown := sample.shown:
            x, y = screen(sample.place or FACE)
            start = max(recording.start(sample), shown.onset) if sample.place else shown.onset
            point, valid = (f"{x / 1920:.5f}", f"{y / 1080:.5f}"), int(sample.place is not None)
            fixation = (*point, (start - shown.onset) / 1000, (sample.t + 4 - start) / 1000, sample.number or 0, valid)
            rows.append((Path(shown.stimulus).stem, (sample.t - shown.onset) / 1000, *fixation, *point, valid, None))
    return {f"{recording.who}_all_gaze.csv": table(header, rows)}, ON_SCREEN


def _smi_messages(recording):
    """In microseconds."""
    for shown in recording.showings:
        yield (7000 + shown.onset) * 1000, shown.stimulus
        yield (7000 + shown.onset) * 1000 + 100, "UE-keypress hunter2.png"
        if all(other.onset != shown.end for other in recording.showings):
            yield (7000 + shown.end) * 1000, "question.rtf"


def smi(recording=ONE):
    lines = ["[BeGaze]", f"Subject:\t{recording.who}", "", "Table Header for Fixations:"]
    lines += ["Event Type,Trial,Number,Start,End,Duration,Location X,Location Y"]
    lines += [f"UserEvent,1,1,{t},# Message: {text}" for t, text in _smi_messages(recording)]
    for start, ms, place in recording.fixations:
        times = f"{(7000 + start) * 1000},{(7000 + start + ms) * 1000},{ms * 1000}"
        lines += ["Fixation {},1,1,{},{},{}".format(eye, times, *screen(place)) for eye in "LR"]
        lines += [f"Saccade L,1,1,{times},1,1,2,2"]
    return {"events.txt": "\n".join(lines)}, ON_SCREEN


def smi_samples(recording=ONE):
    rows = [(t, "MSG", 1, f"# Message: {text}") for t, text in _smi_messages(recording)]
    for t, _, place, _ in recording.samples():
        eye = screen(place) if place else (0, 0)
        rows.append(((7000 + t) * 1000, "SMP", 1, *eye, *(eye if t % 12 else (0, 0))))
    header = ["Time", "Type", "Trial", *(f"{eye} POR {axis} [px]" for eye in "LR" for axis in "XY")]
    title = f"## [iView]\n## Subject: \t{recording.who}\n## Calibration Area:\t1920\t1080\n## \n"
    return {"samples.txt": title + table(header, sorted(rows), "\t")}, ON_SCREEN


def smi_raw_data(recording=ONE):
    header = [
        "RecordingTime [ms]",
        "Trial",
        "Stimulus",
        "Participant",
        "Category Group",
        "Category Right",
        "Index Right",
    ]
    header += [f"Point of Regard Right {axis} [px]" for axis in "XY"]
    rows = [
        (
            9000 + t,
            f"Trial{shown.onset}",
            shown.stimulus,
            recording.who,
            "Eye",
            "Fixation" if place else "Blink",
            number or 1,
            *screen(place or FACE),
        )
        for t, number, place, shown in recording.samples()
        if shown
    ]
    return {"raw.txt": table(header, rows, "\t")}, ON_SCREEN


def _jspsych_trials(recording):
    target = {"#jspsych-image-keyboard-response-stimulus": dict(zip(("x", "y", "width", "height"), RECT, strict=True))}
    welcome = {"subject_id": recording.who, "stimulus": "<p>Hello,\nthere</p>", "trial_index": 0}
    trials = [welcome | {"webgazer_data": "", "webgazer_targets": ""}]
    for number, shown in enumerate(recording.showings, 1):
        data = [
            dict(zip("txy", (t - shown.onset, *screen(place)), strict=True))
            for t, _, place, _ in recording.samples(shown.onset, shown.end)
            if place and t % 20 == 0
        ]
        own = {"stimulus": f"img/{shown.stimulus}", "trial_index": number}
        trials.append(welcome | own | {"webgazer_data": data, "webgazer_targets": target})
    return trials


def jspsych_csv(recording=ONE):
    def cell(value):
        return '"' + (value if isinstance(value, str) else json.dumps(value)).replace('"', '""') + '"'

    trials = _jspsych_trials(recording)
    rows = [map(cell, trial.values()) for trial in trials]
    return {"run.csv": table(trials[0], rows)}, {"viewing": {"accuracy_deg": 0.5}}


def jspsych_json(recording=ONE):
    return {"run.json": json.dumps(_jspsych_trials(recording))}, {"viewing": {"accuracy_deg": 0.5}}


def bids(recording=ONE):
    rows = [(900 + t, *(screen(place) if place else ("n/a", "n/a"))) for t, _, place, _ in recording.samples()]
    data = gzip.compress(("\ufeff" + table(rows[0], rows[1:], "\t")).encode())
    sidecar = {"Columns": ["timestamp", "x_coordinate", "y_coordinate"], "StartTime": 2, "timestamp": {"Units": "ms"}}
    monitor = {"ScreenResolution": [1920, 1080], "ScreenSize": [0.53, 0.3], "ScreenOrigin": ["top", "left"]}
    events = [
        (2 + shown.onset / 1000, (shown.end - shown.onset) / 1000, f"images/{shown.stimulus}")
        for shown in recording.showings
    ]
    stem = f"sub-{recording.who}/beh/sub-{recording.who}_task-look"
    return {
        **{f"{stem}_recording-{eye}_physio.tsv.gz": data for eye in ("eye1", "eye2")},
        "task-look_physio.json": json.dumps(sidecar),
        "task-look_events.json": json.dumps({"StimulusPresentation": monitor | {"ScreenDistance": [0, 0.36, 0.48]}}),
        f"{stem}_events.tsv": table(["onset", "duration", "stim_file"], events, "\t"),
    }, {"image_rect": RECT}


FORMATS = [
    plain,
    plain_on_one_clock,
    own_columns,
    tobii,
    tobii_by_computer_clock,
    tobii_snapshots,
    tobii_studio_2,
    tobii_studio_3,
    imotions_text,
    imotions_sensors,
    eyelink_asc,
    eyelink_asc_with_variables,
    eyelink_report,
    pupil_core,
    pupil_cloud,
    gazepoint,
    smi,
    smi_samples,
    smi_raw_data,
    jspsych_csv,
    jspsych_json,
    bids,
]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [folder / name for name in files]
