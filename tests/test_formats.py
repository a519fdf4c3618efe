"""What is particular to one maker's exports."""

import json

import pytest

import exports
from exports import Recording, Shown, named_table
from gazeseg import GazesegError
from studies import accounts_in, looks_in

CAT = Recording(showings=[Shown("cat.png", 400, 1200)], fixations=[(500, 200, (50, 60)), (800, 300, (400, 90))])
LOOKS = [("cat", [(100, 200, 50, 60), (400, 300, 400, 90)])]


def pro_lab(*spans, step=20):
    """Each span is a duration, and the cells of its rows."""
    rows, t = [], 0
    for number, (ms, cells) in enumerate(spans):
        fixation = {"Eye movement type": "Fixation", "Eye movement type index": number, "Gaze event duration": ms}
        rows += [{"Recording timestamp": time, **fixation, **cells} for time in range(t, t + ms, step or ms)]
        t += ms
    return named_table(rows)


def at(x, y, unit=""):
    return {f"Fixation point X{unit}": x, f"Fixation point Y{unit}": y}


def media(name, *rect):
    parts = ("position X", "position Y", "width", "height")
    return {"Presented Media name": name} | {
        f"Presented Media {part}": side for part, side in zip(parts, rect, strict=True)
    }


@pytest.mark.parametrize("step", [20, None], ids=["a row per sample", "a row per fixation"])
def test_tobii_follows_a_picture_that_moves_and_grows(lab, step):
    text = pro_lab(
        (200, at(150, 160) | media("cat.png", 100, 100, 512, 512)),
        (700, at(700, 220) | media("cat.png", 600, 100, 1024, 1024)),
        (240, at(9, 9)),
        step=step,
    )
    assert lab.looks(text) == [("cat", [(0, 200, 50, 60), (200, 700, 50, 60)])]


def test_tobii_calibration_is_on_nothing(lab):
    calibration = (200, at(9, 9) | {"Presented Stimulus name": "Eyetracker Calibration"})
    files = {
        "a.tsv": pro_lab(calibration, (200, at(5, 6) | {"Presented Stimulus name": "cat"})),
        "b.tsv": pro_lab(calibration),
    }
    results = lab.analyse(files, "cat.png", image_rect=(0, 0, 512, 512))
    assert looks_in(results) == [("cat", [(0, 200, 5, 6)])]
    assert accounts_in(results) == {"read": 3, "used": 1, "no_stimulus": 2}


def test_tobii_with_no_clock_still_has_its_fixations(lab):
    text = pro_lab(
        *(
            (ms, at(x, 6) | media(name, 0, 0, 512, 512))
            for ms, x, name in ((200, 5, "cat"), (300, 7, "cat"), (240, 9, "dog"))
        )
    )
    assert lab.looks(text.replace("Recording timestamp", "Other")) == [
        ("cat", [(None, 200, 5, 6), (None, 300, 7, 6)]),
        ("dog", [(None, 240, 9, 6)]),
    ]


def test_tobii_glasses_never_give_the_cameras_position_for_the_snapshots(lab):
    in_camera = at(9, 9, " [MCS px]")
    with pytest.raises(GazesegError, match="`fixed_view`"):
        lab.analyse(pro_lab((200, in_camera)), "cat.png")
    assert lab.looks(pro_lab((200, in_camera)), "cat.png", fixed_view=True) == [("cat", [(0, 200, 9, 9)])]
    mapped = pro_lab((200, in_camera), (300, in_camera | {"Mapped fixation X [cat]": 5, "Mapped fixation Y [cat]": 6}))
    assert lab.looks(mapped, fixed_view=True) == [("cat", [(200, 300, 5, 6)])]


@pytest.mark.parametrize(
    ("export", "columns"),
    [
        (
            exports.tobii_studio_2,
            "x=MappedFixationPointX y=MappedFixationPointY start=Timestamp duration=FixationDuration",
        ),
        (
            exports.imotions_text,
            "x=FixationX y=FixationY start=FixationStart duration=FixationDuration participant=Name",
        ),
        (exports.gazepoint, "x=FPOGX y=FPOGY start=FPOGS duration=FPOGD"),
    ],
)
def test_naming_a_makers_own_columns_changes_nothing(lab, export, columns):
    files, options = export(CAT)
    assert lab.looks(files, columns=dict(pair.split("=") for pair in columns.split()), **options) == [
        ("cat", [pytest.approx(look, abs=0.02) for look in LOOKS[0][1]])
    ]


def test_an_interest_period_needs_its_trials_start(lab):
    ((name, text),) = exports.eyelink_report(CAT)[0].items()
    files = {name: text.replace("TRIAL_START_TIME", "OTHER")}
    with pytest.raises(GazesegError, match=r"add TRIAL_START_TIME.*`columns.onset=`"):
        lab.analyse(files, **exports.ON_SCREEN)
    assert lab.looks(files, columns={"onset": ""}, **exports.ON_SCREEN)[0][1][0] == (800, 200, 50, 60)


def test_a_report_that_begins_late_is_of_an_interest_period(lab):
    text = "CURRENT_FIX_START,CURRENT_FIX_DURATION,CURRENT_FIX_X,CURRENT_FIX_Y\n18000,200,5,6"
    with pytest.raises(GazesegError, match=r"18 s after recording began.*`columns.onset=`"):
        lab.analyse(text, "cat.png", image_rect=(0, 0, 512, 512))
    assert lab.looks(text, "cat.png", image_rect=(0, 0, 512, 512), columns={"onset": ""}) == [
        ("cat", [(18000, 200, 5, 6)])
    ]


def bids(events, **sidecar):
    files, options = exports.bids(CAT)
    files["task-look_physio.json"] = json.dumps(json.loads(files["task-look_physio.json"]) | sidecar)
    return files | {"sub-P1/beh/sub-P1_task-look_events.tsv": "onset\tduration\tstim_file\n" + events}, options


def test_bids_events_of_no_duration_and_a_distance_in_three_numbers(lab):
    files, options = bids("2.4\t0\tcat.png\n2.76\tn/a\tdog.png\n")
    results = lab.analyse(files, **options)
    assert [(name, [look[2:] for look in own]) for name, own in looks_in(results)] == [
        ("cat", [(50, 60)]),
        ("dog", [(400, 90)]),
    ]
    assert results.stimuli[0].scanpaths[0].trial.showing.viewing["distance_cm"] == pytest.approx(60)


def test_bids_from_eye2bids(lab):
    converted = {"StartTime": [900_900], "Manufacturer": "SR-Research", "x_coordinate": {"Units": "a.u."}}
    files, options = bids("0.4\t0.8\tcat.png\n", **converted, AverageCalibrationError=[[0.3]])
    rows = [(900_900 + t, *(exports.screen(place) if place else (" .", " ."))) for t, _, place, _ in CAT.samples()]
    files = {
        name: exports.table(rows[0], rows[1:], "\t") if name.endswith(".gz") else text for name, text in files.items()
    }
    results = lab.analyse(files, **options)
    assert looks_in(results)[0][1][0] == pytest.approx(LOOKS[0][1][0], abs=10)
    assert results.tables["quality"][0]["accuracy_deg"] == 0.3


def test_bids_events_that_miss_the_samples(lab):
    files, options = bids("2400\t800\tcat.png\n")
    with pytest.raises(GazesegError, match="clocks disagree"):
        lab.analyse(files, **options)
    files, options = bids("2.4\t0.8\tcat.png\n9\t1\tdog.png\n11\t1\towl.png\n")
    with pytest.raises(GazesegError, match="`skip_missing`"):
        lab.analyse(files, **options)
    assert [row["stimulus"] for row in lab.analyse(files, skip_missing=True, **options).tables["metrics"]] == [
        "cat.png"
    ]


def test_a_jspsych_wrapper_is_not_the_picture(lab):
    def trial(selector):
        box = {"x": 100, "y": 0, "width": 512, "height": 512}
        data = [{"x": 150, "y": 60, "t": t} for t in range(0, 400, 33)]
        html = "<p>Look</p><img id='photo' src='cat.png?v=2'>"
        return json.dumps([{"stimulus": html, "webgazer_targets": {selector: box}, "webgazer_data": data}], indent=1)

    assert lab.looks(trial("#photo"))[0][1][0][2:] == (50, 60)
    with pytest.raises(GazesegError, match="`image_rect`"):
        lab.analyse(trial("#jspsych-html-keyboard-response-stimulus"))


def test_a_report_keeps_a_trial_with_no_fixation_and_leaves_one_with_no_period(lab):
    ((name, text),) = exports.eyelink_report(CAT)[0].items()
    text += "P1\t2\t5000\t5700\t.\t.\t.\t.\tdog.png\nP1\t3\t9000\t.\t10\t200\t800\t500\towl.png\n"
    results = lab.analyse({name: text}, **exports.ON_SCREEN)
    assert [(row["stimulus"], row["fixation_count"]) for row in results.tables["metrics"]] == [
        ("cat.png", 2),
        ("dog.png", 0),
    ]
    assert accounts_in(results) == {"read": 3, "used": 2, "no_stimulus": 1}


def test_bids_blanks_end_a_picture_but_sounds_and_responses_do_not(lab):
    files, options = bids("")
    rows = ["2.4,0,cat.png,scene", "2.45,0,beep.wav,sound", "2.48,0,cat.png,response", "2.76,1,n/a,blank"]
    files["sub-P1/beh/sub-P1_task-look_events.tsv"] = "\n".join(["onset,duration,stim_file,trial_type", *rows])
    assert lab.looks(files, **options) == [("cat", [pytest.approx(LOOKS[0][1][0], abs=10)])]


def test_imotions_counts_from_the_media_even_without_its_first_rows(lab):
    header = [
        "Name",
        "StimulusName",
        "Timestamp",
        "MediaTime",
        "FixationSeq",
        "FixationX",
        "FixationY",
        "FixationDuration",
    ]
    rows = [("A", "cat", zero + t, t, 1, 5, 6, 200) for zero in (5000, 5600) for t in range(400, 600, 20)]
    looks = lab.looks(exports.table(header, rows), image_rect=(0, 0, 512, 512))
    assert looks == [("cat", [(400, 200, 5, 6)])] * 2


def test_pupil_clouds_sections_give_the_onsets(lab):
    gaze = "section id,start timestamp [ns],duration [ms],fixation x [normalized],fixation y [normalized]\n"
    gaze += "s,5300000000,200,0.5,0.5"
    sections = "section id,section start time [ns],section end time [ns]\ns,5000000000,5400000000"
    assert lab.looks({"fixations.csv": gaze, "sections.csv": sections}, "cat.png") == [("cat", [(300, 100, 256, 256)])]
