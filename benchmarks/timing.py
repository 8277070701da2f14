"""CPU time on one thread, for bvkit and for its peers in Python and R."""

import subprocess
import sys
import time
from operator import itemgetter
from pathlib import Path

from threadpoolctl import threadpool_limits

ROUND_COUNT = 3


def measure_cpu_time(function, repeat_count=1):
    """Return the minimum CPU seconds of `repeat_count` calls, and the last result. Compile kernels first."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeat_count):
            start = time.process_time()
            result = function()
            times.append(time.process_time() - start)
    return min(times), result


def measure_in_turns(measurements):
    """Call each measurement once per round, and return the (seconds, result) of its fastest call.

    Taking turns exposes all of them to the same drift in the machine's speed.
    """
    rounds = [[measure() for measure in measurements] for _ in range(ROUND_COUNT)]
    return [min(calls, key=itemgetter(0)) for calls in zip(*rounds, strict=True)]


def run_r(script, *arguments):
    """Run an R script in this directory and return its stdout. Its timings exclude R start-up."""
    command = ["Rscript", str(Path(__file__).with_name(script)), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def add_speedup_ratio(rows):
    """Add a `ratio` column: peer seconds / bvkit seconds."""
    return rows.assign(ratio=rows["peer_seconds"] / rows["bvkit_seconds"])


def print_measurements(benchmark):
    """Print one topic's measurements; `--quick` in `sys.argv` selects the smaller cases."""
    print(
        add_speedup_ratio(benchmark("--quick" in sys.argv)).to_string(
            index=False, float_format="{:.4g}".format
        )
    )
