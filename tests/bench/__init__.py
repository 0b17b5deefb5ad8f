"""`make bench`: Warren's speed and size, each beside a baseline measured in the same run.

Each module of areas/ has a function `measure(bench: Bench) -> Iterator[Result]`, and is found by
itself. `make bench ARGS='--quick create'` runs one area with few samples.
"""
