"""Runs that are interrupted or lose a worker give the tables of an uninterrupted run."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pandas as pd
import psutil
import pytest

import bvkit
from bvkit.cli.main import main
from tests.files import write_cohort

SETTINGS = {"repeats": 16, "trials": 2, "models": ("logistic", "forest"), "selectors": ("none", "ftest")}
FLAGS = ["--repeats", "16", "--trials", "2", "--models", "logistic,forest", "--selectors", "none,ftest"]
# The command line, but it prints a marker and sleeps once half of the grid's tasks are stored.
PAUSING_SCRIPT = """
import sys, time
from bvkit.cli import main, progress
def pause(self, stage, done, total):
    if done == total // 2 > 0:
        print("halfway", flush=True)
        time.sleep(100)
progress.ProgressLog.__call__ = pause
sys.exit(main.main())
"""


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference")
    arguments = write_cohort(directory)
    cohort = bvkit.read(arguments[0], metadata=arguments[2], label="nugent")
    return (
        ["compare", *arguments, *FLAGS],
        cohort,
        bvkit.compare(cohort, directory / "run", jobs=1, **SETTINGS),
        directory / "run",
    )


def read_tables(directory):
    return {file.name: file.read_bytes() for file in (directory / "tables").iterdir()}


def kill_process_tree(process):
    """Kill a process and its descendants."""
    if process.poll() is None:
        for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            member.kill()
    process.wait()


@pytest.mark.parametrize("stop", ["kill", "ctrl-c"] if os.name == "posix" else ["kill"])
def test_interrupted_run_resumes_to_identical_tables(reference_run, tmp_path, capsys, stop):
    command, _, _, expected = reference_run
    command = [*command, "-o", str(tmp_path)]
    jobs = ["--jobs", "2" if stop == "kill" else "1"]
    with subprocess.Popen(
        [sys.executable, "-c", PAUSING_SCRIPT, *command, *jobs], stdout=subprocess.PIPE
    ) as process:
        try:
            assert process.stdout.readline().strip() == b"halfway"
            if stop == "ctrl-c":
                process.send_signal(signal.SIGINT)
                assert process.wait(60) == 130
        finally:
            kill_process_tree(process)
    assert [file.name for file in tmp_path.iterdir()] == [".bvkit"]
    assert main([*command, "--jobs", "1"]) == 0
    assert "done in an earlier run" in capsys.readouterr().err
    assert read_tables(tmp_path) == read_tables(expected)


def test_a_dask_run_that_loses_a_worker_gives_the_same_tables(reference_run, tmp_path):
    from distributed import Client

    _, cohort, expected, _ = reference_run
    address_file = str(tmp_path / "scheduler.json")
    with ExitStack() as stack:

        def start_dask(*arguments):
            common = ["--host", "127.0.0.1", "--scheduler-file", address_file, "--no-dashboard"]
            command = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                *common,
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            process = subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=tmp_path)
            stack.callback(kill_process_tree, process)
            return process

        start_dask("scheduler", "--port", "0")
        workers = [start_dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(scheduler_file=address_file, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address

        def kill_first_worker(stage, done, total):
            if done == 2:
                kill_process_tree(workers[0])
                time.sleep(0.1)

        result = bvkit.compare(cohort, scheduler=address, progress=kill_first_worker, **SETTINGS)
        assert workers[0].poll() is not None and workers[1].poll() is None
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(result.tables[name], table, check_exact=True)


TWO_WORKER_SCRIPT = """
import time
from bvkit.execution.tasks import Runner
def task(_, key):
    time.sleep(100 * key[0])
    return {}
Runner(2, progress=lambda _, done, __: done and print(flush=True)).map("", task, None, [(0,), (1,), (2,)])
"""


def test_workers_exit_when_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", TWO_WORKER_SCRIPT], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        workers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        try:
            process.communicate(timeout=30)  # The pipe closes once every worker has closed it.
        except subprocess.TimeoutExpired:
            for worker in workers:
                worker.kill()
            raise
    assert len(workers) >= 2
