"""Every suite under tests/ gets the harness of tests/system/harness."""

pytest_plugins = ["harness.fixtures", "harness.internet", "harness.s3"]
