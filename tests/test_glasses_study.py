import io
import json
import shutil
import subprocess
import sys
from contextlib import closing

import av
import numpy as np
import pytest
from PIL import Image

from filming import Fixation, Head, record
from gazeseg.errors import InvalidRequest
from gazeseg.gaze.lens import Lens
from gazeseg.glasses import scanning, shelf
from gazeseg.glasses.atlas import Atlas
from gazeseg.glasses.camera import Camera
from gazeseg.glasses.identity import Seen, things_of
from gazeseg.glasses.stills import Still
from gazeseg.progress import unreported
from gazeseg.study.analysis import analyze
from gazeseg.study.glasses.coding import Coding
from gazeseg.study.glasses.finding import Finder
from helpers import BACKDROP, FACE, FOREHEAD, HELMET, PHOTO, ROOT, photo, public_data

SIZE = (640, 480)
PICTURE = np.asarray(photo())
PLACES = [FACE, HELMET, BACKDROP, FOREHEAD]


def looks(places, duration_ms=300):
    return [Fixation(100 + (duration_ms + 50) * at, duration_ms, *place) for at, place in enumerate(places)]


def filmed(folder, seed, places=PLACES, picture_at=lambda t_ms: PICTURE, **options):
    """From far enough away to see all of the square photograph."""
    margin = 130

    def padded(t_ms):
        return np.pad(picture_at(t_ms), ((0, 0), (margin, margin), (0, 0)), constant_values=120)

    return record(folder, Head(seed, SIZE, 0.6), padded, looks([(x + margin, y) for x, y in places]), **options)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("glasses")
    filmed(folder / "p1", 1, events=[(440, "cue")])
    filmed(folder / "p2", 2, PLACES[::-1], events=[(440, "cue")], lists_fixations=False)
    filmed(folder / "p3", 3, [HELMET, FACE])
    return folder


@pytest.fixture(scope="module")
def first_run(recordings, segmenter, tmp_path_factory):
    options = {"detail": "fast", "window": {"late": ("cue", "")}}
    results = analyze([recordings / "p1", recordings / "p2"], segmenter=segmenter, **options)
    results.write(out := tmp_path_factory.mktemp("results"))
    return results, out


def aois_of(results, column="aoi"):
    return {who: own[column].to_list() for (who,), own in results.frames["fixations"].group_by("participant")}


def test_a_thing_is_one_aoi_for_all_who_look_at_it(first_run):
    results, out = first_run
    assert aois_of(results) == {"p1": ["1", "2", None, "1"], "p2": ["1", None, "2", "1"]}
    person = results.tables["metrics"][0]
    assert (person["fixation_count"], person["visits"], round(person["dwell_ms"])) == (2, 2, 600)
    assert round(person["time_to_first_fixation_ms"]) == 100
    assert results.tables["windows"][0]["fixation_count"] == 1
    assert [row["fixations_used"] for row in results.tables["files"]] == [4, 4]
    assert not (out / ".unfinished-tracks").exists()


def test_the_gallery_and_the_review_video(first_run, browser):
    results, out = first_run
    page = browser.new_page()
    page.goto((out / "report.html").as_uri())
    page.get_by_text("the gallery").click()
    page.get_by_text("AOI 1").click()
    page.wait_for_function("[...document.images].filter(image => image.naturalWidth === 160).length === 4")
    rows = {row["fixation_id"]: row for row in results.tables["fixations"]}
    certainties = [rows[int(each.get_attribute("id"))]["certainty"] for each in page.locator("figure").all()]
    assert certainties == sorted(certainties)
    with av.open(out / "review/p1.mp4") as video:
        assert 1.3 < video.duration / 1e6 < 1.7


def test_names_and_order_of_the_folders_do_not_matter(recordings, first_run, segmenter, tmp_path):
    folders = [shutil.copytree(recordings / old, tmp_path / new) for old, new in (("p2", "a"), ("p1", "b"))]
    again = aois_of(analyze(folders, segmenter=segmenter, detail="fast"), "certainty")
    assert {"p1": again["b"], "p2": again["a"]} == aois_of(first_run[0], "certainty")


def test_edits_are_stored_and_hold_for_more_recordings(recordings, first_run, segmenter, tmp_path, monkeypatch):
    out = shutil.copytree(first_run[1], tmp_path / "out")
    background = next(row["fixation_id"] for row in first_run[0].tables["fixations"] if row["aoi"] is None)
    command = [sys.executable, "-m", "gazeseg", "analyze", "--out", out, "--overwrite", "--detail", "fast"]
    edits = ["--move", f"{background}=<b>wall", "--name", "1=pilot", "2=helmet", "--category", "helmet=gear"]
    subprocess.run([*command, recordings / "p1", recordings / "p2", *edits], check=True)
    subprocess.run([*command, recordings / "p1", recordings / "p3", "--no-figures"], check=True)

    monkeypatch.setattr(scanning, "Still", None)  # edits alone need no frames
    options = {"aois": out, "segmenter": segmenter, "detail": "fast"}
    assert aois_of(results := analyze(recordings, **options)) == {
        "p1": ["pilot", "helmet", "<b>wall", "pilot"],
        "p2": ["pilot", None, "helmet", "pilot"],
        "p3": ["helmet", "pilot"],
    }
    assert b"<b>wall" not in dict(results.files())["gallery/3.html"]
    merged = analyze(recordings, **options, edits={"merge": [["pilot", "helmet"]], "drop": [3]})
    assert aois_of(merged)["p1"] == ["pilot", "pilot", None, "pilot"]
    for edits, words in (
        ({"move": {999: 1}}, "no fixation 999"),
        ({"move": {1: 77}}, "no AOI 77"),
        ({"name": {1: "Helmet"}}, "two AOIs"),
        ({"add": [(5, 5)]}, "add: head-worn"),
    ):
        with pytest.raises(InvalidRequest, match=words):
            analyze(recordings, **options, edits=edits)


def test_edits_outlast_other_options_and_can_be_repeated(recordings, first_run, segmenter, tmp_path):
    def rerun(earlier, folders=("p1", "p2"), **options):
        results = analyze(
            [recordings / each for each in folders],
            aois=earlier,
            segmenter=segmenter,
            detail="fast",
            figures=False,
            **options,
        )
        results.write(tmp_path, overwrite=True)
        return results

    ids = aois_of(first_run[0], "fixation_id")
    edits = {"move": {ids["p1"][0]: "early", ids["p1"][1]: "cut"}, "merge": [[1, 2]]}
    rerun(first_run[1], edits=edits)
    assert aois_of(rerun(tmp_path, onset_message="cue", shown_ms=100))["p1"] == ["cut"]
    assert aois_of(rerun(tmp_path, detect=True))["p1"][:2] == ["early", "cut"]
    last = rerun(tmp_path, edits=edits)
    assert aois_of(last)["p1"][:2] == ["early", "cut"] and aois_of(last, "fixation_id")["p1"] == ids["p1"]
    with pytest.raises(InvalidRequest, match="Pass those recordings too"):
        rerun(tmp_path, ["p3"])


def test_a_stored_aoi_file_opens(recordings, segmenter):
    stored = ROOT / "tests/stored/aois-4.json"
    assert Coding.read(stored.read_bytes()).content() == json.loads(stored.read_text())
    results = analyze(recordings / "p1", aois=stored, segmenter=segmenter, detail="fast")
    assert aois_of(results) == {"p1": ["pilot", "2", "wall", "pilot"]}


def test_two_like_things_side_by_side_stay_two(tmp_path, segmenter):
    """The light changes between the looks, so that each has a key frame of its own."""
    shelf_of_two = np.asarray(photo().convert("L").convert("RGB").rotate(90)) // 2 + 30
    ys, xs = np.mgrid[:512, :512]
    for x in (150, 360):
        ball = np.hypot(xs - x, ys - 256) < 55
        shelf_of_two[ball] = np.where(((xs - x) // 12 % 2 == 0)[..., None], (255, 230, 20), (200, 20, 20))[ball]
    left, right = (150, 256), (360, 256)
    tinted = (shelf_of_two * (1, 0.85, 0.6)).astype(np.uint8)
    filmed(tmp_path / "p1", 4, [left, right, left], lambda t_ms: tinted if 420 < t_ms < 780 else shelf_of_two)
    filmed(tmp_path / "p2", 5, [right, left], lambda t_ms: shelf_of_two)
    found = aois_of(analyze(tmp_path, segmenter=segmenter, detail="fast"))
    assert found["p1"][0] == found["p1"][2] == found["p2"][1] == "1"
    assert not {found["p1"][1], found["p2"][0]} & {"1", None}


def test_a_thing_that_has_moved_is_the_same_and_what_took_its_place_is_not(tmp_path, segmenter):
    backdrop = np.asarray(photo().convert("L").convert("RGB").rotate(90)) // 3 + 60
    ys, xs = np.mgrid[:512, :512]

    def scene(t_ms):
        pixels, x = backdrop.copy(), 150 if t_ms < 420 else 360
        ball = np.hypot(xs - x, ys - 256) < 55
        pixels[ball] = np.where(((xs - x) // 12 % 2 == 0)[..., None], (255, 230, 20), (200, 20, 20))[ball]
        if t_ms >= 420:
            pixels[205:305, 100:200] = (20, 60, 220)
        return pixels

    filmed(tmp_path / "p1", 4, [(150, 256), (360, 256), (150, 256)], scene)
    assert aois_of(analyze(tmp_path, segmenter=segmenter, detail="fast")) == {"p1": ["1", "1", "2"]}


def test_an_outline_around_two_things_is_neither():
    with closing(shelf.Shelf()) as kept:
        atlas, still = Atlas(kept), Still.of(PICTURE, Camera.of(Lens(), (512, 512)))
        for _ in range(2):
            atlas.add(still, np.zeros(2))

        def box(view, left, right):
            outline = [[left, 100, right, 100, right, 300, left, 300]]
            return Seen(view, (512, 512), outline, np.array([[left + 50.0, 200]]), None)

        def numbers(*objects):
            return [each.number for each in things_of(objects, [(0, 1)], atlas, kept, unreported)]

        assert len(set(numbers(box(0, 100, 200), box(1, 100, 300), box(0, 200, 300)))) == 3
        kept.remove("links 0 1")
        assert len(set(numbers(box(0, 100, 200), box(1, 100, 300)))) == 1


def test_a_steady_look_during_a_fast_turn_of_the_head_is_one_fixation(tmp_path, segmenter):
    head = Head(1, SIZE, 0, turn_deg=lambda t_ms: 20 * np.tanh((t_ms - 500) / 200))  # up to 100° a second
    record(tmp_path / "p1", head, lambda t_ms: PICTURE, looks([(256, 256), (400, 256)], 800), lists_fixations=False)
    first, second = analyze(tmp_path, segmenter=segmenter, detail="fast").tables["fixations"]
    assert first["duration_ms"] > 850 and second["start_ms"] == pytest.approx(950, abs=30)


def test_gaze_is_mapped_onto_a_reference_and_never_guessed(tmp_path, segmenter):
    other = np.asarray(photo().transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    filmed(tmp_path / "p1", 6, [FACE, HELMET, (-60, 300), FACE], lambda t_ms: PICTURE if t_ms < 1120 else other)
    results = analyze(tmp_path, reference=PHOTO, segmenter=segmenter, detail="fast")
    face, helmet, beside, elsewhere = results.tables["fixations"]
    assert np.allclose([(row["x"], row["y"]) for row in (face, helmet, beside)], [FACE, HELMET, (-60, 300)], atol=3)
    assert face["aoi"] and helmet["aoi"] not in (None, face["aoi"]) and not beside["on_image"]
    assert elsewhere["x"] is None and any("not found in the video of 1 of" in note for note in results.notes)
    assert "labels/astronaut.png" in dict(results.files())
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (60, 60), np.uint8)).resize((480, 480)).save(
        tmp_path / "x.png"
    )
    with pytest.raises(InvalidRequest, match="was not found"):
        analyze(tmp_path / "p1", reference=tmp_path / "x.png", segmenter=segmenter)


def test_labels_faces_and_blurring(recordings, segmenter):
    options = {"segmenter": segmenter, "detail": "fast", "categories": ["person", "helmet"], "parts": ["face", "body"]}
    results = analyze(recordings / "p1", **options, blur_faces=True)
    assert aois_of(results, "category")["p1"] == ["person", "helmet", None, "person"]
    assert aois_of(results, "part")["p1"][0] in ("face", "nose", "mouth", "left_eye", "right_eye")
    assert {"face", "body"} <= {row["part"] for row in results.tables["metrics"]}
    look = results.tables["fixations"][0]

    def detail_at_the_face(results):
        with av.open(io.BytesIO(dict(results.files())["review/p1.mp4"])) as video:
            frame = next(each for each in video.decode(video=0) if each.time > look["frame"] / 30 - 0.01)
        x, y = int(look["x"]), int(look["y"])
        return np.abs(np.diff(frame.to_ndarray(format="gray")[y - 24 : y - 9, x - 18 : x + 18].astype(int))).mean()

    blurred = detail_at_the_face(results)
    results.stimuli[0].blur = None
    assert blurred < detail_at_the_face(results) / 3


def test_an_interrupted_run_goes_on_and_gives_the_same(recordings, first_run, segmenter, tmp_path, monkeypatch):
    monkeypatch.setattr(shelf, "EVERY_S", 0)
    calls, place = [], Finder.place

    def failing(*arguments):
        calls.append(None)
        if len(calls) in (3, 8):
            raise KeyboardInterrupt
        return place(*arguments)

    monkeypatch.setattr(Finder, "place", failing)
    options = {"segmenter": segmenter, "detail": "fast", "checkpoints": tmp_path}
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            analyze([recordings / "p1", recordings / "p2"], **options)
    assert analyze([recordings / "p1", recordings / "p2"], **options).coco() == first_run[0].coco()
    assert len(calls) == 8 + 2


def test_real_bottles_are_one_aoi_each(segmenter):
    fixations = analyze(public_data("glasses") / "tobii_g3_table", segmenter=segmenter).tables["fixations"]
    wine, cola = (
        {row["aoi"] for t in times for row in fixations if 0 <= t - row["start_ms"] <= row["duration_ms"]}
        for times in ((600, 3200, 3800), (1200, 1900))
    )
    assert (wine, cola) == ({"1"}, {"2"})
