"""Every kind of report on a laptop, on a phone and on paper."""

import shutil
from copy import replace

import pytest

from llmevalrec_core.evaluation.results import Failure
from tests.support.summaries import KINDS, LONG, page_of, summary_of, with_lift

LAPTOP, PHONE, PAPER = (1280, 720), (390, 750), (718, 1000)
URL = f"https://example.org/{'long' * 40}"
SMALLEST_TEXT = """() => Math.min(99, ...[...document.querySelectorAll("svg text")]
    .map(text => text.getBoundingClientRect().height).filter(Boolean))"""


@pytest.fixture(scope="module")
def show():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_context(offline=True).new_page()

        def show(summary, size):
            page.set_viewport_size({"width": size[0], "height": size[1]})
            page.emulate_media(media="print" if size == PAPER else "screen")
            page.set_content(page_of(summary))
            return page

        yield show


def furthest(page, selector, edge):
    return page.eval_on_selector_all(
        selector, f"all => Math.max(0, ...all.map(one => one.getBoundingClientRect().{edge}))"
    )


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_the_first_screen_holds_the_whole_decision(show, size):
    page = show(with_lift(summary_of("simulate"), 0.05, 0.01, 0.09, "better"), size)

    assert furthest(page, "h1, #trust, #cost, #decision", "bottom") < size[1]
    assert page.locator("h1").inner_text() == "good gets 5.0% more clicks than poor."
    zero, bar = (page.locator(".row.better line").nth(number).bounding_box() for number in range(2))
    assert zero["x"] < bar["x"] < bar["x"] + 50 < bar["x"] + bar["width"]


def test_a_laptop_shows_the_lifts_of_eleven_challengers_within_a_screen_of_their_own(show):
    summary = summary_of("simulate", more=9)
    lift = with_lift(summary, 0.05, 0.01, 0.09, "better").comparisons[-1]
    lifts = [replace(lift, ranker=row.ranker) for row in summary.comparisons]

    page = show(replace(summary, comparisons=[*summary.comparisons, *lifts]), LAPTOP)

    assert page.locator(".row.better").count() == 11
    assert page.locator("#decision").bounding_box()["height"] < LAPTOP[1]
    assert "AUC" not in page.locator("#decision").inner_text()


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_cut_off_or_tiny_with_many_long_names(show, kind):
    summary = replace(summary_of(kind, more=10), notes=[URL])

    for size in (LAPTOP, PHONE, PAPER):
        page = show(summary, size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
        assert furthest(page, "table" if size == PAPER else ".verdict", "right") <= size[0]
        assert furthest(page, "h1, #trust, #cost", "bottom") < size[1]
        assert page.evaluate(SMALLEST_TEXT) >= 12
    assert kind == "optimize" or LONG.format(9) in page.locator("#decision").inner_text()


def test_a_challenger_that_crashed_is_on_the_first_screen(show):
    summary = summary_of("simulate")
    page = show(replace(summary, rankers=summary.rankers | {"mine": Failure(error=f"{URL} <b>refused</b>.")}), PHONE)

    assert page.locator("h1").inner_text().endswith("; mine failed.")
    assert "<b>refused</b>" in page.locator(".row.failed").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE[0]
