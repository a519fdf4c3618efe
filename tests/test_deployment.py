"""No container engine is needed: the commands and settings of the deployment files run as plain processes."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest
import yaml

from helpers import FACE, PHOTO_BYTES, ROOT, needs, points
from processes import Process, Redis, environment, free_port, wait_until

DOCKERFILE = (ROOT / "Dockerfile").read_text()
HEALTH_CHECK = json.loads(re.search(r'CMD (\["python".*)', DOCKERFILE)[1])


def compose():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert "ports" not in services["redis"]
    return services["redis"]["command"][1:], [
        (services[name]["command"], services[name]["environment"]) for name in ("worker", "api")
    ]


def kubernetes():
    def container(name):
        return next(yaml.safe_load_all((ROOT / f"deploy/base/{name}.yaml").read_text()))["spec"]["template"]["spec"][
            "containers"
        ][0]

    parts = [container(name) for name in ("worker", "api")]
    return container("redis")["args"], [
        (part["args"], {entry["name"]: entry.get("value", "secret") for entry in part["env"]}) for part in parts
    ]


@pytest.mark.parametrize("deployment", [compose, kubernetes])
def test_the_deployments_commands_serve(deployment):
    needs("redis-server")
    redis_flags, parts = deployment()

    def filled(text):
        return re.sub(r"\$\{\w+:-\}", "", re.sub(r"\$\(\w+\)|\$\{\w+:\?.*\}", "secret", text))

    with ExitStack() as stack:
        redis = stack.enter_context(Redis(*map(filled, redis_flags)))
        for command, settings in parts:
            port = free_port()
            env = environment(port=port, worker_port=port) | {name: filled(value) for name, value in settings.items()}
            env["GAZESEG_REDIS_URL"] = re.sub(
                r"[\w-]+:6379", redis.url.removeprefix("redis://"), env["GAZESEG_REDIS_URL"]
            )
            stack.enter_context(Process([sys.executable, "-m", "gazeseg", *command], env))
            wait_until(
                lambda env=env: (
                    not subprocess.run([sys.executable, *HEALTH_CHECK[1:]], env=env, capture_output=True).returncode
                ),
                120,
            )
        parts = {"image": PHOTO_BYTES, "request": json.dumps({"fixations": points(FACE)})}
        answer = httpx.post(
            f"http://127.0.0.1:{port}/v1/segment",
            files=parts,
            headers={"Authorization": "Bearer secret"},
            trust_env=False,
        )
        assert answer.json()["objects"]
