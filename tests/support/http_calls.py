"""Requests to a running server, and readers of its log and metrics."""

import json

import httpx
from prometheus_client.parser import text_string_to_metric_families

BETA = {"kind": "beta", "mass": 10, "concentration": 5}
SMALL_SAMPLE = {"process": BETA, "seed": 1}
# Its response is far larger than any socket buffer.
LARGE_SAMPLE = SMALL_SAMPLE | {"draws": 100_000}
# Seconds of work before the first byte.
LONG_SURVIVAL = {
    "data": {"time": list(range(1, 3001)), "event": [1] * 3000},
    "times": list(range(3, 3001, 3)),
    "draws": 60_000,
}


def post_request(server, body, route="sample", **options):
    return httpx.post(f"{server.url}/v1/{route}", json=body, timeout=120, **options)


def read_log_records(server):
    return [json.loads(line) for line in server.log.splitlines() if line.startswith("{") and line.endswith("}")]


def read_metric(server, name, **labels):
    """Return the sum of the samples of a metric that have these labels."""
    families = text_string_to_metric_families(httpx.get(f"{server.url}/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(sample.value for sample in samples if sample.name == name and sample.labels.items() >= labels.items())
