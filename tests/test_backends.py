"""One contract for the in-process and the Redis back end."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gazeseg.engine import Engine
from gazeseg.errors import FeaturesMissing, JobFailed, NoWorker, Overloaded, TimedOut
from gazeseg.jobs.backend import MOST_FEATURE_SETS, Job, Reply, WorkerStatus
from gazeseg.jobs.connect import connect, start_worker
from gazeseg.jobs.executor import Executor
from gazeseg.models.bundle import Catalogue
from gazeseg.models.gaze.inputs import fixation_inputs, network_input
from gazeseg.settings import load_settings
from helpers import PHOTO_BYTES, photo
from processes import wait_until

STATUS = WorkerStatus("tester", "CPUExecutionProvider", "int8", ["gaze"])


@pytest.fixture(params=["in-process", "redis"])
def backend(request):
    url = request.getfixturevalue("shared_redis").url if request.param == "redis" else None

    def make(**overrides):
        settings = load_settings(redis_url=url, redis_prefix=uuid.uuid4().hex, **overrides)
        return *connect(settings), settings

    return make


@pytest.fixture
def pool():
    with ThreadPoolExecutor(16) as pool:
        yield pool


def look(*places, image="image"):
    return Job("fixations", image, "gaze", fixation_inputs(np.array(places), 0))


def test_images_and_features_live_and_go_together(backend):
    store, _, _ = backend()
    store.put_features("a", "v1", {"x": np.ones(2)})
    assert (store.image_size("a"), store.features("a", "v1"), store.delete_image("a")) == (None, None, False)
    store.put_image("a", b"file", (3, 2))
    store.put_features("a", "v1", {"x": np.arange(6, dtype=np.float16).reshape(2, 3)})
    store.put_image("a", b"file", (3, 2))
    assert (store.image_size("a"), store.image_data("a"), store.present(["b", "a"])) == ((3, 2), b"file", [False, True])
    assert (store.features("a", "v1")["x"].tolist(), store.has_features("a", "v2")) == ([[0, 1, 2], [3, 4, 5]], False)
    assert store.delete_image("a") and not store.has_features("a", "v1") and store.present(["a"]) == [False]


def test_an_image_keeps_a_bounded_number_of_windows_and_always_its_own_features(backend):
    store, _, _ = backend()
    store.put_image("a", b"file", (3, 2))
    versions = [Job("encode", "a", "gaze", {}, window).features_version("v1") for window in ("", *map(str, range(200)))]
    for version in versions:
        store.put_features("a", version, {"x": np.ones(2)})
    kept = [store.has_features("a", version) for version in versions]
    assert kept[0] and kept[-1] and sum(kept) == MOST_FEATURE_SETS


def test_images_expire_unless_used(backend):
    store, _, _ = backend(image_ttl_s=1)
    for name in "ab":
        store.put_image(name, b"file", (1, 1))
    wait_until(lambda: store.image_size("a") and store.present(["b"]) == [False], 10)
    assert store.present(["a"]) == [True]


def test_waiting_jobs_come_as_one_batch_and_each_gets_its_own_reply(backend, pool):
    _, queue, _ = backend()
    queue.announce(STATUS)
    waiting = [pool.submit(queue.run, look((number, 0))) for number in range(5)]
    wait_until(lambda: queue.depths() == {"encode": 0, "decode": 5})
    batches = [queue.take("decode", STATUS.id, 3), queue.take("decode", STATUS.id, 3)]
    assert [len(batch) for batch in batches] == [3, 2]
    queue.finish([(job, Reply({"echo": job.inputs["points"]})) for batch in batches for job in batch])
    assert [reply.result().outputs["echo"][0, 0] for reply in waiting] == [0, 1, 2, 3, 4]
    assert queue.depths()["decode"] == 0


def test_a_full_lane_refuses_and_leaves_the_other_open(backend, pool):
    _, queue, _ = backend(max_queue=4)
    queue.announce(STATUS)
    encode = pool.submit(queue.run, Job("encode", "a", "gaze", {}))
    wait_until(lambda: queue.depths()["encode"])
    with pytest.raises(Overloaded):
        queue.run(Job("encode", "b", "gaze", {}))
    decode = pool.submit(queue.run, look((0, 0)))
    for lane, waiting in (("decode", decode), ("encode", encode)):
        (job,) = wait_until(lambda lane=lane: queue.take(lane, STATUS.id, 8))
        queue.finish([(job, Reply(error=FeaturesMissing("gone")))])
        assert isinstance(waiting.result().error, FeaturesMissing)


def test_without_a_worker_nothing_is_queued(backend):
    _, queue, _ = backend()
    queue.announce(STATUS)
    assert queue.workers() == [STATUS]
    queue.retire(STATUS.id)
    with pytest.raises(NoWorker):
        queue.run(look((0, 0)))


def test_a_job_past_its_deadline_is_not_computed(backend, pool):
    store, queue, settings = backend(job_timeout_s=0.5)
    executor = Executor(store, Catalogue(settings), settings, warm_up=False)
    store.put_image("image", PHOTO_BYTES, (512, 512))
    queue.announce(STATUS)
    waiting = pool.submit(queue.run, Job("encode", "image", "gaze", {"image": network_input(photo())}))
    jobs = wait_until(lambda: queue.take("encode", STATUS.id, 1))
    assert isinstance(waiting.exception(), TimedOut)
    time.sleep(0.05)
    (done,) = executor.run(jobs, queue.now)
    queue.finish(done)
    assert isinstance(done[0][1].error, TimedOut) and not store.has_features(
        "image", Catalogue(settings).default.version
    )
    assert queue.depths()["encode"] == 0


def test_a_mask_does_not_depend_on_its_batch_mates_not_even_a_broken_one(backend):
    store, _, settings = backend()
    executor = Executor(store, Catalogue(settings), settings, warm_up=False)

    def run(*jobs):
        for job in jobs:
            job.deadline = 1
        return [reply for done in executor.run(jobs, lambda: 0) for _, reply in done]

    store.put_image("image", PHOTO_BYTES, (512, 512))
    run(Job("encode", "image", "gaze", {"image": network_input(photo())}))
    (alone,) = run(look((0.44, 0.24)))
    mates = np.random.default_rng(0).random((20, 2))
    together = run(look(*mates[:7]), look((0.44, 0.24)), look(*mates[7:]))[1]
    damaged = look((0.1, 0.2))
    damaged.inputs["points"] = np.zeros((1, 3), np.float32)
    broken, spared = run(damaged, look((0.44, 0.24)))
    assert together.batch_size == 3 and isinstance(broken.error, JobFailed)
    for reply in (together, spared):
        assert np.array_equal(reply.outputs["masks"] > 0, alone.outputs["masks"] > 0)
        assert reply.outputs["scores"] == pytest.approx(alone.outputs["scores"], abs=1e-3)


def test_simultaneous_uploads_encode_once(backend, pool):
    store, queue, settings = backend()
    catalogue, engine = Catalogue(settings), Engine(store, queue, settings)
    workers = [
        start_worker(store, queue, catalogue, settings, warm_up=False) for _ in range(2 if settings.redis_url else 1)
    ]
    images = list(pool.map(lambda _: engine.add_image(PHOTO_BYTES, catalogue.default), range(8)))
    for _ in range(6):
        engine.decode(images[0], catalogue.default, "fixations", look((0.5, 0.5)).inputs)
    list(pool.map(lambda worker: worker.stop(), workers))
    assert len(set(images)) == 1 and engine.metrics.registry.get_sample_value("gazeseg_encodes_total") == 1
