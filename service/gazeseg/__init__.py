"""Object masks from an image and the fixations or clicks on it."""

import os

# Both libraries read these on import, and report usage to their makers otherwise.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

from gazeseg.errors import GazesegError
from gazeseg.masks.mask import Mask
from gazeseg.segmentation import ImageInfo, Segmentation, SegmentedObject
from gazeseg.segmenter import Segmenter

__all__ = ["GazesegError", "ImageInfo", "Mask", "Segmentation", "SegmentedObject", "Segmenter"]
