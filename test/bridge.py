"""What socat does: another program's terminal, with some port behind it."""

import contextlib
import os
import select
import threading
import tty


@contextlib.contextmanager
def bridged(port, link):
    """Yields all the bytes that clients of `link` have sent to `port`."""
    master, client_end = os.openpty()
    tty.setraw(client_end)
    behind = os.open(port, os.O_RDWR | os.O_NOCTTY)
    sent, is_over = bytearray(), threading.Event()

    def copy():
        while not is_over.is_set():
            for ready in select.select([master, behind], [], [], 0.05)[0]:
                data = os.read(ready, 4096)
                os.write(behind if ready == master else master, data)
                sent.extend(data if ready == master else b"")

    thread = threading.Thread(target=copy)
    thread.start()
    link.symlink_to(os.ttyname(client_end))
    try:
        yield sent
    finally:
        is_over.set()
        thread.join()
        for descriptor in (master, client_end, behind):
            os.close(descriptor)


def instructions(sent):
    """The instruction code of each request."""
    codes, rest = [], bytes(sent)
    while rest:
        assert rest[:2] == b"\xff\xff"
        codes.append(rest[4])
        rest = rest[4 + rest[3] :]
    return codes
