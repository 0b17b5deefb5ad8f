"""What the origins of the inspection tests answer, by the first segment of the path."""

import asyncio
import base64
import gzip
import hashlib
import json
import re
from urllib.parse import quote, unquote

from harness.web_origin import Exchange

MIB = 1 << 20
BLOCK = bytes(range(256)) * 256
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


def token_of(exchange):
    return exchange.headers.get("authorization", "").removeprefix("Bearer ")


async def hello(exchange):
    await exchange.body()
    await exchange.answer(f"hello from {exchange.headers['host']}".encode())


async def redirect(exchange):
    await exchange.answer(b"", 302, [("location", unquote(exchange.query))])


async def download(exchange):
    size = int(exchange.query)
    exchange.start(200, [("content-length", str(size))])
    for _ in range(size // len(BLOCK)):
        await exchange.write(BLOCK)
    exchange.end()


async def digest(exchange):
    if "expect" in exchange.headers:
        exchange.start(100)
    total = hashlib.sha256()
    while piece := await exchange.read():
        total.update(piece)
    await exchange.answer(total.hexdigest().encode())


async def too_large(exchange):
    """Answers without reading the body, and in HTTP/1.1 then resets the connection."""
    await exchange.answer(b"too large", 413)
    if exchange.version == "1.1":
        exchange.writer.transport.abort()


async def status(exchange):
    await exchange.answer(b"", int(exchange.query))


async def padded(exchange):
    await exchange.answer(b"", headers=[("x-padding", "x" * int(exchange.query))])


async def never(exchange):
    await asyncio.Event().wait()


async def late(exchange):
    await asyncio.sleep(int(exchange.query))
    await exchange.answer(b"at last")


async def events(exchange):
    """One event, and never the end of the stream."""
    exchange.start(200, [("content-type", "text/event-stream")])
    await exchange.write(
        f"data: {token_of(exchange)}\n\ndata: {token_of(exchange)[:4]}\n\n".encode()
    )
    await never(exchange)


async def prompt(exchange):
    exchange.start(200, [("content-type", "text/plain")])
    await exchange.write(b"> ")
    await never(exchange)


async def broken(exchange):
    exchange.start(200)
    await exchange.write(b"the first half\n")
    exchange.writer.close()


async def raw(exchange):
    exchange.writer.write(unquote(exchange.query).encode())
    exchange.writer.close()


async def first_only(exchange):
    """Closes unanswered on a connection's later requests, as if its idle limit had just passed."""
    if getattr(exchange.writer, "has_served", False):
        exchange.writer.close()
        return
    exchange.writer.has_served = True
    await hello(exchange)


async def echo(exchange):
    """Shows the token in every place and form, a few bytes at a time."""
    token = token_of(exchange)
    forms = [token, quote(token, safe=""), base64.b64encode(f"user:{token}".encode()).decode()]
    body = json.dumps(forms).encode()
    exchange.start(200, [("x-echo", f"was {token}")])
    for start in range(0, len(body), 5):
        await exchange.write(body[start : start + 5])
        await asyncio.sleep(0)
    exchange.end([("x-trailer", f"was {token}")])


async def encoded(exchange):
    body = gzip.compress(b"x" * MIB + token_of(exchange).encode())
    await exchange.answer(body, headers=[("content-encoding", exchange.query)])


async def ranged(exchange):
    body = b"<" * 100 + token_of(exchange).encode() + b">" * 100
    bounds = re.fullmatch(r"bytes=(\d+)-(\d+)", exchange.headers.get("range", ""))
    if bounds is None:
        await exchange.answer(body)
        return
    first, last = int(bounds[1]), min(int(bounds[2]), len(body) - 1)
    place = ("content-range", f"bytes {first}-{last}/{len(body)}")
    await exchange.answer(body[first : last + 1], 206, [place])


async def websocket(exchange):
    """Sends the token as a message, and then each short message that it gets."""
    key = exchange.headers["sec-websocket-key"] + WEBSOCKET_GUID
    accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
    upgrade = [("connection", "upgrade"), ("upgrade", "websocket")]
    exchange.start(101, [*upgrade, ("sec-websocket-accept", accept)])
    kind, message = 0x81, token_of(exchange).encode()
    while True:
        exchange.writer.write(bytes([kind, len(message)]) + message)
        if kind == 0x88:
            exchange.writer.close()
            return
        kind, size, *key = await exchange.reader.readexactly(6)
        payload = await exchange.reader.readexactly(size & 0x7F)
        message = bytes(byte ^ key[i % 4] for i, byte in enumerate(payload))


ANSWERS = {
    answer.__name__: answer
    for answer in (
        *(redirect, download, digest, too_large, never, late, events, prompt, broken, raw),
        *(status, padded, first_only, echo, encoded, ranged, websocket),
    )
}


async def serve(exchange: Exchange) -> None:
    await ANSWERS.get(exchange.path.split("/")[1], hello)(exchange)
