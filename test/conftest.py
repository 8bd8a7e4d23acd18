import gc
import os
from pathlib import Path

import pytest


def pytest_collection_finish():
    gc.freeze()  # so that a full collection does not walk every module that any test imports


@pytest.fixture(scope="session")
def data_dir():
    """Other people's recordings and files, which are not part of this repository."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SO_BENCH_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"the real recordings are not at {folder}; set SO_BENCH_DATA")
    return folder


@pytest.fixture(autouse=True)
def _private_state(tmp_path, monkeypatch):
    """No test sees the user's journal of servo settings or stored rigs, or another test's."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg_config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture(autouse=True)
def _offline_viewer(tmp_path, monkeypatch):
    """Rerun opens no window and sends no analytics, and no mesh is downloaded."""
    monkeypatch.setenv("CI", "1")
    monkeypatch.setenv("SSH_CONNECTION", "test")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("ROBOT_DESCRIPTIONS_CACHE", str(tmp_path / "robot_descriptions"))


@pytest.fixture(scope="session")
def peer_python():
    """A Python 3.12 that has other people's libraries: BAM and LeRobot."""
    default = Path(__file__).resolve().parents[1] / ".venv" / "peers" / "bin" / "python"
    python = Path(os.environ.get("SO_BENCH_PEER_PYTHON", default))
    if not python.exists():
        pytest.skip("the peers are not installed; run `make peers` or set SO_BENCH_PEER_PYTHON")
    return python


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs `so-bench ...` in this process. Returns the exit code, stdout and stderr."""
    from so_bench.cli.main import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["so-bench", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    return run
