"""Stand-ins that speak the trackers' documented protocols on this machine. Each shows the face, a blink, the helmet."""

import base64
import json
import re
import socket
import struct
import sys
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer

import av
import msgpack
import numpy as np
import zmq
from PIL import Image

from filming import Head
from helpers import FACE, HELMET, gaze, photo, saved

BRIDGE = [sys.executable, "-c", "from gazeseg_client.cli import main; main()"]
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


# For glasses: the face and the helmet in turn, a second each, for as long as someone listens.
HEAD, PICTURE = Head(1, (640, 480), sway=0.5), np.pad(np.asarray(photo()), ((0, 0), (85, 85), (0, 0)), "edge")


def head_gaze(t_ms):
    x, y = HELMET if t_ms // 1000 % 2 else FACE
    return HEAD.sees(t_ms, PICTURE, (x + 85, y)).tolist()


def ticks(step_ms, stop, started):
    """The times since `started`, as they come."""
    t_ms = 1000 * (time.monotonic() - started) // step_ms * step_ms
    while not stop.wait(max(started + t_ms / 1000 - time.monotonic(), 0)):
        yield t_ms
        t_ms += step_ms


@contextmanager
def pupil_with_camera():
    def serve(stop):
        assert remote.poll(30_000) and remote.recv_string() == "SUB_PORT"
        remote.send_string(str(feed_port))
        assert remote.poll(30_000) and msgpack.unpackb(remote.recv_multipart()[1])["format"] == "jpeg"
        remote.send_string("Notification received")
        for t_ms in ticks(10, stop, time.monotonic()):
            x, y = head_gaze(t_ms)
            datum = {"norm_pos": [x / 640, 1 - y / 480], "confidence": 0.9, "timestamp": t_ms / 1000}
            feed.send_multipart([b"gaze.3d.01.", msgpack.packb(datum)])
            if t_ms % 100 == 0:
                facts = {"width": 640, "height": 480, "format": "jpeg", "timestamp": t_ms / 1000}
                jpeg = saved(Image.fromarray(HEAD.frame(t_ms, PICTURE)), "JPEG")
                feed.send_multipart([b"frame.world", msgpack.packb(facts), jpeg])

    with zmq.Context() as context, context.socket(zmq.REP) as remote, context.socket(zmq.PUB) as feed:
        feed.linger = 0
        remote_port, feed_port = (each.bind_to_random_port("tcp://127.0.0.1") for each in (remote, feed))
        with running(serve):
            yield ["pupil", "--tracker-port", str(remote_port), "--scene-camera"]


@contextmanager
def neon():
    """The Companion app: its status and calibration over HTTP, and gaze and H.264 over RTSP."""
    stop, started = threading.Event(), time.monotonic()

    def video_units():
        coder = av.CodecContext.create("libx264", "w")
        coder.width, coder.height, coder.pix_fmt, coder.time_base = 640, 480, "yuv420p", Fraction(1, 1000)
        coder.options = {"preset": "ultrafast", "tune": "zerolatency", "x264-params": "sliced-threads=0:threads=1"}
        for t_ms in ticks(100, stop, started):
            frame = av.VideoFrame.from_ndarray(HEAD.frame(t_ms, PICTURE), "rgb24").reformat(format="yuv420p")
            frame.pts = int(t_ms)
            for packet in coder.encode(frame):
                yield from ((t_ms, unit) for unit in re.split(b"\0?\0\0\1", bytes(packet)) if unit)

    class Streams(StreamRequestHandler):
        def handle(self):
            method = ""
            while method != "PLAY":
                request = "".join(iter(lambda: self.rfile.readline().decode().strip("\r\n") + "\n", "\n"))
                method, address = request.split()[:2]
                is_video = "world" in address
                kind = "video" if is_video else "application"
                description = (
                    f"v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\nm={kind} 0 RTP/AVP 96\r\n"
                    f"a=rtpmap:96 {'H264' if is_video else 'com.pupillabs.gaze1'}/90000\r\na=control:{address}\r\n"
                    f"a=fmtp:96 sprop-parameter-sets={base64.b64encode(bytes([9, 240])).decode()}\r\n"
                )
                body = description if method == "DESCRIBE" else ""
                self.wfile.write(
                    f"RTSP/1.0 200 OK\r\nCSeq: {re.search(r'CSeq: (\d+)', request)[1]}\r\nSession: 1\r\n"
                    "Public: OPTIONS, DESCRIBE, SETUP, PLAY\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                    f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
                )
            # A sender's report ties the packets' clock to 2023.
            self.send(1, struct.pack("!BBHIIIIII", 128, 200, 6, 1, 3_900_000_000, 0, 0, 0, 0))
            samples = ((t_ms, struct.pack("!ffB", *head_gaze(t_ms), 255)) for t_ms in ticks(10, stop, started))
            with suppress(OSError):
                for number, (t_ms, data) in enumerate(video_units() if is_video else samples):
                    self.send(0, struct.pack("!BBHII", 128, 96, number % 2**16, int(90 * t_ms), 1) + data)

        def send(self, channel, packet):
            self.wfile.write(struct.pack("!cBH", b"$", channel, len(packet)) + packet)

    class Status(BaseHTTPRequestHandler):
        def do_GET(self):
            place = {"conn_type": "DIRECT", "connected": True, "ip": "127.0.0.1", "protocol": "rtspt"}
            phone = dict.fromkeys(("battery_level", "battery_state", "device_id", "device_name", "ip"), "")
            parts = [{"model": "Phone", "data": phone | {"memory": 0, "memory_state": "OK"}}] + [
                {"model": "Sensor", "data": place | {"sensor": name, "params": f"camera={name}", "port": port}}
                for name in ("gaze", "world")
            ]
            calibration = (b"\1" + 6 * b"0" + HEAD.matrix.tobytes()).ljust(803, b"\0")
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"result": parts}).encode() if "status" in self.path else calibration)

    with ThreadingTCPServer(("127.0.0.1", 0), Streams) as streams, ThreadingHTTPServer(("127.0.0.1", 0), Status) as app:
        port, streams.daemon_threads = streams.server_address[1], True
        for server in (streams, app):
            threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield ["neon", "--tracker-host", "127.0.0.1", "--tracker-port", str(app.server_port)]
        finally:
            stop.set()
            streams.shutdown()
            app.shutdown()
