"""Mixed precision where the hardware makes it faster."""

import torch


def mixed_precision(device: torch.device) -> torch.autocast:
    native = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
