"""The first step of every network."""

import torch
from torch import Tensor


def normalise(image: Tensor) -> Tensor:
    """(B, H, W, 3) bytes to (B, 3, H, W) with ImageNet's mean and deviation taken out."""
    mean = torch.tensor([123.675, 116.28, 103.53], device=image.device)[:, None, None]
    deviation = torch.tensor([58.395, 57.12, 57.375], device=image.device)[:, None, None]
    return (image.permute(0, 3, 1, 2).float() - mean) / deviation
