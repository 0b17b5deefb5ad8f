"""Runs in a guest: a server on each ADDRESS:PORT of the arguments.

/ticks streams lines for ever, a WebSocket echoes, and anything else describes the request.
"""

import base64
import hashlib
import json
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def describe(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        text = json.dumps({"path": self.path, "headers": headers, "body": body}).encode()
        self.answer(200, {"Content-Length": len(text), "Set-Cookie": "a=1"})
        self.wfile.write(text)

    def tick(self):
        self.answer(200, {"Connection": "close"})
        while True:
            self.wfile.write(b"tick\n")
            time.sleep(1)

    def echo_short_frames(self):
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode())
        accept = {"Sec-WebSocket-Accept": base64.b64encode(digest.digest()).decode()}
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
        self.answer(101, {**upgrade, **accept, "Seen-Host": self.headers["Host"]})
        self.close_connection = True
        while len(head := self.rfile.read(6)) == 6:
            length, mask = head[1] & 0x7F, head[2:]
            data = bytes(byte ^ mask[i % 4] for i, byte in enumerate(self.rfile.read(length)))
            self.wfile.write(bytes([head[0], length]) + data)
            if head[0] == 0x88:  # a close
                return

    def do_GET(self):
        if "Sec-WebSocket-Key" in self.headers:
            self.echo_short_frames()
        elif self.path == "/ticks":
            self.tick()
        else:
            self.describe()

    do_POST = do_OPTIONS = describe


class Server6(ThreadingHTTPServer):
    address_family = socket.AF_INET6


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        address, port = argument.rsplit(":", 1)
        server = (Server6 if ":" in address else ThreadingHTTPServer)((address, int(port)), Handler)
        threading.Thread(target=server.serve_forever).start()
    print("listening", flush=True)
