"""Fetches this node's credentials from the issuer, into the folder that its worker reads."""

import argparse
import json
import socket
import ssl
import sys
import time
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from bus_credentials import ISSUER_NAME, Files, write_folder

TIMEOUT_SECONDS = 30
RETRY_SECONDS = 2


def ask(options: argparse.Namespace) -> Files:
    context = ssl.create_default_context(cafile=options.authority)
    connection = HTTPConnection(options.issuer)
    with (
        socket.create_connection((connection.host, connection.port), TIMEOUT_SECONDS) as plain,
        context.wrap_socket(plain, server_hostname=ISSUER_NAME) as connection.sock,
    ):
        token = options.token.read_text().strip()
        connection.request("POST", "/", headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        answer: Files = json.loads(response.read())
    if response.status == HTTPStatus.FORBIDDEN:
        sys.exit(f"the issuer refuses: {answer['message']}")
    if response.status != HTTPStatus.OK:
        raise OSError(answer["message"])
    return answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--issuer", required=True, help="HOST:PORT")
    for name in ("--authority", "--token", "--into"):
        parser.add_argument(name, type=Path, required=True)
    options = parser.parse_args()
    while True:
        try:
            write_folder(options.into, ask(options))
            return
        except (OSError, HTTPException) as error:
            print(f"waiting for {options.issuer}: {error}", file=sys.stderr)
            time.sleep(RETRY_SECONDS)


if __name__ == "__main__":
    main()
