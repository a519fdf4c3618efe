import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from helpers import PHOTO, pixels
from processes import environment


def gazeseg(*arguments, **settings):
    command = [sys.executable, "-m", "gazeseg", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment(**settings), timeout=300)


def test_segment_writes_the_mask_the_overlay_and_the_json(tmp_path, segmenter):
    arguments = [
        "segment",
        PHOTO,
        "--origin",
        "center",
        "--fixation",
        "-31,131,240",
        "--click",
        "144,-184",
        "--out",
        tmp_path,
    ]
    assert gazeseg(*arguments, "--density").returncode == 0
    result = json.loads((tmp_path / "result.json").read_text())
    assert (
        result
        == segmenter.segment(PHOTO, [{"x": 225, "y": 125, "duration_ms": 240}], [(400, 440)], detail="fine").to_dict()
    )
    mask = pixels(result["mask"])
    assert np.array_equal(Image.open(tmp_path / "mask.png"), mask * 255)
    tinted = (np.asarray(Image.open(tmp_path / "overlay.png")) != np.asarray(Image.open(PHOTO))).any(2)
    assert tinted[mask].mean() > 0.99 and tinted[~mask].mean() < 0.02
    assert Image.open(tmp_path / "density.png").getpixel((225, 125)) > 250
    assert "--overwrite" in gazeseg(*arguments).stderr

    (tmp_path / "request.json").write_text('{"fixations": [[225, 125]], "mask_format": "polygons"}')
    assert (
        gazeseg("segment", PHOTO, "--request", tmp_path / "request.json", "--out", tmp_path, "--overwrite").returncode
        == 0
    )
    assert json.loads((tmp_path / "result.json").read_text())["mask"]["polygons"]


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["missing.jpg", "--fixation", "1,1"], {}, "missing.jpg"),
        ([PHOTO], {}, "--fixation"),
        ([PHOTO, "--click", "1,5,2"], {}, "X,Y"),
        ([PHOTO, "--fixation", "1,1"], {"threads": "many"}, "GAZESEG_THREADS"),
        ([PHOTO, "--fixation", "1,1"], {"device": "cuda"}, "CUDA"),
    ],
)
def test_mistakes_get_a_message_and_no_traceback(tmp_path, arguments, settings, cause):
    done = gazeseg("segment", *arguments, "--out", tmp_path / "out", **settings)
    assert done.returncode and cause in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_taken_port_is_named(server):
    assert "--port" in gazeseg("serve", "--port", server.http.base_url.port).stderr


def test_the_gpus_graphs_and_batch_shapes_agree_with_full_precision_on_the_cpu():
    done = gazeseg("check", "--device", "cpu")
    assert done.returncode == 0, done.stderr
    (row,) = [line.split() for line in done.stdout.splitlines() if "fp16" in line]
    assert float(row[2]) > 0.98
