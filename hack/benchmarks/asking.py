"""who-can, beside what it takes just to fetch the evidence."""

import json
import subprocess
import tempfile
import time

from hack.benchmarks.figures import Figure, Series
from hack.benchmarks.stage import DATABASE, SYSTEM, TABLES, Stage
from tests.support.tools import tool


def who_can(stage: Stage) -> Figure:
    """In turns, so that both meet the same machine."""
    table = TABLES[-1]
    stage.read()
    ours, theirs = [], []
    for _ in range(stage.order.runs):
        theirs.append(_timed(stage, "kubectl", "get", "observations")[0])
        seconds, printed = _timed(stage, "affidavit", "who-can", SYSTEM, "SELECT", f"{DATABASE}.public.{table}")
        ours.append(seconds)
        declared = [
            each["name"] for each in json.loads(printed)["principals"] if each["paths"][0]["status"] == "declared"
        ]
        if len(declared) != (wanted := stage.order.sized(100) + stage.order.sized(900)):
            raise RuntimeError(f"who-can shows {len(declared):,} of {wanted:,} declared grants")
        stage.database.expect(declared, [table])
    return Figure("who-can", Series("100,000 grants", ours), 2, Series("kubectl get observations -o json", theirs))


def _timed(stage: Stage, program: str, *args: str) -> tuple[float, bytes]:
    stage.settle()
    with tempfile.TemporaryFile() as output:
        began = time.monotonic()
        subprocess.run([tool(program), *args, "-n", stage.ns.name, "-o", "json"], stdout=output, check=True)
        seconds = time.monotonic() - began
        output.seek(0)
        return seconds, output.read()
