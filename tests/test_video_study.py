"""Gaze on video, with AOIs that are given, so that only clocks, measures and edits can go wrong."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import clips
from clips import box
from gazeseg.errors import InvalidRequest
from gazeseg.study.analysis import analyze
from helpers import ROOT
from studies import cells

LEFT, RIGHT, TOP = box(0, 100, 100, 100), box(220, 100, 100, 100), box(110, 0, 100, 50)
ON_LEFT, ON_RIGHT = "50,150", "270,150"
# Over 50 frames. The ball jumps from left to right, and the sign comes twice.
TRACKS = {"ball": [(0, 25, LEFT), (25, 50, RIGHT)], "sign": [(10, 20, TOP), (40, 50, TOP)]}
HEADER = "participant,start_ms,duration_ms,x,y\n"


@pytest.fixture
def study(tmp_path, segmenter):
    def run(recording, tracks=TRACKS, times_ms=None, frames=None, categories=None, **options):
        video = clips.write(tmp_path / "clip.mp4", frames or [clips.backdrop()] * 50, times_ms, bf=0)
        aois = clips.aoi_file(tmp_path / "aois.json", "clip.mp4", 50, tracks, categories)
        (tmp_path / "gaze").write_text(recording)
        options.setdefault("viewing", {"pixels_per_degree": 20})
        return analyze(tmp_path / "gaze", video, aois=aois, segmenter=segmenter, **options)

    return run


def looks(*rows):
    return HEADER + "".join(f"p1,{start},{duration},{place}\n" for start, duration, place in rows)


def test_a_look_goes_to_what_was_there_for_most_of_it(study):
    rows = (0, 300, ON_RIGHT), (400, 300, ON_LEFT), (900, 300, ON_RIGHT), (1300, 200, ON_LEFT), (1900, 300, ON_RIGHT)
    results = study(looks(*rows, (2300, 200, ON_RIGHT)))
    assert cells(results, "fixations", "aoi", "duration_ms") == [
        (None, 300), ("ball", 300), ("ball", 300), (None, 200), ("ball", 100),
    ]  # fmt: skip
    assert cells(results, "trials", "trial_duration_ms", "end_is_known") == [(2000, True)]
    assert any("ends at 2.0 s" in note for note in results.notes)


@pytest.mark.parametrize(
    ("times_ms", "expected"),
    [
        ([40 * frame for frame in range(50)], ["ball", None, "ball"]),
        ([10 * frame if frame < 30 else 100 * frame - 2700 for frame in range(50)], ["ball", "ball", "ball"]),
        ([300 + 40 * frame for frame in range(50)], [None, None, None]),
    ],
    ids=["even", "a variable rate", "a late first frame"],
)
def test_gaze_meets_its_frame_by_the_videos_own_clock(study, times_ms, expected):
    results = study(looks((0, 200, ON_LEFT), (500, 200, ON_RIGHT), (1010, 200, ON_RIGHT)), times_ms=times_ms)
    assert cells(results, "fixations", "aoi") == expected


def test_time_visible_and_the_measures_from_it(study):
    recording = looks((600, 300, "160,25"), (1000, 400, ON_RIGHT), (1700, 300, "160,25"))
    options = {"window": {"late": (1500, "")}, "bin_ms": 1000, "categories": {"ball": "thing", "sign": "thing"}}
    results = study(recording, **options)
    columns = "visible_ms", "dwell_ms", "visible_dwell_share", "appeared_ms", "time_from_appearance_ms"
    assert cells(results, "metrics", *columns) == [(2000, 400, 0.2, 0, 1000), (800, 500, 0.625, 400, 200)]
    assert cells(results, "windows", *columns, aoi="sign") == [(400, 300, 0.75, 1600, 100)]
    assert cells(results, "timecourse", "visible_ms", "visible_dwell_share", aoi="sign") == [(400, 0.5), (400, 0.75)]
    assert cells(results, "categories", *columns) == [(2000, 900, 0.45, 0, 600)]
    assert cells(results, "summary", "area_px", "mean_visible_ms") == [(10_000, 2000), (5000, 800)]


def test_a_pursuit_is_one_look_and_goes_by_its_samples(study):
    """It goes round, so its mean is in the middle, where the ball never is."""
    angles = np.linspace(0, 2 * np.pi, 500, endpoint=False)
    places = np.column_stack([160 + 80 * np.cos(angles), 120 + 80 * np.sin(angles)])
    ball = [(frame, frame + 1, box(x - 15, y - 15, 30, 30)) for frame, (x, y) in enumerate(places[5::10].astype(int))]
    recording = "time_ms,x,y\n" + "".join(f"{4 * at},{x},{y}\n" for at, (x, y) in enumerate(places))
    results = study(recording, {"ball": ball, "middle": [(0, 50, box(140, 100, 40, 40))]})
    ((aoi, duration_ms),) = cells(results, "fixations", "aoi", "duration_ms")
    assert aoi == "ball" and duration_ms > 1950


def test_a_look_over_a_cut_is_two(study):
    frames = [clips.backdrop()] * 25 + [clips.backdrop(1)] * 25
    results = study(looks((700, 500, ON_LEFT)), frames=frames)
    assert cells(results, "fixations", "start_ms", "duration_ms", "aoi") == [(700, 300, "ball"), (1000, 200, None)]


def test_a_look_is_divided_where_its_aoi_comes_or_goes(study):
    results = study(looks((100, 1400, "160,25")))
    assert cells(results, "fixations", "start_ms", "duration_ms", "aoi") == [
        (100, 300, None), (400, 400, "sign"), (800, 700, None),
    ]  # fmt: skip


def test_a_pursuit_that_has_run_ahead_of_its_aoi_still_ends_with_it(study):
    recording = "time_ms,x,y\n" + "".join(f"{t},{t / 8},150\n" for t in range(0, 1200, 4))
    assert cells(study(recording, {"ball": [(0, 25, LEFT)]}), "metrics", "dwell_ms") == [1000]


def asc(first_number=1, corner="240 180"):
    """The player stalls for a second on frame 24, the last with the ball on the left."""
    lines = {
        5000 + 40 * at + 1000 * (at > 24): f"!V VFRAME {at + first_number} {corner} ../clip.avi" for at in range(50)
    }
    events = [(t, f"MSG {t} {text}") for t, text in lines.items()]
    for start, x in ((6200, 290), (6600, 510), (7010, 510)):
        events.append((start + 200, f"EFIX R {start} {start + 200} 200 {x} 330 900"))
    head = ["MSG 4000 GAZE_COORDS 0 0 799 599", "MSG 4000 TRIALID 1", "START 4900 RIGHT EVENTS"]
    return "\n".join([*head, *(line for _, line in sorted(events)), "MSG 8000 !V CLEAR 0 0 0", "END 8100 EVENTS"])


@pytest.mark.parametrize("first_number", [0, 1])
def test_eyelinks_list_of_frames_is_followed_through_a_stall(study, first_number):
    results = study(asc(first_number))
    assert cells(results, "fixations", "start_ms", "x", "aoi") == [
        (1200, 50, "ball"),
        (1600, 270, None),
        (2010, 270, "ball"),
    ]
    assert cells(results, "metrics", "visible_ms", "appeared_ms") == [(3000, 0), (800, 400)]


def test_a_corner_that_does_not_centre_the_video_leaves_its_size_open(study):
    with pytest.raises(InvalidRequest, match="0,0,320,240; if centred, 0,0,800,600"):
        study(asc(corner="0 0"))
    assert cells(study(asc(corner="0 0"), image_rect=(0, 0, 800, 600)), "fixations", "x") == [116, 204, 204]


def test_tobiis_and_gazepoints_clocks_start_with_the_video(study):
    head = "Recording timestamp [ms]\tSensor\tEvent\tEvent value\tGaze point X [MCS px]\tGaze point Y [MCS px]\t"
    rows = [f"{t}\tEye Tracker\t\t\t{50 if t < 8000 else 270}\t150\tclip.mp4" for t in range(7004, 9000, 4)]
    rows = ["7000\t\tVideoStimulusStart\tclip\t\t\tclip.mp4", *rows, "9000\t\tVideoStimulusEnd\tclip\t\t\tclip.mp4"]
    tobii = head + "Presented Media name\n" + "\n".join(rows)
    gazepoint = "MEDIA_ID,MEDIA_NAME,TIME,BPOGX,BPOGY,BPOGV\n" + "".join(
        f"0,clip.mp4,{t / 1000},{0.15 if t < 1000 else 0.85},0.6,1\n" for t in range(0, 2000, 4)
    )
    for recording, options in ((tobii, {}), (gazepoint, {"screen": clips.SIZE})):
        (share,) = cells(study(recording, **options), "metrics", "visible_dwell_share", aoi="ball")
        assert share > 0.98


def test_fixations_without_times_are_refused(study):
    with pytest.raises(InvalidRequest, match="no start times"):
        study("x,y,duration_ms\n50,150,200\n")


def spans(results):
    return {each["name"]: [span[:2] for span in each["track"]] for each in results.coco()["annotations"]}


def test_aois_are_ended_merged_and_drawn(study):
    recording = looks((0, 300, ON_LEFT))
    ended = study(recording, edits={"frames": {30: {"end": ["@270,150"]}}})
    assert spans(ended)["ball"] == [[0, 25], [25, 30]]
    merged = study(recording, edits={"merge": [["sign", "ball"]], "name": {"sign": "both"}})
    assert spans(merged) == {"both": [[0, 10], [10, 20], [20, 25], [25, 40], [40, 50]]}
    caption, banner = ({"box": (110, y, 100, 20), "name": name} for y, name in ((220, "caption"), (60, "banner")))
    drawn = study(recording, edits={"add": [caption], "drop": ["ball"], "frames": {5: {"add": [banner]}}})
    assert spans(drawn) == {"sign": [[10, 20], [40, 50]], "banner": [[5, 50]], "caption": [[0, 50]]}
    for edits, words in (({"drop": ["@50,150"]}, "needs its frame"), ({"frames": {50: {"end": [1]}}}, "no frame 50")):
        with pytest.raises(InvalidRequest, match=words):
            study(recording, edits=edits)


def test_a_shape_is_a_part_only_if_it_always_is_and_leaves_no_hole(study):
    recording, tracks = looks((0, 300, ON_LEFT)), TRACKS | {"post": [(0, 50, box(120, 180, 80, 60))]}
    shapes = {"knob": (140, 200, 20, 20), "top": (105, 0, 110, 60), "spot": (30, 130, 40, 40)}
    results = study(recording, tracks, edits={"add": [{"box": each, "name": name} for name, each in shapes.items()]})
    assert set(cells(results, "summary", "aoi", "part")) == {
        ("ball", None), ("post", None), ("post", "knob"), ("top", None), ("top", "sign"), ("spot", None),
    }  # fmt: skip
    assert any("ball lose pixels" in note for note in results.notes)
    assert next(each for each in results.coco()["annotations"] if each["name"] == "ball")["track"][0][2] == LEFT.counts


def test_a_new_aoi_takes_the_place_of_one_that_ends_or_is_dropped(study):
    recording, new = looks((0, 300, ON_LEFT)), {"add": [{"box": RIGHT.bbox, "name": "next"}]}
    assert spans(study(recording, edits={"frames": {30: new | {"end": ["ball"]}}}))["next"] == [[30, 50]]
    assert set(spans(study(recording, edits={"drop": ["ball"], "frames": {30: new}}))) == {"sign", "next"}
    with pytest.raises(InvalidRequest, match="out of all frames"):
        study(recording, edits={"frames": {30: {"drop": ["ball"]}}})


def test_the_flags_say_in_which_frame(study, tmp_path):
    study(looks((0, 300, ON_LEFT)))
    command = [sys.executable, "-m", "gazeseg", "analyze", "gaze", "--stimuli", "clip.mp4", "--aois", "aois.json"]
    command += ["--end", "clip.mp4@30:ball", "--name", "@12:@160,25=stop", "--no-figures", "--label-frames"]
    subprocess.run([*command, "--out", "out"], cwd=tmp_path, check=True)
    annotations = json.loads((tmp_path / "out/aois.json").read_text())["annotations"]
    assert [(each["name"], each["track"][-1][1]) for each in annotations] == [("ball", 30), ("stop", 50)]
    assert np.unique(clips.labels_in((tmp_path / "out/labels/clip/00049.png").read_bytes())).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("track", "words"),
    [([(0, 60, LEFT)], "within 50 frames"), ([(5, 9, LEFT), (7, 12, RIGHT)], "in order")],
)
def test_a_faulty_track_is_named(study, track, words):
    with pytest.raises(InvalidRequest, match=words):
        study(looks((0, 300, ON_LEFT)), {"ball": track})


def test_a_stored_file_with_video_still_opens(segmenter, tmp_path):
    video = clips.write(tmp_path / "clip.mp4", [clips.backdrop()] * 50)
    (tmp_path / "gaze.csv").write_text(looks((500, 200, "160,25"), (1200, 200, ON_RIGHT)))
    stored = ROOT / "tests/stored/aois-3.json"
    results = analyze(tmp_path / "gaze.csv", video, aois=stored, segmenter=segmenter)
    assert cells(results, "fixations", "aoi") == ["sign", "ball"]
    assert results.coco()["annotations"] == json.loads(stored.read_text())["annotations"]


def test_pictures_and_video_share_one_study_and_an_animation_is_noted(segmenter, tmp_path):
    (stimuli := tmp_path / "stimuli").mkdir()
    clips.write(stimuli / "clip.mp4", [clips.backdrop()] * 50)
    Image.new("RGB", clips.SIZE).save(stimuli / "a.png", save_all=True, append_images=[Image.new("RGB", clips.SIZE, 9)])
    images = [{"id": name, "file_name": name, "width": 320, "height": 240} for name in ("a.png", "clip.mp4")]
    boxes = [{"image_id": each["id"], "name": "left", "bbox": LEFT.bbox} for each in images]
    (tmp_path / "aois.json").write_text(json.dumps({"images": images, "annotations": boxes}))
    rows = "".join(f"{name},100,400,50,150\n" for name in ("a.png", "clip.mp4"))
    (tmp_path / "gaze.csv").write_text("stimulus,start_ms,duration_ms,x,y\n" + rows)
    results = analyze(tmp_path / "gaze.csv", stimuli, aois=tmp_path / "aois.json", segmenter=segmenter, shown_ms=1000)
    assert cells(results, "metrics", "visible_ms", "visible_dwell_share") == [(1000, 0.4)] * 2
    assert any("a.png: it is animated" in note for note in results.notes)
