"""Stands between the workers and Redis, to cut their calls in the middle."""

import select
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Literal

Cut = Literal["request", "reply"]


class Proxy(ThreadingTCPServer):
    """Each of `cuts` ends one connection as it adds a batch: before Redis acts, or after."""

    daemon_threads = True

    def __init__(self, redis_port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.redis_port = redis_port
        self.cuts: list[Cut] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def address(self) -> str:
        return f"redis://127.0.0.1:{self.server_address[1]}"


class _Relay(BaseRequestHandler):
    server: Proxy

    def handle(self) -> None:
        address = ("127.0.0.1", self.server.redis_port)
        with suppress(OSError, IndexError), socket.create_connection(address) as redis:
            self._relay(self.request, redis)

    def _relay(self, worker: socket.socket, redis: socket.socket) -> None:
        cut = None
        for end in (worker, redis):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            source = select.select([worker, redis], [], [])[0][0]
            data = source.recv(1 << 16)
            if not data or (cut and source is redis):
                return
            if self.server.cuts and b"EVALSHA" in data and b":marks:" in data:
                cut = self.server.cuts.pop()
            if cut == "request":
                redis.sendall(data[: len(data) // 2])
                return
            (redis if source is worker else worker).sendall(data)
