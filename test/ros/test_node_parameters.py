"""A node's parameters as people type them."""

import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("rate", "words"), [("50", "absent"), ("fast", "the parameter rate takes a float, got 'fast'")]
)
def test_a_whole_number_is_a_float_and_another_type_gets_a_message(tmp_path, rate, words):
    text = f"/**: {{ros__parameters: {{rig: so101, port: {tmp_path}/absent, rate: {rate}}}}}"
    (tmp_path / "parameters.yaml").write_text(text)
    arguments = ["--ros-args", "--params-file", tmp_path / "parameters.yaml"]
    result = subprocess.run(
        [sys.executable, "-P", "-m", "so_bench.ros.nodes.tap", *arguments],
        env=os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"},
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr
    assert "Traceback" not in result.stderr
