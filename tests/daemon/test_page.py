"""The page in Chromium."""

import csv
import json
import os
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from socioscope.models.regions import load_regions
from tests.smoke import MARKUP, smoky_state
from tests.streams import WATCH, hours, lines, running
from tests.support import eventually, program

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        arguments = ["--no-sandbox", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=arguments)


@pytest.fixture
def page(browser):
    """Fails its test on a console error, or on a request to anywhere but loopback."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.on(
            "console", lambda message: message.type in ("error", "warning") and faults.append(message.text)
        )
        page.on("pageerror", faults.append)
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
    assert not faults


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    shutil.copytree(smoky_state(tmp_path_factory.getbasetemp()), folder / "state")
    with running(folder, "serve", env=os.environ | {"SOCIOSCOPE_TOKEN": "sesame"}) as server:
        yield server


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def test_from_the_demo_to_its_outbreak(tmp_path, page):
    with running(tmp_path, "demo") as demo:
        page.goto(demo.url)
        expect(page.get_by_text("Simulated data")).to_be_visible()
        page.get_by_role("link", name=re.compile("Surge in .*flu")).first.click()
        expect(page).to_have_url(re.compile(r"/#/incident/\w+$"))
        expect(page.locator("#to-US-TX")).to_be_visible()
        expect(page.locator("#evidence .line.expected")).to_have_attribute("d", re.compile("L"))
        expect(page.locator(".themes")).to_contain_text("flu")

        page.locator(".post").first.get_by_role("button", name="No").click()
        expect(page.locator(".post").first.get_by_role("button", pressed=True)).to_have_text("No")
        eventually(lambda: "labels learned" in demo.log.read_text())
        press(page, "True")
        expect(page.locator(".item[aria-current]")).to_contain_text("True")

        page.locator("#to-map").click()
        texas, stamp = page.locator('[data-region="US-TX"]'), page.locator(".card h2").first
        expect(page.locator("#slider")).to_be_visible()
        expect(texas).to_have_class(re.compile("c[4-6]"))
        height = stamp.inner_text()
        page.locator("#slider").press("Home")
        expect(stamp).not_to_have_text(height)
        expect(texas).to_have_class(re.compile("c[0-3]"))
        first = stamp.inner_text()
        expect(page).to_have_url(re.compile(json.loads(demo.get("/api/v1/status"))["first_window"][:13]))
        page.reload()
        expect(stamp).to_have_text(first)
        page.goto("about:blank")


def test_markup_stays_text_behind_the_token(server, page):
    page.goto(f"{server.url}/#/?order=newest")
    page.get_by_role("link", name="Surge in smoke").click()
    expect(page.get_by_role("button", name="Silence")).to_be_disabled()
    expect(page.locator(".post")).to_have_count(0)
    press(page, "Enter token")
    for token in ("barley", "sesame"):
        page.locator("#token").fill(token)
        press(page, "Unlock")
        expect(page.locator("#token-error")).to_contain_text("not this server's token")
    expect(page.locator(".post p").first).to_contain_text(MARKUP)
    expect(page.locator("main img, main script, .post b")).to_have_count(0)
    assert page.title().endswith("socioscope")


@pytest.mark.parametrize(
    ("view", "shown"),
    [
        ("", ".item"),
        ("map?signal=smoke&mode=count", ".regions .c0"),
        ("trends?signal=smoke&region=US-TX", "#rhythm .band"),
        ("ailments?region=US-IL", "#mix .bars"),
        ("sources", "text=Rejected records"),
    ],
)
def test_each_view_fits_a_phone(server, page, view, shown):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{server.url}/#/{view}")
    expect(page.locator(shown).first).to_be_attached()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert not re.search("NaN|undefined|null", page.locator("body").inner_html())


def test_by_keyboard_and_download(server, page):
    page.goto(server.url)
    expect(page.locator(".summary")).to_be_visible()
    page.keyboard.press("j")
    expect(page.locator(".item").nth(1)).to_have_attribute("aria-current", "true")
    expect(page.locator(".item").nth(1)).to_be_focused()
    page.goto(f"{server.url}/#/trends?signal=smoke&region=US-TX")
    expect(page.locator("#tested svg")).to_be_visible()
    page.locator("#tested").press("End")
    expect(page.locator("#tested + .tip")).to_contain_text("4 Jan 2024, 23:00 UTC")
    with page.expect_download() as download:
        press(page, "Counts")
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert {(row["signal"], row["region"]) for row in rows} == {("smoke", "US-TX")}


def test_a_new_daemon_says_what_it_waits_for(tmp_path, page):
    with running(tmp_path, "run", "-", *WATCH, stdin=subprocess.PIPE, text=True) as daemon:
        page.goto(daemon.url)
        expect(page.get_by_text("No posts yet")).to_be_visible()
        daemon.process.stdin.write(lines(hours(0, 4)))
        daemon.process.stdin.flush()
        expect(page.get_by_text("Warming up")).to_be_visible()
        page.goto("about:blank")


@pytest.mark.parametrize(("spec", "insets"), [("admin1:PT", 2), ("admin1:RU", 0), ("countries", 0)])
def test_only_far_islands_are_inset(server, page, spec, insets):
    page.goto(f"{server.url}/#/sources")
    width, height, frames, boxes = page.evaluate(
        """async (text) => {
            const { layOut } = await import("./projection.js");
            const { outlines, frames, width, height } = layOut(JSON.parse(text));
            return [width, height, frames, [...outlines.values()].map((outline) => outline.box)];
        }""",
        json.dumps(load_regions(spec).geojson()["features"]),
    )
    assert len(frames) == insets
    assert all(0 <= x0 <= x1 <= width and 0 <= y0 <= y1 <= height for x0, y0, x1, y1 in boxes)
