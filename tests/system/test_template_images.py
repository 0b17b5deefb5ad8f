"""Templates from container images: pushed to a real registry, built, and run on another worker."""

import shutil
import struct
import subprocess
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import Cluster
from harness.images import (
    DOCKER_TYPES,
    PASSWORD,
    USERNAME,
    Image,
    Registry,
    busybox_layer,
    compress,
    file,
    folder,
    hard_link,
    sha256,
    symlink,
    tar,
)
from registry_front import Front
from snapshot_tools import flip_bit
from template_tools import build, follow, new_name, submit, upload

pytestmark = pytest.mark.timeout(1200)

LOGIN = [{"username": USERNAME, "password": PASSWORD}]
SHOW = "greet; echo $A $(id -un) $PWD"


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with Registry(tmp_path_factory.mktemp("registry")) as serving:
        yield serving


@pytest.fixture(scope="module")
def front(registry):
    with Front(registry) as serving:
        yield serving


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, registry, front):
    flags = [
        "--workers=2",
        "--registry-allow=127.0.0.1",
        f"--registry-plain-http={registry.host},{front.host}",
        f"--registry-mirror=http://{front.host}",
    ]
    with Cluster(tmp_path_factory.mktemp("images"), *flags, pool=0) as running:
        yield running
    for name in ("workers", "blobs"):
        shutil.rmtree(running.data_dir / name)


@pytest.fixture(scope="module")
def api(cluster):
    return cluster.api


@contextmanager
def cordoned(api, node):
    api.post(f"/v1/nodes/{node}:cordon").expect(200)
    try:
        yield
    finally:
        api.post(f"/v1/nodes/{node}:uncordon").expect(200)


def failure_of(api, **body):
    ended, log = follow(api, submit(api, new_name(), **body))
    assert ended["state"] == "failed", log
    return ended["error"]["message"]


@pytest.fixture(scope="module")
def victim(tmp_path_factory):
    """A folder of the host's, at which the image's last layer aims."""
    place = tmp_path_factory.mktemp("victim")
    (place / "precious").write_text("untouched")
    return place


@pytest.fixture(scope="module")
def rich(api, registry, victim):
    """The build of an index whose amd64 image has all that a layer can hold."""
    lower = tar(
        *(file(name, b"old") for name in ("d/gone", "d/kept", "d/tree/deep/f", "d/becomes-folder")),
        *(file(name, b"old") for name in ("opaque/old", "opaque/sub/old", "d/becomes-file/f")),
        file("d/first", b"linked", mode=0o4755, uid=7, gid=8, mtime=1234567890),
        file("opt/t/bin/greet", b"#!/bin/sh\necho hello\n", mode=0o755),
    )
    upper = tar(
        file("d/.wh.gone"),
        file("d/.wh.tree"),
        file("opaque/sub/new"),
        file("opaque/.wh..wh..opq"),
        file("opaque/new"),
        folder("d/becomes-folder"),
        file("d/becomes-file"),
        hard_link("d/second", "d/first"),
        file("d/marked", pax_headers={"SCHILY.xattr.user.e2b.colour": "blue"}),
        file("d/zero", type=tarfile.CHRTYPE, devmajor=1, devminor=5),
        file("d/pipe", type=tarfile.FIFOTYPE),
        file("d/naïve"),
    )
    climb = "../" * 20 + str(victim)
    hostile = tar(
        file(f"{climb}/climbed"),
        file(f"{victim}/absolute"),
        symlink("out", str(victim)),
        file("out/precious", b"overwritten"),
        symlink("up", climb),
        file("up/through-link"),
        file(f"{climb}/.wh.unheard-of"),
        symlink("tools", "/usr/bin"),
        folder("usr/bin"),
        file("tools/mkfs.erofs", b"not the builder's"),
    )
    layers = [(busybox_layer(), "gzip"), (lower, "zstd"), (upper, "plain"), (hostile, "gzip")]
    skippable_frame = struct.pack("<II", 0x184D2A50, 4) + bytes(4)
    layers.append((skippable_frame + compress(tar(file("as-pzstd-writes")), "zstd"), "plain"))
    config = {"Env": ["A=1", "PATH=/opt/t/bin:/bin"], "User": "app", "WorkingDir": "/work"}
    other = Image([(tar(file("arm")), "gzip")], architecture="arm64")
    name = registry.push("team/rich", other, Image(layers, **config))
    ended, log = follow(api, submit(api, "rich", image=name, registries=LOGIN))
    assert ended["state"] == "succeeded", log
    return ended


@pytest.fixture(scope="module")
def elsewhere(api, rich):
    """A sandbox of it, on the worker that did not build it."""
    with cordoned(api, rich["node"]):
        sandbox = api.create(template="rich")
    with sandbox:
        yield sandbox


def test_layers_are_applied_in_full_and_run_on_a_second_worker(cluster, rich, elsewhere):
    assert len(list(cluster.data_dir.glob("workers/*/templates/" + "?" * 64))) >= 2
    assert elsewhere.sh("cd /; find d opaque | sort").split() == [
        *("d", "d/becomes-file", "d/becomes-folder", "d/first", "d/kept", "d/marked", "d/naïve"),
        *("d/pipe", "d/second", "d/zero", "opaque", "opaque/new", "opaque/sub", "opaque/sub/new"),
    ]
    assert elsewhere.sh("ls /as-*") == "/as-pzstd-writes\n"
    assert elsewhere.sh("stat -c '%h %a %u:%g %Y' /d/second") == "2 4755 7:8 1234567890\n"
    kinds = elsewhere.sh("cd /d; stat -c '%F %t,%T' zero pipe becomes-folder")
    assert kinds == "character special file 1,5\nfifo 0,0\ndirectory 0,0\n"
    attribute = "/run/warren/system/bin/busybox getfattr -n user.e2b.colour /d/marked"
    assert 'user.e2b.colour="blue"' in elsewhere.sh(attribute)


def test_a_hostile_layer_stays_inside_its_own_root(elsewhere, victim):
    assert [(path.name, path.read_text()) for path in victim.iterdir()] == [
        ("precious", "untouched")
    ]
    inside = elsewhere.sh(f"ls {victim}; cat {victim}/precious").split()
    assert inside == ["absolute", "climbed", "precious", "through-link", "overwritten"]


def test_the_images_environment_holds_everywhere_and_may_be_overridden(cluster, api, elsewhere):
    assert elsewhere.sh(SHOW) == "hello\n1 app /work\n"
    assert elsewhere.sh(SHOW, user="root") == "hello\n1 root /work\n"
    # As E2B's clients run commands, in an image with no bash and a profile that resets PATH.
    assert elsewhere.exec(["/bin/bash", "-l", "-c", SHOW]).stdout == b"hello\n1 app /work\n"
    in_terminal = cluster.cli("exec", "-t", elsewhere.id, "sh", "-lc", f"{SHOW}; tty")
    assert b"hello\r\n1 app /work\r\n/dev/pts/" in in_terminal.stdout, in_terminal
    for action in ("pause", "resume"):
        assert elsewhere.act(action)["state"] == "succeeded"
    assert elsewhere.sh(SHOW) == "hello\n1 app /work\n"
    with api.create(template="rich", env={"A": "2"}) as own:
        assert own.sh("echo $A") == "2\n"
        assert own.sh("echo $A", env={"A": "3"}) == "3\n"


def test_an_unchanged_image_is_built_again_from_the_cache(api, registry, rich):
    name = f"{registry.host}/team/rich"
    again, log = follow(api, submit(api, new_name(), image=name, registries=LOGIN))
    assert again["template_digest"] == rich["template_digest"]
    assert log.count("cached") == 2, log


def test_what_cannot_be_pulled_is_refused_with_its_cause(api, registry):
    arm = Image([(tar(file("arm")), "gzip")], architecture="arm64")
    damaged = Image([(tar(file("a")), "gzip")], Env=["DAMAGED=config"])
    registry.push("arm", arm)
    registry.push("others", arm, Image([(tar(file("a")), "gzip")], architecture="s390x"))
    registry.push("damaged", damaged)
    flip_bit(registry.path_of(sha256(damaged.config)), 20)
    wrong = [{"username": USERNAME, "password": "wrong"}]
    port = registry.host.split(":")[1]
    for image, login, cause in [
        (f"{registry.host}/arm", [], "wants credentials"),
        (f"{registry.host}/arm", wrong, "wants other credentials"),
        (f"{registry.host}/arm", LOGIN, "not made for linux/amd64, but for: linux/arm64"),
        (f"{registry.host}/others", LOGIN, "but for: linux/arm64 linux/s390x"),
        (f"{registry.host}/absent", LOGIN, "404: manifest unknown"),
        (f"{registry.host}/damaged", LOGIN, "does not match its digest"),
        (f"127.0.0.2:{port}/arm", LOGIN, "a loopback address, which the operator has not allowed"),
    ]:
        message = failure_of(api, image=image, registries=login)
        assert cause in message and image in message


@pytest.mark.slow
def test_a_damaged_layer_or_archive_is_refused(api, registry):
    image = Image([(tar(file("a", b"what was pushed")), "plain")])
    name = registry.push("swapped", image)
    flip_bit(registry.path_of(sha256(image.tars[0])), 512)
    assert "does not match its digest" in failure_of(api, image=name, registries=LOGIN)
    for archive, cause in [
        (image.saved().replace(b"what was pushed", b"something other"), "does not match its"),
        (tar(file("README")), "neither from `docker save` nor an OCI layout"),
        (b"junk" * 1000, "not a whole tar archive"),
        (Image([(tar(file("a/.wh...")), "plain")]).layout(), "a whiteout that names no file"),
        (Image([(tar(hard_link("a", "../../etc/shadow")), "plain")]).layout(), "cannot make `/a`"),
    ]:
        assert cause in failure_of(api, archive=upload(api, archive))


def compiled(tmp_path, source, *flags):
    (tmp_path / "program.c").write_text(source)
    subprocess.run(["cc", "-s", "program.c", *flags, "-o", "program"], cwd=tmp_path, check=True)
    return file("program", (tmp_path / "program").read_bytes(), mode=0o755)


@pytest.mark.slow
def test_tokens_redirects_and_retries_bring_an_image_with_musl(api, registry, front, tmp_path):
    loader = Path("/lib/ld-musl-x86_64.so.1")
    source = """int puts(const char *); void exit(int);
        __attribute__((force_align_arg_pointer)) void _start(void) { puts("musl"); exit(0); }"""
    program = compiled(tmp_path, source, "-nostdlib", f"-Wl,--dynamic-linker={loader}", loader)
    layer = tar(program, file(str(loader), loader.read_bytes(), mode=0o755))
    image = Image([(layer, "gzip")], DOCKER_TYPES)
    for repository in ("private/musl", "library/musl"):
        registry.push(repository, image)

    assert "token service: it answered 401" in failure_of(api, image=f"{front.host}/private/musl")
    digest = build(api, "musl", image=f"{front.host}/private/musl", registries=LOGIN)
    assert {authorization for is_cdn, _, authorization in front.requests if is_cdn} == {None}
    with api.create(template="musl") as sandbox:
        assert sandbox.exec(["/program"]).stdout == b"musl\n"
    # A bare name is an official image of Docker Hub, for which the mirror stands in.
    assert build(api, new_name(), image="musl") == digest


@pytest.mark.slow
def test_archives_give_an_image_with_no_shell_and_no_users(api, tmp_path):
    source = """#include <stdio.h>\n#include <unistd.h>
        int main(void) { printf("%d:%d", getuid(), getgid()); }"""
    image = Image([(tar(compiled(tmp_path, source, "-static")), "zstd")], User="65532:42")
    digest = build(api, "bare", archive=upload(api, image.saved()))
    assert build(api, new_name(), archive=upload(api, image.layout())) == digest
    with api.create(template="bare") as sandbox:
        assert sandbox.exec(["/program"]).stdout == b"65532:42"
        assert sandbox.exec(["/bin/sh", "-c", "ls /program"]).stdout == b"/program\n"


@pytest.mark.slow
def test_its_sandboxes_wake_fork_and_start_on_another_worker(api, registry, rich):
    dockerfile = "FROM template://rich\nUSER root\nRUN echo thin > /layer\nUSER app"
    server = "echo $$ > /tmp/pid; exec httpd -f -p 8000 -h /"
    ready = "wget -qO- 127.0.0.1:8000/layer"
    build(api, "server", dockerfile=dockerfile, start_command=server, ready_command=ready)
    check = f"{ready}; {SHOW}"
    expected = "thin\nhello\n1 app /work\n"
    with api.create(template="server") as sandbox:
        assert sandbox.sh(check) == expected
        for leave, come_back in (("suspend", "wake"), ("stop", "start")):
            node = sandbox.info()["node"]
            assert sandbox.act(leave)["state"] == "succeeded"
            with cordoned(api, node):
                assert sandbox.act(come_back)["state"] == "succeeded"
            assert sandbox.info()["node"] != node
            assert sandbox.sh(check) == expected
        forked = api.finish(api.post(f"{sandbox.path}:fork", {"count": 1}))
        assert forked["state"] == "succeeded", forked
    # A smaller disk is made anew, so the server must start again on it.
    with api.create(template="server", resources={"disk_mib": 256}) as small:
        assert small.sh(f"kill -0 $(cat /tmp/pid) && {check}") == expected
