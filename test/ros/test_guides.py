"""Each guide, followed from top to bottom as a reader would, with a virtual rig for the hardware.

A command must exit as the guide says, and print what the guide shows, but for the numbers.
"""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import other_drivers
import pytest
from graph_runs import need_ros, wait_for

need_ros()
pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
REAL_PORT = re.compile(r" --port (/dev/\S+|auto)")
# These go on until Ctrl-C. Each is followed by what it prints once it is ready.
SERVERS = {
    "so-bench virtual": "Ready",
    "so-bench tap": "Ready",
    "so-bench shadow": "",
}
VIEWERS = {"so-bench view": "http://", "so-bench doctor .*--watch": "Ctrl-C"}
# The install is `.ci/run`'s first step, and the ROS wheels have no `ros2`.
NOT_RUN = ("#", "make env", "source ", "ros2 bag record")
# Without ROS a virtual rig does not wait for the clock, which saves many minutes.
WITHOUT_ROS = "import sys; sys.modules['rclpy'] = None; from so_bench.cli.main import main; main()"


def without_numbers(text):
    return " ".join(re.sub(r"-?\d[\d.,]*", "#", text).split())


def commands_in(block):
    """A loop, or a line that goes on after a backslash, is one command."""
    return re.findall(r"(?ms)^for .*?^done$|^[^\n]+", block.replace("\\\n", ""))


class Reader:
    """`replacements` are the reader's own files and programs, by what the guide calls them."""

    def __init__(self, bench, replacements=None, *, ros=True):
        self.bench, self.log = bench, bench.folder / "terminal.txt"
        self.replacements = {r"/tmp/(?=\w*arm\b)": f"{bench.folder}/"} | (replacements or {})
        self.servers, self.checked_to = [], 0
        self.log.touch()
        (bench.folder / "examples").symlink_to(ROOT / "examples")
        program = bench.folder / "bin" / "so-bench"
        program.parent.mkdir()
        start = "-m so_bench.cli.main" if ros else f'-c "{WITHOUT_ROS}"'
        program.write_text(f'#!/bin/sh\nexec python -P {start} "$@"\n')
        program.chmod(0o755)
        path = (program.parent, Path(sys.executable).parent, os.environ["PATH"])
        bench.environment |= {"PATH": os.pathsep.join(map(str, path)), "PYTHONUNBUFFERED": "1"}

    def follow(self, guide):
        text = (ROOT / "docs" / "guides" / guide).read_text(encoding="utf-8")
        for kind, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$|^## ", text):
            if kind == "sh":
                for command in commands_in(block):
                    self.type(command)
            elif kind == "python":
                (self.bench.folder / "program.py").write_text(block)
                self.type("python program.py")
            else:
                self.end_servers()
                if kind == "text":
                    self.expect(block)
        self.end_servers()

    def type(self, command):
        if command.startswith(NOT_RUN):
            return
        for theirs, ours in self.replacements.items():
            command = re.sub(theirs, str(ours), command)
        command = self.on_a_virtual_rig(command)
        for start, ready in (SERVERS | VIEWERS).items():
            if re.match(start, command):
                self.serve(command, ready)
                if start in VIEWERS:
                    self.end_servers()
                return
        should_fail = command.startswith("so-bench gate") and "--fault" in command
        self.finish(self.start(command), 1 if should_fail else 0)

    def on_a_virtual_rig(self, command):
        if not REAL_PORT.search(command):
            return command
        if not command.startswith(("so-bench doctor", "so-bench tap")):
            return REAL_PORT.sub(" --virtual" * command.startswith("so-bench gate"), command)
        link, rig = self.bench.folder / "adapter", re.search(r"--rig (\S+)", command)[1]
        if not link.exists():
            self.type(f"so-bench virtual --rig {rig} --link {link}")
        return REAL_PORT.sub(f" --port {link}", command)

    def start(self, command):
        with self.log.open("a") as terminal:
            print("$", command, file=terminal, flush=True)
            shell = ["bash", "-e", "-c"]
            return self.bench.start(
                command, command=shell, stdout=terminal, stderr=subprocess.STDOUT
            )

    def serve(self, command, ready):
        since = len(self.output())
        self.servers.append(process := self.start(command))
        wait_for(lambda: ready in self.output()[since:] or process.poll() is not None, ready)

    def end_servers(self):
        while self.servers:
            self.servers[-1].send_signal(signal.SIGINT)
            self.finish(self.servers.pop(), 0)

    def finish(self, process, code):
        assert process.wait(timeout=600) == code, f"{process.args[-1]}\n{self.output()[-4000:]}"

    def output(self):
        return self.log.read_text(encoding="utf-8", errors="replace")

    def expect(self, shown):
        printed = self.output()[self.checked_to :]
        self.checked_to += len(printed)
        for part in re.split("[\n…]", shown):
            assert without_numbers(part) in without_numbers(printed), (
                f"{part}\nis not in\n{printed}"
            )


@pytest.mark.xdist_group("graph")
@pytest.mark.timeout(900)
def test_a_first_run(bench):
    pytest.importorskip("rerun")
    Reader(bench).follow("first-run.md")
    assert (bench.folder / "first.html").is_file()


@pytest.mark.xdist_group("graph")
def test_shadow_lerobot(bench, data_dir, peer_python):
    pytest.importorskip("rerun")
    follower = f"{peer_python} {ROOT / 'test/virtual/lerobot_follower.py'}"
    replacements = {
        r"lerobot-teleoperate .*--robot.port=(\S+) .*": rf"{follower} \1",
        "path/to/data_set": data_dir / "lerobot" / "v3_so101",
    }
    Reader(bench, replacements).follow("lerobot.md")
    assert {"teleop", "tapped"} <= {bag.name for bag in (bench.folder / "bags").iterdir()}


@pytest.mark.xdist_group("graph")
def test_use_your_own_driver(bench, data_dir):
    motion = other_drivers.real_motion(data_dir, 300)
    other_drivers.write_bag(bench.folder / "my_bag", other_drivers.jafar_abdi(motion))
    Reader(bench).follow("own-driver.md")
    assert (bench.folder / "bags" / "mine" / "metadata.yaml").is_file()


@pytest.mark.timeout(900)
def test_fit_your_arm(bench):
    Reader(bench, ros=False).follow("fit.md")
    assert {"models.html", "runs.html"} <= {page.name for page in bench.folder.iterdir()}


@pytest.mark.timeout(900)
def test_train_with_the_model(bench, data_dir):
    pytest.importorskip("jax")
    replacements = {
        "path/to/data_set": data_dir / "lerobot" / "v3_so101",
        "path/to/scene.xml": data_dir / "vendor_model" / "SO101" / "scene.xml",
    }
    Reader(bench, replacements, ros=False).follow("train.md")
    assert {"fitted.xml", "net.onnx", "goals.csv"} <= {each.name for each in bench.folder.iterdir()}


@pytest.mark.timeout(1200)
def test_gate_a_rig(bench):
    Reader(bench, {"my_arm": "demo"}, ros=False).follow("gate.md")
    assert (bench.folder / "rigs" / "arm_a" / "baseline.yaml").is_file()


@pytest.mark.timeout(900)
def test_add_a_robot(bench):
    Reader(bench, ros=False).follow("add-a-robot.md")
    assert (bench.folder / "xdg_config" / "so_bench" / "rigs" / "my_leg" / "model.json").is_file()
