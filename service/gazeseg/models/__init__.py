"""Bundles, ONNX Runtime sessions, and each model family's pre- and post-processing."""

from typing import Any

from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
