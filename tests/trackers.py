"""Stand-ins that speak the trackers' documented protocols on this machine. Each shows the face, a blink, the helmet."""

import socket
import threading
import time
from contextlib import contextmanager

import msgpack
import zmq

from helpers import FACE, HELMET, gaze

SAMPLES = gaze((FACE, 400), (None, 200), (HELMET, 500), (FACE, 200), hz=60)


@contextmanager
def running(job):
    stop = threading.Event()
    thread = threading.Thread(target=job, args=(stop,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(10)


@contextmanager
def gazepoint():
    """The image is at (704, 284) on a 1920×1080 screen."""

    def serve(stop):
        connection, _ = listener.accept()
        with connection, connection.makefile() as commands:
            for command in commands:
                is_size = 'GET ID="SCREEN_SIZE"' in command
                reply = (
                    '<ACK ID="SCREEN_SIZE" X="0" Y="0" WIDTH="1920" HEIGHT="1080" />'
                    if is_size
                    else command.replace("SET", "ACK")
                )
                connection.sendall(f"{reply.strip()}\r\n".encode())
                if "ENABLE_SEND_DATA" in command:
                    break
            x, y, stream = 0, 0, ""
            for sample in SAMPLES:
                if valid := sample["x"] is not None:
                    x, y = (704 + sample["x"]) / 1920, (284 + sample["y"]) / 1080
                stream += (
                    f'<REC TIME="{sample["t_ms"] / 1000:.5f}" BPOGX="{x:.5f}" BPOGY="{y:.5f}" BPOGV="{valid:d}" />\r\n'
                )
            for at in range(0, len(stream), 50):  # TCP may split a record anywhere
                connection.sendall(stream[at : at + 50].encode())

    with socket.create_server(("127.0.0.1", 0)) as listener, running(serve):
        yield ["--tracker-port", str(listener.getsockname()[1]), "--image-rect", "704,284,512,512"]


@contextmanager
def pupil():
    def serve(stop):
        if remote.poll(30_000) and remote.recv_string() == "SUB_PORT":
            remote.send_string(str(feed_port))
            feed.poll(30_000)  # until the subscription has come
            for sample in SAMPLES:
                valid = sample["x"] is not None
                place = [sample["x"] / 512, 1 - sample["y"] / 512] if valid else [0.5, 0.5]
                gaze = {
                    "norm_pos": place,
                    "confidence": 0.95 if valid else 0.1,
                    "timestamp": sample["t_ms"] / 1000,
                    "on_surf": True,
                }
                for name, shown in (("photo2", gaze | {"norm_pos": [0, 0]}), ("photo", gaze)):
                    feed.send_multipart(
                        [f"surfaces.{name}".encode(), msgpack.packb({"name": name, "gaze_on_surfaces": [shown]})]
                    )

    with zmq.Context() as context, context.socket(zmq.REP) as remote, context.socket(zmq.XPUB) as feed:
        remote_port, feed_port = (each.bind_to_random_port("tcp://127.0.0.1") for each in (remote, feed))
        with running(serve):
            yield ["--tracker-port", str(remote_port), "--surface", "photo"]


@contextmanager
def lsl():
    """Its sender has every way to say that an eye is lost."""
    import pylsl

    description = pylsl.StreamInfo("stand-in", "Gaze", 5, 60, "float32", "stand-in")
    description.set_channel_labels(["Confidence", "left_x", "left_y", "right_x", "right_y"])
    outlet = pylsl.StreamOutlet(description)
    lost = [[float("nan")] * 2, [0, 0], [-32768, -32768]]

    def serve(stop):
        outlet.wait_for_consumers(30)
        time.sleep(0.2)
        for number, sample in enumerate(SAMPLES):
            eye, marker = [sample["x"], sample["y"]], lost[number % 3]
            if sample["x"] is None:
                values = [1, *marker, *marker] if number % 2 else [0.2, 9, 9, 9, 9]
            else:
                values = [0.9, *eye, *(eye if number % 2 else marker)]
            outlet.push_sample(values, 1 + sample["t_ms"] / 1000)

    with running(serve):
        yield ["--channels", "left_x,left_y,right_x,right_y", "--units", "pixels"]
