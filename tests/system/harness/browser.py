"""Headless Chromium, on the web console."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, ConsoleMessage, Locator, expect, sync_playwright

from .waiting import DEADLINE_SECONDS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@contextmanager
def open_browser() -> Iterator[Browser]:
    expect.set_options(timeout=DEADLINE_SECONDS * 1000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS) as browser,
    ):
        yield browser


class Console:
    """One tab. `problems` has its uncaught errors, policy violations and refused requests."""

    def __init__(self, browser: Browser, url: str) -> None:
        self.url = url
        self.problems: list[str] = []
        self.requested: list[str] = []
        self.context = browser.new_context()
        self.context.set_default_timeout(DEADLINE_SECONDS * 1000)
        self.page = self.context.new_page()
        self.page.on("console", self._note_message)
        self.page.on("pageerror", lambda error: self.problems.append(f"{error}\n{error.stack}"))
        self.page.on("request", lambda request: self.requested.append(request.url))
        self.page.on("websocket", lambda socket: self.requested.append(socket.url))
        self.dialog = self.page.get_by_role("dialog")
        self.main = self.page.get_by_role("main")
        self.page.goto(f"{url}/console")

    def _note_message(self, message: ConsoleMessage) -> None:
        if message.type == "error":
            self.problems.append(f"{message.text} ({message.location['url']})")

    def forgive(self, status: int) -> None:
        """Forgets the requests that were refused with that status."""
        self.problems[:] = [text for text in self.problems if f"status of {status}" not in text]

    def offer_key(self, key: str) -> None:
        self.page.get_by_label("API key").fill(key)
        self.page.keyboard.press("Enter")

    def sign_in(self, key: str) -> None:
        self.offer_key(key)
        expect(self.page.get_by_role("navigation", name="Main")).to_be_visible()

    def go(self, path: str) -> None:
        self.page.goto(f"{self.url}/console#/{path}")

    def press(self, name: str) -> None:
        self.page.get_by_role("button", name=name, exact=True).click()

    def submit(self, button: str, fields: dict[str, str] | None = None) -> None:
        """Fills in the open dialog, by the labels of its fields, and presses that button."""
        for label, value in (fields or {}).items():
            self.dialog.get_by_label(label, exact=True).fill(value)
        self.dialog.get_by_role("button", name=button, exact=True).click()

    def row(self, text: str) -> Locator:
        return self.page.get_by_role("row").filter(has_text=text)
