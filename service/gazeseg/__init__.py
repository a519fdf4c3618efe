"""Object masks from an image and the fixations or clicks on it."""

import os

# Both libraries read these on import, and report usage to their makers otherwise.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

from gazeseg.core.objects import SceneObject
from gazeseg.errors import GazesegError
from gazeseg.images import ImageInfo
from gazeseg.live.local_session import Event, LocalSession
from gazeseg.masks.mask import Mask
from gazeseg.segmentation import Segmentation
from gazeseg.segmenter import Segmenter

__all__ = ["Event", "GazesegError", "ImageInfo", "LocalSession", "Mask", "SceneObject", "Segmentation", "Segmenter"]
