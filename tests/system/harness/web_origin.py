"""An origin whose answers are coroutines, the same in HTTP/1.1 and HTTP/2."""

import asyncio
import contextlib
import socket
import ssl
import threading
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h11

Fields = Iterable[tuple[str, str]]
READ_SIZE = 1 << 18
# Above any that Warren passes on. h11's own 16 KiB holds only for a head that arrives in pieces,
# so a longer one would be served or refused by chance.
HEAD_SIZE_MAX = 1 << 20


class Exchange:
    """A request, and the means to answer it. `Host` is among its headers in either version."""

    version: str

    def __init__(self, method: str, target: str, fields: Fields, writer: asyncio.StreamWriter):
        self.method = method
        self.target = target
        self.path, _, self.query = target.partition("?")
        self.fields = list(fields)
        self.headers = dict(self.fields)
        self.writer = writer  # of its connection, which this also identifies
        self.written = 0
        self.is_over = False

    async def read(self) -> bytes:
        """The next piece of the body; empty at its end."""
        raise NotImplementedError

    def start(self, status: int, headers: Fields = ()) -> None:
        raise NotImplementedError

    async def write(self, data: bytes) -> None:
        raise NotImplementedError

    def end(self, trailers: Fields = ()) -> None:
        raise NotImplementedError

    async def body(self) -> bytes:
        whole = bytearray()
        while piece := await self.read():
            whole += piece
        return bytes(whole)

    async def answer(self, body: bytes, status: int = 200, headers: Fields = ()) -> None:
        self.start(status, [("content-length", str(len(body))), *headers])
        if self.method != "HEAD":
            await self.write(body)
        self.end()


Handler = Callable[[Exchange], Coroutine[Any, Any, None]]


async def _next_event(codec: h11.Connection, reader: asyncio.StreamReader) -> object:
    while (event := codec.next_event()) is h11.NEED_DATA:
        codec.receive_data(await reader.read(READ_SIZE))
    return event


class _Http1Exchange(Exchange):
    version = "1.1"
    codec: h11.Connection
    reader: asyncio.StreamReader

    def _send(self, event: h11.Event) -> None:
        self.writer.write(self.codec.send(event) or b"")

    async def read(self) -> bytes:
        if self.codec.their_state is not h11.SEND_BODY:
            return b""
        event = await _next_event(self.codec, self.reader)
        return bytes(event.data) if isinstance(event, h11.Data) else b""

    def start(self, status: int, headers: Fields = ()) -> None:
        kind = h11.InformationalResponse if status < 200 else h11.Response
        self._send(kind(status_code=status, headers=list(headers)))

    async def write(self, data: bytes) -> None:
        self._send(h11.Data(data))
        await self.writer.drain()
        self.written += len(data)

    def end(self, trailers: Fields = ()) -> None:
        self._send(h11.EndOfMessage(headers=list(trailers)))


class _Http2Exchange(Exchange):
    version = "2"
    codec: h2.connection.H2Connection
    stream: int
    pieces: asyncio.Queue[bytes]
    window_opened: asyncio.Event

    def _flush(self) -> None:
        self.writer.write(self.codec.data_to_send())

    async def read(self) -> bytes:
        piece = await self.pieces.get()
        self.codec.acknowledge_received_data(len(piece), self.stream)
        self._flush()
        return piece

    def start(self, status: int, headers: Fields = ()) -> None:
        self.codec.send_headers(self.stream, [(":status", str(status)), *headers])
        self._flush()

    async def write(self, data: bytes) -> None:
        while data:
            window = self.codec.local_flow_control_window(self.stream)
            size = min(window, self.codec.max_outbound_frame_size, len(data))
            if size == 0:
                self.window_opened.clear()
                await self.window_opened.wait()
                continue
            self.codec.send_data(self.stream, data[:size])
            data = data[size:]
            self.written += size
            self._flush()
            await self.writer.drain()

    def end(self, trailers: Fields = ()) -> None:
        if trailers:
            self.codec.send_headers(self.stream, list(trailers), end_stream=True)
        else:
            self.codec.end_stream(self.stream)
        self._flush()


class WebOrigin:
    """Serves `listener` on a thread of its own. With `tls`, its ALPN list chooses the version."""

    def __init__(self, listener: socket.socket, handler: Handler, tls: ssl.SSLContext | None):
        self.requests: list[Exchange] = []
        self._handler = handler
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._loop = asyncio.new_event_loop()
        self._stopped = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(listener, tls), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._stopped.set)
        self._thread.join()

    def _run(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        async def serve() -> None:
            server = await asyncio.start_server(self._on_connection, sock=listener, ssl=tls)
            await self._stopped.wait()
            server.close()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(serve())

    async def _on_connection(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        tls = writer.get_extra_info("ssl_object")
        is_http2 = tls is not None and tls.selected_alpn_protocol() == "h2"
        faults = (OSError, h11.ProtocolError, h2.exceptions.H2Error, asyncio.CancelledError)
        with contextlib.closing(writer), contextlib.suppress(*faults):
            await (self._serve_http2 if is_http2 else self._serve_http1)(reader, writer)

    async def _handle(self, exchange: Exchange) -> None:
        self.requests.append(exchange)
        try:
            await self._handler(exchange)
        finally:
            exchange.is_over = True

    async def _serve_http1(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        codec = h11.Connection(h11.SERVER, max_incomplete_event_size=HEAD_SIZE_MAX)
        while isinstance(head := await _next_event(codec, reader), h11.Request):
            fields = [(name.decode(), value.decode()) for name, value in head.headers]
            exchange = _Http1Exchange(head.method.decode(), head.target.decode(), fields, writer)
            exchange.codec, exchange.reader = codec, reader
            await self._handle(exchange)
            await exchange.body()
            codec.start_next_cycle()

    async def _serve_http2(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        config = h2.config.H2Configuration(client_side=False)
        codec = h2.connection.H2Connection(config)
        codec.initiate_connection()
        codec.increment_flow_control_window(1 << 30)
        streams: dict[int, tuple[_Http2Exchange, asyncio.Task[None]]] = {}
        try:
            while received := await reader.read(READ_SIZE):
                for event in codec.receive_data(received):
                    if isinstance(event, h2.events.RequestReceived):
                        exchange = _open_stream(event, codec, writer)
                        task = asyncio.create_task(self._handle(exchange))
                        streams[event.stream_id] = exchange, task
                    elif isinstance(event, h2.events.DataReceived) and event.data:
                        streams[event.stream_id][0].pieces.put_nowait(event.data)
                    elif isinstance(event, h2.events.StreamEnded):
                        streams[event.stream_id][0].pieces.put_nowait(b"")
                    elif isinstance(event, h2.events.StreamReset):
                        streams[event.stream_id][1].cancel()
                for exchange, _ in streams.values():
                    exchange.window_opened.set()
                writer.write(codec.data_to_send())
        finally:
            for _, task in streams.values():
                task.cancel()


def _open_stream(
    event: h2.events.RequestReceived,
    codec: h2.connection.H2Connection,
    writer: asyncio.StreamWriter,
) -> _Http2Exchange:
    fields = [(name.decode(), value.decode()) for name, value in event.headers]
    pseudo = dict(fields)
    plain = [("host", pseudo[":authority"]), *(field for field in fields if field[0][0] != ":")]
    exchange = _Http2Exchange(pseudo[":method"], pseudo[":path"], plain, writer)
    exchange.codec, exchange.stream = codec, event.stream_id
    exchange.pieces, exchange.window_opened = asyncio.Queue(), asyncio.Event()
    return exchange
