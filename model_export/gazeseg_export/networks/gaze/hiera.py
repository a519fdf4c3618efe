"""SAM 2.1's image encoder, run on the stock weights with fewer copies. Maps are (B, side, side, C) throughout."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn
from transformers import Sam2Model


def sam_features(sam: Sam2Model, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What its mask decoder takes, at strides of 16, 8 and 4."""
    hiera, decoder = sam.vision_encoder.backbone, sam.mask_decoder
    x = hiera.patch_embed(pixels)
    x = x + hiera._get_pos_embed(x.shape[1:3])
    stages = []
    for number, block in enumerate(hiera.blocks):
        x = _block(block, x)
        if number in hiera.stage_ends:
            stages.append(x)
    fine, middle, coarse, top = stages
    from_top, from_coarse, from_middle, from_fine = sam.vision_encoder.neck.convs
    above = F.interpolate(_project(top, from_top).permute(0, 3, 1, 2), scale_factor=2.0).permute(0, 2, 3, 1)
    return (
        _project(coarse, from_coarse) + above + sam.no_memory_embedding,
        _project(middle, from_middle, decoder.conv_s1),
        _project(fine, from_fine, decoder.conv_s0),
    )


def _block(block: Any, x: Tensor) -> Tensor:
    normed, attention = block.layer_norm1(x), block.attn
    batch, side, _, width = x.shape
    window = block.window_size or side
    across = side // window
    windows = normed.view(batch * across, window, across, -1).transpose(1, 2).reshape(-1, window, window, width)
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
    x = x + attention.proj(attended.reshape(batch * across, across, window, -1).transpose(1, 2).reshape(x.shape))
    return x + block.mlp(block.layer_norm2(x))


def _halve(x: Tensor) -> Tensor:
    """2×2 maximum pooling."""
    batch, side, _, width = x.shape
    return x.view(-1, 2, side * width).amax(1).view(-1, 2, width).amax(1).view(batch, side // 2, side // 2, width)


def _project(x: Tensor, first: nn.Conv2d, second: nn.Conv2d | None = None) -> Tensor:
    """One 1×1 convolution, or two as one, which skips the wide map between them."""
    weight, bias = first.weight.flatten(1), first.bias
    if second is not None and bias is not None:
        weight, bias = second.weight.flatten(1) @ weight, F.linear(bias, second.weight.flatten(1), second.bias)
    return F.linear(x, weight, bias)
