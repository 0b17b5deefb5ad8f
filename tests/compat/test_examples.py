"""The programs in examples/."""

import sys

import pytest

from harness import ROOT
from node_clients import run


@pytest.fixture
def example(cluster, tmp_path):
    def run_one(name):
        return run([sys.executable, ROOT / "examples" / name], cluster.client_env, cwd=tmp_path)

    return run_one


def test_data_analysis(example, interpreter, tmp_path):
    transcript = example("data_analysis.py")
    assert "KeyError: 'revenue'" in transcript
    assert transcript.endswith("'west'\n")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_batch_evaluation(example):
    assert (
        example("batch_evaluation.py") == "library: succeeded\nunsorted: failed\nhostile: failed\n"
    )


def test_fork_search(example):
    assert example("fork_search.py") == "n * 3 = 3\nn * 3 = 9\nn + 1 = 10\n"
