"""Prometheus metrics. Each worker increments its own row of a shared array, and any worker can sum the rows."""

from bisect import bisect_left
from collections.abc import Buffer, Iterable, Iterator

import numpy as np
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from app.server.counters import COUNTERS_PER_WORKER

_BUCKET_BOUNDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, float("inf"))
# Indices into the counters of one route. An HTTP status, which is at least 100, is its own index.
_STARTED_INDEX = 0
_SECONDS_INDEX = 1
_BYTES_INDEX = 2
_FIRST_BUCKET_INDEX = 3
_FIRST_STATUS_INDEX = 100
_COUNTERS_PER_ROUTE = 600
_MAX_ROUTE_COUNT = 64


class Metrics(Collector):
    """Request counters by route pattern. A client's own path is never a label, so the number of series is bounded."""

    def __init__(self) -> None:
        self._route_indices = {"unknown": 0}
        self._registry = CollectorRegistry()
        self.attach_shared_memory(np.zeros(COUNTERS_PER_WORKER).data, 0)
        self._registry.register(self)

    def register_routes(self, route_paths: Iterable[str]) -> None:
        """Give each path its own counters. Every worker must register the same paths in the same order."""
        for path in route_paths:
            self._route_indices.setdefault(path, len(self._route_indices))

    def attach_shared_memory(self, counters: Buffer, worker_index: int) -> None:
        """Count in row `worker_index` of `counters`. A replacement worker continues from its predecessor's counts."""
        rows = np.frombuffer(counters).reshape(-1, COUNTERS_PER_WORKER)[:, : _MAX_ROUTE_COUNT * _COUNTERS_PER_ROUTE]
        self._all_counters = rows.reshape(-1, _MAX_ROUTE_COUNT, _COUNTERS_PER_ROUTE, copy=False)
        self._worker_counters = self._all_counters[worker_index]

    def record_start(self) -> None:
        """Count a request that has arrived."""
        self._worker_counters[0, _STARTED_INDEX] += 1

    def record_end(self, route_path: str | None, status: int, seconds: float, sent_bytes: int) -> None:
        """Count a request that has ended."""
        counters = self._worker_counters[self._route_indices.get(route_path or "unknown", 0)]
        counters[status] += 1
        counters[_FIRST_BUCKET_INDEX + bisect_left(_BUCKET_BOUNDS, seconds)] += 1
        counters[_SECONDS_INDEX] += seconds
        counters[_BYTES_INDEX] += sent_bytes

    def render_text(self) -> bytes:
        """Return the metrics in Prometheus's text format."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """Yield the metric families, summed over the workers."""
        totals = self._all_counters[:, : len(self._route_indices)].sum(axis=0)
        requests = CounterMetricFamily("levy_requests", "Requests that have ended.", labels=["route", "status"])
        sent_bytes = CounterMetricFamily("levy_response_bytes", "Bytes of response bodies sent.", labels=["route"])
        durations = HistogramMetricFamily(
            "levy_request_duration_seconds", "Time from a request's arrival to its last byte.", labels=["route"]
        )
        for route, counters in zip(self._route_indices, totals, strict=True):
            statuses = _FIRST_STATUS_INDEX + np.flatnonzero(counters[_FIRST_STATUS_INDEX:])
            if not len(statuses):
                continue
            for status in statuses:
                requests.add_metric([route, str(status)], counters[status])
            cumulative_counts = counters[_FIRST_BUCKET_INDEX:][: len(_BUCKET_BOUNDS)].cumsum()
            buckets = list(zip(map(floatToGoString, _BUCKET_BOUNDS), cumulative_counts, strict=True))
            durations.add_metric([route], buckets, counters[_SECONDS_INDEX])
            sent_bytes.add_metric([route], counters[_BYTES_INDEX])
        # The number of requests in flight is the difference between this counter and `levy_requests`.
        yield CounterMetricFamily("levy_requests_started", "Requests that have arrived.", totals[0, _STARTED_INDEX])
        yield from (requests, sent_bytes, durations)
