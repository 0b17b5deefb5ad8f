"""The web console, in a real browser. Any error in the browser's console fails the test."""

import re
import secrets
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from harness.api import Api, Sandbox
from harness.browser import CHROMIUM, Console, open_browser
from harness.waiting import wait_until

HOSTILE = "<img src=x onerror=alert(1)>\"'&amp;"


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    with open_browser() as opened:
        yield opened


@pytest.fixture(scope="module")
def tenant():
    return f"console-{secrets.token_hex(4)}"


@pytest.fixture(scope="module")
def own(api, tenant):
    """An operator in a tenant of its own, whose lists have only what these tests made."""
    api.request("PUT", f"/v1/tenants/{tenant}", {}).expect(200)
    key = api.post("/v1/keys", {"tenant": tenant, "role": "operator"}).expect(201)
    return Api(api.url, key["secret"])


@pytest.fixture(scope="module")
def box(own):
    with own.create(name=HOSTILE, metadata={"note": HOSTILE}) as created:
        yield created


@pytest.fixture
def visitor(browser, own):
    tab = Console(browser, own.url)
    with tab.context:
        yield tab
        assert tab.main.locator("img[src=x]").count() == 0
    assert tab.problems == []
    assert {urlsplit(url.removeprefix("blob:")).netloc for url in tab.requested} == {
        urlsplit(own.url).netloc
    }
    assert not [url for url in tab.requested if "e2b_" in url]


@pytest.fixture
def console(visitor, own):
    visitor.sign_in(own.key)
    return visitor


def test_files_are_served_without_a_key_under_a_strict_policy(cluster):
    def get(path, **headers):
        return cluster.api.get(path, headers={"Authorization": None, **headers})

    index = get("/console")
    assert (index.status, index.headers.get_content_type()) == (200, "text/html")
    assert get("/console/").body == index.body
    policy = index.headers["Content-Security-Policy"]
    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy

    assert get("/console", **{"If-None-Match": index.headers["ETag"]}).status == 304
    assert get("/console/main.js", **{"If-None-Match": index.headers["ETag"]}).status == 200
    assert get("/console/lib/../../../etc/passwd").status == 404
    assert f"{cluster.api.url}/console" in cluster.log("up")


def test_a_user_creates_a_sandbox_and_types_in_its_terminal(console, own):
    page = console.page
    expect(console.row("worker-1")).to_contain_text("Ready")
    expect(page.get_by_role("img", name="Queued jobs over time")).to_be_visible()

    console.press("New sandbox")
    console.submit("Create sandbox", {"Name": "typed", "Template": "absent"})
    expect(console.dialog.get_by_role("alert")).to_contain_text("absent")
    console.forgive(404)
    console.submit("Create sandbox", {"Template": "base"})
    expect(page.get_by_text("Connected", exact=True)).to_be_visible()
    [made] = own.get("/v1/sandboxes?name=typed").expect(200)["data"]
    path = f"/v1/sandboxes/{made['id']}"

    page.keyboard.type("echo '<b>'$((6 * 7)) $(tput cols) Zoë | tee typed\n")
    page.keyboard.press("Shift+Tab")
    expect(page.get_by_role("button", name="New shell")).to_be_focused()
    # The screen is a canvas, whose text only this mode puts in the document.
    page.get_by_label("Screen reader mode").check()
    screen = page.locator(".xterm-accessibility-tree")
    expect(screen).to_contain_text(re.compile(r"<b>42\s1\d\d\sZoë"))
    wait_until(lambda: b"Zo" in own.get(f"{path}/files/content?path=typed").body, "tee to write")

    assert len(own.get(f"{path}/processes").expect(200)["data"]) == 1
    page.get_by_role("navigation", name="Main").get_by_text("Sandboxes").click()
    wait_until(lambda: not own.get(f"{path}/processes").json["data"], "the shell to be hung up")

    for action, state in [("Pause", "Paused"), ("Wake", "Running")]:
        console.press(f"{action} typed")
        expect(console.row("typed")).to_contain_text(state)
        assert own.get(path).json["state"] == state.lower()
    console.press("Delete typed")
    console.submit("Delete")
    expect(console.row("typed")).to_have_count(0)


def test_a_user_follows_a_job_while_it_runs_and_cancels_it(console, own):
    console.go("jobs")
    console.press("New job")
    script = "cat /etc/os-release; until [ -e /tmp/go ]; do sleep 0.1; done; cat /tmp/go; sleep 1h"
    console.submit("Submit job", {"Command": script, "Name": HOSTILE})
    output = console.page.get_by_role("log")
    expect(output).to_contain_text("Debian")
    expect(console.page.get_by_role("heading", level=1)).to_have_text(HOSTILE)

    [job] = own.get("/v1/jobs?state=running").expect(200)["data"]
    go = f"/v1/sandboxes/{job['sandbox_id']}/files/content?path=/tmp/go"
    own.request("PUT", go, data=f"\x1b[1mnaïve\x1b[0m {HOSTILE}".encode()).expect(200)
    expect(output).to_contain_text(f"naïve {HOSTILE}")

    console.press("Cancel job")
    console.submit("Cancel job")
    expect(console.main.get_by_text("Canceled", exact=True)).to_be_visible()
    assert own.get(f"/v1/jobs/{job['id']}").json["state"] == "canceled"


def test_files_are_browsed_uploaded_and_downloaded(console, box):
    page = console.page
    console.go("sandboxes")
    page.get_by_label("Filter by name").fill("no such name")
    expect(console.main).to_contain_text("No sandbox matches")
    page.get_by_label("Filter by name").fill(HOSTILE)
    page.get_by_role("link", name=HOSTILE).click()
    expect(console.main).to_contain_text(f"note={HOSTILE}")

    box.sh("mkdir 'a b+c#?'")
    page.get_by_role("tab", name="Files").click()
    console.press("a b+c#?")
    expect(console.main).to_contain_text("This folder is empty")
    content = f"<script>alert(1)</script>{HOSTILE}"
    upload = {"name": HOSTILE, "mimeType": "text/html", "buffer": content.encode()}
    page.locator("input[type=file]").set_input_files(upload)
    console.press(HOSTILE)
    expect(console.dialog.locator("pre")).to_have_text(content)
    assert box.exec(["cat", f"a b+c#?/{HOSTILE}"]).stdout == content.encode()
    with page.expect_download() as download:
        console.submit("Download")
    assert download.value.path().read_text() == content


def test_the_egress_log_shows_a_denial_as_it_happens(console, own):
    if not own.nodes()[0]["has_network"]:
        pytest.skip("this host cannot give sandboxes a network")
    console.press("New sandbox")
    console.submit("Create sandbox", {"Name": "fenced", "Allowed hosts": "a.test\nGET,HEAD b.test"})
    console.page.get_by_role("tab", name="Network").click()
    expect(console.main).to_contain_text("No traffic yet")
    [made] = own.get("/v1/sandboxes?name=fenced").expect(200)["data"]
    with Sandbox(own, made["id"]) as fenced:
        expect(console.main.locator(".chip")).to_have_text(["a.test", "GET,HEAD b.test"])
        fenced.exec(["getent", "hosts", "elsewhere.test"])
        expect(console.row("elsewhere.test").first).to_contain_text("Denied")
        console.go("secrets")


def test_a_guests_page_under_the_apis_origin_cannot_read_the_key(console, own, box):
    box.sh("echo '<h1>guest</h1><script>document.title = sessionStorage.length</script>' > p.html")
    box.sh("setsid python3 -m http.server 8000 >/dev/null 2>&1 &")
    body = {"port": 8000, "protocol": "http"}
    session = own.post(f"{box.path}/port-sessions", body).expect(201)
    path = f"/v1/sessions/{session['id']}/proxy/p.html"
    token = {"Authorization": f"Bearer {session['attach']['token']}"}
    wait_until(lambda: own.get(path, headers=token).status == 200, "the guest's server")

    # No link can carry the token, but suppose that a proxy in front adds it.
    console.page.route(f"**{path}", lambda route: route.continue_(headers=token))
    console.page.goto(own.url + path)
    expect(console.page.get_by_role("heading")).to_have_text("guest")
    assert console.page.title() == ""
    assert console.page.evaluate("origin") == "null"
    console.forgive(404)  # its icon
    [blocked] = console.problems
    assert "sandboxed" in blocked
    console.problems.clear()


def test_a_key_is_shown_once_and_a_secret_never(visitor, own):
    console, page = visitor, visitor.page
    # An operator's list has the keys of all other tests too, which can fill its first page.
    console.sign_in(own.post("/v1/keys", {"role": "admin"}).expect(201)["secret"])
    console.go("keys")
    console.press("New key")
    console.submit("Create key", {"Name": HOSTILE})
    key = console.dialog.locator("code").inner_text()
    made = Api(own.url, key)
    assert made.get("/v1/keys/current").expect(200)["name"] == HOSTILE
    console.submit("Close")
    console.press(f"Revoke {HOSTILE}")
    assert key not in page.content()
    console.submit("Revoke")
    expect(console.row(HOSTILE)).to_have_count(0)
    assert made.get("/v1/keys/current").status == 401

    console.go("secrets")
    console.press("New secret")
    console.submit("Store secret", {"Name": "token", "Value": "hunter2", "Hosts": "a.test"})
    console.press("Replace token")
    console.submit("Replace", {"Value": "hunter3"})
    expect(console.row("token").get_by_role("cell", name="2", exact=True)).to_be_visible()
    assert own.get("/v1/secrets/token").expect(200)["hosts"] == ["a.test"]
    assert "hunter" not in page.content()


def test_a_member_is_told_what_it_cannot_see_and_is_signed_out_when_revoked(visitor, own):
    page = visitor.page
    visitor.offer_key("e2b_0000")
    expect(page.get_by_role("alert")).to_contain_text("The API key is not valid")
    visitor.forgive(401)

    key = own.post("/v1/keys", {"role": "member"}).expect(201)
    page.set_viewport_size({"width": 375, "height": 700})
    visitor.sign_in(key["secret"])
    for path, text in [
        ("", "shown only to an operator's key"),
        ("keys", "Keys are managed by admins"),
        ("templates/base", "Stock template"),
        ("%", "There is no such page"),
        ("templates", "Stock template"),
    ]:
        visitor.go(path)
        expect(visitor.main).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
    page.reload()
    expect(visitor.main).to_contain_text("Stock template")
    assert visitor.problems == []
    assert visitor.context.storage_state() == {"cookies": [], "origins": []}

    own.delete(f"/v1/keys/{key['id']}").expect(200)
    expect(page.get_by_role("alert")).to_contain_text("Your key is no longer valid")
    assert page.evaluate("sessionStorage.length") == 0
    visitor.forgive(401)


@pytest.mark.slow
def test_a_user_builds_a_template_and_forks_a_suspended_sandbox(console, own):
    console.go("templates")
    console.press("Build template")
    dockerfile = "FROM template://base\nRUN echo '<img src=x>' $((6 * 7))"
    console.submit("Start build", {"Name": "built", "Dockerfile": dockerfile})
    expect(console.page.get_by_role("log")).to_contain_text("<img src=x> 42")
    expect(console.main.get_by_text("Succeeded", exact=True)).to_be_visible()

    console.go("templates/built")
    console.press("Set pool")
    console.submit("Save")
    expect(console.row("built:latest")).to_contain_text("1 of 1")
    console.press("New sandbox")
    console.submit("Create sandbox", {"Name": "parent"})
    expect(console.page.get_by_text("Connected", exact=True)).to_be_visible()
    console.press("Suspend")
    expect(console.main).to_contain_text("The sandbox is suspended")
    console.press("Fork")
    console.submit("Fork")
    expect(console.row("built")).to_have_count(2)

    console.go("templates/built")
    console.press("Delete")
    console.submit("Delete")
    expect(console.page.get_by_role("heading", level=1)).to_have_text("Templates")
    assert own.get("/v1/templates/built").status == 404
    console.forgive(404)  # a refresh may have crossed the deletion
    for made in own.get("/v1/sandboxes?template=built").expect(200)["data"]:
        Sandbox(own, made["id"]).delete()
