"""A request that asks for a protocol upgrade is served as plain HTTP/1.1."""

import http.client
import json
import shutil
import socket
import subprocess

import pytest

UPGRADE_HEADERS = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABkAAQAAP__"}


def encode_request(mass, padding=0):
    return json.dumps({"process": {"kind": "gamma", "mass": mass}}).encode() + b" " * padding


@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize("padding", [0, 1_000_000])
def test_upgrade_request_keeps_its_body_and_its_connection(server, is_chunked, padding):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    for mass in (2, 3):
        body = encode_request(mass, padding)
        connection.request("POST", "/v1/moments", iter([body[:9], body[9:]]) if is_chunked else body, UPGRADE_HEADERS)
        response = connection.getresponse()
        assert json.load(response)["regions"][0]["mean"] == mass
        assert not response.will_close
    connection.close()


def test_pipelined_upgrade_requests_in_one_packet_are_all_served(server):
    header = b"POST /v1/moments HTTP/1.1\r\nHost: x\r\nUpgrade: %s\r\nConnection: %s\r\nContent-Length: %d\r\n\r\n"
    cases = [(b"h2c", b"Upgrade", encode_request(2)), (b"websocket", b"Upgrade, close", encode_request(3))]
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(
            b"".join(header % (protocol, options, len(body)) + body for protocol, options, body in cases)
        )
        with connection.makefile("rb") as stream:
            responses = stream.read().split(b"HTTP/1.1 200 OK")[1:]
    documents = [json.loads(response.partition(b"\r\n\r\n")[2]) for response in responses]
    assert [document["regions"][0]["mean"] for document in documents] == [2, 3]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_with_http2_is_served(server):
    command = ["curl", "-s", "--http2", "-d", encode_request(2), f"{server.url}/v1/moments"]
    assert json.loads(subprocess.check_output(command))["regions"][0]["mean"] == 2
