import httpx
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from tests.support.server import run_server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _limit_blas_threads():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def server():
    with run_server() as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    with httpx.Client(base_url=server.url, timeout=120) as connected:
        yield connected


@pytest.fixture(scope="session")
def post_json(client):
    """Return a function that posts a body that must be accepted, and returns the response document."""

    def post(route, **body):
        response = client.post(f"/v1/{route}", json=body)
        assert response.status_code == 200, response.text
        return response.json()

    return post


@pytest.fixture(scope="session")
def post_expecting_error(client):
    """Return a function that posts a body that must be rejected, and returns the problem document."""

    def post(route, **body):
        response = client.post(f"/v1/{route}", json=body)
        assert response.status_code == 422, response.text[:500]
        assert response.headers["content-type"] == "application/problem+json"
        return response.json()

    return post
