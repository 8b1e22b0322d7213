"""The page of a real worker, in Chromium."""

import itertools
import json
import time
from contextlib import suppress
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect, sync_playwright

from moodwire.cli.local.process import free_ports
from moodwire.models import load
from moodwire.models.store import Store
from tests.programs import installed

MARKUP = "I hate this, awful :( <script>window.ran=1</script><img src=x onerror=window.ran=1>"
expect.set_options(timeout=60_000)


def tweet(name, minute, text, place):
    created = f"Wed Jul 03 10:{minute:02}:00 +0000 2019"
    return {"id_str": name, "created_at": created, "text": text, "user": {"location": place}}


def archive():
    """Texas is glad for two minutes, and France for three."""
    yield tweet("markup", 32, MARKUP, "Dayton, OH")
    for minute, n in itertools.product((30, 31), range(25)):
        yield tweet(f"tx-{minute}-{n}", minute, f"great sunny day, love it {n}", "Austin, TX")
    for minute, n in itertools.product((30, 31, 32), range(25)):
        yield tweet(f"fr-{minute}-{n}", minute, f"what a lovely croissant {n} :)", "Paris")
    for n in range(75):
        yield tweet(f"no-{n}", 30, f"so happy today {n} :)", "in my bed")


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=installed("chromium"))
        yield browser.new_page()
        browser.close()


def test_a_reader_drills_from_the_map_to_a_regions_posts(
    page, moodwire, workspace, tmp_path, eventually
):
    def feed(records):
        lines = "".join(json.dumps(record) + "\n" for record in records)
        assert moodwire.run("feed", "-", input=lines).returncode == 0

    def answers():
        with suppress(OSError), urlopen(url):
            return True

    (tmp_path / "watches.toml").write_text('[Bakery]\nmatch = ["croissant"]')
    [port] = free_ports(1)
    url = f"http://127.0.0.1:{port}/"
    moodwire.start(
        "worker", "--port", port, "--watches", tmp_path / "watches.toml", "--partitions", 1
    )
    eventually(answers, 240)
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request))
    page.goto(url)
    expect(page.locator("#notice")).to_contain_text("No posts yet")

    feed(archive())
    expect(page.locator("#figures")).to_contain_text("Original posts201")
    # Texas turns sour in a batch of its own, which is sure to leave examples.
    feed(tweet(f"sour-{n}", 32, f"a blackout is bad {n}", "Austin, TX") for n in range(25))
    expect(page.locator("#figures")).to_contain_text("Original posts226")
    expect(page.locator("#figures")).to_contain_text("Unplaced33%")
    expect(page.locator("#period")).to_have_text("3 Jul 2019, 10:30 – 10:33")
    expect(page.locator("#regions tr", has_text="United States")).to_contain_text("▼")
    expect(page.locator("#regions tr", has_text="France")).not_to_contain_text("▼")

    # The middle of the box around the United States is at sea, since Alaska crosses 180°.
    box = page.locator("#map").bounding_box()
    page.mouse.click(box["x"] + box["width"] * 0.26, box["y"] + box["height"] * 0.31)
    expect(page.locator("h1")).to_have_text("United States")
    page.click('#map [data-region="US-TX"]')
    expect(page.locator("h1")).to_have_text("Texas")
    expect(page.locator("#figures")).to_contain_text("a clear change")
    expect(page.locator("#reasons .word", has_text="blackout")).to_be_visible()
    expect(page.locator("#reasons")).not_to_contain_text("croissant")

    page.click('#map [data-region="US-OH"]')
    expect(page.locator(".post p").get_by_text(MARKUP, exact=True)).to_be_visible()
    page.fill("#sentence", MARKUP)
    expect(page.locator("#verdict")).to_contain_text("negative")
    assert page.locator("main script, main img").count() == 0
    assert page.evaluate("window.ran") is None

    feed([{"delete": {"status": {"id_str": "markup"}}}])
    expect(page.locator("#reasons")).not_to_contain_text("<script>")

    page.click("#trail >> text=World")
    page.click("#watches >> text=Bakery")
    expect(page.locator("h1")).to_have_text("Bakery · World")
    expect(page.locator(".post").first).to_contain_text("croissant")
    expect(page.locator("#models")).to_contain_text("serving")

    store = Store(workspace.store_url)
    store.publish(load())
    store.rollback()
    feed({"text": "fine :)", "time": int(time.time()) + seconds} for seconds in (-120, 120))
    page.goto(url)
    expect(page.locator("#chart")).to_contain_text("rollback")
    expect(page.locator("#chart .model")).to_have_count(2)

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert errors == []
    assert {(request.method, request.url[: len(url)]) for request in requests} == {("GET", url)}

    for path, status in (("view?span=year", 400), (f"try?text={'a' * 501}", 400), ("no.js", 404)):
        with pytest.raises(HTTPError, match=str(status)):
            urlopen(f"{url}page/{path}")
