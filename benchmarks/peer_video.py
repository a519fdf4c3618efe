"""Prints the seconds that stock SAM 2.1 tiny's video predictor takes for a frame of a DAVIS clip, in PyTorch.

Its first frames have fewer memories, so only those with all seven count. Decoding is left out.
"""

import sys
import time
from itertools import islice
from pathlib import Path

import av
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from transformers import Sam2VideoInferenceSession

from gazeseg.models.runtime import usable_cores
from gazeseg_export.networks.pixels import normalise
from gazeseg_export.networks.tracker import load_video_sam

_FILLING, _TIMED = 7, 2


def main() -> None:
    torch.set_num_threads(usable_cores())
    path, model = Path(sys.argv[1]), load_video_sam(None)
    with av.open(path) as container:
        frames = [each.to_ndarray(format="rgb24") for each in islice(container.decode(video=0), _FILLING + _TIMED)]
    pixels = F.interpolate(normalise(torch.from_numpy(np.array(frames))), 1024, mode="bilinear")
    session = Sam2VideoInferenceSession(pixels, *frames[0].shape[:2], dtype=torch.float32)
    mask = torch.from_numpy(np.asarray(Image.open(path.with_suffix("") / "00000.png")) > 0)
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, F.interpolate(mask[None, None].float(), 1024))
    session.obj_with_new_inputs = [1]
    for frame in range(len(frames)):
        if frame == _FILLING:
            started = time.perf_counter()
        model(session, frame)
    print((time.perf_counter() - started) / _TIMED)


main()
