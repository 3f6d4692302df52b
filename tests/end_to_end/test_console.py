"""The console, in a real browser. Screenshots are left in each test's folder."""

import os
import re
import signal
import subprocess
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from harness.bodies import error, sharer, short, usage
from harness.client import get
from harness.fake_endpoint import take_from
from harness.programs import WARMGATE, Server, find_program
from harness.waiting import DEADLINE_S

TOKENS = {
    "admin": {"listen": "127.0.0.1:0", "token_env": "ADMIN", "read_token_env": "READER"},
    "env": {"ADMIN": "writes-é", "READER": "reads"},
}
MARKUP = '<img src=x onerror="document.title=1">&amp; a+b#c'


def row(page, name):
    return page.locator("#endpoints tr").filter(has=page.get_by_text(re.compile(f"^{name}")))


def search(page, text):
    expect(page.get_by_role("searchbox")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def lanes(page):
    return page.locator(".waterfall tbody tr")


def burst(gateway, fake, *ids):
    """These calls wait for one pre-warm of 1,500 tokens, and then find them cached."""
    calls = [gateway.send_held(sharer(id), headers={"x-request-id": id}) for id in ids]
    fake.take_prewarm().answer(usage=usage(1500))
    for call in calls:
        fake.take(call).answer(usage=usage(2000, 1500))
        gateway.journal.ended(call)
    return calls


def test_with_no_traffic_each_part_says_so(gateway, open_console):
    page = open_console(gateway.admin, timezone_id="UTC")
    expect(page.locator("#about")).to_contain_text(re.compile("times are in UTC$"))
    expect(row(page, "e0")).to_contain_text("up")
    for words in ("No call has ended", "No streamed call", "No call has waited", "None yet"):
        expect(page.get_by_text(words)).to_be_visible()
    expect(page.locator("#savings")).to_contain_text("Net saving0 tokens")
    assert not re.search("NaN|undefined|null", page.inner_text("body"))
    search(page, "nobody")
    expect(page.get_by_text("No call in this gateway's journal has that id")).to_be_visible()


def test_a_burst_shows_in_every_part(start, fake, open_console):
    prices = {"prices": {"*": {"input": 10, "output": 0, "cache_read": 2}}}
    gateway = start(fake.url, endpoint=prices, route={"prewarm": {"mode": "always"}})
    page = open_console(gateway.admin)
    burst(gateway, fake, "ann", "bob", "cy")
    fake.serve(gateway.send(short(stream=True)))

    expect(row(page, "e0")).to_contain_text("75%")
    expect(row(page, "e0")).to_contain_text("1 of 1")
    [prefix] = get(gateway.admin, "/v1/prefixes").json()["prefixes"]
    expect(page.locator("#prefixes tr")).to_have_text([re.compile(f"{prefix['prefix'][:12]}m.*e0")])
    figures = [
        "3",
        "1",
        "1,500 tokens, about $0.015",
    ]
    # On an engine of no known kind, only the pre-warm's sender is sure to have missed.
    figures += ["at least 1,500 tokens, about $0.012", "at least 0 tokens, about -$0.003"]
    expect(page.locator("#savings dd")).to_have_text(figures)
    for chart, series in {"rate": "ok", "ttft": "mean", "waits": "prefix_held"}.items():
        expect(page.locator(f"#{chart}")).to_contain_text(series)
        expect(page.locator(f"#{chart} canvas").first).to_be_visible()


def test_a_search_draws_the_call_beside_those_that_waited_with_it(always, fake, open_console):
    calls = burst(always, fake, "ann", "bob", "cy")
    fake.serve(always.send(short(), headers={"x-request-id": "stranger"}))
    page = open_console(always.admin)
    search(page, "bob")
    expect(lanes(page).locator("th")).to_have_text(["Pre-warm at e0", "ann", "bob", "cy"])
    sought = page.locator(".waterfall [aria-current]")
    expect(sought).to_contain_text("bob")
    expect(page.locator("#found pre")).to_contain_text("with 2 other calls")

    # The bars are to scale.
    ended = [always.journal.ended(call) for call in calls]
    span_us = max(e["arrival_ts_us"] + e["total_us"] for e in ended) - ended[0]["arrival_ts_us"]
    width = sought.locator(".lane").bounding_box()["width"]
    held = sought.locator(".bar[title^=held]").bounding_box()
    assert held["width"] == pytest.approx(
        width * ended[1]["waits_us"]["prefix_held"] / span_us, abs=2
    )

    lanes(page).get_by_role("link", name="cy").press("Enter")
    expect(sought).to_contain_text("cy")
    lanes(page).get_by_role("link", name="Pre-warm").click()
    expect(sought).to_contain_text("Pre-warm")
    expect(lanes(page)).to_have_count(4)
    page.go_back()
    expect(sought).to_contain_text("cy")
    page.keyboard.press("Escape")
    expect(page.locator("#found")).to_be_hidden()
    expect(page.get_by_role("searchbox")).to_be_focused()


def test_a_lead_a_queue_and_a_running_call_are_drawn(start, fake, open_console):
    gateway = start(fake.url, endpoint={"max_in_flight": 1})
    lead = fake.take(gateway.send(sharer("a", stream=True), headers={"x-request-id": "lead"}))
    call = gateway.send_held(sharer("b"), headers={"x-request-id": "follower"})
    lead.stream(b'data: {"choices":[{"delta":{"content":"x"}}]}\n\n')
    gateway.wait_for_waiting("engine_busy", 1)
    page = open_console(gateway.admin, "#id=follower")
    expect(lanes(page)).to_contain_text(["is running at e0", "no free permit (engine_busy)"])

    lead.answer()
    fake.serve(call)
    gateway.journal.ended(call)
    for id in ("follower", "lead"):
        search(page, id)
        expect(page.locator(".waterfall [aria-current]")).to_contain_text(f"{id}ok")
        expect(lanes(page).last.get_by_role("img")).to_have_accessible_name(
            re.compile(r"received .*held .*queued .*\(engine_busy\).*at the endpoint")
        )


def test_a_failed_attempt_is_drawn_and_a_reused_id_offers_a_choice(start, new_fake, open_console):
    fakes = [new_fake(), new_fake()]
    gateway = start(*(fake.url for fake in fakes))
    call = gateway.send(short(), headers={"x-request-id": "twice"})
    at, first = take_from(fakes)
    first.reply(503, error())
    fakes[1 - at].serve(call)
    gateway.send(short(model="other"), headers={"x-request-id": "twice"}).response()

    page = open_console(gateway.admin, "#id=twice")
    expect(page.locator("#found li")).to_contain_text(["ok", "model_not_found"])
    page.locator("#found li a").first.click()
    expect(page.locator(".bar[title^='failed attempt']")).to_have_count(1)
    expect(page.locator("#not-ok")).to_have_text("model_not_found 1 call, last twice")

    rid = gateway.journal.records("call_ended")[0]["rid"]
    gateway.send(short(model="other"), headers={"x-request-id": rid}).response()
    page.reload()
    expect(lanes(page).locator("th")).to_have_text(["twice"])


def test_a_clients_text_stays_text(always, fake, open_console):
    burst(always, fake, MARKUP, "right\u202eleft")
    always.send(short(model=MARKUP), headers={"x-request-id": "refused"}).response()
    page = open_console(always.admin)
    expect(page.locator("#last-held a")).to_have_count(1)
    search(page, MARKUP)
    expect(lanes(page).locator("th")).to_have_text(["Pre-warm at e0", MARKUP, r"right\u{202e}left"])
    assert page.locator("main img").count() == 0
    search(page, "refused")
    expect(page.locator("#found pre")).to_contain_text("<img src=x")
    assert page.locator("main img").count() == 0
    assert page.title() == "Warmgate"


def test_a_narrow_window_has_the_whole_waterfall_and_the_buttons(always, fake, open_console):
    burst(always, fake, "ann", "bob")
    page = open_console(always.admin, "#id=bob")
    page.set_viewport_size({"width": 380, "height": 3000})
    for part in (page.locator(".lane").last, page.get_by_role("button", name="Drain e0")):
        expect(part).to_be_in_viewport(ratio=0.99)


def test_drain_and_resume_by_keyboard(start, new_fake, open_console):
    gateway = start(new_fake().url, new_fake().url)
    page = open_console(gateway.admin)
    expect(row(page, "e1")).to_be_visible()
    for name in ("Find a call by its id", "Find", "Theme", "Drain e0"):
        page.keyboard.press("Tab")
        expect(page.locator(":focus")).to_have_accessible_name(name)
    page.keyboard.press("Enter")
    expect(row(page, "e0")).to_contain_text("draining")
    assert gateway.state() == "draining"

    # The last endpoint is drained only after a question, which is declined here.
    questions = []
    page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.press("Shift+Tab")
    expect(page.locator(":focus")).to_have_accessible_name("Resume e0")
    page.keyboard.press("Space")
    expect(page.locator("#endpoint-count")).to_have_text("2 of 2 up")
    assert "only endpoint" in questions[0]


def test_it_asks_for_the_token_and_a_reader_cannot_drain(start, new_fake, open_console):
    gateway = start(new_fake().url, new_fake().url, **TOKENS)

    def sign_in(page, token):
        expect(page.get_by_label("Admin token")).to_be_focused()
        page.keyboard.type(token)
        page.keyboard.press("Enter")

    page = open_console(gateway.admin)
    sign_in(page, "wrong")
    expect(page.get_by_text("does not take that token")).to_be_visible()
    expect(page.locator("main")).to_be_hidden()
    sign_in(page, "reads")
    page.get_by_role("button", name="Drain e0").click()
    expect(page.get_by_text("Could not drain e0: this token only reads")).to_be_visible()

    page.get_by_role("button", name="Sign out").click()
    sign_in(page, "writes-é")
    expect(row(page, "e0")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Drain e0").click()
    expect(row(page, "e0")).to_contain_text("draining")


@pytest.mark.parametrize(("system", "other"), [("light", "Dark"), ("dark", "Light")])
def test_it_follows_the_systems_theme_unless_one_is_chosen(gateway, open_console, system, other):
    backgrounds = {"light": "rgb(245, 244, 242)", "dark": "rgb(20, 19, 18)"}
    page = open_console(gateway.admin, color_scheme=system)
    expect(page.locator("body")).to_have_css("background-color", backgrounds[system])
    page.get_by_label("Theme").select_option(label=other)
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", backgrounds[other.lower()])


def test_it_says_when_the_gateway_is_in_trouble_or_has_gone(gateway, open_console):
    gateway.control("e0", "drain")
    gateway.write_config({})
    assert gateway.post_admin("/reload", {}).status == 400
    page = open_console(gateway.admin)
    expect(page.locator("#trouble")).to_contain_text(
        "No endpoint is up. The last reload was rejected"
    )
    gateway.stop()
    expect(page.locator("#trouble")).to_contain_text("the gateway does not answer")


def test_the_demo_serves_a_busy_console_and_its_curl_line_works(cleanup, open_console, tmp_path):
    ports = ["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]
    demo = Server([WARMGATE, "demo", "--serve", *ports], tmp_path / "log", {"TMPDIR": tmp_path})
    cleanup.callback(demo.stop)
    demo.wait_for_log("journal report")
    find_program("curl", otherwise="no curl: Debian has that package")
    curl = re.search(r"curl (.*\\\n)*.*", demo.log())[0]
    answer = subprocess.run(curl, shell=True, capture_output=True, env={}, timeout=DEADLINE_S)
    assert b'"choices"' in answer.stdout

    admin = demo.logged_address("console is at")
    assert get(admin, "/v1/calls?id=" + quote("hello")).json()["calls"]
    page = open_console(admin)
    expect(page.locator("#endpoint-count")).to_have_text("3 of 3 up")
    page.locator("#last-held a").last.click()
    expect(lanes(page).nth(2)).to_be_visible()
    expect(page.locator("#rate canvas").first).to_be_visible()
    os.kill(demo.pid, signal.SIGHUP)  # As when its terminal is closed.
    assert demo.wait() == 0, demo.log()
    assert not list(tmp_path.glob("warmgate-demo-*"))
