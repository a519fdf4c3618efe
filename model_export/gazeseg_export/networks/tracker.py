"""SAM 2.1's video tracker on the stock weights, rearranged to run on windows of any size.

Maps are (1, rows, columns, C). A cell's `place` is its column and row, counted from the middle of the object.
"""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor
from transformers import Sam2VideoConfig, Sam2VideoModel

from gazeseg.models.tracker.inputs import CELL, LONGEST_SIDE, MOST_POINTERS
from gazeseg_export.graphs import Graph
from gazeseg_export.networks.gaze.backbone import SAM, pretrained
from gazeseg_export.networks.gaze.hiera import feature_maps
from gazeseg_export.networks.pixels import normalise

# Absolute positions are those of a picture this many cells wide, with the object in its middle.
_SPAN = LONGEST_SIDE // CELL


def load_video_sam(folder: Path | None) -> Any:
    return pretrained(Sam2VideoModel, Sam2VideoConfig(), load_file(SAM.fetch(folder))).requires_grad_(False)


class TrackerGraph(Graph):
    reducible = True

    def __init__(self, sam: Any) -> None:
        super().__init__()
        self.sam = sam


class EncodeGraph(TrackerGraph):
    inputs, outputs = ("image",), ("coarse", "middle", "fine")
    any_size = ("image",)

    def __init__(self, sam: Any) -> None:
        super().__init__(sam)
        knots = sam.vision_encoder.backbone.pos_embed.shape[2]
        # Bicubic enlargement along one side, as a matrix.
        self.enlarging = F.interpolate(torch.eye(knots)[None, None], (LONGEST_SIDE // 4, knots), mode="bicubic")[0, 0]

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        hiera = self.sam.vision_encoder.backbone
        x = hiera.patch_embed(normalise(image))
        rows, columns = x.shape[1:3]
        # Positions are those of the middle of a picture of the stock size. Stretching them over ours tracks far worse.
        down, across = (self.enlarging[(len(self.enlarging) - side) // 2 + torch.arange(side)] for side in x.shape[1:3])
        overall = (down @ hiera.pos_embed[0].permute(1, 2, 0).flatten(1)).view(rows, -1, x.shape[3])
        position = across @ overall + hiera.pos_embed_window[0].permute(1, 2, 0).repeat(rows // 8, columns // 8, 1)
        # The late stages' windows would hold most of so small a picture, and divide few sizes.
        is_early = [number <= hiera.stage_ends[1] + 1 for number in range(len(hiera.blocks))]
        windows = [block.window_size if early else 0 for block, early in zip(hiera.blocks, is_early, strict=True)]
        return feature_maps(self.sam, x + position, windows)


class FollowGraph(TrackerGraph):
    """`memory` has a row for each remembered cell. Its `slots` say how old that is, and `ages` do so for pointers."""

    inputs = ("coarse", "middle", "fine", "places", "memory", "memory_places", "slots", "pointers", "ages")
    outputs = ("masks", "qualities", "presence", "new_pointers")
    free_axes = dict.fromkeys(inputs[:3], (1, 2)) | dict.fromkeys(inputs[3:], (0,))

    def forward(
        self,
        coarse: Tensor,
        middle: Tensor,
        fine: Tensor,
        places: Tensor,
        memory: Tensor,
        memory_places: Tensor,
        slots: Tensor,
        pointers: Tensor,
        ages: Tensor,
    ) -> tuple[Tensor, ...]:
        sam = self.sam
        when = F.embedding(slots, sam.memory_temporal_positional_encoding.flatten(1))
        phases = ages[:, None] / (MOST_POINTERS - 1) * _frequencies(128)
        pointer_times = sam.temporal_positional_encoding_projection_layer(torch.cat([phases.sin(), phases.cos()], 1))
        # A pointer is four rows of memory that have no place.
        pieces = pointers.view(-1, 4, 64)
        values = torch.cat([memory, pieces.flatten(0, 1)])
        keys = torch.cat([memory + when + _sines(memory_places, 64), (pieces + pointer_times[:, None]).flatten(0, 1)])
        key_turns = self._turns(F.pad(memory_places, (0, 0, 0, 4 * pointers.shape[0])))
        turns = self._turns(places)

        x = coarse.flatten(0, 2) + 0.1 * _sines(places, 256)
        for layer in sam.memory_attention.layers:
            own, cross, normed = layer.self_attn, layer.cross_attn_image, layer.layer_norm1(x)
            weights = _attention(_turned(normed, own.q_proj, turns), _turned(normed, own.k_proj, turns))
            x = x + _through_both(weights @ normed, own.v_proj, own.o_proj)
            query = _turned(layer.layer_norm2(x), cross.q_proj, turns)
            weights = _attention(query, _turned(keys, cross.k_proj, key_turns))
            x = x + _through_both(weights @ values, cross.v_proj, cross.o_proj)
            x = x + layer.linear2(F.relu(layer.linear1(layer.layer_norm3(x))))
        return self._decode(sam.memory_attention.layer_norm(x), places, middle, fine)

    def _turns(self, places: Tensor) -> tuple[Tensor, Tensor]:
        angles = (places[:, :, None] * self.sam.memory_attention.rotary_emb.inv_freq).flatten(1)
        return angles.cos(), angles.sin()

    def _decode(self, cells: Tensor, places: Tensor, middle: Tensor, fine: Tensor) -> tuple[Tensor, ...]:
        """Three masks to choose from, each with its quality and its pointer."""
        decoder, prompts = self.sam.mask_decoder, self.sam.prompt_encoder
        no_point = prompts.not_a_point_embed.weight
        asked = [decoder.obj_score_token.weight, decoder.iou_token.weight, decoder.mask_tokens.weight]
        first_tokens = torch.cat([*asked, no_point, no_point])[None, None]
        phases = (places[:, :, None] * prompts.shared_embedding.positional_embedding).sum(1) * (4 * torch.pi / _SPAN)
        position = torch.cat([phases.sin(), phases.cos()], 1)[None, None]
        tokens, cells = first_tokens, (cells + prompts.no_mask_embed.weight)[None, None]
        transformer = decoder.transformer
        for layer in transformer.layers:
            tokens, cells, _ = layer(tokens, cells, first_tokens, position, None)
        attended, _ = transformer.final_attn_token_to_image(tokens + first_tokens, cells + position, cells)
        tokens = transformer.layer_norm_final_attn(tokens + attended)[0, 0]

        norm = decoder.upscale_layer_norm
        pixels = _doubled(cells[0, 0], decoder.upscale_conv1, middle)
        pixels = F.gelu(F.layer_norm(pixels, (64,), norm.weight, norm.bias, norm.eps))
        pixels = F.gelu(_doubled(pixels, decoder.upscale_conv2, fine))
        weights = torch.cat([decoder.output_hypernetworks_mlps[at](tokens[2 + at : 3 + at]) for at in (1, 2, 3)])
        return (
            (pixels @ weights.T)[0],
            decoder.iou_prediction_head(tokens[1:2])[0, 1:],
            decoder.pred_obj_score_head(tokens[:1])[0],
            self.sam.object_pointer_proj(tokens[3:6]),
        )


class RememberGraph(TrackerGraph):
    """`mask` is (1, rows, columns, 1), from 0 to 1, at the picture's own resolution."""

    inputs, outputs = ("coarse", "mask"), ("new_memory",)
    free_axes = dict.fromkeys(inputs, (1, 2))

    def forward(self, coarse: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        encoder = self.sam.memory_encoder
        x = mask * 20 - 10
        for layer in encoder.mask_downsampler.layers:
            x = F.gelu(_convolved_and_normed(x, layer.conv, layer.layer_norm))
        x = _pointwise(x, encoder.mask_downsampler.final_conv) + _pointwise(coarse, encoder.feature_projection)
        for layer in encoder.memory_fuser.layers:
            mixed = _convolved_and_normed(x, layer.depthwise_conv, layer.layer_norm)
            x = x + layer.scale * layer.pointwise_conv2(F.gelu(layer.pointwise_conv1(mixed)))
        return (_pointwise(x, encoder.projection).flatten(0, 2),)


def _frequencies(count: int) -> Tensor:
    return 10_000 ** (-2 * (torch.arange(count) // 2) / count)


def _sines(places: Tensor, width: int) -> Tensor:
    """Sine and cosine in turn, for the row and then for the column."""
    angles = torch.stack([places[:, 1], places[:, 0]], 1) * (2 * torch.pi / _SPAN) + torch.pi
    quarter_turns = torch.arange(width // 2) % 2 * (torch.pi / 2)
    return (angles[:, :, None] * _frequencies(width // 2) + quarter_turns).sin().flatten(1)


def _turned(x: Tensor, projection: Any, turns: tuple[Tensor, Tensor]) -> Tensor:
    """Rotary positions. Queries and keys alike get their even channels first, which leaves their products alone."""
    cos, sin = turns
    even, odd = (F.linear(x, projection.weight[start::2], projection.bias[start::2]) for start in (0, 1))
    return torch.cat([even * cos - odd * sin, odd * cos + even * sin], 1)


def _attention(query: Tensor, key: Tensor) -> Tensor:
    return (query @ key.T / query.shape[1] ** 0.5).softmax(1)


def _through_both(x: Tensor, first: Any, second: Any) -> Tensor:
    """Two linear layers as one. Attention's weights sum to 1, so the values' projection can come after them."""
    return F.linear(x, second.weight @ first.weight, F.linear(first.bias, second.weight, second.bias))


def _doubled(cells: Tensor, convolution: Any, finer: Tensor) -> Tensor:
    """A transposed 2×2 convolution as a matrix product, added to the finer map."""
    _, _, columns, width = finer.shape
    blocks = cells @ convolution.weight.permute(0, 2, 3, 1).flatten(1)
    return blocks.view(-1, columns // 2, 2, 2 * width).transpose(1, 2).reshape(finer.shape) + convolution.bias + finer


def _convolved_and_normed(x: Tensor, convolution: Any, norm: Any) -> Tensor:
    x = convolution(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    return F.layer_norm(x, x.shape[3:], norm.weight, norm.bias, norm.eps)


def _pointwise(x: Tensor, convolution: Any) -> Tensor:
    return F.linear(x, convolution.weight.flatten(1), convolution.bias)
