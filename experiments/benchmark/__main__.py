"""Runs each job in a process of its own, and prints a table for each kind."""

import argparse
import json
import platform
import tempfile
from pathlib import Path

import pandas as pd

from experiments.benchmark import doors, ratios, systems
from experiments.benchmark.measure import in_process
from kbf_jax.device import find_device

JOBS = {name: module.__name__ for module in (ratios, systems) for name in module.JOBS}


def main() -> None:
    parser = argparse.ArgumentParser(description="Time each feature. Real data is read from $KBF_DATA.")
    parser.add_argument("--only", nargs="+", choices=[*JOBS, *doors.FEATURES], help="run just these jobs")
    parser.add_argument("--device", default="cpu", choices=("cpu", "gpu"))
    parser.add_argument(
        "--baseline", type=Path, help="a checkout of another release, whose warm command is timed too"
    )
    a = parser.parse_args()
    print(f"{find_device(a.device).device_kind}, {platform.platform()}, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in JOBS:
            if not a.only or name in a.only:
                run = in_process(f"{JOBS[name]}:{name}", a.device, Path(scratch) / name)
                figures = json.loads(run.output) | {"peak GB": run.gigabytes}
                print(
                    f"\n{name}\n" + "\n".join(f"  {key}: {value:,.4g}" for key, value in figures.items()),
                    flush=True,
                )
        rows = {
            name: doors.through_both(name, a.device, Path(scratch) / name, a.baseline)
            for name in doors.FEATURES
            if not a.only or name in a.only
        }
    if rows:
        print("\nSeconds\n" + pd.DataFrame(rows).T.to_string(float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
