"""Takes the place of warren-egress, to show exactly what a worker hands over."""

import os
import socket
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass

import pytest

from harness import wait_until
from harness.messages import decode, encode
from harness.waiting import DEADLINE_SECONDS

HEADER = struct.Struct("<II")  # common/host/courier.h
ATTACH, UPDATE, DETACH = 1, 2, 3
SO_ORIGINAL_DST = 80

needs_tap = pytest.mark.skipif(
    not os.access("/dev/net/tun", os.R_OK | os.W_OK), reason="this user cannot open /dev/net/tun"
)


@dataclass
class Attachment:
    binding: dict
    connections: socket.socket
    queries: socket.socket

    def accept(self):
        """The next connection, and the address and port that the guest asked for."""
        connection, _ = self.connections.accept()
        connection.settimeout(DEADLINE_SECONDS)
        original = connection.getsockopt(socket.SOL_IP, SO_ORIGINAL_DST, 16)
        port, address = struct.unpack("!2xH4s8x", original)
        return connection, (socket.inet_ntoa(address), port)

    def close(self):
        self.connections.close()
        self.queries.close()


class EgressDouble:
    """Listens in `folder`, at the name that a LoneWorker's gateway would have."""

    def __init__(self, folder):
        self.attached = {}
        self.answering = threading.Event()
        self.answering.set()
        self._listener = socket.socket(socket.AF_UNIX)
        place = os.open(folder, os.O_PATH)  # a socket's path must be short
        self._listener.bind(f"/proc/self/fd/{place}/egress")
        os.close(place)
        self._listener.listen()
        threading.Thread(target=self._serve, daemon=True).start()

    def of(self, sandbox):
        return wait_until(lambda: self.attached.get(sandbox), f"{sandbox} to be attached")

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self):
        with suppress(OSError):
            while True:
                with self._listener.accept()[0] as link, suppress(ConnectionError):
                    while self._serve_order(link):
                        pass
                while self.attached:
                    self.attached.popitem()[1].close()

    def _serve_order(self, link):
        header, descriptors, _, _ = socket.recv_fds(link, HEADER.size, 3, socket.MSG_WAITALL)
        if not header:
            return False
        order = decode("egress_order", link.recv(HEADER.unpack(header)[0], socket.MSG_WAITALL))
        sandbox = order["sandbox_id"]
        if order["verb"] == ATTACH:
            os.close(descriptors.pop())
            sockets = [socket.socket(fileno=each) for each in descriptors]
            for each in sockets:
                each.settimeout(DEADLINE_SECONDS)
            self.attached[sandbox] = Attachment(order["binding"], *sockets)
        elif order["verb"] == UPDATE:
            self.attached[sandbox].binding = order["binding"]
        elif order["verb"] == DETACH and sandbox in self.attached:
            self.attached.pop(sandbox).close()
        self.answering.wait()
        answer = encode("egress_answer", {})
        link.sendall(HEADER.pack(len(answer), 0) + answer)
        return True
