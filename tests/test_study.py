import csv
import io
import json
import shutil
import zipfile
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from PIL import Image

import exports
from gazeseg import GazesegError, Mask, Segmenter
from gazeseg.api import schemas
from gazeseg.study.analysis import analyze
from gazeseg.study.aois import Aoi
from gazeseg.study.coco import AoiFile, to_coco
from helpers import BACKDROP, FACE, FOREHEAD, HELMET, PHOTO, ROOT, SHUTTLE, error_of, pixels
from test_cli import gazeseg

HEADER = ["participant", "stimulus", "start_ms", "duration_ms", "x", "y"]


def recording(path, who, *places, stimulus=PHOTO.name):
    """Fixations of 200 ms, every 250 ms from 50."""
    path.write_text(
        exports.table(HEADER, [(who, stimulus, 50 + 250 * n, 200, *place) for n, place in enumerate(places)])
    )
    return path


@pytest.fixture
def run(segmenter):
    return partial(analyze, segmenter=segmenter)


@pytest.fixture
def people(tmp_path):
    return [
        recording(tmp_path / "a.csv", "A", FACE, FOREHEAD, HELMET, BACKDROP, FACE),
        recording(tmp_path / "b.csv", "B", FACE, SHUTTLE),
    ]


def drawn(path, *annotations):
    images = [{"id": 7, "file_name": f"dir/{PHOTO.stem}.PNG", "width": 512, "height": 512}]
    categories = [{"id": 1, "name": "left"}, {"id": 2, "name": "right"}]
    path.write_text(
        json.dumps(
            {
                "images": images,
                "categories": categories,
                "annotations": [{"image_id": 7, **each} for each in annotations],
            }
        )
    )
    return path


def test_the_measures_on_aois_drawn_elsewhere(run, tmp_path):
    aois = drawn(
        tmp_path / "drawn.json",
        {"category_id": 1, "segmentation": [[0, 0, 100, 0, 100, 100, 0, 100]]},
        {"category_id": 2, "bbox": [300, 0, 100, 100]},
    )
    left, near, nowhere, right = (50, 50), (104, 50), (200, 300), (350, 50)
    files = [
        recording(tmp_path / "a.csv", "A", nowhere, left, near, nowhere, right, left),
        recording(tmp_path / "b.csv", "B", left),
    ]
    tables = run(files, PHOTO, aois=aois).tables
    assert [row["aoi"] for row in tables["fixations"]] == [None, "left", "left", None, "right", "left", "left"]
    assert [list(row.values())[3:] for row in tables["metrics"]] == [
        ["left", 3, 600, 200, 300, 200, 2, 1, 650],
        ["right", 1, 200, 200, 1050, 200, 1, 0, 200],
        ["left", 1, 200, 200, 50, 200, 1, 0, 200],
        ["right", 0, 0, None, None, None, 0, 0, 0],
    ]
    assert [(row["area_px"], row["hit_ratio"], row["mean_dwell_ms"]) for row in tables["summary"]] == [
        (10_000, 1, 425),
        (10_000, 0.5, 100),
    ]
    assert [list(row.values())[3:] for row in tables["transitions"]] == [["left", "right", 1], ["right", "left", 1]]
    assert run(files, PHOTO, aois=aois, viewing={"accuracy_deg": 0}).tables["fixations"][2]["aoi"] is None


def test_the_command_writes_its_files_and_never_overwrites_unasked(people, tmp_path):
    out = tmp_path / "results"
    assert gazeseg("analyze", *people, "--stimuli", PHOTO.parent, "--out", out).returncode == 0
    with (out / "fixations.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["aoi"] for row in rows] == ["1", "1", rows[2]["aoi"], "", "1", "1", rows[6]["aoi"]]
    labels, annotations = (
        np.asarray(Image.open(out / "labels/astronaut.png")),
        json.loads((out / "aois.json").read_text())["annotations"],
    )
    assert len(annotations) == 3 and all(
        np.array_equal(pixels(each["segmentation"]), labels == each["aoi"]) for each in annotations
    )
    assert (out / "report.html").read_text().count("data:image/jpeg") == 3

    again = ["analyze", *people, "--stimuli", PHOTO, "--out", out, "--aois", out / "aois.json"]
    assert "--overwrite" in gazeseg(*again).stderr
    (tmp_path / "study.toml").write_text('[per_stimulus."astronaut.jpg"]\nname = { 1 = "Pilot" }\n')
    done = gazeseg(
        *again,
        "--overwrite",
        "--study",
        tmp_path / "study.toml",
        "--merge",
        "2,3",
        "--name",
        "2=Things",
        "--add",
        "30,150",
    )
    assert done.returncode == 0, done.stderr
    assert [(each["aoi"], each["name"]) for each in json.loads((out / "aois.json").read_text())["annotations"]] == [
        (1, "Pilot"),
        (2, "Things"),
        (4, ""),
    ]


def test_the_order_of_files_does_not_matter_and_frozen_aois_stay(run, people, tmp_path):
    first = run(people, PHOTO)
    assert dict(first.files()) == dict(run(people[::-1], PHOTO).files())
    first.write(tmp_path / "out")
    later = run(
        [*people, recording(tmp_path / "c.csv", "C", (30, 150), FACE)],
        PHOTO,
        aois=tmp_path / "out/aois.json",
        edits={"drop": [3]},
    )
    assert later.coco()["annotations"] == first.coco()["annotations"][:2]
    assert [row["aoi"] for row in later.tables["fixations"][-2:]] == [None, "1"]


@given(arrays(bool, (9, 6)).filter(np.any))
def test_aois_survive_their_file(array):
    aois = [Aoi(5, Mask.from_array(array), "name", 0.5)]
    assert (
        AoiFile.read(json.dumps(to_coco({"a.png": ((6, 9), aois)}, "")).encode()).aois_of("a.png", (6, 9), False)
        == aois
    )


def test_a_file_of_format_1_opens():
    (aoi,) = AoiFile.read((ROOT / "tests/stored/aois-1.json").read_bytes()).aois_of("a.png", (6, 4), False)
    assert (aoi.number, aoi.name, aoi.mask.bbox, aoi.mask.area) == (3, "cup", (1, 1, 3, 2), 6)


def test_stimuli_are_matched_by_name(run, tmp_path):
    (images := tmp_path / "images").mkdir()
    for name in ("One.jpg", "two.jpg"):
        shutil.copy(PHOTO, images / name)
    files = [
        recording(tmp_path / f"{n}.csv", "A", FACE, stimulus=name)
        for n, name in enumerate([r"C:\lab\one.PNG", "two", "three.jpg"])
    ]

    def shown(*arguments, **options):
        results = run(*arguments, **options)
        return [row["stimulus"] for row in results.tables["fixations"]], " ".join(results.notes)

    with pytest.raises(GazesegError, match=r"three\.jpg.*--skip-missing"):
        run(files, images)
    stimuli, notes = shown(files, images, skip_missing=True)
    assert stimuli == ["One.jpg", "two.jpg"] and "three.jpg" in notes
    assert (
        shown(files[2], images, per_stimulus={"three": {"file": "two.jpg"}})[0]
        == shown(files, images / "two.jpg")[0]
        == ["two.jpg"]
    )
    assert shown(files[2], PHOTO)[0] == [PHOTO.name]


@pytest.mark.parametrize(
    ("export", "options", "flag"),
    [
        (exports.gazepoint, {}, "--screen"),
        (exports.gazepoint, {"screen": (1920, 1080)}, "--image-rect .*704,284,512,512"),
        (exports.smi, {}, "--image-rect"),
        (lambda: ({"a.csv": "x,y,duration\n0.5,0.5,200"}, {}), {}, "--units"),
        (lambda: ({"a.csv": "start_timestamp,duration,norm_pos_x,norm_pos_y\n1,200,0.5,0.5"}, {}), {}, "--fixed-view"),
        (exports.plain, {"edits": {"drop": [9]}}, "no AOI 9"),
        (exports.plain, {"edits": {"name": {1: "x", 2: "x"}}}, "two AOIs"),
        (exports.plain, {"sreen": (1, 1)}, "sreen: unknown"),
    ],
)
def test_what_cannot_be_known_is_asked_for(run, tmp_path, export, options, flag):
    with pytest.raises(GazesegError, match=flag):
        run(exports.write(tmp_path, export()[0]), PHOTO, **options)


def test_a_wrong_frame_is_reported(run, people):
    assert "frame is likely wrong" in run(people, PHOTO, image_rect=(900, 0, 512, 512)).notes[0]


def test_names_stay_text(run, tmp_path):
    files = dict(
        run(recording(tmp_path / "a.csv", "=1+1<script>", FACE, (-5, 3)), PHOTO, edits={"name": {1: "@<b>x"}}).files()
    )
    rows = list(csv.DictReader(io.StringIO(files["fixations.csv"].decode())))
    assert (rows[0]["participant"], rows[0]["aoi"], rows[1]["x"]) == ("'=1+1<script>", "'@<b>x", "-5")
    assert (
        b"<script>" not in files["report.html"]
        and b"<b>x" not in files["report.html"]
        and b"&lt;script&gt;" in files["report.html"]
    )


def test_over_http(pair, run, tmp_path):
    (path,), options = exports.write(tmp_path, exports.gazepoint()[0]), exports.ON_SCREEN
    expected, url = run(path, PHOTO, **options), f"/v1/images/{pair[0].upload(PHOTO.read_bytes())}/analyze"
    parts = {"recording": (path.name, path.read_bytes()), "request": json.dumps(options | {"stimulus": PHOTO.name})}
    answer = pair[1].http.post(url, files=parts).json()
    schemas.Study.model_validate(answer)
    assert answer == {**expected.tables, "aois": expected.coco(), "notes": []}
    packed = pair[1].http.post(
        url, files=parts | {"aois": json.dumps(answer["aois"])}, headers={"Accept": "application/zip"}
    )
    assert zipfile.ZipFile(io.BytesIO(packed.content)).read("metrics.csv") == dict(expected.files())["metrics.csv"]
    assert "--screen" in error_of(pair[1].http.post(url, files={"recording": path.read_bytes()}), 422)["message"]
    damaged = answer["aois"] | {
        "annotations": [{"image_id": 1, "segmentation": {"size": [512, 512], "counts": "zzzzzzzzzzzz0"}}]
    }
    assert (
        "run lengths" in error_of(pair[1].http.post(url, files=parts | {"aois": json.dumps(damaged)}), 422)["message"]
    )


def test_given_aois_need_no_encoding(tmp_path, segmenter):
    files = exports.write(tmp_path, exports.plain()[0])
    found = analyze(files, PHOTO, segmenter=segmenter)
    (tmp_path / "aois.json").write_bytes(dict(found.files())["aois.json"])
    with Segmenter() as fresh:
        again = analyze(files, PHOTO, aois=tmp_path / "aois.json", segmenter=fresh)
        assert again.tables == found.tables and "report.html" in dict(again.files())
        assert not fresh.engine.store.has_features(again.stimuli[0].image.id, fresh.catalogue.default.version)
