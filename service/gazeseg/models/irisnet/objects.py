"""From the worker's regions to labelled objects, and to the whole class map."""

import numpy as np
from numpy.typing import NDArray

from gazeseg.gaze.frames import Size
from gazeseg.masks.mask import Mask, label_map
from gazeseg.models.bundle import Manifest
from gazeseg.models.candidates import Candidate, Decode, Prompt
from gazeseg.models.inputs import unpack_logits
from gazeseg.models.regions import values_under


def find_objects(decode: Decode, prompt: Prompt, manifest: Manifest) -> list[Candidate]:
    fixations, clicks = ((points / prompt.image).astype(np.float32) for points in (prompt.fixations, prompt.clicks))
    found = decode("regions", {"points": np.concatenate([fixations, clicks])})
    return [
        Candidate(
            unpack_logits(mask),
            float(score),
            np.flatnonzero(values_under(mask, fixations) > 0).tolist(),
            bool((values_under(mask, clicks) > 0).any()),
            manifest.classes[label],
        )
        for mask, label, score in zip(found["masks"], found["labels"], found["scores"], strict=True)
    ]


def class_map(decode: Decode, image: Size) -> NDArray[np.uint8]:
    """(height, width) indices into the model's classes."""
    found = decode("classes", {})
    masks = (Mask.from_logits(unpack_logits(mask), *image) for mask in found["masks"])
    return label_map(dict(zip(found["labels"].tolist(), masks, strict=True)), *image)
