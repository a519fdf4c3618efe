"""PyTorch networks, one file per part."""
