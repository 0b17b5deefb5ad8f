"""What released versions stored, which every later one must open.

Each numbered folder was recorded once, and is never changed. When a format's version goes up, add
a folder, and keep the tests of the older ones:

    PYTHONPATH=tests:tests/system build/venv/bin/python -m formats tests/formats/2

    data/           a data directory's own files, with made-up keys, and a job's blobs
    redis.jsonl     each key of Redis, with its bytes in hex
    answers.json    what the API said of all that, for tests/system/test_formats.py
    worker/         a worker's records, for tests/unit/worker/formats_test.c. A real stored snapshot
                    has megabytes, so that test says how to make `stored-snapshot`
    egress-log.txt  the stretches of an egress log that are not zeros, each after its offset, for
                    tests/unit/egress/formats_test.c
"""
