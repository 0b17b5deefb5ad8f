"""The blob store's own tests, run again on a real S3 server."""

import os
import subprocess

from harness import BUILD


def run_store_tests(settings):
    return subprocess.run(
        [BUILD / "unit/blob_store_test"],
        env={**os.environ, **settings},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_s3_behaves_as_a_folder_does(s3):
    result = run_store_tests(s3.settings("some/prefix"))
    assert result.returncode == 0, result.stdout


def test_a_wrong_secret_is_named(s3):
    result = run_store_tests({**s3.settings("refused"), "WARREN_S3_SECRET_KEY": "wrong"})
    assert result.returncode != 0
    assert "403 SignatureDoesNotMatch" in result.stdout
