"""The manual says what happens: its examples run, and its links lead somewhere."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from docs_hosts import serve_github, serve_python_index
from docs_pages import PAGES, read_page, run_steps
from harness import BIN, ROOT, Cluster
from harness.cluster import SANITIZER_REPORT

READ = {str(path.relative_to(ROOT)): read_page(path.read_text()) for path in PAGES}
SYNTAX_CHECKS = {
    "sh": lambda text: subprocess.run(["bash", "-n"], input=text, text=True, check=True),
    "json": json.loads,
    "yaml": yaml.safe_load,
}


def test_every_link_resolves():
    broken = []
    for name, page in READ.items():
        for link in (urlsplit(each) for each in page.links if "://" not in each):
            target = ((ROOT / name).parent / link.path).resolve() if link.path else ROOT / name
            linked = READ.get(str(target.relative_to(ROOT)))
            anchors = {"", *(linked.anchors if linked else [])}
            if not target.exists() or link.fragment not in anchors:
                broken.append(f"{name}: {link.geturl()}")
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(READ) - {urlsplit(link).path for link in READ["README.md"].links} == {"README.md"}


def test_pages_that_the_code_names_exist():
    folders = ("api-gateway", "broker", "cli", "common", "deploy", "schemas", "scripts", "workers")
    search = [
        "grep",
        "-rIohE",
        r"docs/[a-z-]+\.md",
        *folders,
        "tests",
        "--exclude-dir=node_modules",
    ]
    named = set(subprocess.check_output(search, cwd=ROOT, text=True).split())
    assert named - set(READ) == set()


def test_no_block_is_left_out_without_a_reason():
    assert {name: page.faults for name, page in READ.items() if page.faults} == {}
    for page in READ.values():
        for block in page.unrun:
            if block.language in SYNTAX_CHECKS:
                SYNTAX_CHECKS[block.language](block.text)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("```sh\nfalse\ntrue\n```", "a command failed at line 1"),
        ("```console\n$ echo 1\n2\n```", "other output at line 2"),
        ("```console\n$ seq 2\n1...\n```", "other output"),
        ("```console\n$ false | true\n```", "the exit status was 1"),
        ("```console\n$ true # fails\n```", "the exit status was 0"),
        ("```json\n{}\n```", "no comment says why"),
        ("<!-- not run: of another block -->\n\nText.\n\n    indented\n", "no comment says why"),
    ],
)
def test_a_wrong_example_is_noticed(text, fault, tmp_path):
    page = read_page(text)
    [found] = page.faults + run_steps(page.steps, tmp_path, dict(os.environ))
    assert fault in found


@pytest.fixture(scope="module")
def public_hosts(internet, tmp_path_factory):
    serve_python_index(internet)
    serve_github(internet, tmp_path_factory.mktemp("github"))
    return internet.env


@pytest.fixture
def follow(public_hosts, make_cluster, tmp_path):
    """follow(steps): as a user with a home of their own, whose shell has no WARREN_URL or key."""

    def run(steps):
        path = f"{BIN}:{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = {**public_hosts, "HOME": str(tmp_path), "PATH": path}
        cluster: Cluster = make_cluster(env=env, start=False)
        cluster.data_dir = tmp_path / ".local/share/warren"
        starts_its_own = any(re.search(r"^warren up", step.script, re.M) for step in steps)
        if not starts_its_own:
            cluster.start()
        try:
            faults = run_steps(steps, tmp_path, cluster.base_env)
        finally:
            if starts_its_own:
                subprocess.run([BIN / "warren", "down"], env=cluster.base_env, check=True)
            else:
                # Otherwise the stop would spend its time on suspending them.
                left = cluster.cli("ls", "-q").stdout.decode().split()
                cluster.cli("rm", "--force", *left)
        logs = [log.read_text(errors="replace") for log in cluster.data_dir.glob("logs/*")]
        faults += SANITIZER_REPORT.findall("\n".join(logs))
        assert not faults, "\n".join(faults)

    return run


def test_the_readmes_quick_start(follow):
    steps = [step for step in READ["README.md"].steps if step.section == 1]
    assert any("warren run" in step.script for step in steps)
    follow(steps)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", [name for name, page in READ.items() if page.steps])
def test_a_pages_examples(name, follow):
    follow(READ[name].steps)
