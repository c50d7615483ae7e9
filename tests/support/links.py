"""A TCP proxy on loopback, as a link that a test can cut."""

import contextlib
import socket
import threading
import time


class Link:
    """What connects to `port` reaches `target`, which is a port too. `edit_out` and `edit_back` can change each read."""

    def __init__(self, target):
        self.target, self.listener = target, socket.create_server(("127.0.0.1", 0))
        self.port, self.sockets, self.is_broken = self.listener.getsockname()[1], set(), False
        self.out, self.back = threading.Event(), threading.Event()
        self.edit_out = self.edit_back = bytes
        self.mend()
        threading.Thread(target=self._accept, daemon=True).start()

    def hold(self, out=True, back=True):
        """As when packets are lost: neither end is told, and what was sent arrives once the link is mended."""
        for gate, is_held in [(self.out, out), (self.back, back)]:
            if is_held:
                gate.clear()

    def slow(self, seconds=0.15):
        self.delay = seconds

    def reset(self):
        """Ends each connection, and each new one."""
        self.is_broken = True
        for end in list(self.sockets):
            shut(end)

    def mend(self):
        self.is_broken, self.delay = False, 0
        self.out.set()
        self.back.set()

    def close(self):
        self.reset()
        self.out.set()
        self.back.set()
        shut(self.listener)
        self.listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self.listener.accept()[0],), daemon=True).start()

    def _serve(self, near):
        with contextlib.suppress(OSError), near, socket.create_connection(("127.0.0.1", self.target)) as far:
            self.sockets |= {near, far}
            if not self.is_broken:
                answers = threading.Thread(
                    target=self._pump, args=(far, near, self.back, lambda it: self.edit_back(it)), daemon=True
                )
                answers.start()
                self._pump(near, far, self.out, lambda it: self.edit_out(it))
                answers.join()
            self.sockets -= {near, far}

    def _pump(self, source, sink, gate, edit):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(1 << 16)) and gate.wait():
                time.sleep(self.delay)
                sink.sendall(edit(data))
        gate.wait()
        shut(sink)


def shut(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
