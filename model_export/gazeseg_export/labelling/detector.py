"""Everyday things in a photograph: DETR finds each one's box, and SAM outlines what is in it."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from gazeseg.models.backbones import Backbone
from gazeseg.models.gaze.inputs import INPUT_SIDE, network_input
from gazeseg.models.inputs import fitted_size, stretched
from gazeseg_export.networks.gaze.backbone import load_sam, pretrained
from gazeseg_export.networks.gaze.hiera import sam_features
from gazeseg_export.networks.pixels import normalise
from gazeseg_export.training.precision import mixed_precision

DETR = Backbone(
    repo="facebook/detr-resnet-50",
    revision="1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    sha256="830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
)
_DETR_SIDE = 704
_CLASSES = 91
_PERSON = 1
_LEAST_SCORE = 0.8
_MOST_THINGS = 24
# The checkpoint names its ResNet's layers as the timm package does, which we then do not need.
_RESNET_NAMES = (
    (r"model\.conv1\.", "model.embedder.embedder.convolution."),
    (r"model\.bn1\.", "model.embedder.embedder.normalization."),
    (r"\.layer(\d)\.", lambda found: f".encoder.stages.{int(found[1]) - 1}.layers."),
    (r"\.conv(\d)\.", lambda found: f".layer.{int(found[1]) - 1}.convolution."),
    (r"\.bn(\d)\.", lambda found: f".layer.{int(found[1]) - 1}.normalization."),
    (r"downsample\.0", "shortcut.convolution"),
    (r"downsample\.1", "shortcut.normalization"),
)


class Thing(NamedTuple):
    logits: NDArray[np.float32]  # at the picture's size
    is_person: bool


class Detector:
    def __init__(self, folder: Path | None, device: torch.device) -> None:
        stored = load_file(DETR.fetch(folder))
        weights = {_renamed(name): value for name, value in stored.items() if "num_batches_tracked" not in name}
        config = DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]), num_labels=_CLASSES)
        self._detr = pretrained(DetrForObjectDetection, config, weights).to(device, memory_format=torch.channels_last)
        self._sam, self._device = load_sam(folder).to(device), device

    @torch.no_grad()
    def things_in(self, rgb: Image.Image) -> list[Thing]:
        """The surest first."""
        with mixed_precision(self._device):
            found = self._detr(self._pixels(stretched(rgb, fitted_size(rgb.size, _DETR_SIDE))))
            scores, classes = found.logits[0].float().softmax(1)[:, :_CLASSES].max(1)
            sure = scores.argsort(descending=True)[: min(int((scores > _LEAST_SCORE).sum()), _MOST_THINGS)]
            if not len(sure):
                return []
            centres, sizes = found.pred_boxes[0, sure].float().split(2, 1)
            boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], 1) * INPUT_SIDE
            maps = sam_features(self._sam, self._pixels(network_input(rgb)))
            fine_to_coarse = [each.permute(0, 3, 1, 2) for each in reversed(maps)]
            masks = self._sam(image_embeddings=fine_to_coarse, input_boxes=boxes[None], multimask_output=False)
        logits = F.interpolate(masks.pred_masks[0].float(), (rgb.height, rgb.width), mode="bilinear")[:, 0].cpu()
        return [Thing(one.numpy(), kind == _PERSON) for one, kind in zip(logits, classes[sure].tolist(), strict=True)]

    def _pixels(self, image: NDArray[np.uint8]) -> Tensor:
        return normalise(torch.from_numpy(image).to(self._device))


def _renamed(name: str) -> str:
    for pattern, replacement in _RESNET_NAMES:
        name = re.sub(pattern, replacement, name)
    return name
