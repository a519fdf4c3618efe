"""Cached views, prompts, losses and the training loop."""
