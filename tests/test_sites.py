"""`gazeseg-export pages --sites`, on a small site in a real browser."""

import sys

import numpy as np
import pytest
from PIL import Image

from gazeseg_export import cli
from gazeseg_export.datasets import scenes_in
from helpers import needs

PAGE = """<!doctype html>
<style>
  body { margin: 0; height: 3000px; font: 16px sans-serif }
  body > * { position: absolute; left: 20px; margin: 0; box-sizing: border-box; width: 300px; height: 60px }
</style>
<div style="left: 900px; top: 20px; height: 100vh; background: url(https://photo.invalid/hero) 0 0 / cover"></div>
<nav style="position: fixed; z-index: 1; top: 0; background: silver"><a href="a">Home</a> | <a href="b">Shop</a></nav>
<img src="missing.png" style="top: 30px; height: 100px">
<h1 style="top: 150px; width: 800px">Title</h1>
<p style="top: 250px">Text with <a href="c">a link</a> and <code>code</code>.</p>
<button style="top: 350px">Buy</button>
<input style="top: 450px">
<pre style="top: 550px; background: silver">print(1)</pre>
<div style="top: 650px; border: 1px solid"><div>Orders</div><div>150</div></div>
<table style="top: 750px"><tr><td>a<tr><td>b</table>
<svg style="top: 850px; width: 24px; height: 24px"><circle cx="12" cy="12" r="12"/></svg>
<div style="top: 950px; overflow: hidden"><svg width="600" height="200"><text y="20">2020</text></svg></div>
<p style="top: 1050px; opacity: 0">Hidden</p>
"""


def elements(scene):
    """Each element's kind and box, from the top of the page down."""
    objects, found = scene.read()[1], []
    for label, kind in enumerate(objects.kinds, 1):
        rows, columns = np.nonzero(objects.labels == label)
        found.append((kind, (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)))
    return sorted(found, key=lambda element: (element[1][1], element[1][0]))


def test_a_sites_elements_are_labelled_by_their_visible_boxes(monkeypatch, tmp_path):
    needs("chromium")
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
        for name in "ao":
            Image.new("RGB", (64, 48), "red").save(tmp_path / folder / f"{name}.png")
    command = ["pages", "--sites", tmp_path, "--data", tmp_path, "--out", tmp_path / "out", "--count", 1]
    monkeypatch.setattr(sys, "argv", ["gazeseg-export", *map(str, command)])
    with pytest.raises(SystemExit, match="no folder with HTML files"):
        cli.main()

    for split in ("train", "val", "test"):
        (tmp_path / split / "tiny").mkdir(parents=True)
        (tmp_path / split / "tiny" / "index.html").write_text(PAGE)
    cli.main()
    assert [scene.image.name for scene in scenes_in(tmp_path / "out", "train")] == ["tiny-000.jpg"]
    (scene,) = scenes_in(tmp_path / "out", "test")
    home, shop, hero, picture, heading, paragraph, *blocks = elements(scene)
    assert hero == ("picture", (900, 20, 1200, 788))  # one screen high, though the window grew to the page's height
    assert picture == ("picture", (20, 60, 320, 130))  # its top is under the bar
    assert [kind for kind, _ in (home, shop, heading, paragraph)] == ["link", "link", "heading", "paragraph"]
    assert heading[1][2] < 150  # as wide as its word, not its block
    assert blocks == [
        ("button", (20, 350, 320, 410)),
        ("field", (20, 450, 320, 510)),
        ("code", (20, 550, 320, 610)),
        ("card", (20, 650, 320, 710)),
        ("table", (20, 750, 320, 810)),
        ("icon", (20, 850, 44, 874)),
        ("chart", (20, 950, 320, 1010)),
    ]
    with Image.open(scene.image) as image:
        assert image.size == (1366, 3000)
        assert np.allclose([image.getpixel((100, 100)), image.getpixel((1000, 700))], (255, 0, 0), atol=8)
