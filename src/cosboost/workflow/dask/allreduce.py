"""Adding up arrays across the workers. LightGBM does this for its own histograms, but does not offer it."""

import hmac
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

CONNECT_SECONDS = 120


@contextmanager
def socket_allreduce(rank: int, world_size: int, hub: tuple[str, int], token: bytes) -> Iterator[Callable[[Any], Any]]:
    """Worker 0 listens at `hub`, adds the parts in the order of rank, and sends the total back. Only floats travel."""
    with ExitStack() as stack:
        if rank:
            links = [stack.enter_context(_connect(hub))]
            links[0].sendall(token + rank.to_bytes(4))
        else:
            links = _accept(stack, hub, world_size - 1, token)
        for link in links:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def allreduce(part: Any) -> Any:
            result = np.array(part, np.float64, order="C")
            if rank:
                links[0].sendall(result.tobytes())
                return _receive(links[0], result)[()]
            for link in links:
                result += _receive(link, result)
            for link in links:
                link.sendall(result.tobytes())
            return result[()]

        yield allreduce


def _accept(stack: ExitStack, hub: tuple[str, int], count: int, token: bytes) -> list[socket.socket]:
    """The other workers' connections, in the order of rank. One that lacks the token is ignored."""
    server = stack.enter_context(socket.create_server(hub))
    server.settimeout(CONNECT_SECONDS)
    by_rank: dict[bytes, socket.socket] = {}
    while len(by_rank) < count:
        link = stack.enter_context(server.accept()[0])
        greeting = link.recv(len(token) + 4, socket.MSG_WAITALL)
        if hmac.compare_digest(greeting[:-4], token):
            by_rank[greeting[-4:]] = link
    return [by_rank[key] for key in sorted(by_rank)]


def _connect(hub: tuple[str, int]) -> socket.socket:
    deadline = time.monotonic() + CONNECT_SECONDS
    while True:
        try:
            return socket.create_connection(hub)
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _receive(link: socket.socket, like: np.ndarray) -> np.ndarray:
    content = bytearray()
    while len(content) < like.nbytes:
        if not (more := link.recv(like.nbytes - len(content))):
            raise ConnectionError("another worker stopped")
        content += more
    return np.frombuffer(content).reshape(like.shape)
