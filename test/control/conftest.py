from functools import partial

import pytest
from simulated_run import CoarseRun


@pytest.fixture
def pendulum(tmp_path):
    """Makes the cheapest run there is: one joint, with no zero to find and nothing to unfold."""
    path = tmp_path / "pendulum.yaml"
    path.write_text("kind: pendulum\npendulum: {zero_count: 2020}\n")
    return partial(CoarseRun, str(path))
