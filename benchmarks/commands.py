"""CPU time and peak memory of every command, via the CLI and the Python API, at four cohort sizes.

python -m benchmarks.commands [COMMAND...]
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

import bvkit
from benchmarks.timing import measure_cpu_time
from tests.files import write_cohort

SIZES = [(40, 250), (400, 250), (4000, 250), (400, 2500)]
DEFAULT_SIZE = SIZES[1]
FITTING_COMMANDS = ("train", "rank", "subsets", "compare", "explain", "panel", "run")
COMMANDS = ("inspect", "merge", "describe", "predict", "validate", "select", "calibrate", *FITTING_COMMANDS)
KEYWORDS = {command: {"effort": "quick", "jobs": 1} for command in FITTING_COMMANDS} | {
    "select": {"count": 20}
}
SEED = 20270104  # Distinct from the seed of every other test or benchmark cohort.
SIGNAL = 0.6  # Noisy labels grow deeper trees.


# A child inherits its parent's peak RSS, so a small intermediate process starts the command.
_RESOURCE_USAGE_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""


def measure_cli_call(command, arguments, directory, **environment):
    """Return CPU seconds and peak megabytes of a CLI process, including start-up, input and report."""
    output_name = "model.bvm" if command in ("train", "calibrate") else "out.csv"
    output_arguments = (
        [] if command == "inspect" else ["-o", str(Path(tempfile.mkdtemp(dir=directory)) / output_name)]
    )
    flags = [f"--{name}={value}" for name, value in KEYWORDS.get(command, {}).items()]
    second_input = [str(directory / "second.toml")] if command == "merge" else []
    command_line = [
        sys.executable,
        "-m",
        "bvkit",
        command,
        *second_input,
        *arguments,
        *output_arguments,
        *flags,
    ]
    stdout = subprocess.check_output(
        [sys.executable, "-c", _RESOURCE_USAGE_SCRIPT, *command_line], env=os.environ | environment
    )
    return tuple(map(float, stdout.split()))


def measure_python_call(command, cohort, second_cohort):
    """Return CPU seconds of the API function on an in-memory cohort, without output."""
    inputs = [second_cohort, cohort] if command == "merge" else cohort
    return measure_cpu_time(lambda: getattr(bvkit, command)(inputs, **KEYWORDS.get(command, {})))[0]


def write_inputs(directory, cohort, second_cohort):
    """Write both cohorts and `second.toml`, and return the CLI arguments that read `cohort`."""
    (directory / "second").mkdir(parents=True)
    write_cohort(directory / "second", second_cohort)
    (directory / "second.toml").write_text('table = "second/counts.tsv"\nmetadata = "second/metadata.tsv"')
    return [*write_cohort(directory, cohort), "--population", "ethnicity"]


def run_benchmark(commands=COMMANDS, sizes=SIZES):
    second_cohort = bvkit.simulate(40, 250, seed=SEED + 1)
    for command in commands:  # Load libraries and kernels.
        measure_python_call(command, bvkit.simulate(60, 20), second_cohort)
    cohorts = {size: bvkit.simulate(*size, signal=SIGNAL, seed=SEED) for size in sizes}
    cases = [(command, size) for size in sizes for command in commands]
    with tempfile.TemporaryDirectory() as root, ThreadPoolExecutor(1) as executor:
        directories = {size: Path(root, str(index)) for index, size in enumerate(sizes)}
        arguments = {size: write_inputs(directories[size], cohorts[size], second_cohort) for size in sizes}
        pending_cases = iter(cases)

        def measure_pending_cli_calls():
            return {
                (command, size): measure_cli_call(command, arguments[size], directories[size])
                for command, size in pending_cases
            }

        # Two cores stay busy: this thread takes over pending CLI calls after its Python calls.
        future = executor.submit(measure_pending_cli_calls)
        python_seconds = [
            measure_python_call(command, cohorts[size], second_cohort) for command, size in cases
        ]
        cli_usage = measure_pending_cli_calls() | future.result()
    rows = [
        (command, f"{size[0]:,} x {size[1]:,}", *cli_usage[command, size], seconds)
        for (command, size), seconds in zip(cases, python_seconds, strict=True)
    ]
    return pd.DataFrame(rows, columns=["command", "size", "cli_seconds", "megabytes", "python_seconds"])


def measure_first_runs():
    """Return CPU seconds of each fitting command at `DEFAULT_SIZE`, with a cold and a warm kernel cache."""
    rows = []
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        arguments = write_cohort(directory, bvkit.simulate(*DEFAULT_SIZE, signal=SIGNAL, seed=SEED))
        for command in FITTING_COMMANDS:
            cache_directory = str(directory / f"cache_{command}")
            cold_seconds, warm_seconds = (
                measure_cli_call(command, arguments, directory, NUMBA_CACHE_DIR=cache_directory)[0]
                for _ in range(2)
            )
            rows.append((command, cold_seconds, warm_seconds))
    return pd.DataFrame(rows, columns=["command", "cold_seconds", "warm_seconds"])


if __name__ == "__main__":
    print(run_benchmark(sys.argv[1:] or COMMANDS).round(2).to_string(index=False))
