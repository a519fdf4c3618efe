"""The frozen encoders: SAM 2.1's Hiera for edges and parts, DINOv2 for what belongs together."""

from pathlib import Path
from typing import Any, NamedTuple

import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import Dinov2Config, Dinov2Model, Sam2Config, Sam2Model
from transformers.utils import logging

from gazeseg.models.backbones import Backbone
from gazeseg.models.gaze.inputs import INPUT_SIDE
from gazeseg_export.networks.gaze.hiera import sam_features
from gazeseg_export.networks.pixels import normalise

SAM = Backbone(
    repo="facebook/sam2.1-hiera-tiny",
    revision="de431c4043854a71d8101e17995dfe596bf101a5",
    sha256="48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
)
DINO = Backbone(
    repo="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
)
DINO_PATCH = 14
GRID = INPUT_SIDE // 16


class BackboneFeatures(NamedTuple):
    sam: Tensor  # (B, 256, 32, 32)
    sam_middle: Tensor  # (B, 64, 64, 64)
    sam_fine: Tensor  # (B, 32, 128, 128)
    dino: Tensor  # (B, 384, S, S), with a cell for each patch


def load_sam(folder: Path | None, side: int = INPUT_SIDE) -> Sam2Model:
    """SAM 2.1 tiny for square inputs of `side`. At 1024 it is the stock model."""
    config = Sam2Config()
    config.prompt_encoder_config.image_size = side
    config.vision_config.backbone_feature_sizes = [[side // stride] * 2 for stride in (4, 8, 16)]
    if side == INPUT_SIDE:
        # The stock windows of 14 and 7 do not divide these maps, and padding them wastes a sixth of the time.
        config.vision_config.backbone_config.window_size_per_stage = [8, 4, 16, 8]
    return pretrained(Sam2Model, config, load_file(SAM.fetch(folder)))


class FrozenEncoders(nn.Module):
    def __init__(self, folder: Path | None, dino_side: int) -> None:
        super().__init__()
        self.dino_side = dino_side
        self.sam = load_sam(folder)
        config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, patch_size=DINO_PATCH)
        self.dino = pretrained(Dinov2Model, config, load_file(DINO.fetch(folder)))
        self.requires_grad_(False).eval()

    def forward(self, image: Tensor) -> BackboneFeatures:
        """`image` is (B, 512, 512, 3) bytes."""
        pixels = normalise(image)
        coarse, middle, fine = (maps.permute(0, 3, 1, 2) for maps in sam_features(self.sam, pixels))
        # Layer by layer, because the model's own forward adds an attention mask of all ones when exported.
        tokens = self.dino.embeddings(F.interpolate(pixels, size=self.dino_side, mode="bilinear"))
        for layer in (*self.dino.encoder.layer, self.dino.layernorm):
            tokens = layer(tokens)
        dino = tokens[:, 1:].transpose(1, 2).unflatten(2, (self.dino_side // DINO_PATCH,) * 2)
        return BackboneFeatures(coarse, middle, fine, dino)


def pretrained(kind: Any, config: Any, weights: dict[str, Tensor]) -> Any:
    logging.disable_progress_bar()
    model, report = kind.from_pretrained(None, config=config, state_dict=weights, output_loading_info=True)
    if report["missing_keys"]:
        raise RuntimeError(f"this release of transformers finds no {min(report['missing_keys'])} for {kind.__name__}")
    return model.eval()
