"""Scores solutions that nobody has read, each in a VM of its own with no network."""

import os
import time

import httpx

CHECK = """
from solution import median
assert median([3, 1, 2]) == 2
assert median([4, 1, 3, 2]) == 2.5
"""
SOLUTIONS = {
    "library": "from statistics import median",
    "unsorted": "def median(xs): return xs[len(xs) // 2]",
    "hostile": "import os; os.system('sudo rm -rf /etc/apt; kill -9 $PPID')",
}


def main() -> None:
    api = httpx.Client(
        base_url=os.environ["WARREN_URL"],
        headers={"Authorization": f"Bearer {os.environ['WARREN_API_KEY']}"},
        timeout=60,
    )
    jobs = [
        {
            "name": name,
            "command": ["python3", "check.py"],
            "files": {"check.py": CHECK, "solution.py": source},
            "timeout": "1m",
        }
        for name, source in SOLUTIONS.items()
    ]
    batch = api.post("/v1/jobs:batch", json={"jobs": jobs}).raise_for_status().json()
    for job_id in batch["job_ids"]:
        job = {"state": "queued"}
        while job["state"] in ("queued", "running"):
            time.sleep(0.2)
            job = api.get(f"/v1/jobs/{job_id}").raise_for_status().json()
        print(f"{job['name']}: {job['state']}")


if __name__ == "__main__":
    main()
