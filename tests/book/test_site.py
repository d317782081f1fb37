"""The built book, opened from its folder in headless Chromium."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest

SITE = Path(__file__).parents[2] / "_build/html"
PAGES = sorted([*SITE.glob("notebooks/*.html"), *SITE.glob("book/manual/*.html")])
pytestmark = pytest.mark.skipif(not PAGES, reason="needs `make book`")


@pytest.fixture
def page(browser):
    page, trouble = browser.new_page(viewport={"width": 390, "height": 800}, offline=True), []
    page.on("requestfailed", lambda request: trouble.append(request.url))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    yield page
    page.close()
    assert trouble == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_a_page_is_whole_offline_on_a_phone(page, path):
    page.goto(path.as_uri())
    if formulas := page.locator("article .math").count():
        page.evaluate("MathJax.startup.promise")
        assert page.locator("article .math mjx-container > svg").count() == formulas
        assert page.locator("[data-mml-node=merror]").count() == 0
    assert page.eval_on_selector_all(
        "article img", "all => all.every(img => img.naturalWidth > 0 && img.alt.includes(' '))"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator(".stderr, .traceback").count() == 0
    assert str(SITE.parent) not in path.read_text()
    for link in map(urlsplit, set(page.eval_on_selector_all("a[href]", "all => all.map(a => a.href)"))):
        if link.scheme == "file":
            target = Path(unquote(link.path))
            assert target.exists()
            assert not link.fragment or f'id="{unquote(link.fragment)}"' in target.read_text()


@pytest.mark.parametrize("name", ["overview", "verdicts"])
def test_the_tables_of_answers_fit_a_phone(page, name):
    page.goto((SITE / f"notebooks/{name}.html").as_uri())
    widths = page.eval_on_selector_all("article table", "all => all.map(table => table.getBoundingClientRect().right)")
    assert len(widths) >= 2 and max(widths) <= 390


def test_a_figures_labels_can_be_read_on_a_phone(page):
    """Labels are 9 points or more, and an SVG's natural width is in pixels of 3/4 point."""
    page.goto((SITE / "notebooks/time_wise.html").as_uri())
    scales = page.eval_on_selector_all("figure img", "all => all.map(img => img.width / img.naturalWidth)")
    assert len(scales) == 5 and min(scales) * 9 / 0.75 >= 9


@pytest.mark.parametrize(
    ("word", "name"),
    [("Simpson", "simpsons_paradox"), ("checkpoint", "manual/models"), ("mp_softrank", "/metrics.html")],
)
def test_a_search_finds_the_page(browser, word, name):
    page = browser.new_page(offline=True)  # not `page`: from a folder the snippets cannot load
    page.goto(f"{(SITE / 'search.html').as_uri()}?q={word}")
    page.get_by_text("Search finished").wait_for()
    assert any(name in link.get_attribute("href") for link in page.locator("ul.search li a").all()[:8])


def test_every_quoted_number_has_one_row_and_every_chapter_has_some():
    results = pd.read_csv(SITE / "results.csv")
    assert results["key"].is_unique and results["key"].str.startswith("verdicts.claim_4").any()
    chapters = {path.stem for path in SITE.glob("notebooks/*.html")} - {"explorer", "your_model", "your_table"}
    assert chapters <= set(results["key"].str.partition(".")[0])
