import gc

import numpy as np
import pytest

from bvkit.core.seeds import create_generator
from bvkit.execution.checkpoints import CheckpointStore
from bvkit.execution.tasks import Runner

KEYS = [("a", number) for number in range(6)]


def draw_record(seed, key):
    return {
        "values": create_generator(seed, *key).random(3),
        "nested": [{"rows": np.arange(key[1])}],
        "n": np.int8(3),
    }


def test_results_do_not_depend_on_workers_or_order():
    expected = Runner().map("stage", draw_record, 1, KEYS)
    reversed_results = Runner(jobs=2).map("stage", draw_record, 1, KEYS[::-1], threads=True)
    np.testing.assert_equal(expected, reversed_results[::-1])
    assert len({record["values"][0] for record in expected}) == len(KEYS)


def test_stored_tasks_are_restored_and_not_rerun(tmp_path, request):
    calls, reported = [], []

    def interrupt_fourth_call(seed, key):
        calls.append(key)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return draw_record(seed, key)

    store = CheckpointStore(tmp_path / "tasks")
    request.addfinalizer(store.close)
    with pytest.raises(KeyboardInterrupt):
        Runner(store=store).map("stage", interrupt_fourth_call, 1, KEYS)
    runner = Runner(store=store, progress=lambda *step: reported.append(step))
    np.testing.assert_equal(
        runner.map("stage", interrupt_fourth_call, 1, KEYS), Runner().map("stage", draw_record, 1, KEYS)
    )
    assert calls == KEYS[:4] + KEYS[3:]
    assert reported == [("stage", done, 6) for done in (3, 4, 5, 6)]
    assert store.load("other: stage") == {}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("jobs", [1, 2])
def test_parent_failure_cancels_tasks_without_warning(jobs):
    def raise_after_first_task(stage, done, total):
        if done:
            raise OSError("full")

    with pytest.raises(OSError, match="full"):
        Runner(jobs=jobs, progress=raise_after_first_task).map("stage", draw_record, 1, KEYS, threads=True)
    gc.collect()
