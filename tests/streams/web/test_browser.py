"""Drives the console in headless Chromium, against a running demo."""

import json
import re
import shutil
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from models.core.events import Event, encode_events
from simulator import forum
from streams.store.database import open_store_exclusive
from streams.web.console import build_console_routes
from streams.web.server import serve_routes
from tests.support.processes import run_service, wait_until

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=30_000)

# If unescaped, Plotly would render the `i` element, and a browser would fetch the image.
MARKUP = '<i>x</i><img src="x" onerror="alert(1)">&amp;'
ROOM = f"{MARKUP}kitchen"
FLOODER = f"{MARKUP}flooder"


def make_markup_events():
    start = datetime.now(UTC) - timedelta(days=30)
    parameters = forum.ForumParameters(posts=500, users=12, rooms=3, days=10, start=start)
    events = [event for event, _ in forum.generate_events(parameters)]
    ts = events[-1].ts
    for index in range(60):
        user = "flooder" if index % 6 else events[index].user
        ts += timedelta(seconds=0.3 if index % 6 else 0.1)
        events.append(Event(id=f"f{index}", ts=ts, room="kitchen", user=user, text=str(index)))
    events.append(Event(id="ban", ts=ts, room="kitchen", user="flooder", kind="ban"))
    return [
        replace(
            event,
            community=MARKUP,
            room=MARKUP + event.room,
            user=MARKUP + event.user,
            text=event.text and f"{MARKUP} {event.text}",
            title=event.title and MARKUP + event.title,
            tags=tuple(f"<i>{tag}" for tag in event.tags),
            attrs={MARKUP: event.user == "flooder"},
        )
        for event in events
    ]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with run_service(tmp_path_factory.mktemp("demo"), "demo", "--speed", "5") as service:
        assert service.post_events(encode_events(make_markup_events()))[0] == 200

        def has_maps(community):
            status, body = service.request(f"/api/topics?{urlencode({'community': community})}")
            return status == 200 and all(json.loads(body).values())

        # The maps are the last of the analyses.
        wait_until(lambda: has_maps("demo") and has_maps(MARKUP), timeout_s=600)
        yield service


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def shared_page(browser, demo):
    page = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
    page.goto(demo.address)
    return page


@pytest.fixture
def page(shared_page, demo):
    """Yield the shared page, and fail the test on any error, dialog or external request."""
    errors = []
    listeners = {
        "console": lambda message: message.type == "error" and errors.append(message.text),
        "pageerror": lambda error: errors.append(error),
        "dialog": lambda dialog: errors.append(dialog.message),
        "request": lambda request: (
            request.url.startswith(demo.address) or errors.append(request.url)
        ),
    }
    for name, listener in listeners.items():
        shared_page.on(name, listener)
    shared_page.set_viewport_size({"width": 1280, "height": 900})
    yield shared_page
    for name, listener in listeners.items():
        shared_page.remove_listener(name, listener)
    assert errors == []


def open_page(page, name, community="demo", **parameters):
    fragment = f"#/{name}?{urlencode({'community': community} | parameters)}"
    page.evaluate(
        """(fragment) => {
            document.querySelector("main").replaceChildren();
            history.pushState(null, "", fragment);
            dispatchEvent(new HashChangeEvent("hashchange"));
        }""",
        fragment,
    )
    expect(page.locator("main h1")).to_be_visible()
    expect(page.locator(".chart:not([hidden]):not(:has(svg))")).to_have_count(0)


@pytest.mark.parametrize(
    ("name", "parameters", "selectors"),
    [
        ("overview", {}, [".chart .point", ".alert", ".sparkline", "text=simulator"]),
        ("room", {"room": "#kitchen"}, [".post", ".square .point", ".meters li"]),
        ("timing", {"room": "#paper"}, ["text=The evidence supports 3 groups", ".matrix .point"]),
        ("timing", {"room": "#kitchen"}, ["text=The evidence supports no groups"]),
        ("alerts", {"kind": "flood"}, [".alert", ".post.highlighted", "text=Copy names"]),
        ("user", {"user": "user1"}, [".chart .point", "text=Computed"]),
        ("interests", {}, [".chart .point", ".tiles .user"]),
        ("topics", {}, [".topic", ".card:has-text('Tag map') .point", ".tiles a"]),
        ("spammers", {}, [".conditions code"]),
        ("search", {"q": "kitchen"}, [".chips a"]),
    ],
)
def test_page_renders_content_within_mobile_viewport(page, name, parameters, selectors):
    page.set_viewport_size({"width": 360, "height": 740})
    open_page(page, name, **parameters)
    for selector in selectors:
        expect(page.locator(selector).first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize(
    ("name", "parameters", "selectors"),
    [
        ("overview", {}, ["h1", "td", ".alert"]),
        ("room", {"room": ROOM}, ["h1", ".post .user", ".post .text", ".chart"]),
        ("timing", {"room": ROOM}, [".group", ".chart"]),
        ("alerts", {"kind": "flood"}, [".chips", ".properties", ".post .text", ".posts .text"]),
        ("user", {"user": FLOODER}, ["h1", ".chart", ".meters"]),
        ("interests", {}, [".chips", ".chart"]),
        ("topics", {}, [".tiles", ".topic .badge", ".card:has-text('Tag map') .chart"]),
        ("search", {"q": MARKUP}, ["h1", ".chips", "mark"]),
    ],
)
def test_page_renders_markup_as_text(page, name, parameters, selectors):
    open_page(page, name, MARKUP, **parameters)
    for selector in selectors:
        expect(page.locator(selector, has_text="<i>").first).to_be_attached()
    assert page.locator("main img, main i:text-is('x'), tspan[style*=italic]").count() == 0


def test_chart_tooltip_renders_markup_as_text(page):
    open_page(page, "room", MARKUP, room=ROOM)
    page.locator(".square .point").first.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(MARKUP)


def test_room_page_updates_unless_paused(page, demo):
    def post_message(text):
        event = Event(ts=datetime.now(UTC), community="demo", room="#new", user="wren", text=text)
        demo.post_events(encode_events([event]))

    post_message("first")
    open_page(page, "room", room="#new")
    post_message("second")
    expect(page.locator(".post .text")).to_have_text(["first", "second"])
    page.keyboard.press("p")
    post_message("third")
    page.wait_for_timeout(2_000)
    assert page.locator(".post").count() == 2
    page.keyboard.press("p")
    expect(page.locator(".post")).to_have_count(3)


def test_room_page_navigates_to_time_and_filters_by_conversation(page):
    past_time = datetime.now(UTC) - timedelta(hours=20)
    open_page(page, "room", room="#kitchen")
    page.get_by_label("A time to go to").fill(f"{past_time:%Y-%m-%dT%H:%M}")
    page.get_by_role("button", name="Go").click()
    expect(page.get_by_text("Later posts")).to_be_attached()
    assert f"{past_time:%Y-%m-%d}" in page.locator(".day").all_inner_texts()
    assert len(set(page.locator(".post .color-label").all_inner_texts())) > 1

    clicked = page.locator(".post .text").nth(50)
    text = clicked.inner_text()
    clicked.click()

    expect(page.get_by_text("One conversation")).to_be_visible()
    expect(page.locator(".post.highlighted .text")).to_have_text(text)
    assert set(page.locator(".post .color-label").all_inner_texts()) == {"A"}


def test_alerts_page_copies_accounts_and_posts_verdict(page):
    open_page(page, "alerts", kind="spam-wave")
    names = page.locator(".chips .user").all_inner_texts()

    page.get_by_role("button", name="Copy names").click()
    expect(page.get_by_role("status")).to_have_text("Copied.")
    page.get_by_role("button", name="as not spam").click()

    assert set(names) <= set(page.evaluate("navigator.clipboard.readText()").split("\n"))
    expect(page.locator(".chips .badge").first).to_have_text("✓ not spam")


def test_alerts_page_filters_by_kind(page):
    open_page(page, "alerts")
    page.get_by_label("Kind").select_option("spam-wave")

    expect(page.locator(".alert b", has_not_text="Spam wave")).to_have_count(0)
    expect(page.locator(".alert b").first).to_have_text("Spam wave")
    expect(page.get_by_label("Kind")).to_have_value("spam-wave")


def test_chart_retries_failed_plotly_download(browser, demo):
    with browser.new_page() as page:
        page.route("**/plotly.js", lambda route: route.abort(), times=1)
        page.goto(f"{demo.address}/#/overview?community=demo")
        expect(page.locator(".chart .point").first).to_be_attached()


def test_search_page_can_resume_after_request_failure(browser, demo):
    with browser.new_page() as page:
        page.goto(f"{demo.address}/#/search?community=demo&q=e")
        continue_button = page.get_by_role("button", name="Search further back")
        expect(continue_button).to_be_enabled()
        page.route("**/api/search?*", lambda route: route.abort())
        continue_button.click()
        expect(page.get_by_role("status")).to_contain_text("The search stopped")
        expect(continue_button).to_be_enabled()


def test_keyboard_shortcuts_switch_page_and_theme_and_focus_search(page):
    open_page(page, "overview")
    background_script = "getComputedStyle(document.body).backgroundColor"
    light_background = page.evaluate(background_script)
    page.keyboard.press("t")
    assert page.evaluate(background_script) != light_background
    page.keyboard.press("3")
    expect(page.locator("h1")).to_have_text("Alerts")
    page.keyboard.press("/")
    page.keyboard.type("thanks\n")
    expect(page.locator("mark").first).to_have_text(re.compile("thanks", re.IGNORECASE))


def test_sign_in_page_accepts_only_valid_token(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("HUBBUB_TOKEN", "open-sesame")
    with (
        open_store_exclusive(tmp_path),
        serve_routes(0, build_console_routes(tmp_path), "127.0.0.2") as address,
    ):
        page = browser.new_page()
        page.goto(address)
        for token, expected_text in (
            ("wrong", "was refused"),
            ("open-sesame", "Waiting for the first"),
        ):
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("main")).to_contain_text(expected_text)
        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("h1")).to_have_text("Sign in")
        page.close()
