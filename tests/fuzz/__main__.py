"""Runs the fuzz targets from their kept inputs: a fixed number of runs from a fixed seed."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import corpus

BUILD = Path("build-fuzz")
TARGETS = sorted(path.stem for path in corpus.FOLDER.glob("targets/*.c"))
SHORT_RUN = ["-seed=1", "-runs=20000"]
FAVOUR_FAST_INPUTS = "-entropic_scale_per_exec_time=1"  # which no seed can repeat
LIMITS = ["-max_len=4096", "-len_control=100", "-timeout=60", "-malloc_limit_mb=256"]
CORPUS_SIZE_MAX = 16 * 1024
REPORT_LINES = 60


def libfuzzer(target: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [BUILD / "fuzzers" / target, *LIMITS, f"-artifact_prefix={BUILD}/{target}-", *arguments],
        env={"UBSAN_OPTIONS": "print_stacktrace=1", **os.environ},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )


def report_fault(target: str, log: str) -> None:
    print(f"{target} FAILED", *log.splitlines()[-REPORT_LINES:], sep="\n")
    for path in re.findall(r"Test unit written to (\S+)", log):
        line = corpus.line_of(Path(path).read_bytes()).decode()
        print(f"To repeat it: {BUILD}/fuzzers/{target} {path}")
        print(f"Once it is fixed, add this line to {corpus.seeds_of(target)}:\n{line}")


def fuzz(target: str, seconds: int | None) -> bool:
    kept = corpus.read(corpus.seeds_of(target)) + corpus.read(corpus.corpus_of(target))
    dictionary = corpus.FOLDER / "dictionaries" / f"{target.split('_')[0]}.dict"
    options = [f"-dict={dictionary}"] if dictionary.exists() else []
    options += [f"-max_total_time={seconds}", FAVOUR_FAST_INPUTS] if seconds else SHORT_RUN
    with tempfile.TemporaryDirectory() as scratch:
        folder = BUILD / "found" / target if seconds else Path(scratch)
        result = libfuzzer(target, *options, corpus.unpack(kept, folder))
    done = re.search(r"^#(\d+)\s+DONE +cov: (\d+)", result.stdout, re.MULTILINE)
    if result.returncode != 0 or not done:
        report_fault(target, result.stdout)
        return False
    print(f"{target:16}{len(kept):5} kept inputs{done[1]:>10} runs{done[2]:>6} edges", flush=True)
    return True


def choose(edges_of: dict[bytes, set[str]], covered: set[str]) -> list[bytes]:
    """Greedily, the lines that add the most edges for their size, while there is room."""
    chosen = []
    room = CORPUS_SIZE_MAX
    while edges_of := {
        line: edges - covered
        for line, edges in edges_of.items()
        if len(line) <= room and edges - covered
    }:
        best = max(edges_of, key=lambda line: (len(edges_of[line]) / len(line), line))
        chosen.append(best)
        covered = edges_of[best]
        room -= len(best)
    return chosen


def keep(target: str) -> bool:
    seeds = corpus.read(corpus.seeds_of(target))
    found = corpus.unpack(corpus.read(corpus.corpus_of(target)), BUILD / "found" / target)
    with tempfile.TemporaryDirectory() as scratch:
        control = Path(scratch, "control")
        first = corpus.unpack(seeds, Path(scratch, "seeds"))
        # Unlike -merge, this lists all of each input's edges in its control file.
        options = ["-set_cover_merge=1", "-use_counters=0", f"-merge_control_file={control}"]
        result = libfuzzer(target, *options, first, found)
        if result.returncode != 0:
            report_fault(target, result.stdout)
            return False
        count, _, *lines = control.read_text().splitlines()
        edges_of = {
            corpus.line_of(Path(lines[int(words[1])]).read_bytes()): set(words[2:])
            for words in map(str.split, lines[int(count) :])
            if words[0] == "FT"
        }
    covered = {edge for seed in seeds for edge in edges_of.get(corpus.line_of(seed), ())}
    chosen = choose(edges_of, covered)
    corpus.corpus_of(target).write_bytes(b"".join(sorted(chosen)))
    print(f"{target:16}{len(chosen):5} of {len(edges_of)} inputs kept", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="make fuzz ARGS=", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"all, or some of: {', '.join(TARGETS)}")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--seconds", type=int, help="explore for this long each, from a random seed")
    mode.add_argument("--keep", action="store_true", help="minimise what that found into corpus/")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}; there are: {', '.join(TARGETS)}")
    if arguments.seconds is not None and arguments.seconds < 1:
        parser.error("--seconds must be at least 1")

    def run(target: str) -> bool:
        return keep(target) if arguments.keep else fuzz(target, arguments.seconds)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(run, arguments.targets or TARGETS))) else 1


if __name__ == "__main__":
    sys.exit(main())
