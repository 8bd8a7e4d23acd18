"""Copies of a process, each made in an interpreter of its own since pytest's has threads."""

import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

PRELUDE = """
import atexit, os, signal, subprocess, sys, threading, time
from so_bench.ros.runtime.forking import Fork, prepare_to_fork
"""


def run(folder, parent, child=""):
    (folder / "child.py").write_text(textwrap.dedent(child))
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(parent)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


SHOW = """
copy = Fork("child", ["a b"], lambda: None)
print(copy.stdout.read().splitlines()[-1], copy.wait(), sep="\\n")
"""


def test_a_copy_is_named_for_its_module_and_has_its_arguments_and_exit_code(tmp_path):
    child = """
        import sys
        print(open("/proc/self/cmdline").read().strip("\\0 "), sys.argv[1:], file=sys.stderr)
        sys.exit(3)
    """
    assert run(tmp_path, SHOW, child) == ["python -m child ['a b']", "3"]


def test_a_crash_is_a_traceback_and_code_1(tmp_path):
    assert run(tmp_path, SHOW, "raise ValueError('no')") == ["ValueError: no", "1"]


def test_a_copy_tidies_up_after_itself_and_not_after_its_parent(tmp_path):
    parent = """
        atexit.register(print, "parent's exit")
        print("buffered")
        try:
            copy = Fork("child", [], lambda: None)
            print(copy.stdout.read().splitlines())
        finally:
            print("parent's block")
    """
    child = "import atexit; atexit.register(print, 'own exit')"
    assert run(tmp_path, parent, child) == [
        "buffered",
        "['own exit']",
        "parent's block",
        "parent's exit",
    ]


def test_a_copy_holds_none_of_its_parents_files(tmp_path):
    child = "import os; print(sorted(map(int, os.listdir('/proc/self/fd'))))"
    parent = "held = open('child.py')\n" + SHOW
    assert run(tmp_path, parent, child) == ["[0, 1, 2, 3]", "0"]  # 3 is the listing's own


def test_a_signal_that_the_parent_handles_ends_a_copy_however_soon_it_comes(tmp_path):
    parent = """
        signal.signal(signal.SIGTERM, lambda *_: None)
        copy = Fork("child", [], lambda: None)
        copy.send_signal(signal.SIGTERM)
        print(copy.wait(60))
        copy = Fork("child", [], lambda: None)
        try:
            copy.wait(0.01)
        except subprocess.TimeoutExpired:
            copy.send_signal(signal.SIGKILL)
        print(copy.wait())
    """
    assert run(tmp_path, parent, "import time; time.sleep(100)") == ["-15", "-9"]


def test_a_process_with_a_second_thread_is_not_copied(tmp_path):
    parent = """
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        print(prepare_to_fork())
        threading.Thread(target=time.sleep, args=(100,), daemon=True).start()
        print(prepare_to_fork())
    """
    assert run(tmp_path, parent) == ["True", "False"]
