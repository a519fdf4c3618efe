import base64
import subprocess
import sys

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from helpers import PHOTO_BYTES, error_of
from processes import Server

KEY, FRONT_END = "s3cret/+key=", "https://lab.example"


@pytest.fixture(scope="module")
def keyed():
    with Server(api_key=KEY, allowed_origins=FRONT_END) as server:
        yield server


def stream_of(server):
    session = server.http.post("/v1/sessions", json={"image_id": server.upload(PHOTO_BYTES)}).json()["id"]
    return f"{server.url.replace('http', 'ws')}/v1/sessions/{session}/stream"


def handshake(url, **options):
    try:
        with connect(url, proxy=None, **options):
            return 101
    except InvalidStatus as error:
        return error.response.status_code


def test_a_key_guards_all_but_the_probes_and_the_page(keyed):
    with httpx.Client(base_url=keyed.url, trust_env=False) as stranger:
        for path in ("/health/live", "/health/ready", "/", "/static/page.js", "/static/gazeseg.js"):
            assert stranger.get(path).status_code == 200
        for path in ("/v1/models", "/metrics", "/openapi.json", f"/v1/models?api_key={KEY}"):
            assert error_of(stranger.get(path), 401)["code"] == "unauthorized"
        assert stranger.get("/v1/models", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert keyed.http.get("/v1/models").status_code == 200
    assert KEY not in keyed.log


def test_a_key_guards_websockets(keyed):
    url, protocol = stream_of(keyed), "gazeseg.key." + base64.urlsafe_b64encode(KEY.encode()).decode().rstrip("=")
    assert (handshake(url), handshake(url, subprotocols=["gazeseg", "gazeseg.key.bm8"])) == (401, 401)
    assert handshake(url, subprotocols=["gazeseg", protocol]) == 101
    assert handshake(url, additional_headers={"Authorization": f"Bearer {KEY}"}) == 101


def test_only_listed_front_ends_get_cors(keyed):
    def allowed(origin):
        asked = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization",
        }
        return httpx.options(f"{keyed.url}/v1/images", headers=asked, trust_env=False).headers.get(
            "access-control-allow-origin"
        )

    assert (allowed(FRONT_END), allowed("https://other.example")) == (FRONT_END, None)


def test_without_a_key_other_sites_are_turned_away(server):
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "other.example"},
    ):
        assert (
            error_of(server.http.post("/v1/images", content=PHOTO_BYTES, headers=headers), 403)["code"] == "forbidden"
        )
    assert server.http.get("/v1/models", headers={"Origin": server.url}).status_code == 200
    assert server.http.get("/health/live", headers={"Host": "pod.example"}).status_code == 200
    url = stream_of(server)
    assert (handshake(url, origin="https://other.example"), handshake(url, origin=server.url)) == (403, 101)


def test_listening_beyond_loopback_needs_a_key(server):
    done = subprocess.run(
        [sys.executable, "-m", "gazeseg", "serve", "--host", "0.0.0.0"], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 1 and "GAZESEG_API_KEY" in done.stderr
    assert "listening on http://127.0.0.1:" in server.log
