"""Prometheus metrics, in a registry of their own so that a host program's is left alone."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def histogram(name: str, meaning: str, labels: list[str], buckets: tuple[float, ...] = _SECONDS) -> Histogram:
            return Histogram(name, meaning, labels, "gazeseg", buckets=buckets, registry=registry)

        def counter(name: str, meaning: str, labels: list[str]) -> Counter:
            return Counter(name, meaning, labels, "gazeseg", registry=registry)

        self.request_seconds = histogram("request_seconds", "HTTP requests", ["method", "route", "status"])
        self.queue_seconds = histogram("queue_seconds", "A job's wait for a worker", ["kind"])
        self.compute_seconds = histogram("compute_seconds", "The pass that a job was part of", ["kind"])
        self.batch_size = histogram("batch_size", "Jobs in a job's pass", ["kind"], (1, 2, 4, 8, 16, 32, 64))
        self.cache = counter(
            "cache", "Uploads that needed no encode; decodes whose features were at hand", ["cache", "result"]
        )
        self.encodes = counter("encodes", "Images encoded", [])
        self.errors = counter("errors", "Error answers", ["code"])
        self.queue_depth = Gauge("queue_depth", "Jobs that wait or run", ["lane"], "gazeseg", registry=registry)
        self.workers = Gauge("workers", "Living workers", [], "gazeseg", registry=registry)
