"""Standard streams that never raise, so that a lost reader changes no result or exit code."""

import errno
import io
import os
import sys
from typing import Any, TextIO

_READER_LEFT = (errno.EPIPE, errno.EIO)  # a closed pipe, a closed terminal
_lost: set[int] = set()


class _Descriptor(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return os.write(self.fileno(), data)
        except OSError as error:
            is_news = not _lost and self.fileno() == 1 and error.errno not in _READER_LEFT
            _lost.add(self.fileno())
            if is_news and sys.stderr:
                print(f"warning: some output is lost: {error.strerror}", file=sys.stderr)
            return len(data)


def _open_output(descriptor: int) -> TextIO:
    """What the locale lacks, such as a degree sign, becomes `?`."""
    buffer = io.BufferedWriter(_Descriptor(descriptor, "w", closefd=False))
    encoding = sys.__stdout__.encoding if sys.__stdout__ else None
    return io.TextIOWrapper(buffer, encoding, errors="replace", line_buffering=True)


def ignore_output_errors() -> None:
    """Call it as a process starts. A stream that a caller has redirected is left alone."""
    if sys.stdout and sys.stdout is sys.__stdout__:
        sys.stdout = _open_output(1)
    if sys.stderr and sys.stderr is sys.__stderr__:
        sys.stderr = _open_output(2)


def is_output_lost() -> bool:
    """A command that only shows things has then no reason to go on."""
    return bool(_lost)
