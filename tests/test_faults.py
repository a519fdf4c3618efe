"""Real processes under load, killed and restarted."""

import signal
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import pytest

from gazeseg.errors import JobFailed
from gazeseg.jobs.backend import Job, Reply, WorkerStatus
from gazeseg.jobs.connect import connect
from gazeseg.settings import load_settings
from helpers import FACE, PHOTO_BYTES, SCANPATH, another_photo, error_of, points
from processes import Server, Worker, wait_until

LOOK = {"fixations": points(*SCANPATH)}


@contextmanager
def load(servers, image_id, clients=8):
    """Gives the list that the clients' responses, or their errors, go to."""
    responses, stop = [], threading.Event()

    def client(number):
        while not stop.is_set() and len(responses) < 50_000:
            try:
                responses.append(servers[number % len(servers)].http.post(f"/v1/images/{image_id}/segment", json=LOOK))
            except httpx.TransportError as error:
                responses.append(error)
                return

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(client, number) for number in range(clients)]
        try:
            wait_until(lambda: len(responses) > 20)
            yield responses
        finally:
            stop.set()
    for future in running:
        future.result()


def wait_for_more(responses):
    seen = len(responses)
    wait_until(lambda: len(responses) > seen + 30)


def test_metrics_show_that_batches_form(pair):
    server, _ = pair

    def shared():
        return server.metric("gazeseg_batch_size_sum", kind="fixations") - server.metric(
            "gazeseg_batch_size_count", kind="fixations"
        )

    before = shared()
    with load([server], server.upload(PHOTO_BYTES), clients=16):
        assert wait_until(lambda: shared() > before)
    assert server.metric("gazeseg_queue_seconds_sum") > 0 and server.metric("gazeseg_compute_seconds_sum") > 0


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "drained"])
def test_losing_a_worker_loses_no_request_and_changes_no_answer(own_redis, server, image_id, how):
    url = own_redis.url
    with Worker(redis_url=url) as victim, Server(redis_url=url) as first, Server(redis_url=url) as second:
        first.upload(PHOTO_BYTES)
        with Worker(redis_url=url), load([first, second], image_id) as responses:
            name = victim.logged(r"worker (\w+) is running")[1]

            def frozen_with_jobs_in_hand():
                victim.popen.send_signal(signal.SIGCONT)
                wait_for_more(responses)
                victim.popen.send_signal(signal.SIGSTOP)
                return own_redis.client.xpending_range("gazeseg:jobs:decode", "workers", "-", "+", 1, name)

            wait_until(frozen_with_jobs_in_hand)
            victim.popen.send_signal(how)
            victim.popen.send_signal(signal.SIGCONT)
            assert victim.popen.wait(30) == (0 if how == signal.SIGTERM else -how)
            wait_for_more(responses)
        expected = server.segment(image_id, **LOOK)
        assert all(response.json() == expected for response in responses)
        assert first.metric("gazeseg_encodes_total") + second.metric("gazeseg_encodes_total") == 1


def test_both_processes_recover_from_a_flush_a_restart_and_a_full_redis(own_redis):
    with Server(redis_url=own_redis.url) as api:
        assert error_of(api.http.get("/health/ready"), 503)["code"] == "no_worker"
        with Worker("--port", "0", redis_url=own_redis.url) as worker:
            probes = worker.logged(r"probes are listening on (http://[\d.:]+)")[1]

            def worker_probe(name):
                return httpx.get(f"{probes}/health/{name}", trust_env=False).status_code

            def restart():
                own_redis.kill()
                assert error_of(api.http.get("/health/ready"), 503)["code"] == "redis_unavailable"
                wait_until(lambda: worker_probe("ready") == 503)
                assert (
                    api.http.get("/health/live").status_code
                    == api.http.get("/metrics").status_code
                    == worker_probe("live")
                    == 200
                )
                own_redis.start()

            for fault in (own_redis.client.flushall, restart):
                image_id = api.upload(PHOTO_BYTES)
                with load([api], image_id) as responses:
                    fault()
                    wait_until(lambda: api.http.post("/v1/images", content=PHOTO_BYTES).is_success)
                    wait_for_more(responses)
                assert api.segment(image_id, **LOOK)["objects"]
                assert {response.status_code for response in responses} - {503, 404} == {200}
                assert all(response.headers["retry-after"] for response in responses if response.status_code == 503)
            wait_until(lambda: worker_probe("ready") == 200)

            own_redis.client.config_set("maxmemory", "1mb")
            assert "maxmemory" in error_of(api.http.post("/v1/images", content=another_photo(4)), 503)["message"]
            assert api.http.delete(f"/v1/images/{image_id}").status_code == 204
            own_redis.client.config_set("maxmemory", 0)
            assert api.segment(api.upload(another_photo(4)), **LOOK)["objects"]


def test_a_job_that_kills_workers_is_failed_and_spares_its_mates(shared_redis):
    settings = load_settings(redis_url=shared_redis.url, redis_prefix=uuid.uuid4().hex)
    _, asking = connect(settings)
    asking.announce(WorkerStatus("bystander", "", "", []))
    with ThreadPoolExecutor(3) as pool:
        names = ["poison", "mate", "other mate"]
        waiting = {name: pool.submit(asking.run, Job("fixations", name, "gaze", {"x": np.zeros(1)})) for name in names}
        wait_until(lambda: asking.depths()["decode"] == 3)
        deaths = 0
        while asking.depths()["decode"]:
            name, (_, queue) = uuid.uuid4().hex, connect(settings)
            queue.announce(WorkerStatus(name, "", "", []))
            jobs = queue.take("decode", name, 8)
            if any(job.image_id == "poison" for job in jobs):
                deaths += 1
            elif jobs:
                queue.finish([(job, Reply()) for job in jobs])
            queue.retire(name)
    errors = [waiting[name].result().error for name in names]
    assert deaths == 3 and isinstance(errors[0], JobFailed) and errors[1:] == [None, None]


def test_overload_is_refused_with_retry_after_and_sigterm_drains():
    with Server(max_queue=2) as small:
        image_id = small.upload(PHOTO_BYTES)
        with load([small], image_id, clients=12) as responses:
            refused = wait_until(lambda: [response for response in responses if response.status_code != 200])[0]
        assert (error_of(refused, 503)["code"], refused.headers["retry-after"]) == ("overloaded", "1")

        many = np.random.default_rng(0).uniform(0, 512, (1500, 2)).tolist()
        with ThreadPoolExecutor(1) as pool:
            slow = pool.submit(small.segment, image_id, fixations=[FACE, *many])
            wait_until(lambda: small.metric("gazeseg_queue_depth", lane="decode"))
            small.popen.terminate()
            assert slow.result()["objects"]
        assert small.popen.wait(30) in (0, -signal.SIGTERM)
