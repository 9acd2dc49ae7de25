"""The HTML report in headless Chromium, offline, light and dark. GPULEAK_SCREENSHOTS names a folder for pictures."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import PROGRAMS, SOURCES, Tracer
from playwright.sync_api import sync_playwright
from scenarios import driver, scenario

HOSTILE = "<img src=x onerror=alert(1)>"
# The command, its environment, the verdict, and what the first screen must show.
PAGES = {
    "migration": (
        scenario("migration", steps=60),
        driver(hidden_per_interop_thread="1.7M"),
        "LEAK",
        ["migration.cpp:", "dedicated thread"],
    ),
    "pool": (scenario("pool"), driver(), "CLEAN", ["high_water"]),
    "workers": (
        [sys.executable, SOURCES / "host/worker_extension_leak.py", "leak"],
        {},
        "LEAK",
        ["host heap", "2 workers"],
    ),
    "hostile": ([PROGRAMS / "nothing", HOSTILE], {}, "INCONCLUSIVE", [HOSTILE]),
}
SCREEN = {"width": 1100, "height": 800}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def brightness(page, css_property):
    colour = page.evaluate(f"getComputedStyle(document.body).{css_property}")
    return sum(map(int, colour.strip("rgb()").split(","))) / 765


@pytest.mark.parametrize("name", PAGES)
def test_the_first_screen_tells_the_story(browser, tmp_path, name):
    command, env, verdict, phrases = PAGES[name]
    Tracer(tmp_path).run(*command, options=["--html", "page.html", "--unmasked"], env=env)
    address = (tmp_path / "page.html").as_uri()
    for scheme in ("light", "dark"):
        page = browser.new_page(viewport=SCREEN, color_scheme=scheme, offline=True)
        events = []
        page.on("request", lambda request, events=events: events.append(request.url))
        for trouble in ("console", "dialog", "pageerror"):
            page.on(trouble, lambda event, events=events: events.append(event))
        page.goto(address)
        assert events == [address]

        assert page.locator("body > :first-child").inner_text().startswith(verdict)
        for phrase in phrases:
            assert page.get_by_text(phrase).first.bounding_box()["y"] < SCREEN["height"], phrase
        assert page.locator("img").count() == 0
        plots = [line.bounding_box() for line in page.locator("section polyline").all()]
        assert bool(plots) == (verdict != "INCONCLUSIVE")
        assert all(plot["width"] > 100 and plot["height"] > 30 for plot in plots)
        contrast = brightness(page, "backgroundColor") - brightness(page, "color")
        assert (contrast if scheme == "light" else -contrast) > 0.7

        if folder := os.environ.get("GPULEAK_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{scheme}.png"), full_page=True)
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        page.close()
