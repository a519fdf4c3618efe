import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from gazeseg import GazesegError, Segmenter
from gazeseg.models.bounded import quantise_bounded
from gazeseg.models.bundle import BUILT_IN, FORMAT_VERSION, Bundle
from gazeseg.settings import load_settings
from helpers import BACKDROP, FACE, FOREHEAD, HELMET, PHOTO, PHOTO_BYTES, ROOT, iou, points
from processes import Process, Server, environment, wait_until

SHIPPED = Bundle(BUILT_IN / "gaze")


def copy_of_shipped(folder, **changes):
    shutil.copytree(SHIPPED.folder, folder)
    (folder / "manifest.json").write_text(json.dumps(SHIPPED.manifest.model_dump() | changes))
    return folder


def test_the_shipped_bundle_is_small_and_holds_no_local_paths():
    files = [path.read_bytes() for path in SHIPPED.folder.iterdir()]
    assert sum(map(len, files)) < 20e6
    assert not any(b"site-packages" in data or b".py" in data[:300_000] for data in files if len(data) < 1e6)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_bundle_of_each_format_is_still_served(segmenter, version):
    scanpath = [FACE, HELMET, FOREHEAD, BACKDROP]
    with Segmenter(model=str(ROOT / f"tests/stored/gaze-{version}")) as stored:
        assert stored.catalogue.default.manifest.format_version == version
        result = stored.segment(PHOTO, scanpath, viewing={"accuracy_deg": 0.6})
        assert [found.fixations for found in result.objects] == [[0, 2], [1]]
        assert iou(result.mask, segmenter.segment(PHOTO, scanpath).mask) > 0.7
        assert iou(stored.segment(PHOTO, clicks=[HELMET]).mask, result.objects[1].mask) > 0.7
        assert iou(stored.segment(PHOTO, scanpath, detail="fine").mask, result.mask) > 0.7


@pytest.mark.parametrize("largest_weight", [127, 63])
def test_clipped_convolutions_run_in_integers_and_others_stay(largest_weight):
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 19]>
        stack (float[2, 8, 9, 9] x) => (float[2, 8, 5, 5] c, float[2, 8, 3, 3] y) <float low = {0}, float high = {6}> {
            a = Clip(x, low, high)
            first = Conv<dilations = [2, 2], pads = [1, 1, 1, 1]>(a, weight, bias)
            b = Clip(first, low, high)
            second = Conv(b, weight, bias)
            c = Clip(second, low, high)
            y = Conv(c, weight, bias)
        }""")
    random = np.random.default_rng(0)
    for name, shape in (("weight", (8, 8, 3, 3)), ("bias", 8)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.normal(0, 0.1, shape).astype("f"), name))
    inputs = {"x": random.normal(2, 3, (2, 8, 9, 9)).astype("f")}
    expected = ReferenceEvaluator(model).run(None, inputs)
    quantise_bounded(model.graph, largest_weight)
    assert [node.op_type for node in model.graph.node if "Conv" in node.op_type] == ["QLinearConv"] * 2 + ["Conv"]
    for found, wanted in zip(ReferenceEvaluator(model).run(None, inputs), expected, strict=True):
        assert np.abs(found - wanted).max() < 0.1 < wanted.std()


def test_other_bundles_are_served_by_name_and_load_on_first_use(tmp_path):
    copy_of_shipped(tmp_path / "strict", score_threshold=1)
    with Server(model_dir=tmp_path) as server:

        def loaded():
            return {model["name"]: model["loaded"] for model in server.http.get("/v1/models").json()["models"]}

        image_id = server.upload(PHOTO_BYTES)
        assert loaded() == {"gaze": True, "cfps": False, "irisnet": False, "strict": False}
        answers = [
            server.segment(image_id, fixations=points((330, 40), (412, 160)), model=name) for name in ("gaze", "strict")
        ]
        assert [(answer["model"], len(answer["objects"])) for answer in answers] == [("gaze", 1), ("strict", 0)]
        wait_until(lambda: loaded()["strict"])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"format_version": FORMAT_VERSION + 1}, "upgrade gazeseg"), ({"graphs": 5}, "damaged: graphs")],
)
def test_an_unreadable_bundle_is_named(tmp_path, changes, cause):
    with pytest.raises(GazesegError, match=cause):
        Segmenter(model=str(copy_of_shipped(tmp_path / "odd", **changes)))


def test_a_backbone_folder_must_hold_the_right_files(tmp_path):
    settings = {"cache_dir": tmp_path / "cache", "backbone_dir": tmp_path}
    with pytest.raises(GazesegError, match=r"lacks .*save https://"):
        Segmenter(**settings)
    for backbone in SHIPPED.manifest.backbones.values():
        (tmp_path / backbone.repo).mkdir(parents=True)
        (tmp_path / backbone.repo / backbone.file).write_bytes(b"half a download")
    with pytest.raises(GazesegError, match="damaged"):
        Segmenter(**settings)


def test_an_interrupted_first_start_leaves_nothing_broken(tmp_path, segmenter):
    for backbone in SHIPPED.manifest.backbones.values():
        (tmp_path / backbone.repo).mkdir(parents=True)
        (tmp_path / backbone.repo / backbone.file).symlink_to(backbone.fetch(load_settings().backbone_dir).resolve())
    settings = {"cache_dir": tmp_path / "cache", "backbone_dir": tmp_path}
    command, offline = [sys.executable, "-m", "gazeseg", "prepare"], environment(**settings) | {"HF_HUB_OFFLINE": "1"}
    with Process(command, offline):
        wait_until(lambda: list(tmp_path.glob("cache/prepared/unfinished-*/*")))
    assert not list(tmp_path.glob("cache/prepared/*.onnx"))

    at_once = [subprocess.Popen(command, env=offline, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    logs = [process.communicate()[1] for process in at_once]
    assert [process.returncode for process in at_once] == [0, 0]
    assert sum("first use" in log for log in logs) == 1
    with Segmenter(**settings) as fresh:
        assert fresh.segment(PHOTO, [FACE]).mask == segmenter.segment(PHOTO, [FACE]).mask
