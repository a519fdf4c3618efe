"""The shipped cfps and irisnet, as users reach them."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

from gazeseg import answers
from gazeseg.models.bundle import BUILT_IN
from gazeseg.models.cfps.objects import otsu_threshold
from helpers import FACE, HELMET, PHOTO, error_of, iou, pixels, points, public_data, saved
from test_cli import gazeseg
from test_sessions import Live, story


@pytest.mark.parametrize("model", ["cfps", "irisnet"])
def test_they_are_small_and_refuse_negative_clicks(server, image_id, model):
    assert (BUILT_IN / model / "weights.safetensors").stat().st_size < 15e6
    request = {"clicks": points(FACE) + points(HELMET, positive=False), "model": model}
    assert "negative" in error_of(server.http.post(f"/v1/images/{image_id}/segment", json=request), 422)["message"]


def test_cfps_follows_the_fixations(pair, segmenter):
    image_id = pair[0].upload(PHOTO.read_bytes())
    face, helmet = (pair[1].segment(image_id, fixations=points(place), model="cfps") for place in (FACE, HELMET))
    answers.Segmentation.model_validate(face)
    assert (
        pixels(face["mask"])[FACE[::-1]]
        and pixels(helmet["mask"])[HELMET[::-1]]
        and not pixels(face["mask"])[HELMET[::-1]]
    )
    assert face["objects"][0]["fixations"] == [0] and 0.5 < face["objects"][0]["score"] <= 1
    assert iou(segmenter.segment(PHOTO, clicks=[FACE], model="cfps").mask, pixels(face["mask"])) == 1
    assert pair[0].segment(image_id, fixations=[], model="cfps")["objects"] == []
    assert story(Live(pair[0], model="cfps").look(FACE)) == [("object", 1), ("enter", 1), ("fixation", 1)]


def test_otsu_splits_between_two_heaps():
    values = np.random.default_rng(0).normal([0.1, 0.1, 0.6], 0.03, (500, 3)).astype(np.float32)
    assert (values > otsu_threshold(values)).mean(0).tolist() == pytest.approx([0, 0, 1], abs=0.01)


def test_irisnets_regions_are_those_of_its_class_map(pair, tmp_path):
    image_id = pair[0].upload(PHOTO.read_bytes())
    answer = pair[1].segment(image_id, model="irisnet", class_map=True)
    answers.Segmentation.model_validate(answer)
    classes, class_map = (
        answer["class_map"]["classes"],
        np.asarray(Image.open(io.BytesIO(base64.b64decode(answer["class_map"]["png"])))),
    )
    assert (classes, class_map.shape, answer["objects"]) == (["background", "car", "pedestrian"], (512, 512), [])

    everywhere = (np.indices((64, 64)).reshape(2, -1).T * 8 + 4).tolist()
    objects = pair[0].segment(image_id, model="irisnet", fixations=everywhere)["objects"]
    assert objects and all(
        (class_map[pixels(found["mask"])] == classes.index(found["label"])).mean() > 0.98 for found in objects
    )
    assert gazeseg("segment", PHOTO, "--model", "irisnet", "--class-map", "--out", tmp_path).returncode == 0
    assert np.array_equal(Image.open(tmp_path / "classes.png"), class_map)
    assert json.loads((tmp_path / "result.json").read_text())["model"] == "irisnet"
    assert (
        "irisnet"
        in error_of(pair[0].http.post(f"/v1/images/{image_id}/segment", json={"class_map": True}), 422)["message"]
    )


@pytest.mark.parametrize("size", [(1, 1), (900, 7)])
def test_odd_sizes(segmenter, size):
    for model in ("cfps", "irisnet"):
        assert (
            segmenter.segment(saved(Image.new("RGB", size)), [(0.5, 0.5)], model=model).mask.to_array().shape
            == size[::-1]
        )


def test_irisnet_names_a_car_in_a_street(server):
    root = public_data("camvid")
    cars = {path: np.asarray(Image.open(path)) == 8 for path in sorted((root / "valannot").iterdir())[::10]}
    path = max(cars, key=lambda path: cars[path].sum())
    y, x = np.median(np.argwhere(cars[path]), 0).tolist()
    live = Live(server, next((root / "val").glob(f"{path.stem}.*")).read_bytes(), model="irisnet")
    assert live.look((x, y))[0]["label"] == "car"
