"""AOIs that are drawn, changed, widened, or read from other tools' files."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from gazeseg import GazesegError, Mask, SceneObject
from gazeseg.core.aoi_file import AoiFile
from gazeseg.core.scene import Scene
from gazeseg.study.analysis import analyze
from gazeseg.study.aois.reshape import with_margin
from helpers import BACKDROP, FACE, HELMET, PHOTO, ROOT, SHUTTLE, SUIT, aoi_file, iou
from studies import cells
from test_cli import gazeseg
from test_study import recording, rows_in

LOOK = "start_ms,duration_ms,x,y\n0,200,{},{}\n"
FLAG = (30, 150)


@pytest.fixture
def run(segmenter, tmp_path):
    """On the astronaut, the helmet and the shuttle, which are AOIs 1, 2 and 3."""
    gaze = recording(tmp_path / "a.csv", "A", FACE, SUIT, HELMET, SHUTTLE)
    return lambda gaze=gaze, **options: analyze(gaze, PHOTO, segmenter=segmenter, figures=False, **options)


def masks_of(results):
    return {aoi.id: aoi.mask for aoi in results.stimuli[0].aois}


def test_drawn_shapes_have_their_areas_and_stay_with_zeros(lab):
    shapes = [
        {"box": [10, 10, 100, 50]},
        {"ellipse": [200, 10, 200, 100]},
        {"polygon": [[0, 200], [200, 200], [0, 400]]},
    ]
    results = lab.drawn(LOOK.format(500, 500), {}, edits={"add": shapes})
    assert cells(results, "summary", "area_px") == pytest.approx([5000, math.pi * 100 * 50, 20_000], rel=0.01)
    assert cells(results, "metrics", "fixation_count", "dwell_ms") == [(0, 0)] * 3


def test_a_part_leaves_its_whole_unharmed_and_survives_the_file(run, tmp_path):
    before = run()
    for face in ({"ellipse": [178, 66, 94, 112]}, {"clicks": [FACE], "as_part": True}):
        results = run(edits={"add": [face | {"name": "face", "category": "faces"}]})
        masks = masks_of(results)
        assert masks.pop(4).area < masks[1].area / 4 and masks == masks_of(before)
        assert cells(results, "metrics", "dwell_ms", part=None) == cells(before, "metrics", "dwell_ms")
        assert cells(results, "fixations", "aoi", "part")[:2] == [("1", "face"), ("1", None)]
    results.write(tmp_path / "out")
    assert [each.get("parent") for each in results.coco()["annotations"]] == [None, 1, None, None]
    again = run(aois=tmp_path / "out/aois.json")
    assert again.tables["metrics"] == results.tables["metrics"]
    assert again.coco()["info"] == results.coco()["info"] and again.coco()["images"][0]["edited"]


def test_a_split_gives_back_two_objects_that_were_one(run, tmp_path):
    apart = masks_of(run())
    run(edits={"merge": [[1, 2]], "category": {1: "kit"}}).write(tmp_path / "out")
    results = run(aois=tmp_path / "out/aois.json", edits={"split": [[SUIT, HELMET]]})
    halves = masks_of(results)
    assert halves[1] | halves[4] == apart[1] | apart[2] and iou(halves[4].to_array(), apart[2].to_array()) > 0.9
    assert cells(results, "summary", "aoi_id", category="kit") == [1, 4]
    with pytest.raises(GazesegError, match="two points in one AOI"):
        run(edits={"split": [[SUIT, BACKDROP]]})


def test_refining_changes_only_what_the_clicks_point_at(run, tmp_path):
    apart = masks_of(run())
    run(edits={"merge": [[1, 2]]}).write(tmp_path / "out")
    less = masks_of(run(aois=tmp_path / "out/aois.json", edits={"refine": [{"aoi": 1, "without": [HELMET]}]}))
    assert iou(less[1].to_array(), apart[1].to_array()) > 0.9 and not less[1].contains(*HELMET) and less[3] == apart[3]
    more = masks_of(run(edits={"refine": [{"aoi": 3, "clicks": [FLAG]}]}))
    assert more[3].contains(*FLAG) and not (apart[3] - more[3]).area and more[1] == apart[1]


def test_a_margin_meets_its_neighbours_halfway_and_is_applied_once(lab, tmp_path):
    boxes, viewing = {"a": ([100, 100, 50, 50],), "b": ([160, 100, 50, 50],)}, {"pixels_per_degree": 20}
    results = lab.drawn(LOOK.format(82, 120), boxes, margin_deg=1, viewing=viewing, figures=False)
    assert [mask.bbox for mask in masks_of(results).values()] == [(80, 80, 75, 90), (155, 80, 75, 90)]
    assert cells(results, "fixations", "aoi") == ["a"]
    assert cells(lab.drawn(LOOK.format(76, 120), boxes, margin_deg=1, viewing=viewing), "fixations", "aoi") == [None]
    results.write(tmp_path)
    options = {"aois": tmp_path / "aois.json", "viewing": viewing, "segmenter": lab.segmenter}
    gaze, image = lab.write(LOOK.format(82, 120)), lab.stimuli / "cat.png"
    assert masks_of(analyze(gaze, image, **options)) == masks_of(results)
    assert masks_of(analyze(gaze, image, margin_deg=0, **options))[1].area == 2500


@given(arrays(np.uint8, (7, 9), elements=st.sampled_from([0, 0, 0, 1, 2])), st.sampled_from([0.5, 1, 1.5, 3]))
def test_a_margin_gives_each_pixel_to_an_aoi_that_is_nearest(labels, margin_px):
    aois = [SceneObject(number, Mask.from_array(labels == number), "drawn") for number in (1, 2) if number in labels]
    nearest = ndimage.distance_transform_edt(labels == 0)
    widened = with_margin(Scene(aois), margin_px).visible
    assert sum(aoi.area for aoi in widened) == ((nearest <= margin_px).sum() if aois else 0)
    for aoi in widened:
        pixels = aoi.mask.to_array()
        assert np.array_equal(ndimage.distance_transform_edt(labels != aoi.id)[pixels], nearest[pixels])


def test_an_edit_never_moves_onto_another_object(run, tmp_path):
    run().write(tmp_path / "out")
    reordered = recording(tmp_path / "b.csv", "A", HELMET, FACE, SHUTTLE)
    by_number = run(reordered, edits={"name": {2: "helmet"}})
    assert any("numbers can change" in note for note in by_number.notes)
    with pytest.raises(GazesegError, match="AOI 2 is now another object"):
        by_number.write(tmp_path / "out", overwrite=True)
    assert cells(run(reordered, edits={"name": {"@400,440": "helmet"}}), "fixations", "aoi")[0] == "helmet"

    run(aois=tmp_path / "out/aois.json").write(tmp_path / "again")
    with pytest.raises(GazesegError, match="AOI 2 is now another object"):
        by_number.write(tmp_path / "again", overwrite=True)
    wall = {"add": [{"box": [300, 10, 50, 50]}], "name": {2: "wall"}}
    run(recording(tmp_path / "c.csv", "A", FACE), edits=wall).write(tmp_path / "added")
    with pytest.raises(GazesegError, match="give it a name as you add it"):
        run(edits=wall).write(tmp_path / "added", overwrite=True)


def test_a_point_means_the_part_that_was_just_added_and_its_number_is_never_used_again(run, tmp_path):
    results = run(edits={"add": [{"ellipse": [178, 66, 94, 112]}], "name": {"@225,125": "face", 1: "pilot"}})
    assert cells(results, "fixations", "aoi", "part")[0] == ("pilot", "face")
    results.write(tmp_path / "a")
    aois = tmp_path / "a/aois.json"
    with pytest.raises(GazesegError, match="most of the part face"):
        run(aois=aois, edits={"refine": [{"aoi": 1, "clicks": [SUIT], "without": [FACE]}]})
    run(aois=aois, edits={"merge": [["face", "pilot"]]}).write(tmp_path / "b")
    later = run(aois=tmp_path / "b/aois.json", edits={"add": [{"box": [300, 10, 50, 50]}]})
    assert cells(later, "summary", "aoi") == ["pilot", "2", "3", "5"]


def test_an_overlap_is_noted(lab):
    notes = lab.drawn(LOOK.format(9, 9), {"a": ([0, 0, 100, 100],), "b": ([40, 0, 100, 100],)}).notes
    assert any("AOI b keeps 4,000 of its 10,000 pixels" in note for note in notes)


def test_the_flags_make_the_same_edits_as_a_study_file(run, tmp_path):
    added = [{"box": [180, 80, 90, 40]}, {"clicks": [FLAG], "without": [SUIT], "name": "flag"}]
    expected = run(edits={"add": added, "category": {"flag": "prop", "@400,440": "prop"}})
    flags = ["--box", "180,80,90,40", "--add", "30,150-150,330=flag", "--category", "flag,@400,440=prop"]
    done = gazeseg("analyze", tmp_path / "a.csv", "--stimuli", PHOTO, "--out", tmp_path, "--no-figures", *flags)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "summary.csv").read_bytes() == dict(expected.files())["summary.csv"]
    assert [row["aois"] for row in rows_in(tmp_path / "categories.csv")] == ["2"]


def test_coco_categories_arrive_as_such(run, tmp_path):
    boxes = [{"category_id": 1, "bbox": [x, 0, 50, 50]} for x in (0, 100)] + [{"category_id": 2, "bbox": [0, 99, 9, 9]}]
    (tmp_path / "coco.json").write_text(json.dumps(aoi_file(*boxes)))
    results = run(aois=tmp_path / "coco.json")
    assert cells(results, "summary", "aoi", "category") == [("left 1", "left"), ("left 2", "left"), ("right", "right")]


def test_interest_areas_are_on_the_screen(lab):
    lines = ["# areas", "RECTANGLE\t1\t100\t50\t300\t250\tthe", "ellipse 2 400 50 600 250 red cat", ""]
    lines += ["FREEHAND 7 100,400 300,400 100,600 the"]
    files = lab.write({"CAT.ias": "\r\n".join(lines), "timed.ias": "-100 -900 RECTANGLE 1 0 0 9 9 a"})

    def with_areas(name):
        gaze, image, rect = lab.write(LOOK.format(500, 150)), lab.stimuli / "cat.png", (100, 50, 1024, 1024)
        return analyze(gaze, image, aois=files / name, image_rect=rect, segmenter=lab.segmenter)

    results = with_areas("CAT.ias")
    assert cells(results, "metrics", "aoi_id", "aoi", "category", "fixation_count") == [
        (1, "the 1", "the", 0),
        (2, "red cat", None, 1),
        (7, "the 7", "the", 0),
    ]
    assert masks_of(results)[1].bbox == (0, 0, 100, 100)
    with pytest.raises(GazesegError, match="line 1: it holds only for a time"):
        with_areas("timed.ias")


def test_stored_aoi_files_open_whole():
    def stored(version):
        file = AoiFile.read((ROOT / f"tests/stored/aois-{version}.json").read_bytes())
        aois = file.scene_of("a.png", (6, 4)).visible
        return file, [(aoi.id, aoi.name, aoi.category, aoi.parent, aoi.mask.bbox, aoi.area) for aoi in aois]

    assert stored(1)[1] == [(3, "cup", None, None, (1, 1, 3, 2), 6)]
    file, aois = stored(2)
    assert aois == [(3, "cup", "crockery", None, (1, 1, 3, 2), 6), (4, "rim", None, 3, (1, 1, 3, 1), 3)]
    assert (file.margin_deg, file.images[0].edited, file.images[0].last_number) == (0.5, True, 7)
    of_a_model = aoi_file() | {
        "gazeseg_format": 1,
        "info": {"description": "AOIs labelled by the model gaze, version 1"},
    }
    assert AoiFile.read(json.dumps(of_a_model).encode()).images[0].model == "gaze, version 1"
