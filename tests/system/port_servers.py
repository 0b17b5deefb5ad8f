"""Runs in a guest, and serves what the tests of ports ask for. It prints a line once it listens."""

import base64
import hashlib
import json
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import BaseRequestHandler, ThreadingTCPServer

WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
RAW_ANSWERS = {
    "/until-close": b"HTTP/1.0 200 OK\r\n\r\nall of it",
    "/cut": b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nsome",
    "/hints": b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n",
    "/garbage": b"SSH-2.0-OpenSSH\r\n\r\n",
    "/silent": b"",
    "/switch": b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: x\r\nConnection: Upgrade\r\n\r\n",
}

next_line = threading.Semaphore(0)
hung_up = threading.Event()


class Web(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def describe(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        return {"method": self.command, "target": self.path, "headers": headers}

    def reply(self, body, *headers):
        self.send_response(200)
        for header in (("Content-Length", len(body)), *headers):
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_lines(self):
        """Each line waits for a request to /next, so a proxy that buffers would never finish."""
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for number in range(3):
            self.wfile.write(b"2\r\n%d\n\r\n" % number)
            next_line.acquire()
        self.wfile.write(b"0\r\n\r\n")

    def send_frame(self, opcode, payload):
        size = len(payload)
        length = bytes([size]) if size < 126 else struct.pack("!BH", 126, size)
        self.wfile.write(bytes([0x80 | opcode]) + length + payload)

    def echo_websocket(self):
        """Sends the request that it saw, then echoes frames of up to 64 KiB."""
        key = self.headers["Sec-WebSocket-Key"].encode()
        accept = base64.b64encode(hashlib.sha1(key + WEBSOCKET_GUID).digest())
        self.wfile.write(
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: " + accept + b"\r\n\r\n"
        )
        self.send_frame(1, json.dumps(self.describe()).encode())
        while head := self.rfile.read(2):
            opcode, size = head[0] & 15, head[1] & 127
            if size == 126:
                (size,) = struct.unpack("!H", self.rfile.read(2))
            mask, masked = self.rfile.read(4), self.rfile.read(size)
            self.send_frame(opcode, bytes(byte ^ mask[i % 4] for i, byte in enumerate(masked)))
            if opcode == 8:
                break

    def serve(self):
        self.close_connection = True
        if self.path in RAW_ANSWERS:
            self.wfile.write(RAW_ANSWERS[self.path])
        elif self.headers["Upgrade"] == "websocket":
            self.echo_websocket()
        elif self.path == "/echo":
            self.reply(self.read_body())
        elif self.path == "/lines":
            self.send_lines()
        elif self.path == "/next":
            next_line.release()
            self.reply(b"")
        elif self.path == "/hang":
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nx")
            self.rfile.read(1)
            hung_up.set()
        elif self.path == "/await-hang-up":
            hung_up.wait()
            hung_up.clear()
            self.reply(b"")
        else:
            cookies = [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]
            self.reply(json.dumps(self.describe()).encode(), *cookies, ("X-App", "kept"))

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve


class EchoAtEnd(BaseRequestHandler):
    """Answers only once the client has ended its side."""

    def handle(self):
        self.request.sendall(self.request.makefile("rb").read())


class GreetThenListen(BaseRequestHandler):
    """Ends its own side first, and keeps what it hears after that."""

    def handle(self):
        self.request.sendall(b"hello")
        self.request.shutdown(socket.SHUT_WR)
        with open("/tmp/heard", "ab") as heard:
            heard.write(self.request.makefile("rb").read())


def listen(host, port, handler):
    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        request_queue_size = 64

    threading.Thread(target=Server((host, port), handler).serve_forever).start()


if __name__ == "__main__":
    for index, address in enumerate(["127.0.0.1", "::1", "::", "0.0.0.0"]):
        listen(address, 8000 + index, Web)
    listen("127.0.0.1", 9000, EchoAtEnd)
    listen("127.0.0.1", 9001, GreetThenListen)
    print("listening", flush=True)
    threading.Event().wait()
