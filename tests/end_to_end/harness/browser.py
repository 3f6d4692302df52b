"""Fixtures that open the console in Debian's Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.bodies import PRIVATE
from harness.client import url_of
from harness.programs import find_program
from harness.waiting import DEADLINE_S

expect.set_options(timeout=DEADLINE_S * 1000)


@pytest.fixture(scope="module")
def browser():
    chromium = find_program("chromium", otherwise="no chromium: Debian has that package")
    with sync_playwright() as playwright:
        # So that the browser's own services can reach nothing.
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(
            executable_path=chromium, args=[no_names, "--no-proxy-server"]
        )


@pytest.fixture
def open_console(browser, cleanup, after_a_pass, tmp_path):
    """A script's error, a breach of the security policy or a request elsewhere fails the test."""

    def open_console(admin, place="", **settings):
        page = browser.new_page(viewport={"width": 1280, "height": 800}, **settings)
        cleanup.callback(page.close)
        base, faults = url_of(admin) + "/", []
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith(base) or faults.append(r.url))
        page.on("console", lambda m: "Failed to load" in m.text or faults.append(m.text))

        def check():
            page.screenshot(path=tmp_path / "console.png", full_page=True)
            assert faults == []
            assert PRIVATE not in page.content()

        after_a_pass(check)
        page.goto(base + place)
        return page

    return open_console
