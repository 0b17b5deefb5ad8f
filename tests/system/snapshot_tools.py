"""A counter that lives only in a process's memory, and a store for a lone worker's snapshots."""

import secrets

# Each line that is written to `ask` adds one, and the sum is then read from `tell`.
START_COUNTER = """
mkfifo ask tell
setsid python3 -S -c '
count = 0
while True:
    open("ask").read()
    count += 1
    with open("tell", "w") as tell:
        print(count, file=tell)
' >/dev/null 2>&1 &
"""
COUNT = "echo > ask; cat tell"


def access_in(folder, snapshot):
    """Grants to read and write all of a snapshot's objects there, and a new key."""

    def grant(name):
        return {"url": f"file://{folder}/{name}"}

    bases = [{"object": each["object"], "grant": grant(each["role"])} for each in snapshot["bases"]]
    return {"key": secrets.token_bytes(32), "grant": grant("own"), "bases": bases}


def flip_bit(path, offset):
    """Flipping it again mends the file."""
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1]))
