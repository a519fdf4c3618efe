import io
import json
import socket
import time

import numpy as np
import pytest
from PIL import Image

import clips
from gazeseg import answers
from helpers import FACE, PHOTO, PHOTO_BYTES, SCANPATH, another_photo, error_of, photo, pixels, points, saved
from processes import Server, wait_until

LOOK = {"fixations": points(FACE)}


def test_every_way_in_gives_the_librarys_answer(pair, segmenter):
    first, second = pair
    request = {"fixations": points(*SCANPATH), "clicks": points((400, 440))}
    expected = segmenter.segment(PHOTO, **request).to_dict()
    image = first.http.post("/v1/images", files={"image": PHOTO_BYTES}).json()
    assert (
        image
        == first.http.post("/v1/images", content=PHOTO_BYTES).json()
        == {"id": expected["image_id"], "width": 512, "height": 512}
    )
    assert second.segment(image["id"], **request) == expected
    assert (
        second.http.post("/v1/segment", files={"image": PHOTO_BYTES}, data={"request": json.dumps(request)}).json()
        == expected
    )
    assert (
        second.http.post("/v1/segment", files={"image": PHOTO_BYTES, "request": json.dumps(request)}).json() == expected
    )
    bare = second.http.post(f"/v1/images/{image['id']}/segment", json=request, headers={"Accept": "image/png"})
    assert np.array_equal(Image.open(io.BytesIO(bare.content)), pixels(expected["mask"]) * 255)


@pytest.mark.parametrize(("mask_format", "field"), [("rle", "counts"), ("png", "png"), ("polygons", "polygons")])
def test_answers_have_the_documented_shape(server, image_id, mask_format, field):
    answer = server.segment(image_id, **LOOK, mask_format=mask_format, density=True)
    answers.Segmentation.model_validate(answer)
    assert answer["mask"][field] and answer["mask"] == answer["objects"][0]["mask"] and answer["density"]["png"]


def test_looking_at_nothing_is_no_error(server, image_id):
    body = '{"fixations": [{"x": NaN, "y": 1}, {"x": null, "y": null}, {"x": 1e999, "y": 0}, {"x": 512, "y": 0}]}'
    answer = server.http.post(f"/v1/images/{image_id}/segment", content=body).json()
    assert (answer["objects"], answer["ignored"]) == ([], {"off_image": 1, "invalid": 3})
    assert not pixels(answer["mask"]).any()
    assert server.segment(image_id, fixations=[])["objects"] == []


def test_an_image_is_encoded_once_and_can_be_fetched_and_forgotten(pair):
    first, second = pair
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = photo().crop((0, 0, 512, 300))
    data = saved(upright.transpose(Image.Transpose.ROTATE_90), exif=exif)
    before = first.metric("gazeseg_encodes_total")
    image_id = first.upload(data)
    assert (first.upload(data), first.segment(image_id, **LOOK)["height"]) == (image_id, 300)
    assert first.metric("gazeseg_encodes_total") == before + 1
    shown = Image.open(io.BytesIO(second.http.get(f"/v1/images/{image_id}").content))
    assert np.array_equal(shown, upright) and not shown.getexif()
    assert second.http.delete(f"/v1/images/{image_id}").status_code == 204
    gone = error_of(first.http.post(f"/v1/images/{image_id}/segment", json=LOOK), 404)
    assert gone["code"] == "image_not_found" and "upload it again" in gone["message"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({}, 422, "needs fixations or clicks"),
        ([], 422, "JSON object"),
        ("{", 422, "not valid JSON"),
        ("[" * 100_000, 422, "not valid JSON"),
        (LOOK | {"fixation": []}, 422, "fixation: unknown field"),
        ({"fixations": [{"x": 1}]}, 422, "fixations[0].y"),
        ({"fixations": [{"x": "left", "y": 1}]}, 422, "fixations[0].x"),
        ({"fixations": points(FACE, duration_ms=-1)}, 422, "fixations[0].duration_ms"),
        ({"clicks": points(FACE, positive=False)}, 422, "positive"),
        (LOOK | {"viewing": {"distance_in": 0}}, 422, "viewing.distance_in"),
        (LOOK | {"viewing": {"accuracy_deg": float("nan")}}, 422, "viewing.accuracy_deg"),
        (LOOK | {"viewing": {"distance_in": 26, "distance_cm": 60}}, 422, "not both"),
        (LOOK | {"frame": {"units": "inches"}}, 422, "frame.units"),
        (LOOK | {"frame": {"image_rect": [0, 0, 0, 5]}}, 422, "frame.image_rect[2]"),
        (LOOK | {"frame": {"screen": [100, 100], "image_rect": [200, 0, 50, 50]}}, 422, "off the screen"),
        (LOOK | {"frame": {"units": "normalized", "image_rect": [0, 0, 50, 50]}}, 422, "needs screen"),
        (LOOK | {"frame": {"screen": [1920, 1080]}}, 422, "frame.image_rect"),
        (LOOK | {"mask_format": "svg"}, 422, "mask_format"),
        (LOOK | {"model": "../gaze"}, 404, "choose from gaze"),
        ({"fixations": points(FACE) * 10_001}, 413, "fixations: 10,001"),
        (" " * 4_000_001, 413, "MB of JSON"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_requests_name_the_cause(server, image_id, body, status, cause):
    text = body if isinstance(body, str) else json.dumps(body)
    assert cause in error_of(server.http.post(f"/v1/images/{image_id}/segment", content=text), status)["message"]


@pytest.mark.parametrize(
    ("route", "sent", "cause"),
    [
        ("/v1/images", {"content": PHOTO_BYTES[:20_000]}, "truncated"),
        ("/v1/images", {"content": b"t,x,y"}, "not a JPEG"),
        ("/v1/images", {}, "empty"),
        ("/v1/images", {"files": {"file": PHOTO_BYTES}}, "file: unknown field"),
        ("/v1/images", {"files": {"image": (None, "photo.jpg")}}, "image=@FILE"),
        ("/v1/images", {"content": b"x", "headers": {"Content-Type": "multipart/form-data; boundary=b"}}, "multipart"),
        ("/v1/images?modle=gaze", {"content": PHOTO_BYTES}, "modle: unknown"),
        ("/v1/segment", {"files": {"image": PHOTO_BYTES}}, "request: Field required"),
        ("/v1/segment", {"json": LOOK}, "multipart"),
        ("/v1/sigma", {"json": {"width": 0, "height": 5}}, "width"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_uploads_name_the_cause(server, route, sent, cause):
    assert cause in error_of(server.http.post(route, **sent), 422)["message"]


def test_an_oversized_upload_is_refused_before_its_body_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=10) as connection:
        connection.sendall(b"POST /v1/images HTTP/1.1\r\nHost: localhost\r\nContent-Length: 200000000\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_limits_and_expiry_follow_the_settings():
    with Server(max_upload_mb=0.2, max_megapixels=0.3, memory_mb=8) as small:
        for _ in range(120):  # refusals give back the room that they took
            assert "0.2 MB" in error_of(small.http.post("/v1/images", content=iter([b"x" * 300_000])), 413)["message"]
        assert (
            "megapixels"
            in error_of(small.http.post("/v1/images", content=saved(Image.new("L", (600, 600)))), 413)["message"]
        )
        evicted, kept = small.upload(another_photo(1)), small.upload(another_photo(2))
        assert [small.http.get(f"/v1/images/{id_}").status_code for id_ in (evicted, kept)] == [404, 200]
    with Server(image_ttl_s=0.5) as forgetful:
        image_id = forgetful.http.post("/v1/images?encode=false", content=PHOTO_BYTES).json()["id"]
        time.sleep(0.6)
        assert forgetful.http.get(f"/v1/images/{image_id}").status_code == 404


def test_status_routes(pair):
    server, _ = pair
    models = server.http.get("/v1/models").json()
    assert (models["default"], models["provider"], models["models"][0]["loaded"]) == (
        "gaze",
        "CPUExecutionProvider",
        True,
    )
    assert [server.http.get(f"/health/{probe}").status_code for probe in ("live", "ready")] == [200, 200]
    assert server.http.post("/v1/sigma", json={"width": 800, "height": 600}).json()["sigma_px"] == 22
    assert error_of(server.http.get("/v2"), 404)["code"] == "not_found"


def result_of_job(server, path, video, example):
    files = {"video": video.read_bytes()}
    files |= {"recording": b"start_ms,duration_ms,x,y\n0,40,225,125"} if "analyze" in path else {}
    job = server.http.post(path, files=files, data={"request": json.dumps(example)}).json()
    wait_until(lambda: server.http.get(f"/v1/jobs/{job['id']}").json()["state"] in ("done", "failed"), 120)
    return server.http.get(f"/v1/jobs/{job['id']}/result")


def test_the_openapi_examples_work(server, image_id, tmp_path):
    video = clips.write(tmp_path / "clip.mp4", [np.asarray(photo())] * 8)
    session_id = server.http.post("/v1/sessions", json={"image_id": image_id}).json()["id"]
    tried = 0
    for path, methods in server.http.get("/openapi.json").json()["paths"].items():
        content = methods.get("post", {}).get("requestBody", {}).get("content", {})
        url = path.format(image_id=image_id, session_id=session_id, job_id="")
        bodies = [example["value"] for example in content.get("application/json", {}).get("examples", {}).values()]
        answers = [
            server.http.post(url, json=body | ({"image_id": image_id} if "image_id" in body else {})) for body in bodies
        ]
        part = content.get("multipart/form-data", {}).get("schema", {}).get("properties", {}).get("request")
        if part and path.startswith("/v1/jobs"):
            answers.append(result_of_job(server, path, video, part["example"]))
        elif part:
            file = {"recording": b"x,y,duration\n225,125,200"} if "analyze" in path else {"image": PHOTO_BYTES}
            answers.append(server.http.post(url, files=file, data={"request": json.dumps(part["example"])}))
        for answer in answers:
            assert answer.status_code == 200 and answer.json().get("objects", True), path
        tried += len(answers)
    assert tried >= 11


def test_logs_have_request_ids_but_no_gaze_or_image_ids(server, image_id):
    body = {"fixations": [{"x": 123.4567, "y": 1}, {"x": 123.4567}]}
    answer = server.http.post(f"/v1/images/{image_id}/segment", json=body, headers={"X-Request-ID": "trace-7"})
    wait_until(lambda: "trace-7" in server.log)
    (line,) = [json.loads(line) for line in server.log.splitlines() if "trace-7" in line]
    assert (answer.headers["x-request-id"], line["status"], line["error"]) == ("trace-7", 422, "invalid_request")
    assert "123.4567" not in server.log + answer.text and image_id not in server.log
