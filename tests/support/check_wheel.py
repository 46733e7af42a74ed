"""Install the wheel outside the checkout, and check that every route, the pages and the client work from there.

python -m tests.support.check_wheel [REQUIREMENT]
"""

import argparse
import re
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import pandas as pd

from tests.support.server import run_server
from tests.support.uploads import UPLOADS

ROOT = Path(__file__).parents[2]
CLIENT_SCRIPT = """
from levy_client import Client

with Client() as levy:
    assert levy.features(process={"kind": "beta", "mass": 9}, observations=5)[0].shape[0] == 5
    assert levy.forecast(file="plots.xlsx", layout="observations_in_rows", more=[5])["seen"]
"""


def install_wheel(directory, requirement, pins):
    if requirement is None:
        build = [sys.executable, "-m", "build", "--wheel", "--outdir", directory, ROOT]
        subprocess.run(build, check=True, capture_output=True)
        (requirement,) = directory.glob("*.whl")
    venv.create(directory / "venv", with_pip=True)
    (directory / "pins.txt").write_text(pins)
    pip = [directory / "venv/bin/pip", "install", "--quiet", "--no-compile", "-c", "pins.txt", requirement]
    subprocess.run(pip, check=True, cwd=directory)
    return directory / "venv/bin"


def check_routes(client):
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        post = methods.get("post", {"requestBody": {"content": {}}})
        parameters = {parameter["name"]: parameter["schema"]["enum"] for parameter in post.get("parameters", [])}
        for example in post["requestBody"]["content"].get("application/json", {}).get("examples", {}).values():
            for name in parameters["format"]:
                response = client.post(path, params={"format": name}, json=example["value"])
                assert response.is_success, (path, name, response.text)
    for route, (table, fields) in UPLOADS.items():
        response = client.post(f"/v1/{route}", files={"file": table.read_bytes()}, data=fields)
        assert response.is_success, (route, response.text)
    assert "levy_requests_total" in client.get("/metrics").text


def check_pages(client):
    for page in ("/", "/docs"):
        links = re.findall(r'"(assets/[^"]+)"', client.get(page).text)
        assert links
        for link in links:
            client.get(f"/{link}").raise_for_status()


def check_client(python, directory):
    pd.read_csv(UPLOADS["forecast"][0]).to_excel(directory / "plots.xlsx", index=False)
    (directory / "app.py").write_text(CLIENT_SCRIPT)
    subprocess.run([python, "app.py"], check=True, cwd=directory)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("requirement", nargs="?", help="such as a git URL, in place of the wheel")
    arguments = parser.parse_args()
    pins = (ROOT / "requirements/runtime.txt").read_text()
    with TemporaryDirectory() as name:
        bin_directory = install_wheel(Path(name), arguments.requirement, pins)
        with (
            run_server(command=[bin_directory / "levy-api"]) as server,
            httpx.Client(base_url=server.url, timeout=120) as client,
        ):
            check_routes(client)
            check_pages(client)
        check_client(bin_directory / "python", Path(name))
    print("The installed service responds on every route, and its client works.")
