import pytest
from graph_runs import Bench


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    yield bench
    bench.close()


@pytest.fixture
def client(bench, monkeypatch):
    from graph_client import Client

    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    monkeypatch.setenv("ROS_LOG_DIR", str(bench.folder / "log"))
    client = Client(bench.domain)
    yield client
    client.executor.shutdown()
    client.node.destroy_node()
    client.context.shutdown()
