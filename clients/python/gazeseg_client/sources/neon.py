"""Pupil Labs' Neon: its gaze and its scene camera, through the makers' real-time package."""

import argparse
import asyncio
import io
import logging
import math
import queue
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

from anyio.from_thread import start_blocking_portal

from gazeseg_client.sources import Sample, SceneFrame, Source, SourceError

_WAIT_S = 5
_FIRST_FRAME_S = 20
# Every second frame is enough, and packing one takes about 20 ms.
_FRAME_STEP_MS = 60


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tracker-host", default="neon.local", help="the phone's address, as its app shows it")
    parser.add_argument("--tracker-port", type=int, default=8080)


@contextmanager
def open_source(options: argparse.Namespace) -> Iterator[Source]:
    items: queue.Queue[Sample | SceneFrame] = queue.Queue()
    camera: Future[dict[str, Any]] = Future()
    with start_blocking_portal() as portal:
        gaze_url, video_url, calibration = portal.call(_ask, options.tracker_host, options.tracker_port)
        tasks = [
            portal.start_task_soon(_receive_gaze, gaze_url, items, camera),
            portal.start_task_soon(_receive_frames, video_url, items, camera),
        ]

        def samples() -> Iterator[Sample | SceneFrame]:
            while True:
                try:
                    yield items.get(timeout=0.25)  # a plain wait would not hear Ctrl+C on Windows
                except queue.Empty:
                    for task in tasks:
                        if task.done():
                            raise SourceError(f"the tracker's stream has broken off ({task.exception()})") from None

        try:
            if not wait([camera], _FIRST_FRAME_S).done:
                raise SourceError("the scene camera sends no frames: check that no firewall blocks UDP")
            yield Source(samples(), {}, camera.result() | calibration)
        finally:
            for task in tasks:
                task.cancel()


async def _ask(host: str, port: int) -> tuple[str, str, dict[str, Any]]:
    from pupil_labs.realtime_api import Device

    try:
        async with Device(host, port) as device:
            status = await asyncio.wait_for(device.get_status(), _WAIT_S)
            calibration = await asyncio.wait_for(device.get_calibration(), _WAIT_S)
    except Exception as error:
        raise SourceError(f"no Neon at {host}:{port}: open its Companion app, on this network ({error})") from None
    gaze, video = status.direct_gaze_sensor(), status.direct_world_sensor()
    if not (gaze and gaze.url and video and video.url):
        raise SourceError("the glasses are not connected to the phone")
    matrix, distortion = calibration.scene_camera_matrix, calibration.scene_distortion_coefficients
    return gaze.url, video.url, {"matrix": matrix.reshape(3, 3).tolist(), "distortion": distortion.ravel().tolist()}


async def _receive_gaze(url: str, items: "queue.Queue[Any]", camera: "Future[Any]") -> None:
    from pupil_labs.realtime_api import receive_gaze_data

    async for gaze in receive_gaze_data(url, run_loop=True, log_level=logging.CRITICAL):
        if camera.done():
            items.put((1000 * gaze.timestamp_unix_seconds, *((gaze.x, gaze.y) if gaze.worn else (None, None))))


async def _receive_frames(url: str, items: "queue.Queue[Any]", camera: "Future[Any]") -> None:
    from pupil_labs.realtime_api import receive_video_frames

    latest_ms = -math.inf
    async for frame, seconds in receive_video_frames(url, run_loop=True, log_level=logging.CRITICAL):
        if abs(1000 * seconds - latest_ms) >= _FRAME_STEP_MS:
            latest_ms = 1000 * seconds
            items.put(SceneFrame(latest_ms, await asyncio.to_thread(_jpeg_of, frame)))
        if not camera.done():
            camera.set_result({"size": [frame.width, frame.height]})


def _jpeg_of(frame: Any) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(frame.to_ndarray(format="rgb24")).save(file, "JPEG", quality=85)
    return file.getvalue()
