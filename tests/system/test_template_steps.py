"""What a build's steps do, and what becomes of builds that fail, stall or are interrupted."""

import gzip

import pytest

from harness import wait_until
from harness.images import Image, busybox_layer, file, folder, symlink, tar
from snapshot_tools import flip_bit
from template_tools import await_output, build, follow, new_name, new_tenant, submit, upload

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

DOCKERFILE = r"""
FROM template://base AS unused
RUN false
FROM template://base AS maker
RUN mkdir /out && echo made > /out/thing && chown 5:6 /out/thing && ln -s /out /shortcut
FROM template://base
ARG FLAVOUR=plain
ENV HERE=/srv/$FLAVOUR PATH=/opt/t/bin:$PATH
WORKDIR ${HERE}
WORKDIR sub
COPY one.txt renamed
COPY *.txt texts/
COPY --chown=user --chmod=600 tree copied
COPY rootfs/ /
COPY --from=maker /shortcut/thing .
ADD bundle.tgz one.txt added/
COPY <<END note
in $HERE
END
RUN rm -r /etc/skel && mv /etc/apt /etc/moved && echo $FLAVOUR $PWD > /said; sleep 999 &
SHELL ["/bin/bash", "-c"]
USER user
RUN [[ -r /dev/stdout ]] && printf 'as %s\r\ncafé \xff' $(id -un) > /dev/stdout
"""
CONTEXT = [
    file("one.txt", b"1"),
    file("two.txt", b"2"),
    file("tree/deep/leaf", b"leaf"),
    symlink("tree/link", "/etc/passwd"),
    folder("rootfs/bin"),
    file("rootfs/bin/tool", b"#!/bin/sh\necho tool\n", mode=0o755),
    file("bundle.tgz", gzip.compress(tar(file("inner/f", b"unpacked")), mtime=0)),
]


@pytest.fixture
def member(api):
    """With a cache of its own."""
    return new_tenant(api)


def outcome(api, **body):
    return follow(api, submit(api, new_name(), **body))


def test_each_instruction_works_as_a_thin_layer_on_base(cluster, member):
    body = {"dockerfile": DOCKERFILE, "build_args": {"FLAVOUR": "spicy"}}
    context = upload(member, tar(*CONTEXT))
    ended, log = follow(member, submit(member, "app", context=context, **body))
    assert ended["state"] == "succeeded", log
    assert log[log.index("as user") + 1] == "café \ufffd"
    with member.create(template="app") as sandbox:
        assert sandbox.sh("echo $PWD $FLAVOUR ${PATH%%:*}") == "/srv/spicy/sub /opt/t/bin\n"
        assert sandbox.sh("sudo find . ! -type d -printf '%P %U:%G %m\\n' | sort").splitlines() == [
            *("added/inner/f 0:0 644", "added/one.txt 0:0 644", "copied/deep/leaf 1000:1000 600"),
            *("copied/link 1000:1000 777", "note 0:0 644", "renamed 0:0 644"),
            *("texts/one.txt 0:0 644", "texts/two.txt 0:0 644", "thing 5:6 644"),
        ]
        said = sandbox.sh("cat /said note; readlink /bin; tool")
        assert said == "spicy /srv/spicy/sub\nin /srv/spicy\nusr/bin\ntool\n"
        sandbox.sh("test ! -e /etc/skel -a ! -e /etc/apt -a -d /etc/moved/apt.conf.d")
    assert max(path.stat().st_size for path in cluster.data_dir.glob("blobs/**/layers/*")) < 1 << 24

    # A file that no step copies changes no layer, so the RUN steps stay cached.
    context = upload(member, tar(*CONTEXT, file("unrelated")))
    again, log = outcome(member, context=context, **body)
    assert again["template_digest"] == ended["template_digest"] and "as user" not in log


def test_failures_and_stalls_name_their_step(member):
    start = "FROM template://base\nENV A=1\n"
    for body, cause in [
        ({"dockerfile": start + "RUN exit 3"}, "line 3: RUN exit 3: the command exited with 3"),
        ({"dockerfile": start + "RUN sleep 999", "step_timeout": "20s"}, "sleep 999: it did not"),
        ({"dockerfile": start + "USER nosuch"}, "the user `nosuch` does not exist"),
        ({"template": "base", "start_command": "echo oops; exit 4"}, "exited with 4: oops"),
        ({"template": "base", "ready_command": "false", "ready_timeout": "1s"}, "did not pass in"),
    ]:
        ended, log = outcome(member, **body)
        assert ended["state"] == "failed" and cause in ended["error"]["message"], log


def test_sixty_steps_survive_rebuilds_interruptions_and_a_damaged_cache(make_cluster):
    cluster = make_cluster(pool=0)
    api = cluster.api
    build(api, "small", archive=upload(api, Image([(busybox_layer(), "plain")]).saved()))
    context = upload(api, tar(*(file(f"f{n}", b"%d" % n) for n in range(60))))
    copies = "FROM template://small\n" + "".join(f"COPY f{n} /files/\n" for n in range(60))
    body = {"dockerfile": copies, "context": context}
    digest = build(api, "many", **body)
    again, log = outcome(api, **body)
    assert again["template_digest"] == digest and log.count("cached") == 61

    def is_idle():
        return not cluster.vmms() and not list(cluster.data_dir.glob("workers/*/vms/*"))

    stalls = {**body, "dockerfile": copies + "RUN echo begun; sleep 999"}
    for interrupt_worker in (False, True):
        build_id = submit(api, new_name(), **stalls)
        line = await_output(api, build_id, "begun")
        if interrupt_worker:
            cluster.kill("worker-1")
            await_output(api, build_id, "begun", after=line)
            assert len(cluster.vmms()) == 1
        api.post(f"/v1/builds/{build_id}:cancel")
        wait_until(is_idle, "the build's sandbox to go")
    assert not list(cluster.data_dir.glob("workers/*/templates/drafts/*"))

    by_age = {"key": lambda path: path.stat().st_mtime_ns}
    record = sorted(cluster.data_dir.glob("blobs/**/steps/*"), **by_age)[5]
    layer = sorted(cluster.data_dir.glob("blobs/**/layers/*"), **by_age)[30]
    for path in (record, layer, *cluster.data_dir.glob(f"workers/*/templates/{layer.name}")):
        path.chmod(0o600)
        flip_bit(path, 40)
    mended, log = outcome(api, **body)
    assert mended["template_digest"] == digest
    assert sum("cached result is damaged" in line for line in log) == 2, log
    with api.create(template="many") as sandbox:
        assert sandbox.sh("ls /files | wc -l; cat /files/f59") == "60\n59"

    random = {"dockerfile": "FROM template://small\nRUN head -c 9 /dev/urandom > /random"}
    first = build(api, new_name(), **random)
    assert build(api, new_name(), **random) == first != build(api, "new", no_cache=True, **random)


def test_the_cache_of_layers_is_bounded_and_a_damaged_layer_is_not_run(make_cluster):
    cluster = make_cluster("--template-cache-mib=0", pool=0)
    api = cluster.api
    for name in ("first", "second"):
        build(api, name, archive=upload(api, Image([(tar(file(name)), "plain")]).saved()))
        cluster.kill("worker-1")  # its pools hold their templates' files
    (kept,) = cluster.data_dir.glob("workers/*/templates/" + "?" * 64)
    (evicted,) = (p for p in cluster.data_dir.glob("blobs/**/layers/*") if p.name != kept.name)
    evicted.chmod(0o600)
    flip_bit(evicted, 2000)
    operation = api.finish(api.post("/v1/sandboxes", {"template": "first"}))
    assert "does not match its digest" in operation["terminal_error"]["message"]
    flip_bit(evicted, 2000)
    with api.create(template="first") as sandbox:
        assert sandbox.exec(["/bin/sh", "-c", "ls /first"]).exit_code == 0


def test_steps_trust_the_inspecting_ca_which_stays_out_of_the_template(make_cluster, internet):
    internet.site("ok.test")
    cluster = make_cluster(env=internet.env, pool=0)
    dockerfile = """FROM template://base
        RUN curl -sS https://ok.test && echo && ! curl -s https://other.test
        RUN cd /etc; echo '# mine' | tee -a ssl/certs/ca-certificates.crt resolv.conf hosts
        RUN sed -n 2p /run/warren/ca.pem"""
    policy = {"egress": {"allow": ["ok.test"]}}
    ended, log = outcome(cluster.api, dockerfile=dockerfile, network_policy=policy)
    assert ended["state"] == "succeeded" and "hello from ok.test" in log, log
    (part_of_ca,) = (line.encode() for line in log if line.startswith("MII"))
    (layer,) = (path.read_bytes() for path in cluster.data_dir.glob("blobs/**/layers/*"))
    assert b"# mine" in layer
    assert part_of_ca not in layer and b"nameserver" not in layer and b"localhost" not in layer
