"""End-to-end jobs: wall time on all cores, and total memory of all processes."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

import bvkit
from benchmarks.commands import SEED, SIGNAL
from tests.files import write_cohort

STARTUP_CASES = ("bvkit --help", "import bvkit")
JOBS = (
    "demo",
    "subsets ravel2011 --covariate ph --effort full",
    "run ravel2011",
    "describe ravel2013_daily",
    "specify",
)


def measure_process(*arguments, poll_interval=0.2):
    """Return wall seconds and peak megabytes of a Python process and its children."""
    start, peak_memory = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak_memory = max(
                peak_memory, sum(member.memory_info().rss for member in [process, *process.children(True)])
            )
        time.sleep(poll_interval)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return time.perf_counter() - start, peak_memory / 1e6


def measure_large_run():
    """Measure the default `run` on 4,000 simulated samples of 250 taxa, in two populations."""
    with tempfile.TemporaryDirectory() as directory:
        arguments = write_cohort(Path(directory), bvkit.simulate(4000, 250, signal=SIGNAL, seed=SEED))
        output = Path(directory, "output")
        return measure_process("-m", "bvkit", "run", *arguments, "--population", "ethnicity", "-o", output)


def run_benchmark(quick):
    rows = []
    for name, arguments in zip(
        STARTUP_CASES, (["-m", "bvkit", "--help"], ["-c", "import bvkit"]), strict=True
    ):
        rows.append((name, *min(measure_process(*arguments, poll_interval=0.003) for _ in range(5))))
    for job in JOBS[: 2 if quick else None]:
        with tempfile.TemporaryDirectory() as directory:
            output = Path(directory, "panel.md" if job == "specify" else "")
            rows.append((f"bvkit {job}", *measure_process("-m", "bvkit", *job.split(), "-o", output)))
    if not quick:
        rows.append(("bvkit run LARGE", *measure_large_run()))
    formatted_rows = [
        (f"`{name}`", f"{seconds:.{2 if seconds < 2 else 0}f}", f"{peak_memory:,.0f}")
        for name, seconds, peak_memory in rows
    ]
    return pd.DataFrame(formatted_rows, columns=["job", "seconds", "megabytes"])
