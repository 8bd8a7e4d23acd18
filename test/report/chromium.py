"""Headless Chromium, driven over the DevTools protocol on a pair of pipes."""

import json
import os
import shutil
import subprocess
import sys

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-extensions --hide-scrollbars "
    "--remote-debugging-pipe --window-size=1366,900"
)
# Chromium takes commands on descriptor 3, and answers on 4.
LAUNCHER = (
    "import os, sys; os.dup2(0, 3); os.dup2(1, 4); os.dup2(2, 1); "
    "os.execv(sys.argv[1], sys.argv[1:])"
)


def find_chromium():
    names = [os.environ.get("SO_BENCH_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, filter(None, names))), None)


class Chromium:
    """One tab. `requests` and `complaints` are those of the page last opened."""

    def __init__(self, program, profile, *more_flags):
        flags = [*FLAGS.split(), f"--user-data-dir={profile}", *more_flags]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        self._process = subprocess.Popen(
            [sys.executable, "-S", "-c", LAUNCHER, program, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._session, self._unread, self._events = {}, b"", []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self._process.stdin.close()
        self._process.wait(30)
        self._process.stdout.close()

    def call(self, method, **parameters):
        command = {"id": 1, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (message := self._receive()):
            pass
        assert "error" not in message, message
        return message["result"]

    def open(self, page):
        """A file, or an address."""
        self._events.clear()
        self.call("Page.navigate", url=page if isinstance(page, str) else page.resolve().as_uri())
        while not self._of("Page.loadEventFired"):
            self._receive()

    def evaluate(self, expression):
        answer = self.call(
            "Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, condition):
        self.evaluate(
            f"""new Promise((done, fail) => {{
                setInterval(() => ({condition}) && done(), 20);
                setTimeout(() => fail(new Error("timed out")), 60000);
            }})"""
        )

    def mouse(self, kind, x, y, **details):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **details)

    @property
    def requests(self):
        urls = [event["request"]["url"] for event in self._of("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith("data:")]

    @property
    def complaints(self):
        """Exceptions, console output, and what the content security policy refused."""
        return self._of("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")

    def _of(self, *methods):
        return [event["params"] for event in self._events if event.get("method") in methods]

    def _receive(self):
        while b"\0" not in self._unread:
            part = self._process.stdout.read1(2**20)
            assert part, "Chromium has ended"
            self._unread += part
        text, _, self._unread = self._unread.partition(b"\0")
        self._events.append(json.loads(text))
        return self._events[-1]
