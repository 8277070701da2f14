from concurrent.futures import CancelledError
from unittest.mock import MagicMock

import pytest
from distributed import KilledWorker

from bvkit.execution.cluster import ClusterError, connect_backend

ADDRESS = "tcp://127.0.0.1:8786"


@pytest.fixture
def client(monkeypatch):
    client = MagicMock(status="running")
    client.run.side_effect = lambda function, argument, on_error: {"worker": function(argument)}
    client.__exit__.return_value = False
    monkeypatch.setattr("distributed.Client", lambda *_, **__: client)
    return client


@pytest.mark.parametrize(
    ("reply", "message"), [(ModuleNotFoundError("bvkit"), "no working bvkit"), ("0.0.1", "has bvkit 0.0.1")]
)
def test_worker_without_this_version_is_rejected(client, reply, message):
    client.run.side_effect = lambda *_, **__: {"worker": reply}
    with pytest.raises(ClusterError, match=f"{message}.*`dask worker`"), connect_backend(ADDRESS):
        pass


def test_cluster_without_workers_is_rejected(client):
    client.wait_for_workers.side_effect = TimeoutError
    with pytest.raises(ClusterError, match=f"`dask worker {ADDRESS}"), connect_backend(ADDRESS):
        pass


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (CancelledError(), "Restart `dask scheduler`"),
        (KilledWorker("task", MagicMock(), 3), "--memory-limit"),
        (ModuleNotFoundError("bvkit"), "cannot load bvkit's tasks"),
    ],
)
def test_failure_during_a_run_names_a_remedy(client, error, message):
    with pytest.raises(ClusterError, match=message), connect_backend(ADDRESS):
        raise error


def test_error_of_a_task_is_not_attributed_to_the_cluster(client):
    with pytest.raises(ZeroDivisionError), connect_backend(ADDRESS):
        raise ZeroDivisionError
