"""Runs Rerun's own program: a window where there is a display, and else a web server.

The program is told to listen on loopback only. Rerun's Python functions would listen everywhere.
"""

import contextlib
import getpass
import importlib.util
import os
import socket
import sys
from pathlib import Path
from urllib.parse import quote, urlsplit

from so_bench import locks
from so_bench.errors import BenchError
from so_bench.view.program import Program

# In pairs: the page's, and the data's. LeRobot's own viewer has Rerun's usual 9090 and 9876.
_PORTS = range(9190, 9290, 2)
_HOST = "127.0.0.1"
_LIVE_MEMORY = "256MiB"  # beyond this the server forgets the oldest ticks
_WINDOW_MEMORY = "25%"  # of the machine's
# The command `rerun`, which need not be on the path. `python -m rerun_cli` loses its exit code.
_RERUN = """
from importlib.metadata import entry_points
raise SystemExit(entry_points(group="console_scripts")["rerun"].load()())
"""


def check_rerun() -> None:
    if importlib.util.find_spec("rerun") is None:
        raise BenchError(
            'Rerun is not installed; add it with `pip install ".[view]"` in the checkout, or with '
            "`make env EXTRAS=view`"
        )


class Viewer:
    """Shows `file`, or else what is sent to `url`. It ends with `stack`.

    Attributes:
        address: of the web viewer. None for a window.
        directions: the lines that tell the user where to look.
    """

    address: str | None

    def __init__(self, folder: Path, stack: contextlib.ExitStack, file: Path | None = None) -> None:
        page_port, data_port = _reserve_ports(stack)
        self.url = f"rerun+http://{_HOST}:{data_port}/proxy"
        command = [sys.executable, "-P", "-c", _RERUN, f"--bind={_HOST}"]
        command += [f"--port={data_port}", "--hide-welcome-screen"]
        command += [f"--server-memory-limit={_WINDOW_MEMORY if file else _LIVE_MEMORY}"]
        if _has_display():
            command.append(f"--memory-limit={_WINDOW_MEMORY}")
            self.address = None
            self.directions = ["Rerun opens in a window."]
        else:
            command += ["--serve-web", f"--web-viewer-port={page_port}"]
            tunnels = " ".join(f"-L {port}:{_HOST}:{port}" for port in (page_port, data_port))
            self.address = f"http://{_HOST}:{page_port}/?url={quote(self.url, safe='')}"
            self.directions = [
                f"Open {self.address}",
                f"From another computer, first run: ssh -N {tunnels} {_login()}",
            ]
        command = [*command, str(file.absolute())] if file else ["nice", *command]
        environment = {"NO_COLOR": "1", "RUST_LOG": "warn", **os.environ}
        self.program = Program("Rerun", command, folder, environment)
        stack.callback(self.program.close)


def is_listening(url: str) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, urlsplit(url).port)) == 0


def _has_display() -> bool:
    """A display that SSH forwards is too slow for 3D, and a Mac's is not where its SSH user is."""
    if os.environ.get("SSH_CONNECTION"):
        return False
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _login() -> str:
    user = "USER"
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        user = getpass.getuser()
    return f"{user}@{socket.gethostname()}"


def _reserve_ports(stack: contextlib.ExitStack) -> tuple[int, int]:
    """The lock keeps another run off them while Rerun starts."""
    for port in _PORTS:
        with contextlib.ExitStack() as attempt, contextlib.suppress(BenchError, OSError):
            attempt.enter_context(locks.holding(f"viewer port {port}", refusal="taken"))
            for each in (port, port + 1):
                socket.create_server((_HOST, each)).close()
            stack.push(attempt.pop_all())
            return port, port + 1
    raise BenchError(f"the viewer needs two free ports from {_PORTS.start} to {_PORTS.stop - 1}")
