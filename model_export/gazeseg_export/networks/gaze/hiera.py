"""SAM 2.1's image encoder, run on the stock weights with fewer copies. Maps are (B, rows, columns, C) throughout."""

from collections.abc import Sequence
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn
from transformers import Sam2Model


def sam_features(sam: Sam2Model, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What its mask decoder takes, at strides of 16, 8 and 4."""
    hiera = sam.vision_encoder.backbone
    x = hiera.patch_embed(pixels)
    windows = [block.window_size for block in hiera.blocks]
    coarse, middle, fine = feature_maps(sam, x + hiera._get_pos_embed(x.shape[1:3]), windows)
    return coarse + sam.no_memory_embedding, middle, fine


def feature_maps(sam: Any, x: Tensor, windows: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
    """From embedded patches. Each block attends within squares of its side in `windows`, or with 0, everywhere."""
    hiera, decoder = sam.vision_encoder.backbone, sam.mask_decoder
    stages = []
    for number, block in enumerate(hiera.blocks):
        x = _block(block, x, windows[number])
        if number in hiera.stage_ends:
            stages.append(x)
    fine, middle, coarse, top = stages
    from_top, from_coarse, from_middle, from_fine = sam.vision_encoder.neck.convs
    above = F.interpolate(_project(top, from_top).permute(0, 3, 1, 2), scale_factor=2.0).permute(0, 2, 3, 1)
    return (
        _project(coarse, from_coarse) + above,
        _project(middle, from_middle, decoder.conv_s1),
        _project(fine, from_fine, decoder.conv_s0),
    )


def _block(block: Any, x: Tensor, window: int) -> Tensor:
    normed, attention = block.layer_norm1(x), block.attn
    _, _, columns, width = x.shape
    across, windows = 1, normed
    if window:
        across = columns // window
        windows = normed.view(-1, window, across, window * width).transpose(1, 2).reshape(-1, window, window, width)
    # Three products, since splitting one's result would copy it all.
    weights, biases = attention.qkv.weight.view(3, -1, width), attention.qkv.bias.view(3, -1)
    query, key, value = (F.linear(windows, weights[part], biases[part]) for part in range(3))
    if block.query_stride:
        x, query, window = _halve(block.proj(normed)), _halve(query), window // 2
    query, key, value = (
        part.flatten(1, 2).unflatten(2, (attention.num_attention_heads, -1)).transpose(1, 2)
        for part in (query, key, value)
    )
    attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2)
    if window:
        attended = attended.reshape(-1, across, window, window * x.shape[3]).transpose(1, 2)
    x = x + attention.proj(attended.reshape(x.shape))
    return x + block.mlp(block.layer_norm2(x))


def _halve(x: Tensor) -> Tensor:
    """2×2 maximum pooling."""
    batch, rows, columns, width = x.shape
    return x.view(-1, 2, columns * width).amax(1).view(-1, 2, width).amax(1).view(batch, rows // 2, columns // 2, width)


def _project(x: Tensor, first: nn.Conv2d, second: nn.Conv2d | None = None) -> Tensor:
    """One 1×1 convolution, or two as one, which skips the wide map between them."""
    weight, bias = first.weight.flatten(1), first.bias
    if second is not None and bias is not None:
        weight, bias = second.weight.flatten(1) @ weight, F.linear(bias, second.weight.flatten(1), second.bias)
    return F.linear(x, weight, bias)
