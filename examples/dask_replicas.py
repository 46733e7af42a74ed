"""Splits one seeded job over replicas with Dask. The result equals a single request's, bit for bit.

LEVY_URL lists the replicas, with spaces between them. They must run the same release on the same kind of processor.
"""

import os

import pyarrow as pa
from dask import distributed

from levy_client import Client, LevyError


def fetch_draws(request, replicas):
    """Return the draws from the first of `replicas` that responds. Every replica gives the same draws."""
    replica, *fallbacks = replicas
    try:
        with Client(replica, retries=0 if fallbacks else 10) as levy:
            return levy.sample(**request).table
    except LevyError:
        if not fallbacks:
            raise
        return fetch_draws(request, fallbacks)


def submit_job(cluster, job, replicas, draws_per_task):
    """Return a future for each range of the job's draws, in order. The job must have a seed."""
    futures = []
    for task_index, first_draw in enumerate(range(0, job["draws"], draws_per_task)):
        request = job | {
            "seed": job["seed"],
            "first_draw": first_draw,
            "draws": min(draws_per_task, job["draws"] - first_draw),
        }
        offset = task_index % len(replicas)
        futures.append(
            cluster.submit(fetch_draws, request, replicas[offset:] + replicas[:offset], priority=-task_index)
        )
    return futures


if __name__ == "__main__":
    replicas = os.environ.get("LEVY_URL", "http://127.0.0.1:8000").split()
    process = {"kind": "beta", "mass": 10, "concentration": 5}
    job = {"process": process, "truncation": {"method": "complete"}, "draws": 50_000, "seed": 1}
    # Give this your scheduler's address to use a real cluster.
    with distributed.Client(processes=False, dashboard_address=None) as cluster:
        table = pa.concat_tables(cluster.gather(submit_job(cluster, job, replicas, draws_per_task=5000)))
    print(f"{len(table):,} draws, with a mean mass of {table['total_mass'].to_numpy().mean():.2f}")
