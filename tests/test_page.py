"""The page and the JavaScript client, in a real browser."""

import base64
import json
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import exports
from gazeseg.masks.formats import encode_mask
from gazeseg.masks.mask import Mask
from helpers import BACKDROP, FACE, HELMET, PHOTO, PHOTO_BYTES, SUIT, gaze, iou, pixels, points
from processes import Server, wait_until
from relay import unreliable_link

expect.set_options(timeout=30_000)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("http://127.0.0.1", "blob:", "data:")) or faults.append(request.url)
            ),
        )
        yield page
        assert not faults


def open_photo(page, url):
    page.goto(url)
    page.set_input_files("#file", PHOTO)
    expect(page.locator("#status")).to_have_text("Live")


def on_screen(page, place):
    box = page.locator("#picture").bounding_box()
    return box["x"] + place[0] * box["width"] / 512, box["y"] + place[1] * box["height"] / 512


def drawn(page):
    """Where the mask canvas has paint, at the photograph's size."""
    rows = page.evaluate("""() => {
        const canvas = new OffscreenCanvas(512, 512).getContext("2d");
        canvas.drawImage(document.getElementById("masks"), 0, 0, 512, 512);
        const { data } = canvas.getImageData(0, 0, 512, 512);
        return data.filter((_, at) => at % 4 === 3).map((alpha) => alpha > 30).join("");
    }""")
    return np.frombuffer(rows.encode(), np.uint8).reshape(512, 512) == ord("1")


def session_of(page, server):
    return server.http.get("/v1/sessions/" + page.input_value("#link").rpartition("=")[2]).json()


def assert_draws_its_session(page, server):
    wait_until(lambda: iou(drawn(page), pixels(session_of(page, server)["mask"])) > 0.98)


def download(page, button):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    return started.value.path()


def test_click_exclude_undo_and_download(page, server):
    open_photo(page, server.url)
    page.get_by_text("Click", exact=True).click()
    for place in (FACE, SUIT):
        page.mouse.click(*on_screen(page, place))
    wait_until(lambda: session_of(page, server)["last_event"] == 2)
    assert_draws_its_session(page, server)
    before = session_of(page, server)["mask"]

    page.mouse.click(*on_screen(page, (225, 60)), button="right")
    wait_until(lambda: session_of(page, server)["mask"] != before)
    page.get_by_role("button", name="Undo").click()
    wait_until(lambda: session_of(page, server)["mask"] == before)

    page.get_by_role("button", name="New object").click()
    page.mouse.click(*on_screen(page, HELMET))
    expect(page.locator("#objects li")).to_have_count(2)
    assert_draws_its_session(page, server)
    result = session_of(page, server)
    assert np.array_equal(np.asarray(Image.open(download(page, "Mask PNG")).convert("L")) > 0, pixels(result["mask"]))
    coco = json.loads(download(page, "COCO JSON").read_text())
    assert [entry["segmentation"] for entry in coco["annotations"]] == [found["mask"] for found in result["objects"]]
    assert coco["images"][0]["file_name"] == PHOTO.name and Image.open(download(page, "Overlay PNG")).size == (
        1400,
        1400,
    )


def test_the_mouse_stands_in_for_gaze(page, server):
    open_photo(page, server.url)
    page.mouse.move(*on_screen(page, FACE))
    expect(page.locator("#selection")).to_contain_text("object 1")
    page.mouse.move(*on_screen(page, HELMET))
    expect(page.locator("#objects li")).to_have_count(2)
    expect(page.locator("#objects output").first).not_to_have_text("0.0 s")
    assert_draws_its_session(page, server)

    page.get_by_label("Objects").uncheck()
    page.get_by_label("Density map").check()
    wait_until(lambda: (paint := drawn(page))[FACE[1], FACE[0]] and not paint[SUIT[1], SUIT[0]])
    page.get_by_label("Distance").fill("132")
    page.keyboard.press("Tab")
    expect(page.locator("#sigma")).to_have_text("1° = 30 px")


def test_watching_a_trackers_session_through_a_broken_connection(page, server, image_id):
    session = server.http.post("/v1/sessions", json={"image_id": image_id}).json()["id"]
    server.http.post(f"/v1/sessions/{session}/gaze", json={"samples": gaze((FACE, 500), (BACKDROP, 300))})
    with unreliable_link(server) as (url, cut):
        page.goto(f"{url}/#session={session}")
        expect(page.locator("#status")).to_have_text("Live")
        cut()
        server.http.post(
            f"/v1/sessions/{session}/gaze", json={"samples": gaze((HELMET, 500), start_ms=800), "flush": True}
        )
        expect(page.locator("#objects output")).to_have_text(["0.5 s", "0.5 s"])
        assert_draws_its_session(page, server)
        server.http.delete(f"/v1/sessions/{session}")
        expect(page.locator("#status")).to_have_text("Session ended")


def test_with_a_key_by_keyboard_at_phone_width(page):
    with Server(api_key="open/sesame") as keyed:
        page.set_viewport_size({"width": 360, "height": 740})
        page.goto(keyed.url)
        page.get_by_label("API key").fill("open/sesame")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Try the example").press("Enter")
        expect(page.locator("#status")).to_have_text("Live")
        page.get_by_label("Mouse as gaze").press("ArrowRight")
        for key in ["ArrowUp"] * 10 + ["ArrowLeft"] * 2 + ["Enter"]:
            page.locator("#frame").press(key)
        wait_until(lambda: drawn(page)[FACE[1], FACE[0]])
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
        page.keyboard.press("z")
        expect(page.locator("#objects li")).to_have_count(0)


def test_a_bad_file_is_explained_as_text(page, server):
    page.goto(server.url)
    page.set_input_files("#file", {"name": "<img src=x>.jpg", "mimeType": "image/jpeg", "buffer": PHOTO_BYTES[:9000]})
    expect(page.get_by_role("alert")).to_contain_text("truncated")


def test_the_api_docs_need_no_other_site(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.get_by_text("/v1/sigma")).to_be_visible()


def test_the_javascript_client_decodes_masks_and_uploads_again(page, server, image_id):
    random = np.random.default_rng(0)
    arrays = [random.random(random.integers(1, 60, 2)) < share for share in (0, 0.01, 0.3, 0.5, 0.99, 1) * 4]
    page.goto(server.url)
    decoded = page.evaluate(
        """async (masks) => {
            const { decodeMask } = await import("/static/gazeseg.js");
            return masks.map((mask) => [...decodeMask(mask)]);
        }""",
        [encode_mask(Mask.from_array(array), "rle").model_dump() for array in arrays],
    )
    assert decoded == [array.ravel().astype(int).tolist() for array in arrays]
    answer = page.evaluate(
        """async (fixations) => {
            const client = new (await import("/static/gazeseg.js")).Client(location.origin);
            const image = await client.upload(new Blob([await (await fetch("/static/astronaut.jpg")).blob(), "js"]));
            await client.fetch("DELETE", `/v1/images/${image.id}`);
            return client.segment(image, { fixations });
        }""",
        points(FACE),
    )
    assert answer["mask"] == server.segment(image_id, fixations=points(FACE))["mask"]


@pytest.mark.parametrize(
    ("style", "rect"),
    [
        ("", [110, 60, 400, 200]),
        ("object-fit: contain", [210, 60, 200, 200]),
        ("object-fit: cover; object-position: left top", [110, 60, 400, 400]),
        ("object-fit: contain; object-position: right 10px top 0", [300, 60, 200, 200]),
        ("transform: scale(0.5); transform-origin: 0 0", [105, 55, 200, 100]),
    ],
)
def test_the_javascript_client_finds_the_picture_within_an_img(page, server, style, rect):
    page.goto(server.url)
    found = page.evaluate(
        """async (style) => {
            const image = Object.assign(new Image(), { src: "/static/astronaut.jpg" });
            image.style = `all: initial; position: fixed; left: 100px; top: 50px; width: 400px; height: 200px;
                padding: 7px; border: 3px solid; ${style}`;
            document.body.append(image);
            await image.decode();
            return (await import("/static/gazeseg.js")).frameOf(image);
        }""",
        style,
    )
    assert found == {"image_rect": pytest.approx(rect)}


def test_a_dropped_recording_gives_aois_that_can_be_edited_and_downloaded(page, server):
    open_photo(page, server.url)
    ((name, text),) = exports.gazepoint()[0].items()
    dropped = page.evaluate_handle(
        "([name, text]) => { const data = new DataTransfer(); data.items.add(new File([text], name)); return data }",
        [name, text],
    )
    page.dispatch_event("body", "drop", {"dataTransfer": dropped})
    expect(page.locator("#study-problem")).to_contain_text("`screen`")
    page.get_by_label("Screen", exact=True).fill("1920x1080")
    page.get_by_label("Image rect").fill("704,284,512,512")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#study-rows tr")).to_have_count(2)
    page.get_by_label("Edit AOI 2").select_option("drop")
    expect(page.locator("#study-rows tr")).to_have_count(1)
    page.get_by_label("Name of AOI 1").fill("<b>Pilot")
    with page.expect_response("**/analyze"):
        page.keyboard.press("Enter")
    expect(page.locator("#study")).to_have_attribute("aria-busy", "false")
    summary = zipfile.ZipFile(download(page, "Download results")).read("summary.csv").decode()
    assert [line.split(",")[1] for line in summary.splitlines()] == ["aoi", "<b>Pilot"]


def test_gaze_on_a_web_pages_elements_gives_them(page, segmenter):
    """A page that has nothing from the generator of the training pages."""
    page.set_content(f"""
        <body style="font: 18px/1.5 sans-serif; margin: 60px 140px; color: #222">
        <h2>Women who flew the shuttle</h2>
        <img src="data:image/jpeg;base64,{base64.b64encode(PHOTO_BYTES).decode()}" width="380" style="float: right">
        <p style="width: 520px">{"She trained as a test pilot, and later commanded two missions to orbit. " * 6}</p>
        <button style="margin-top: 40px; padding: 14px 36px; font: inherit">Read more</button>""")
    image = segmenter.add_image(page.screenshot())
    for name in ("button", "img", "p"):
        x, y, width, height = map(round, page.locator(name).bounding_box().values())
        box = np.zeros((image.height, image.width), bool)
        box[y : y + height, x : x + width] = True
        # Text differs with the machine's fonts, so no one look decides.
        looks = [(x + width * across, y + height * down) for across in (0.25, 0.45, 0.75) for down in (0.3, 0.5, 0.7)]
        assert np.mean([iou(segmenter.segment(image, [look]).mask, box) for look in looks]) > 0.7, name
        assert iou(segmenter.segment(image, looks).mask, box) > 0.85, name
    assert not segmenter.segment(image, [(300, 700)]).objects
