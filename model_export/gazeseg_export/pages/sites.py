"""`gazeseg-export pages --sites`: writes a data set of real web sites, labelled with their DOM's boxes."""

import io
import re
import zlib
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from playwright.sync_api import Page, Route
from tqdm import tqdm

from gazeseg_export.datasets.scene import DataError, Split
from gazeseg_export.pages.render import PHONES, Box, rendering, save, visible

DEFAULT_COUNT = 520
_WHOLE_PAGES: dict[Split, int] = {"val": 3, "test": 6}  # at most, of each site
_WHOLE_WIDTH, _WHOLE_SCREEN = 1366, 768
_LONG = (3000, 6600)
_SCREENS_PER_LOAD = 4
_ONE_PAGE_SHARE = 0.4
_LEAST_ELEMENTS, _MOST_ELEMENTS = 4, 255
_LABELS, _SETTLE = (files(__package__).joinpath(name).read_text("utf-8") for name in ("labels.js", "settle.js"))
_SEEDED_RANDOM = "{ let state = 1; Math.random = () => (state = (state * 48271) % 2147483647) / 2147483647; }"
_HEIGHT = "document.documentElement.scrollHeight"
_SCROLL = "top => { scrollTo(0, top); return new Promise(resolve => setTimeout(resolve, 80)); }"
# Returns a function that restores the lengths which followed the window's height, such as a hero's 100vh.
_KEEP_LENGTHS = """() => {
    const names = ["height", "min-height", "padding-top", "padding-bottom", "margin-top", "margin-bottom"];
    const length = (element, name) => String(element.computedStyleMap().get(name));
    const before = [...document.querySelectorAll("*")]
        .filter(element => getComputedStyle(element).position !== "fixed")
        .flatMap(element => names.map(name => [element, name, length(element, name)]));
    const root = document.documentElement;
    if (length(root, "height") === "100%") root.style.height = `${innerHeight}px`;
    return () => before
        .filter(([element, name, old]) => length(element, name) !== old)
        .filter(([element, name]) => !element.style.getPropertyValue(name).endsWith("px"))  // a script's own choice
        .forEach(([element, name, old]) => element.style.setProperty(name, old, "important"));
}"""


def render_sites(sites: Path, data: Sequence[Path], out: Path, count: int) -> None:
    """About `count` screens of the sites in `sites`/train, and whole pages of those in val and test."""
    found = {split: _sites_in(sites / split) for split in ("train", *_WHOLE_PAGES)}
    shares = {name: 1 if len(pages) > 1 else _ONE_PAGE_SHARE for name, pages in found["train"].items()}
    with rendering(data, out) as (page, photos):
        page.add_init_script(_SEEDED_RANDOM)
        for split, pictures in photos.items():
            page.unroute_all()
            page.route(re.compile("^https?:"), partial(_answer, pictures))
            for name, pages in tqdm(found[split].items(), split, unit="site"):
                random = np.random.default_rng(zlib.crc32(name.encode()))
                shuffled = _home_first([pages[index] for index in random.permutation(len(pages))])
                stem = out / f"{split}-pages" / name
                if split == "train":
                    _screens(page, shuffled, max(round(count * shares[name] / sum(shares.values())), 1), random, stem)
                else:
                    _whole_pages(page, shuffled, _WHOLE_PAGES[split], random, stem)


def _sites_in(folder: Path) -> dict[str, list[Path]]:
    sites = {site.name: pages for site in sorted(folder.glob("*/")) if (pages := sorted(site.rglob("*.html")))}
    if not sites:
        raise DataError(f"{folder} has no folder with HTML files: scripts/fetch_sites.py fetches some")
    return sites


def _home_first(pages: Sequence[Path]) -> list[Path]:
    """A template's home pages are its fullest, so they are never left out."""
    depth = min(len(file.parts) for file in pages)
    return sorted(pages, key=lambda file: not (file.stem.startswith("index") and len(file.parts) == depth))


def _answer(photos: Sequence[Path], route: Route) -> None:
    """Stands in for the web: a photograph for a picture, in the size that its address names, and nothing else."""
    address = route.request.url
    if route.request.resource_type != "image" or re.search(r"\.svg|badge|icon|logo", address):
        route.abort()
        return
    named = re.search(r"\b([1-9]\d{1,3})x([1-9]\d{1,3})\b", address)
    size = (int(named[1]), int(named[2])) if named else (640, 480)
    file = io.BytesIO()
    with Image.open(photos[zlib.crc32(address.encode()) % len(photos)]) as photo:
        ImageOps.fit(photo.convert("RGB"), size).save(file, "JPEG", quality=88)
    route.fulfill(body=file.getvalue(), content_type="image/jpeg")


def _open(page: Page, file: Path, width: int, height: int) -> bool:
    """Whether the page is styled."""
    page.goto("about:blank")  # or the last page would be laid out again, in the new size
    page.set_viewport_size({"width": width, "height": height})
    page.goto(file.resolve().as_uri())
    return page.evaluate(_SETTLE)


def _window(random: np.random.Generator) -> tuple[int, int]:
    if random.random() < 0.1:
        return PHONES[random.integers(len(PHONES))]
    width = int(random.integers(1024, 1921))
    return width, round(width * random.choice([3 / 4, 9 / 16]))


def _screens(page: Page, pages: Sequence[Path], count: int, random: np.random.Generator, stem: Path) -> None:
    seen: set[str] = set()
    # A site with too few different screens ends when the tries do.
    for attempt in range(count + 2):
        width, height = _window(random)
        if not _open(page, pages[attempt % len(pages)], width, height):
            continue
        for top in _offsets(page.evaluate(_HEIGHT), height, random):
            page.evaluate(_SCROLL, top)
            boxes = visible(page.evaluate(_LABELS), width, height)
            is_useful = _LEAST_ELEMENTS <= len(boxes) <= _MOST_ELEMENTS and str(boxes) not in seen
            if is_useful and _save_if_still(page, boxes, width, height, Path(f"{stem}-{len(seen):03}")):
                seen.add(str(boxes))
            if len(seen) == count:
                return


def _offsets(page_height: int, height: int, random: np.random.Generator) -> list[int]:
    """Places at least half a screen apart, often with the top of the page, which every visitor sees."""
    room = page_height - height
    offsets: list[int] = [0] if random.random() < 0.6 else []
    for top in random.integers(max(room, 0) + 1, size=3 * _SCREENS_PER_LOAD).tolist():
        if all(abs(top - other) >= height / 2 for other in offsets):
            offsets.append(top)
    return offsets[:_SCREENS_PER_LOAD]


def _whole_pages(page: Page, pages: Sequence[Path], count: int, random: np.random.Generator, stem: Path) -> None:
    number = 0
    for file in pages:
        if not _open(page, file, _WHOLE_WIDTH, _WHOLE_SCREEN):
            continue
        # Many pages are short anyway, so only one in three is cut to two screens.
        most = 2 * _WHOLE_SCREEN if number % 3 == 2 else int(random.integers(*_LONG))
        height = _lengthen(page, most)
        boxes = visible(page.evaluate(_LABELS), _WHOLE_WIDTH, height)
        is_useful = len(boxes) >= 3 * _LEAST_ELEMENTS
        if is_useful and _save_if_still(page, boxes, _WHOLE_WIDTH, height, Path(f"{stem}-{number:03}")):
            number += 1
        if number == count:
            return


def _lengthen(page: Page, most: int) -> int:
    """Makes the window as tall as the page, so that fixed bars are in one place in the screenshot and the labels."""
    height = min(page.evaluate(_HEIGHT), most)
    restore = page.evaluate_handle(_KEEP_LENGTHS)
    page.set_viewport_size({"width": _WHOLE_WIDTH, "height": height})
    restore.evaluate("restore => restore()")
    page.wait_for_timeout(1000)  # charts redraw when the window changes
    return height


def _save_if_still(page: Page, boxes: list[Box], width: int, height: int, stem: Path) -> bool:
    """Keeps nothing of a page that a script changed while the screenshot was taken."""
    save(page, boxes, width, _cut(boxes, height), stem)
    if visible(page.evaluate(_LABELS), width, height) == boxes:
        return True
    for suffix in (".jpg", ".png", ".json"):
        Path(f"{stem}{suffix}").unlink()
    return False


def _cut(boxes: Sequence[Box], height: int) -> int:
    """Where the first element begins for which a label image has no number left."""
    return sorted(box[2] for box in boxes)[_MOST_ELEMENTS] if len(boxes) > _MOST_ELEMENTS else height
