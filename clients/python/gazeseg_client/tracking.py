"""Objects followed through a video, and the server's job that does it."""

import asyncio
from bisect import bisect_right
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import anyio
import numpy as np
from numpy.typing import NDArray

from gazeseg_client.results import GazesegError, decode_mask
from gazeseg_client.transport import Content, Transport

_POLL_S = 0.25
_CLEAN_UP_S = 3


class Tracking:
    """`json` is an AOI file's content."""

    def __init__(self, json: dict[str, Any]) -> None:
        self.json, (video,) = json, json["images"]
        self.width: int = video["width"]
        self.height: int = video["height"]
        self.times_ms: list[float] = video["times_ms"]  # at which each frame begins
        self.names: dict[int, str | None] = {each["aoi"]: each["name"] or None for each in json["annotations"]}

    def __len__(self) -> int:
        return len(self.times_ms)

    def masks(self, frame: int) -> dict[int, NDArray[np.bool_]]:
        """Of the objects that are in that frame, by their numbers."""
        if not 0 <= frame < len(self):
            raise IndexError(f"there is no frame {frame}: the video has frames 0 to {len(self) - 1}")
        masks = {}
        for each in self.json["annotations"]:
            first, end, counts = each["track"][bisect_right(each["track"], frame, key=lambda span: span[0]) - 1]
            if first <= frame < end:
                masks[each["aoi"]] = decode_mask(counts, self.height, self.width)
        return masks


def with_run_lengths(prompt: Mapping[str, Any]) -> dict[str, Any]:
    if prompt.get("mask") is None or isinstance(prompt["mask"], Mapping):
        return dict(prompt)
    mask = np.asarray(prompt["mask"])
    if mask.ndim != 2 or len(np.unique(mask[mask != 0])) > 1:
        raise GazesegError("invalid_request", "mask: should be a (height, width) array that shows one object", 422)
    flips = np.flatnonzero(np.diff(mask.ravel("F") != 0, prepend=False))
    return {**prompt, "mask": {"size": mask.shape, "counts": np.diff(flips, prepend=0, append=mask.size)}}


async def job_result(
    transport: Transport, path: str, form: Content, progress: Callable[[dict[str, Any]], None] | None
) -> Any:
    """However this ends, the server is told to forget the job."""
    job = await transport.call("POST", path, form)
    address = f"/v1/jobs/{job['id']}"
    try:
        while job["state"] in ("waiting", "running"):
            if progress:
                progress(job)
            await asyncio.sleep(_POLL_S)
            job = await transport.call("GET", address)
        return await transport.call("GET", f"{address}/result")
    finally:
        with anyio.CancelScope(shield=True), suppress(GazesegError):
            await transport.attempt("DELETE", address, timeout_s=_CLEAN_UP_S)
