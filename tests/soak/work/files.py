"""Files, archives and watches."""

import io
import tarfile

from harness import images

from ..client import Interrupted
from ..kills import BROKER, GATEWAY, REDIS, WORKER
from ..turn import Turn, bearer, encoded, path_of


def transfer(turn: Turn) -> None:
    sandbox = turn.some_sandbox()
    path = f"{turn.folder(sandbox)}/file"
    data = turn.some_bytes(4_000_000)
    turn.write(sandbox, path, data)
    assert turn.read(sandbox, path) == data
    start = turn.chance.randrange(len(data))
    part = turn.client.request(
        "GET", f"{path_of(sandbox)}/files/content?path={path}", headers={"Range": f"bytes={start}-"}
    )
    assert (part.status, part.body == data[start:]) == (206, True)


def append(turn: Turn) -> None:
    """Each piece is there once, however often its request was sent."""
    sandbox = turn.some_sandbox()
    path = f"{turn.folder(sandbox)}/log"
    pieces = [turn.some_bytes(10_000) for _ in range(8)]
    for piece in pieces:
        body = {"path": path, "data_base64": encoded(piece), "append": True}
        turn.client.once("POST", f"{path_of(sandbox)}/files:write", body).expect(200)
    assert turn.read(sandbox, path) == b"".join(pieces)


def archive(turn: Turn) -> None:
    sandbox = turn.some_sandbox()
    route = f"{path_of(sandbox)}/files/archive?path={turn.folder(sandbox)}"
    sent = {f"file-{number}": turn.some_bytes(100_000) for number in range(10)}
    packed = images.tar(*(images.file(name, data) for name, data in sent.items()))
    turn.client.request("PUT", route, data=packed).expect(200)
    received = {}
    with tarfile.open(fileobj=io.BytesIO(turn.client.request("GET", route).body)) as unpacked:
        for member in unpacked:
            if content := unpacked.extractfile(member):
                received[member.name] = content.read()
    assert received == sent


def watch(turn: Turn) -> None:
    sandbox = turn.some_sandbox()
    folder = turn.folder(sandbox)

    def see_a_write() -> None:
        session = turn.session(sandbox, "file-watch-sessions", {"path": folder})
        with turn.client.open_events(session["attach"]["events_url"], bearer(session)) as events:
            for event in events:
                if event.type == "attached":
                    turn.write(sandbox, f"{folder}/seen", b"1")
                elif event.type != "file_event":
                    raise Interrupted(event, (WORKER, BROKER, REDIS))
                elif event.data["path"] == f"{folder}/seen":
                    return
        raise Interrupted("the watch ended", (GATEWAY, WORKER))

    turn.client.persist(see_a_write)
