"""The page in a real browser."""

import os
import shutil
import time

import pytest
from playwright.sync_api import sync_playwright

PATIENCE = 120
BROWSERS = "chromium", "chromium-browser", "google-chrome", "chrome"


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path,
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"],
            timeout=PATIENCE * 1000,
        )


@pytest.fixture
def visit(browser, watch):
    """Open the page. Afterwards, it must have had no error and asked no other server."""
    page = browser.new_page(viewport={"width": 1000, "height": 800})
    page.set_default_timeout(PATIENCE * 1000)
    errors, requests, addresses = [], [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(*folders):
        addresses.append(watch(*folders).address)
        page.goto(addresses[0])
        return page

    yield open_page
    page.close()
    assert errors == []
    assert all(url.startswith(addresses[0]) for url in requests)


def eventually(read, condition):
    deadline = time.monotonic() + PATIENCE
    while not condition(found := read()):
        assert time.monotonic() < deadline, found
        time.sleep(0.05)
    return found


def traces(page, role="raw", axis="y"):
    """The numbers that Plotly is showing, for each run on the first chart."""
    return page.evaluate(
        """([role, axis]) => (document.querySelector(".plot")?.data ?? [])
            .filter((trace) => trace.meta === role).map((trace) => trace[axis])""",
        [role, axis],
    )


def wait_for_values(page, expected):
    eventually(lambda: traces(page), lambda found: found == expected)


def test_follows_runs_as_they_go(visit, log, tmp_path):
    first, second = tmp_path / "first", tmp_path / "<img src=x onerror=alert(1)>"
    page = visit(first, second)
    page.get_by_text("waiting for metrics").first.wait_for()

    log(first, [{"step": 0, "loss": 4}])
    wait_for_values(page, [[4]])
    assert page.locator(".scatterlayer .point").count() == 1
    log(first, [{"step": step, "loss": loss} for step, loss in enumerate([3, None, 2, 1], 1)])
    wait_for_values(page, [[4, 3, None, 2, 1]])
    assert page.locator(".scatterlayer .js-line").count() == 2
    assert traces(page, "gaps", "x") == [[2]]

    hostile = "<script>alert(1)</script> <b>损失</b> $x$"
    log(second, [{"step": step, "loss": 5, hostile: 1, "__proto__": 1} for step in range(2)])
    wait_for_values(page, [[4, 3, None, 2, 1], [5, 5]])
    assert page.locator("h2").all_text_contents() == ["loss", hostile, "__proto__"]
    assert page.locator("#runs .name").last.text_content().endswith(second.name)
    assert page.locator("body script, body img, body b").count() == 0

    page.locator("#runs input").first.uncheck()
    wait_for_values(page, [[5, 5]])

    # A resume.
    log(tmp_path, [{"step": 0, "loss": 5}])
    (tmp_path / "metrics.jsonl").replace(second / "metrics.jsonl")
    wait_for_values(page, [[5]])
    assert page.locator("h2").all_text_contents() == ["loss"]


def test_zoom_log_scale_and_smoothing(visit, log, tmp_path):
    count = 20_000
    log(tmp_path, [{"step": step, "loss": 1 + step % 2 * 999} for step in range(count)])
    page = visit(tmp_path)
    (steps,) = eventually(lambda: traces(page, axis="x"), bool)
    assert len(steps) < count / 5

    page.get_by_label("Log scale").check()
    ticks = page.locator(".ytick").all_text_contents
    eventually(ticks, lambda found: {"1", "10", "100"} <= set(found))

    page.get_by_label("Smoothing").fill("2")
    (smoothed,) = eventually(lambda: traces(page, "smooth"), bool)
    assert smoothed[-1] == pytest.approx((1000 + 0.99) / 1.99)

    box = page.locator(".nsewdrag").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 24, y, steps=3)
    page.mouse.up()
    (steps,) = eventually(lambda: traces(page, axis="x"), lambda found: found[0][0] > 0)
    assert steps[0] == pytest.approx(count / 2, rel=0.01)
    assert steps == list(range(steps[0], steps[-1] + 1)), "zooming in brings back every point"

    zoom = page.evaluate("document.querySelector('.plot').layout.xaxis.range")
    log(tmp_path, [{"step": count, "loss": 77}])
    eventually(page.locator(".latest").text_content, lambda found: found == "77")
    assert page.evaluate("document.querySelector('.plot').layout.xaxis.range") == zoom

    page.locator(".modebar-btn[data-title=Autoscale]").click()
    eventually(lambda: traces(page, axis="x")[0], lambda found: (found[0], found[-1]) == (0, count))
