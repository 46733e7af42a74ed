import pytest

from levy_client import Client


@pytest.fixture(scope="session")
def levy(server):
    with Client(server.url) as connected:
        yield connected
