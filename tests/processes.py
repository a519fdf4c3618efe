"""Real servers, workers and Redis on free ports, for tests and benchmarks."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import httpx
import redis
from prometheus_client.parser import text_string_to_metric_families


def wait_until(condition: Callable[[], Any], seconds: float = 30) -> Any:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("the condition did not come true")
        time.sleep(0.02)
    return result


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def environment(**settings: object) -> dict[str, str]:
    return os.environ | {f"GAZESEG_{name.upper()}": str(value) for name, value in settings.items()}


class Process:
    def __init__(self, command: list[str], env: dict[str, str] | None = None) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        self._command, self._env = command, env
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()
        self._folder.cleanup()

    @property
    def log(self) -> str:
        return self._log.read_text()

    def start(self) -> None:
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(self._command, env=self._env, stdout=log, stderr=log, cwd=self._folder.name)

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()

    def logged(self, pattern: str) -> re.Match[str]:
        def found() -> re.Match[str] | None:
            has_ended = self.popen.poll() is not None
            if not (match := re.search(pattern, self.log)) and has_ended:
                raise RuntimeError(f"the process has ended:\n{self.log}")
            return match

        return wait_until(found, 600)  # the first start downloads the model


class Server(Process):
    def __init__(self, *flags: str, **settings: object) -> None:
        super().__init__([sys.executable, "-m", "gazeseg", "serve", *flags], environment(**{"port": 0, **settings}))
        self.url = "http://127.0.0.1:" + self.logged(r"listening on http://[\d.]+:(\d+)")[1]
        headers = {"Authorization": f"Bearer {settings['api_key']}"} if "api_key" in settings else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def __exit__(self, *exception: object) -> None:
        self.http.close()
        super().__exit__()

    def upload(self, data: bytes) -> str:
        return self.http.post("/v1/images", content=data).raise_for_status().json()["id"]

    def segment(self, image_id: str, **request: Any) -> Any:
        return self.http.post(f"/v1/images/{image_id}/segment", json=request).raise_for_status().json()

    def metric(self, name: str, **labels: str) -> float:
        samples = (
            sample
            for family in text_string_to_metric_families(self.http.get("/metrics").text)
            for sample in family.samples
        )
        return sum(
            sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()
        )


class Worker(Process):
    def __init__(self, *flags: str, **settings: object) -> None:
        super().__init__([sys.executable, "-m", "gazeseg", "worker", *flags], environment(**settings))
        self.logged("is running")


class Redis(Process):
    def __init__(self, *flags: str) -> None:
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}"
        self.client: Any = redis.Redis.from_url(self.url)
        super().__init__(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", *flags])

    def start(self) -> None:
        super().start()
        self.logged("Ready to accept")
