import functools
import json
import shutil

import pytest
from setting_up import PENDULUM, SHORT_SWEEP, WORN, set_up_quickly

from so_bench import api
from so_bench.rig.stored import rigs_folder


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "rig.yaml").write_text(json.dumps(PENDULUM))
    (folder / "sweep.yaml").write_text(json.dumps(SHORT_SWEEP))
    return folder


@pytest.fixture(scope="session")
def finished(tmp_path_factory, files):
    """What a whole setup of the virtual pendulum `worn` returned. It fits two factors only."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setattr(api, "fit", functools.partial(api.fit, rung="scales"))
        return set_up_quickly("Worn", files, fault=(WORN,))


@pytest.fixture
def worn(finished, tmp_path, monkeypatch):
    """That setup, moved to this test's own configuration folder."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(finished["folder"], rigs_folder() / "worn")
