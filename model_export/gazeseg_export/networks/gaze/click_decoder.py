"""One object from all of its clicks together: SAM 2.1's mask decoder, fine-tuned and shown DINOv2's features."""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import Sam2Model

from gazeseg.models.gaze.inputs import MASK_SIDE
from gazeseg_export.networks.gaze.backbone import GRID, BackboneFeatures


class ClickDecoder(nn.Module):
    def __init__(self, sam: Sam2Model) -> None:
        super().__init__()
        stock = copy.deepcopy(sam.mask_decoder)
        prompts = sam.prompt_encoder
        self.transformer = stock.transformer
        self.to_middle, self.norm, self.to_fine = stock.upscale_conv1, stock.upscale_layer_norm, stock.upscale_conv2
        self.mask_weights = stock.output_hypernetworks_mlps[0]
        self.tokens = nn.Parameter(
            torch.cat([stock.obj_score_token.weight, stock.iou_token.weight, stock.mask_tokens.weight])
        )
        self.end_token = nn.Parameter(prompts.not_a_point_embed.weight.clone())
        self.label_tokens = nn.Parameter(prompts.point_embed.weight[:2].clone())
        self.from_dino = nn.Conv2d(384, 256, 1)
        nn.init.zeros_(self.from_dino.weight)
        self.from_dino.bias = nn.Parameter(prompts.no_mask_embed.weight[0].clone())
        self.requires_grad_(True)
        self.frequencies = nn.Parameter(prompts.shared_embedding.positional_embedding.clone(), requires_grad=False)

    def embed(self, features: BackboneFeatures) -> Tensor:
        """The per-image part: (1, 256, 32, 32)."""
        return features.sam + F.interpolate(self.from_dino(features.dino / 4), size=GRID, mode="bilinear")

    def forward(self, embedded: Tensor, middle: Tensor, fine: Tensor, points: Tensor, positive: Tensor) -> Tensor:
        """Mask logits (B, 128, 128) for B objects of one image.

        `points` is (B, K, 2) in 0..1 from the top-left, and `positive` is (B, K), 1 or 0.
        """
        batch = points.shape[0]
        clicks = self._position(points) + F.embedding(positive, self.label_tokens)
        tokens = torch.cat([self.tokens.expand(batch, -1, -1), clicks, self.end_token.expand(batch, -1, -1)], 1)
        centres = (torch.arange(GRID, device=points.device) + 0.5) / GRID
        grid = self._position(torch.stack(torch.meshgrid(centres, centres, indexing="xy"), -1)).permute(2, 0, 1)
        tokens, cells = self.transformer(
            tokens[:, None], embedded.expand(batch, -1, -1, -1), grid.expand(batch, -1, -1, -1), None
        )
        cells = cells[:, 0].transpose(1, 2).unflatten(2, (GRID, GRID))
        pixels = F.gelu(self.to_fine(F.gelu(self.norm(self.to_middle(cells) + middle))) + fine)
        return (self.mask_weights(tokens[:, :, 2]) @ pixels.flatten(2)).view(batch, MASK_SIDE, MASK_SIDE)

    def _position(self, points: Tensor) -> Tensor:
        # Written without a matrix product, which mixed precision would round too coarsely for a phase.
        phase = ((2 * points - 1)[..., None] * self.frequencies).sum(-2) * (2 * torch.pi)
        return torch.cat([phase.sin(), phase.cos()], -1)
