"""Choose a truncation under which 10,000 observations have a 1% risk of containing a dropped atom.

This example uses httpx directly, so it needs a running service.
"""

import os

import httpx

client = httpx.Client(base_url=os.environ.get("LEVY_URL", "http://127.0.0.1:8000"), timeout=60)
process = {"kind": "beta", "mass": 10, "concentration": 5}
target = {"risk": 0.01, "observations": 10_000}

response = client.post("/v1/truncation", json={"process": process, "truncation": target}).raise_for_status().json()
for diagnostics in [response["diagnostics"], *response["alternatives"]]:
    if diagnostics["rounds"]:
        size = f"{diagnostics['rounds']:,} rounds"
    else:
        size = f"weights above {diagnostics['threshold']:.3g}"
    print(f"{diagnostics['method']}: keep {size}, about {diagnostics['expected_atoms']:.0f} atoms a draw.")
    print(f"  The probability that any observation contains a dropped atom is {diagnostics['risk']:.4%}.")
    print(f"  The dropped fraction of the mean mass is {diagnostics['missing_fraction']:.2g}.")
